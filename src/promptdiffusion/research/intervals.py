"""Scores with 95 % intervals. They show the chance in sampling texts, not in training a model."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

Z_95 = 1.959964
RESAMPLES = 1000


class Score(NamedTuple):
    value: float
    low: float
    high: float

    @classmethod
    def exact(cls, value: float) -> "Score":
        """For a measure with no interval."""
        return cls(value, value, value)

    def scaled(self, factor: float) -> "Score":
        return Score(*(factor * part for part in self))

    def as_share_of(self, total: int) -> "Score":
        return Score(*(min(part, 100.0) for part in self.scaled(100 / max(total, 1))))


def percentage(hits: Sequence[bool]) -> Score:
    """Wilson's interval, which stays honest at 0 and 100."""
    test = stats.binomtest(int(sum(hits)), len(hits))
    return Score(*map(float, (test.statistic, *test.proportion_ci(method="wilson")))).scaled(100)


def bootstrap(rows: Sequence[Any], statistic: Callable[[np.ndarray], Any] = np.mean) -> Score:
    table = np.asarray(rows)
    if len(table) < 2:
        return Score.exact(float(statistic(table)))
    # Row numbers are resampled, since a row may hold several counts.
    found = stats.bootstrap(
        [np.arange(len(table))],
        lambda drawn: statistic(table[drawn]),
        n_resamples=RESAMPLES,
        method="percentile",
        rng=0,
    )
    return Score(float(statistic(table)), *map(float, found.confidence_interval))


def perplexity(losses: Sequence[float]) -> Score:
    return Score(*map(math.exp, bootstrap(losses)))


def distinct_count(items_of_each_text: Sequence[Sequence[Hashable]]) -> Score:
    """A jackknife interval: a bootstrap would repeat texts, and so lower the count it measures."""
    texts_holding = Counter(item for items in items_of_each_text for item in set(items))
    own = [sum(texts_holding[item] == 1 for item in set(items)) for items in items_of_each_text]
    count, spread = len(texts_holding), Z_95 * math.sqrt((len(own) - 1) * np.var(own))
    return Score(count, count - spread, count + spread)
