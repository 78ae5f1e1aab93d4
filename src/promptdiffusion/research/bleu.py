"""BLEU-4, with an interval."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from promptdiffusion.extras import extra
from promptdiffusion.research.intervals import Score, bootstrap


def bleu(texts: Sequence[str], references: Sequence[Sequence[str]]) -> Score:
    """Lower-cased corpus sacreBLEU with all of a text's references, as in the E2E challenge."""
    metric, rows = extra("sacrebleu").BLEU, []

    @cache  # many texts share one pool of references
    def against(own: tuple[str, ...]) -> Any:
        return metric(lowercase=True, references=[[reference] for reference in own])

    for text, own in zip(texts, references, strict=True):
        if own:
            score = against(tuple(own)).corpus_score([text], None)
            rows.append([*score.counts, *score.totals, score.sys_len, score.ref_len])

    def of_corpus(table: np.ndarray) -> float:
        sums = table.sum(0).tolist()
        return metric.compute_bleu(sums[:4], sums[4:8], sums[8], sums[9], smooth_method="exp").score

    return bootstrap(rows or [[0] * 10], of_corpus)
