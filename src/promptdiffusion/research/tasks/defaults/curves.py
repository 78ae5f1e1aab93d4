"""Does the plan earn its place? Variety from drawn plans, against variety from temperature in the same decoder."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from promptdiffusion.data.corpus import spread
from promptdiffusion.extras import extra
from promptdiffusion.metrics.diversity import trigrams
from promptdiffusion.metrics.overlap import words
from promptdiffusion.model.decoder import NO_PLAN
from promptdiffusion.research.intervals import Score
from promptdiffusion.research.report import Rows
from promptdiffusion.research.tasks.defaults.scoring import Quality
from promptdiffusion.research.tasks.defaults.systems import Systems
from promptdiffusion.research.tasks.defaults.tasks import OpenTask

TEXTS_EACH = 4
PLAN, TEMPERATURE = "plan at log SNR", "no plan at temperature"
ARMS: dict[str, dict[float, dict[str, Any]]] = {
    PLAN: {level: {"plan_log_snr": level, "temperature": 0.0} for level in (-3, -2, -1, 0, 2)},
    TEMPERATURE: {heat: {"plan_log_snr": NO_PLAN, "temperature": heat} for heat in (0, 0.25, 0.5, 0.75, 1, 1.5)},
}
ALIKE = {"verify": False, "beams": 1}


class Point(NamedTuple):
    right: float
    perplexity: float
    variety: float  # the share of distinct trigrams among one request's texts, so that length earns nothing


Curves = dict[str, dict[float, Point]]  # by arm and setting


def measure(name: str, task: OpenTask, systems: Systems, quality: Quality, count: int) -> Curves:
    numbers = [number for number in spread(range(len(task.requests)), count) for _ in range(TEXTS_EACH)]
    requests, judge = [task.requests[number] for number in numbers], next(iter(task.judges.values()))

    def point(texts: list[str]) -> Point:
        groups = [texts[start : start + TEXTS_EACH] for start in range(0, len(texts), TEXTS_EACH)]
        grams = [[gram for text in own for gram in trigrams(words(text))] for own in groups]
        variety = 100 * sum(len(set(own)) for own in grams) / sum(map(len, grams))
        return Point(100 * float(np.mean(judge(texts, numbers))), quality.perplexity(texts).value, float(variety))

    return {
        arm: {
            setting: point(systems.ours(f"curves/{name}/{arm} {setting}", requests, **ALIKE | changes))
            for setting, changes in settings.items()
        }
        for arm, settings in ARMS.items()
    }


def advantage(point: Point, rivals: Sequence[Point]) -> float | None:
    """Its variety over that of the most varied temperature that is as right and as fluent; None if none is.

    Temperatures between those measured are interpolated.
    """
    places = np.linspace(0, len(rivals) - 1, 50 * (len(rivals) - 1) + 1)
    right, perplexity, variety = (np.interp(places, range(len(rivals)), own) for own in zip(*rivals, strict=True))
    as_good = variety[(right >= point.right) & (perplexity <= point.perplexity)]
    return point.variety / float(as_good.max()) if len(as_good) else None


def as_rows(curves: Curves) -> Rows:
    rows = {}
    for arm, points in curves.items():
        for setting, point in points.items():
            scores = dict(zip(("Right %", "Perplexity", "Distinct trigrams %"), point, strict=True))
            if arm == PLAN and (ratio := advantage(point, [*curves[TEMPERATURE].values()])):
                scores["Ratio"] = ratio
            rows[f"{arm} {setting}"] = {measure: Score.exact(value) for measure, value in scores.items()}
    return rows


def plot(by_task: Mapping[str, Curves], path: Path) -> None:
    figure = extra("matplotlib.figure").Figure(figsize=(4 * len(by_task), 6.5), layout="constrained")
    for (title, curves), axes in zip(by_task.items(), figure.subplots(2, len(by_task), squeeze=False).T, strict=True):
        for axis, field, label in zip(axes, ("right", "perplexity"), ("Right, %", "GPT-2 perplexity"), strict=True):
            for arm, points in curves.items():
                places = [(point.variety, getattr(point, field)) for point in points.values()]
                axis.plot(*zip(*places, strict=True), marker="o", label=arm + " …")
                for setting, place in zip(points, places, strict=True):
                    axis.annotate(f"{setting:g}", place, xytext=(4, 4), textcoords="offset points", fontsize=8)
            axis.set(xlabel=f"Distinct trigrams in {TEXTS_EACH} texts of one request, %", ylabel=label)
        axes[0].set_title(title)
    figure.axes[0].legend(fontsize=8)
    figure.savefig(path, dpi=100)
