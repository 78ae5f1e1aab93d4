"""A sentence under an instruction or another class, changed as little as will do."""

import math
import re
from collections.abc import Sequence
from functools import cached_property

from rapidfuzz.distance import Indel

from promptdiffusion.controls.styles import RUDE, SHORTER, SIMPLER, Style, styles_of
from promptdiffusion.metrics.exact import exact_strings
from promptdiffusion.metrics.matching import has_phrase
from promptdiffusion.metrics.overlap import words
from promptdiffusion.writing.editing.job import Job
from promptdiffusion.writing.writer import Order

FLIPPED, CLEAR_SENTIMENT = 2.0, 4.0  # in log odds
RANK_COST = 0.04  # of each place among the beams, against the share of words that a draft changes
_OPPOSITES = {"positive": "negative", "negative": "positive"}
_EXPLETIVE = re.compile(rf"\s*(?:\b(?:the|you|as) )?(?:{RUDE.pattern}),?", re.IGNORECASE)


class Restyling(Job):
    rounds = 4
    is_required = True  # otherwise the model may leave it as it is

    @cached_property
    def need(self) -> float:
        """Above zero if the sentence is known to need the change."""
        if self._sentiment:
            return -self._leaning(self.source) - 1
        if self._styles:
            return float(any(style.needs(self.source) for style in self._styles))
        return float(any(has_phrase(self.brief.request.prompt or "", own) for own in exact_strings(self.source)))

    @property
    def may_need(self) -> bool:
        """False of a sentence that clearly has the sentiment, or that is short or simple enough."""
        return self.need > -CLEAR_SENTIMENT and all(style.is_tone for style in self._styles)

    def order(self, round_: int) -> Order:
        # A swear word that the model keeps copying is struck out of what it reads.
        return self._order(round_, 1.5 * round_ * (not self._struck_out), self._struck_out if round_ else None)

    def take(self, drafts: Sequence[str], round_: int) -> None:
        if not self.is_required and words(drafts[0]) == words(self.source):
            self.wanted = 0
        usable, source = self._usable(drafts), words(self.source)
        costs = {d: Indel.normalized_distance(words(d), source) + RANK_COST * rank for rank, d in enumerate(usable)}
        for draft in sorted(usable, key=costs.__getitem__) if self._is_checked else usable:
            if len(self.found) < self.wanted and self._passes(draft):
                self.found.append(draft)

    def _passes(self, draft: str) -> bool:
        if not all(style.is_met(draft, self.source) for style in self._styles if style.needs(self.source)):
            return False
        if self._sentiment:
            return self._leaning(draft) > FLIPPED
        if SIMPLER in self._styles and SHORTER not in self._styles and self._follows(draft, self.source) < 0.3:
            return False
        if not all(style.is_tone for style in self._styles):
            return self._follows(self.source, draft) > 0.8
        return not self._styles or self.checker.odds([self.source], [draft], "contradiction")[0] < 0.5

    def _leaning(self, text: str) -> float:
        claims = [f"This is {sentiment}." for sentiment in (self._sentiment, _OPPOSITES[self._sentiment])]
        wanted, opposite = self.checker.entailed([text] * 2, claims)
        return math.log(wanted / opposite)

    @property
    def _is_checked(self) -> bool:
        return bool(self._sentiment or self._styles)

    @cached_property
    def _styles(self) -> list[Style]:
        return styles_of(self.brief.request.prompt)

    @cached_property
    def _sentiment(self) -> str:
        return next((value for value in self.brief.labels.values() if value in _OPPOSITES), "")

    @cached_property
    def _struck_out(self) -> str | None:
        rest = _EXPLETIVE.sub("", self.source).strip(" ,")
        return rest if self._styles and words(rest) and rest != self.source else None
