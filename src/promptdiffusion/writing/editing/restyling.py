"""A sentence under an instruction or another class, changed as little as will do."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from rapidfuzz.distance import Indel

from promptdiffusion.controls.styles import RUDE, SHORTER, SIMPLER, Style, styles_of
from promptdiffusion.metrics.drift import drops_a_condition, swaps_roles
from promptdiffusion.metrics.exact import exact_strings
from promptdiffusion.metrics.matching import has_phrase
from promptdiffusion.metrics.overlap import words
from promptdiffusion.model.outside_models import CLEAR_SENTIMENT, OPPOSITES
from promptdiffusion.writing.editing.job import Job
from promptdiffusion.writing.writer import Order

FLIPPED = 2.0  # in log odds
RANK_COST = 0.04  # of each place among the beams, against the share of words that a draft changes
ODDNESS_COST = 0.15  # of its loss a token as any text, likewise
# What is left where a word was only struck out.
_DANGLING = re.compile(
    r"(?:\b(?:an?|the|your|my|our|their|to|of|what|then that)|'re)(?= *(?:[.,!?]|$))|"
    r"\b(?:an?|the|your|my|our|their) (?=(?:about|of|and|to|in|on|that|when|if)\b)|"
    r"\ba (?=[aio])|\ban (?=[^aeiouh\W\d])",
    re.IGNORECASE,
)
_EXPLETIVE = re.compile(rf"\s*(?:\b(?:the|you|as) )?(?:{RUDE.pattern}),?", re.IGNORECASE)


class Restyling(Job):
    rounds = 4
    is_required = True  # otherwise the model may leave it as it is
    _turned = ""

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

    def _passing(self, drafts: Sequence[str], round_: int) -> Iterator[str]:
        self._is_closed = not self.is_required and words(drafts[0]) == words(self.source)
        usable = [draft for draft in self._usable(drafts) if not _dangles(draft, self.source)]
        for draft in self._by_cost(usable) if self._is_checked else usable:
            if not self._is_closed and self._passes(draft):
                yield draft
            elif self._sentiment and not round_ and self._leaning(draft) > max(self._leaning(self.source) + 1, -1):
                self._turned = self._turned or draft

    def _last_resorts(self) -> Iterator[str]:
        """A plain fact, such as "There are no towels", has no clear opposite, so a first draft that leans will do."""
        if self._turned and not self.found:
            yield self._turned

    def _by_cost(self, drafts: Sequence[str]) -> list[str]:
        changed = (Indel.normalized_distance(words(draft), words(self.source)) for draft in drafts)
        # In a flip, the loss would favour a stock word over the true opposite.
        losses = [0.0] * len(drafts) if self._sentiment else self.writer.surprise(drafts)
        pairs = enumerate(zip(changed, losses, strict=True))
        costs = [share + RANK_COST * rank + ODDNESS_COST * loss for rank, (share, loss) in pairs]
        return [draft for _, draft in sorted(zip(costs, drafts, strict=True))]

    def _passes(self, draft: str) -> bool:
        if not all(style.is_met(draft, self.source) for style in self._styles if style.needs(self.source)):
            return False
        if self._styles and swaps_roles(draft, self.source):
            return False
        if self._sentiment:
            return self._leaning(draft) > FLIPPED
        if SIMPLER in self._styles and SHORTER not in self._styles and self._follows(draft, self.source) < 0.3:
            return False
        if not all(style.is_tone for style in self._styles):
            return not drops_a_condition(draft, self.source) and self._follows(self.source, draft) > 0.8
        return not self._styles or self.checker.odds([self.source], [draft], "contradiction")[0] < 0.5

    def _leaning(self, text: str) -> float:
        return self.checker.leaning(text, self._sentiment)

    @property
    def _is_checked(self) -> bool:
        return bool(self._sentiment or self._styles)

    @cached_property
    def _styles(self) -> list[Style]:
        return styles_of(self.brief.request.prompt)

    @cached_property
    def _sentiment(self) -> str:
        return next((value for value in self.brief.labels.values() if value in OPPOSITES), "")

    @cached_property
    def _struck_out(self) -> str | None:
        rest = _EXPLETIVE.sub("", self.source).strip(" ,")
        return rest if self._styles and words(rest) and rest != self.source else None


def _dangles(draft: str, source: str) -> bool:
    return len(_DANGLING.findall(draft)) > len(_DANGLING.findall(source))
