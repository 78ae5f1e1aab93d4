"""A benchmark's scores, as JSON and as Markdown tables."""

from pathlib import Path

from pydantic import BaseModel

from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.evaluation.intervals import Score
from promptdiffusion.files import write_text
from promptdiffusion.settings import Sampling

SCORES, TABLES = "scores.json", "report.md"
TITLES = {
    "semantic": "Semantic control",
    "pos": "POS control",
    "length": "Length control",
    "semantic-length": "Attribute and length together",
    "records": "Whole records",
    "round-trip": "Round trip through the plan",
    "bound": "Variational bound, in nats a text",
}
NOTES = (
    "- `human` rows are held-out texts, there for fluency and variety. Nobody wrote them to meet these requests, so "
    "their control scores are no measure of people. A missing full stop is added to them, and the split keeps copies "
    "of training text out of the control tasks. Their BLEU is against a record's other references, where it has any.",
    "- `prompt-withheld` rows hide the prompt from the denoiser. The decoder still gets the word count.",
)
_DECIMALS = {"Perplexity": 2, "BLEU": 2, "Distinct trigrams": 0, "L_T": 3}


class Report(BaseModel):
    split: str
    seed: int
    judges: str
    device: str
    settings: dict[str, Sampling]
    outputs: dict[str, int] = {}
    scores: dict[str, dict[str, dict[str, Score]]] = {}  # by task, system and measure
    bound_steps: dict[str, list[float]] = {}  # L_1 to L_T-1, by system


def check_destination(out: Path, *, force: bool) -> None:
    if not force and any((out / name).exists() for name in (SCORES, TABLES)):
        raise PromptDiffusionError(f"{out} already holds a report; choose another --out, or add --force.")
    out.mkdir(parents=True, exist_ok=True)


def write_report(report: Report, out: Path) -> str:
    lines = [
        "# E2E benchmark\n",
        f"Split: {report.split}. Seed: {report.seed}. Device: {report.device}. Judges: {report.judges}.",
        "Brackets hold 95 % intervals.\n",
        *NOTES,
        *(f"- Settings for `{kind}` requests: `{sampling}`" for kind, sampling in report.settings.items()),
    ]
    for task, rows in report.scores.items():
        measures = list(next(iter(rows.values())))
        lines += [
            f"\n## {TITLES[task]} ({report.outputs[task]} texts a row)\n",
            _row(["", *measures]),
            _row(["---"] * (len(measures) + 1)),
            *(_row([system, *(_cell(name, row[name]) for name in measures)]) for system, row in rows.items()),
        ]
    tables = "\n".join(lines) + "\n"
    for task in TITLES.keys() - report.scores.keys():  # a replaced report's samples would pass for this one's
        for stale in out.glob(f"samples/*/{task}.jsonl"):
            stale.unlink()
    write_text(out / SCORES, report.model_dump_json(indent=1) + "\n")
    write_text(out / TABLES, tables)
    return tables


def _row(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _cell(measure: str, score: Score) -> str:
    value, low, high = (f"{part:.{_DECIMALS.get(measure, 1)}f}" for part in score)
    return f"{value} ({low} to {high})"
