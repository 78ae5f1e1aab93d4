"""Which system is run on which task, and where its files lie."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ValidationError

from promptdiffusion.errors import PromptDiffusionError, first_line
from promptdiffusion.files import read_text
from promptdiffusion.research.baselines.config import KINDS, Kind, RivalSampling
from promptdiffusion.research.baselines.systems import SYSTEMS, known_name
from promptdiffusion.research.report import OURS

EQUAL_TIME, DEFAULT = "promptdiffusion-equal-time", "promptdiffusion-default"
# A table goes by the name of the recipe that holds its corpora.
TABLES: dict[str, dict[str, Kind]] = {
    "e2e": {"semantic": "attribute", "pos": "pos", "length": "length"},
    "prose": {"sentiment": "attribute", "topic": "attribute"},
    "qqp": {"paraphrase": "edit"},
}
TITLES = {name: system.title for name, system in SYSTEMS.items()} | {
    EQUAL_TIME: "Ours, equal time",
    OURS: "Ours, fully trained",
    DEFAULT: "Our default model",
}
# Where `evaluate` left our model's texts for the same requests. Taking those keeps one set of figures.
EVALUATED = {task: f"e2e/samples/{OURS}/{task}.jsonl" for task in TABLES["e2e"]} | {
    "sentiment": f"imdb/samples/{OURS}/label.jsonl",
    "topic": f"ag_news/samples/{OURS}/label.jsonl",
}
_IN_TABLE_2 = ("gpt2", "pplm", "fudge", "diffusion-lm", "bart", EQUAL_TIME, OURS, DEFAULT)


class RunRecord(BaseModel):
    """What only the run that wrote a file of samples can know."""

    training_minutes: float
    training_hardware: str
    training_steps: dict[str, int]
    checks: dict[str, float] = {}
    steering: RivalSampling | None = None
    trials: list[tuple[float, float, float]] = []  # on dev: guidance, control and perplexity
    texts_a_second: float
    shipped_texts_a_second: float  # in the same process, on the same requests
    sampling_hardware: str  # for the timing
    training_texts: int
    weights_sha256: str | None = None  # of a shipped model, in its own rows
    is_quick: bool = False
    is_large: bool = False


@dataclass(frozen=True)
class Entry:
    system: str
    table: str
    task: str

    @property
    def name(self) -> str:
        return f"{self.system}/{self.task}"

    def samples(self, out: Path) -> Path:
        own = out / "samples" / f"{self.name}.jsonl"
        return own if own.exists() else self.evaluated(out) or own

    def evaluated(self, out: Path) -> Path | None:
        """The samples that `evaluate` left for this very row, which are read where they lie."""
        return path if self.system == OURS and (path := out / EVALUATED[self.task]).exists() else None

    def record(self, out: Path) -> Path:
        return out / "samples" / f"{self.name}.run.json"

    def is_done(self, out: Path) -> bool:
        return self.samples(out).exists() and self.record(out).exists()

    def read_record(self, out: Path) -> RunRecord:
        try:
            return RunRecord.model_validate_json(read_text(self.record(out)))
        except ValidationError as error:
            raise PromptDiffusionError(
                f"{self.record(out)} is damaged ({first_line(error)}); restore it, or delete it and its samples."
            ) from None


def title_of(system: str) -> str:
    return TITLES[system] + " †" * (system in SYSTEMS and SYSTEMS[system].is_reconstruction)


def entries(systems: Sequence[str] = (), tables: Sequence[str] = ()) -> list[Entry]:
    """In the order of the tables' rows. No names means all."""
    return [
        Entry(system, table, task)
        for table in _chosen(tables, [*TABLES], "table")
        for system in _chosen(systems, [*TITLES], "system")
        for task, kind in TABLES[table].items()
        if (table != "prose" or system in _IN_TABLE_2)
        and kind in (SYSTEMS[system].steering if system in SYSTEMS else KINDS)
    ]


def check_finished(out: Path, shipped_sha256: Mapping[str, str], *, is_quick: bool) -> None:
    """The rows that a folder already holds must be on this run's terms."""
    for entry in (entry for entry in entries() if entry.is_done(out)):
        record = entry.read_record(out)
        if record.is_quick != is_quick:
            raise PromptDiffusionError(f"Quick and full runs would be mixed in {out}; change --quick or --out.")
        if record.weights_sha256 not in (None, shipped_sha256.get(entry.system)):
            raise PromptDiffusionError(
                f"{entry.samples(out).parent} holds the samples of another model; delete it, or choose another --out."
            )


def _chosen(given: Sequence[str], known: list[str], what: str) -> list[str]:
    wanted = {known_name(name, known, what) for name in given}
    return [name for name in known if name in wanted or not wanted]
