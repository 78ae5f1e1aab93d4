"""Control against fluency, and against diversity."""

from pathlib import Path

from promptdiffusion.extras import extra
from promptdiffusion.files import atomic_path
from promptdiffusion.research.comparison.entries import TITLES, title_of
from promptdiffusion.research.comparison.scoring import Comparison
from promptdiffusion.research.comparison.tasks import CONTROL
from promptdiffusion.research.report import HUMAN, OURS

PANELS_A_ROW = 3
_MARKERS = "osv^DPX<>hpdxH8+"


def plot_control(comparison: Comparison, measure: str, label: str, path: Path) -> None:
    """A panel for each task, with 95 % intervals."""
    tasks, handles = [*comparison.judges], {}
    systems = [system for system in TITLES if any(f"{system}/{task}" in comparison.rows for task in tasks)]
    rows = -(-len(tasks) // PANELS_A_ROW)
    figure = extra("matplotlib.figure").Figure(figsize=(11, 3.2 * rows + 0.9), layout="constrained")
    for place, task in enumerate(tasks, 1):
        axes = figure.add_subplot(rows, PANELS_A_ROW, place)
        for number, system in enumerate(systems):
            if row := comparison.rows.get(f"{system}/{task}"):
                x, y = row.scores[measure], row.scores[CONTROL[task]]
                errors = [[[max(s.value - s.low, 0)], [max(s.high - s.value, 0)]] for s in (y, x)]
                colour, size = ("black", 13) if system == OURS else (f"C{number}", 7)
                marker = "*" if system == OURS else _MARKERS[number % len(_MARKERS)]
                handles[system] = axes.errorbar(x.value, y.value, *errors, fmt=marker, color=colour, ms=size)
        human = axes.axvline(comparison.rows[f"{HUMAN}/{task}"].scores[measure].value, color="grey", linestyle="--")
        axes.set(title=task, xlabel=label, ylabel=CONTROL[task], ylim=(-3, 105))
        if measure == "Perplexity":
            ticker = extra("matplotlib.ticker")
            axes.set_xscale("log")
            axes.xaxis.set(major_locator=ticker.LogLocator(subs=(1, 2, 3, 5)), major_formatter="{x:g}")
            axes.xaxis.set_minor_formatter(ticker.NullFormatter())
        axes.grid(alpha=0.3)
    names = [*map(title_of, handles), "Human text"]
    figure.legend([*handles.values(), human], names, loc="outside lower center", ncols=4, fontsize="small")
    with atomic_path(path) as partial:
        figure.savefig(partial, format="png", dpi=100)
