"""Control against diversity as guidance rises."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from promptdiffusion.extras import extra
from promptdiffusion.files import atomic_path
from promptdiffusion.research.report import HUMAN, Rows

CONTROL, DIVERSITY = "Label right %", "Distinct trigrams"


def plot_guidance(table: Rows, corpora: Sequence[str], curve: Mapping[float, str], path: Path) -> None:
    figure = extra("matplotlib.figure").Figure(figsize=(4.5 * len(corpora), 3.8), layout="constrained")
    for axes, corpus in zip(figure.subplots(1, len(corpora), squeeze=False)[0], corpora, strict=True):
        human = table[f"{corpus}: {HUMAN}"]
        rows = [table[f"{corpus}: {system}"] for system in curve.values()]
        points = [(row[DIVERSITY].value / max(human[DIVERSITY].value, 1), row[CONTROL].value) for row in rows]
        axes.plot(*zip(*points, strict=True), marker="o", label="ours, at each guidance scale")
        for scale, point in zip(curve, points, strict=True):
            axes.annotate(f"{scale:g}", point, xytext=(0, -14), textcoords="offset points", ha="center")
        axes.plot(1, human[CONTROL].value, "k*", markersize=11, label="held-out human text")
        axes.set(title=corpus, xlabel="Distinct trigrams, against human text", ylabel=CONTROL)
        axes.margins(0.12)
        axes.grid(alpha=0.3)
        axes.legend(loc="best", fontsize="small")
    with atomic_path(path) as partial:
        figure.savefig(partial, format="png", dpi=110)
