"""Steering by the user's own labels: a linear classifier on plans, whose gradient guides the denoiser."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from promptdiffusion.errors import PromptDiffusionError, closest
from promptdiffusion.metrics.claims import rare_words
from promptdiffusion.metrics.exact import exact_strings, is_everyday
from promptdiffusion.metrics.matching import has_phrase, spelling
from promptdiffusion.settings import Guide

MOST_ROWS, MOST_LABELS, FEWEST_ROWS = 5000, 500, 2
SHOWN_ROWS, TERM_ROWS = 5, 3
# So strong a penalty makes each label's weights point at its texts, and not merely away from the other labels'.
INVERSE_PENALTY = 0.002


@dataclass(frozen=True, eq=False)
class Classifier:
    """Make one with `PromptDiffusion.fit_classifier`."""

    labels: tuple[str, ...]
    _matrix: Tensor  # [labels, D]
    _bias: Tensor
    _texts: Sequence[str]
    _plans: Tensor

    @classmethod
    def fit(cls, encode: Callable[[list[str]], Tensor], texts: Sequence[str], labels: Sequence[str]) -> "Classifier":
        from sklearn.linear_model import LogisticRegression  # large, and `generate` seldom needs it

        from promptdiffusion.metrics.classifier import fair_sample

        if len(texts) != len(labels):
            raise PromptDiffusionError(f"There are {len(texts)} texts and {len(labels)} labels; give each text one.")
        sizes = Counter(labels)
        if not 2 <= len(sizes) <= MOST_LABELS:
            raise PromptDiffusionError(f"Steering needs 2 to {MOST_LABELS} different labels, and got {len(sizes)}.")
        if max(sizes.values()) < FEWEST_ROWS:
            raise PromptDiffusionError("No two texts share a label; give the labels, and not an id or another text.")
        texts, labels = zip(*fair_sample(list(zip(texts, labels, strict=True)), MOST_ROWS), strict=True)
        strength = INVERSE_PENALTY * 50 * len(sizes) / len(texts)  # as if each label had 50 rows
        fitted = LogisticRegression(C=strength, class_weight="balanced", max_iter=300)
        plans = encode(list(texts))[:, 0]
        fitted.fit(plans.numpy(), labels)
        matrix, bias = (torch.tensor(own, dtype=torch.float32) for own in (fitted.coef_, fitted.intercept_))
        if len(sizes) == 2:  # which scikit-learn holds as one row
            matrix, bias = torch.cat([-matrix, matrix]) / 2, torch.cat([-bias, bias]) / 2
        return cls(tuple(fitted.classes_.tolist()), matrix, bias, texts, plans)

    def towards(self, label: object, weight: float = 1.0) -> Guide:
        """A guide for `Settings(guides=...)`. A greater weight follows the label more closely."""
        if (known := spelling(str(label), self.labels)) is None:
            nearest = closest(str(label), self.labels)
            raise PromptDiffusionError(f"No text has the label {str(label)[:50]!r}; the closest are {nearest}.")
        return Guide(self._matrix, self._bias, self.labels.index(known), weight, self._texts, self._plans)


def fit_of(guides: Sequence[Guide], plans: Tensor) -> Tensor:
    """Each plan's log probability of the guides' labels, by their weights."""
    return sum((guide.weight * guide.log_shares(plans)[:, guide.label] for guide in guides), torch.zeros(len(plans)))


def typical_rows(guides: Sequence[Guide]) -> list[str]:
    """The tables' texts that have every guide's label or, if those are too few, the nearest to it.

    Those with the most names and numbers are left out, since a draft may repeat none of these.
    """
    texts, plans = [text for guide in guides for text in guide.texts], torch.cat([guide.plans for guide in guides])
    is_right = torch.ones(len(texts), dtype=torch.bool)
    for guide in (guide for guide in guides if guide.weight):
        is_right &= guide.log_shares(plans).argmax(-1) == guide.label
    rows = (
        is_right.nonzero()[:, 0] if is_right.sum() > 1 else fit_of(guides, plans).argsort(descending=True)[:SHOWN_ROWS]
    )
    plainest = sorted(dict.fromkeys(texts[row] for row in rows.tolist()), key=lambda text: len(details_of([text], ())))
    return plainest[: max(2 * len(plainest) // 3, 2 * SHOWN_ROWS)]


def details_of(rows: Sequence[str], allowed: Sequence[str]) -> tuple[str, ...]:
    """Each word of the rows' names, numbers and addresses. A rare word may be a name that was typed with no capital."""
    parts = [part for row in rows for string in exact_strings(row) for part in string.split() if len(part) > 1]
    parts += sorted(set().union(*map(rare_words, rows)) - set(map(str.lower, parts)))
    return tuple(
        dict.fromkeys(part for part in parts if not (has_phrase(" ".join(allowed), part) or is_everyday(part)))
    )


def terms_of(rows: Sequence[str]) -> list[str]:
    """Rare words that many rows share and none types as a name. They belong to the label, and not to a person."""
    named = {word for row in rows for string in exact_strings(row) for word in string.lower().split()}
    counts = Counter(word for row in rows for word in rare_words(row) - named)
    return [word for word, count in counts.items() if count >= TERM_ROWS]
