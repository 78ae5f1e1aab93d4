"""The results page: measured beside quoted."""

import os
from pathlib import Path
from urllib.parse import quote

from promptdiffusion.files import read_text, write_text
from promptdiffusion.research.comparison.entries import Entry, RunRecord, entries, title_of
from promptdiffusion.research.comparison.plots import plot_control
from promptdiffusion.research.comparison.quoted import QUOTED, is_far_below
from promptdiffusion.research.comparison.scoring import DIVERSITY, SHUFFLED, Comparison
from promptdiffusion.research.comparison.tasks import CONTROL
from promptdiffusion.research.comparison.verdict import where_we_lose
from promptdiffusion.research.report import HUMAN, OURS, as_text, markdown_row, score_cell

MARKER = "<!-- promptdiffusion reproduce writes everything below this line. -->"
MARKS = "† marks a reconstruction, and ‡ a row that is far below its quoted figure."
HEADINGS = {
    "semantic": "Table 1: semantic",
    "pos": "Table 1: POS",
    "length": "Table 1: length",
    "sentiment": "Table 2: IMDB",
    "topic": "Table 2: AG News",
    "paraphrase": "Rewording: QQP",
}
_OVERLAP = ("BLEU-4", "ROUGE-L", "BERTScore")
_ALSO = {
    "semantic": ("Published rule %",),
    "length": ("Exact %",),
    "sentiment": _OVERLAP,
    "topic": _OVERLAP,
    "paraphrase": ("BLEU-4", "BERTScore"),
}
_PLOTS = {
    "fluency": ("Perplexity", "Perplexity (lower is more fluent)"),
    "diversity": (DIVERSITY, "Distinct trigrams, %"),
}


def write_page(comparison: Comparison, out: Path, page: Path) -> None:
    """What a page holds above the marker is kept."""
    records = {entry: entry.read_record(out) for entry in entries() if entry.name in comparison.rows}
    # A row that has not been run is shown only for its quoted figure, in a table that has other rows.
    shown = [
        entry for entry in entries() if entry in records or (entry.name in QUOTED and entry.task in comparison.judges)
    ]
    lines = [f"{len(records)} of {len(shown)} rows are measured. {MARKS}\n"]
    if any(record.is_quick for record in records.values()):
        lines.append("**This is a quick run. It proves the wiring, and its figures mean nothing.**\n")
    if losses := where_we_lose(comparison):
        lines += ["Ahead of ours, by any margin:\n", *losses, ""]
    for name, (measure, label) in _PLOTS.items():
        path = out / "comparison" / f"{name}.png"
        plot_control(comparison, measure, label, path)
        link = Path(os.path.relpath(path, page.parent)).as_posix()
        lines.append(f"![Control against {name}]({quote(link)})\n")
    for task, heading in HEADINGS.items():
        if own := [entry for entry in shown if entry.task == task]:
            lines += [f"## {heading}\n", *_table(own, comparison, records), ""]
    lines += ["## Runs\n", *_runs(records), "\n## Judges\n", *_judges(comparison)]
    head = read_text(page).partition(MARKER)[0].rstrip() if page.exists() else "# Comparison"
    write_text(page, "\n".join([head, "", MARKER, "", *lines, ""]))


def _table(own: list[Entry], comparison: Comparison, records: dict[Entry, RunRecord]) -> list[str]:
    task = own[0].task
    measures = [CONTROL[task], *_ALSO.get(task, ()), "Perplexity", DIVERSITY, "Copied %", SHUFFLED]
    with_interval = (CONTROL[task], "Perplexity")

    def cells(name: str) -> list[str]:
        if name not in comparison.rows:
            return ["not run", *[""] * len(measures)]
        row = comparison.rows[name]
        return [str(row.texts), *(score_cell(m, row.scores.get(m), with_interval=m in with_interval) for m in measures)]

    header = ["System", "Texts", *measures, "Training minutes", "Texts a second (against ours)", "Quoted"]
    titles = {e: title_of(e.system) + " ‡" * is_far_below(comparison, e.name) for e in own}
    rows = [[titles[e], *cells(e.name), *_costs(records.get(e)), QUOTED.get(e.name, "")] for e in own]
    if f"{HUMAN}/{task}" in comparison.rows:
        rows.append(["Human text", *cells(f"{HUMAN}/{task}"), "", "", ""])
    return [markdown_row(row) for row in (header, ["---"] * len(header), *rows)]


def _costs(record: RunRecord | None) -> list[str]:
    if record is None:
        return ["", ""]
    ratio = record.texts_a_second / record.shipped_texts_a_second
    minutes = f"{record.training_minutes:.0f}" + " on a GPU" * record.training_hardware.startswith("cuda")
    return [minutes, f"{record.texts_a_second:.1f} ({ratio:.2f}\N{MULTIPLICATION SIGN})"]


def _judges(comparison: Comparison) -> list[str]:
    tasks_of: dict[str, list[str]] = {}
    for task, lines in comparison.judges.items():
        for line in lines:
            tasks_of.setdefault(line, []).append(task)
    return [f"- **{', '.join(tasks)}.** {line}" for line, tasks in tasks_of.items()]


def _runs(records: dict[Entry, RunRecord]) -> list[str]:
    """A row for each training run."""
    runs: dict[tuple[str, str], dict[str, RunRecord]] = {}
    for entry, record in records.items():
        runs.setdefault((entry.system, "all" if entry.system == OURS else entry.table), {})[entry.task] = record
    header = ["System", "Corpora", "Texts", "Trained on", "Steps", "Timed on", "Guidance chosen on dev", "Checks"]
    rows = [header, ["---"] * len(header)]
    for (system, table), own in runs.items():
        first = next(iter(own.values()))
        cells = [
            table,
            f"{first.training_texts:,}",
            first.training_hardware + ", with --large" * first.is_large,
            ", ".join(f"{stage.replace('_', ' ')} {steps:,}" for stage, steps in first.training_steps.items()),
            "; ".join(dict.fromkeys(record.sampling_hardware for record in own.values())),
            ", ".join(f"{task} {r.steering.guidance:g}" for task, r in own.items() if r.steering and r.trials),
            ", ".join(f"{name}: {value:.1f}" for name, value in first.checks.items()),
        ]
        rows.append([title_of(system), *map(as_text, cells)])
    return [markdown_row(row) for row in rows]
