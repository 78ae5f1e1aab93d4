"""A benchmark's scores, as JSON and as Markdown tables."""

import re
from pathlib import Path

from pydantic import BaseModel

from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.files import write_text
from promptdiffusion.research.intervals import Score
from promptdiffusion.settings import Sampling

SCORES, TABLES = "scores.json", "report.md"
OURS, WITHHELD, HUMAN = "promptdiffusion", "prompt-withheld", "human"
_DECIMALS = {"Perplexity": 2, "BLEU": 2, "Distinct trigrams": 0, "Distinct words": 0, "L_T": 3, "MAUVE": 3, "Ratio": 2}

Scores = dict[str, Score]  # by measure
Rows = dict[str, Scores]  # by system


class Report(BaseModel):
    title: str
    run: str = ""
    judges: list[str]
    notes: list[str]
    settings: dict[str, Sampling] = {}
    titles: dict[str, str] = {}  # these three by task
    outputs: dict[str, int] = {}
    scores: dict[str, Rows] = {}
    bound_steps: dict[str, list[float]] = {}  # L_1 to L_T-1, by system

    def add(self, task: str, title: str, outputs: int, rows: Rows) -> None:
        self.titles[task], self.outputs[task], self.scores[task] = title, outputs, rows


def check_destination(out: Path, *, force: bool) -> None:
    if not force and any((out / name).exists() for name in (SCORES, TABLES)):
        raise PromptDiffusionError(f"{out} already holds a report; choose another --out, or add --force.")
    out.mkdir(parents=True, exist_ok=True)


def remove_stale_samples(report: Report, tasks: set[str], out: Path) -> None:
    """A replaced report's samples would pass for this one's."""
    for task in tasks - report.scores.keys():
        for stale in out.glob(f"samples/*/{task}.jsonl"):
            stale.unlink()


def write_report(report: Report, out: Path) -> str:
    lines = [
        f"# {as_text(report.title)}\n",
        f"{report.run} Brackets hold 95 % intervals.\n".lstrip(),
        *(f"- {note}" for note in report.notes),
        *(f"- Settings for `{kind}` requests: `{sampling}`" for kind, sampling in report.settings.items()),
        "\nJudges:\n",
        *(f"- {judge}" for judge in report.judges),
    ]
    for task, rows in report.scores.items():
        measures = list(dict.fromkeys(measure for row in rows.values() for measure in row))
        lines += [
            f"\n## {report.titles[task]} ({report.outputs[task]} texts a row)\n",
            markdown_row(["", *measures]),
            markdown_row(["---"] * (len(measures) + 1)),
            *(
                markdown_row([as_text(system), *(score_cell(m, row.get(m)) for m in measures)])
                for system, row in rows.items()
            ),
        ]
    tables = "\n".join(lines) + "\n"
    write_text(out / SCORES, report.model_dump_json(indent=1, exclude_defaults=True) + "\n")
    write_text(out / TABLES, tables)
    return tables


def as_text(name: str) -> str:
    """A user's file name must not be read as Markdown or HTML."""
    return re.sub(r"[\\`*\[\]<>|&]", r"\\\g<0>", " ".join(name.split()))


def markdown_row(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"


def score_cell(measure: str, score: Score | None, *, with_interval: bool = True) -> str:
    if score is None:
        return ""
    value, low, high = (f"{part:.{_DECIMALS.get(measure.split(',')[0], 1)}f}" for part in score)
    return value if score.low == score.high or not with_interval else f"{value} ({low} to {high})"
