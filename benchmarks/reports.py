"""What the benchmarks of a user's own data share."""

import math

import numpy as np

from promptdiffusion.metrics.diversity import trigrams
from promptdiffusion.metrics.overlap import words


def table(title, frame, digits=1):
    lines = [["", *frame.columns], ["---"] * (len(frame.columns) + 1)]
    lines += [[name, *(_cell(value, digits) for value in row)] for name, row in frame.iterrows()]
    return f"\n## {title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _cell(value, digits):
    return "" if math.isnan(value) else f"{value:.{digits}f}".removesuffix(".0")


def gain(scores):
    return scores - scores[["none", "duplication"]].max()


def perplexity(model, texts):
    return math.exp(np.mean(model.losses(texts)))


def distinct_trigrams(texts):
    return len({gram for text in texts for gram in trigrams(words(text))})
