"""One fact changed. The model only shows where the old value stands, so every other word stays as it was typed."""

import math
import re
from collections.abc import Iterator, Sequence
from operator import mul
from typing import NamedTuple

import torch

from promptdiffusion.controls.control import in_words
from promptdiffusion.metrics.claims import NEGATION, as_truth, mentions, truth_stated
from promptdiffusion.metrics.exact import Span, exact_spans
from promptdiffusion.metrics.overlap import words
from promptdiffusion.writing.editing.job import Job
from promptdiffusion.writing.editing.variants import changes, with_value
from promptdiffusion.writing.writer import Order

_FUNCTION_WORDS = frozenset(
    words("a an the is are was it its has have and or but of in on at to for from with by that this you i")
)
ASKED_PLACES, REREAD_PLACES, MOST_OLD_WORDS = 12, 4, 8
QUESTION = '{} Try to answer this question if possible (otherwise reply "unanswerable"): What is the {}?'
LEAST_PRESENCE, NAMED_BONUS = 1.5, 5.0
# Money, a time of day, a date, a weight or a size, and a share.
_QUANTITIES = (
    r"[$£€¥]|\b(?:dollar|euro|buck)s?\b",
    r"\d ?[ap]\.?m\b|\d:\d\d",
    r"\d(?:st|nd|rd|th)? (?:jan|feb|mar|apr|may|ju[nl]|aug|sep|oct|nov|dec)|(?:ary|rch|ril|may|ju..|ust|ber) \d",
    r"\d ?(?:[kmc]?[gml]|lbs?|oz|[kmgt]b)\b",
    r"%|percent",
)
_AUXILIARY = re.compile(r"\b(?:is|are|was|were|does|do|can|will)\b(?!n)|\b(has|have|with|offers?|includes?)\b( an?\b)?")
_DENIAL = re.compile(r" not\b|n['\u2019]t\b|\bnon[- ]| no\b|(?<=with)out\b|\bun(?=\w{5})")


class _Place(NamedTuple):
    """The weights were fitted on development splits."""

    text: str  # with the new value there
    old: str
    likeness: float  # the cosine of the old value with the new
    is_cued: bool  # it stands by the field's name
    is_named: bool  # and next to it
    has_shape: bool  # the new value's, in capitals and digits
    swallowed: int  # exact strings beyond those that the new value stands for
    doubt: float = 0.0  # its loss as the answer to `QUESTION`

    @property
    def fit(self) -> float:
        return 20 * self.likeness + 2 * self.is_cued + 2 * self.has_shape - 10 * self.swallowed - 2 * self.doubt

    def presence(self, doubt_of_no_answer: float) -> float:
        """How sure it is that the text states the field at all."""
        return 4.3 * self.likeness + 0.5 * self.is_cued + 1.6 * self.has_shape - 0.4 * self.doubt + doubt_of_no_answer


class Swapping(Job):
    rounds = 1
    score, old = -math.inf, ""  # of the change that was found, and the value that it replaced

    def order(self, round_: int) -> Order:
        order = self._order(round_)
        return order._replace(sampling=order.sampling.model_copy(update={"beams": min(order.sampling.beams, 2)}))

    def _passing(self, drafts: Sequence[str], round_: int) -> Iterator[str]:
        ((field, value),) = self.brief.facts.items()
        if (truth := as_truth(value)) is None:
            places = self._places(drafts, in_words(field), value)[:ASKED_PLACES]
            yield from self._with_value_replaced(places, in_words(field), value)
        elif (stated := truth_stated(self.source, in_words(field))) == truth:
            self.score = 0.0
            yield self.source
        elif stated == (not truth) and (texts := self._turned(drafts, in_words(field), truth)):
            self.score = 0.0
            yield min(zip(self._losses(texts), texts, strict=True))[1]

    def _with_value_replaced(self, places: Sequence[_Place], name: str, value: str) -> Iterator[str]:
        source, stated = self.source, mentions(self.source, value)
        answers = [*(place.old for place in places), stated[0][0] if stated else value, "unanswerable"]
        losses = self.writer.model.answer_losses(QUESTION.format(source, name), answers)
        *doubts, of_value, of_no_answer = losses
        asked = (place._replace(doubt=doubt) for place, doubt in zip(places, doubts, strict=True))
        places = sorted(asked, key=lambda place: -place.fit)[:REREAD_PLACES]
        scores = (
            place.fit - loss / 2 for place, loss in zip(places, self._losses([p.text for p in places]), strict=True)
        )
        best = max(zip(scores, places, strict=True))[1] if places else None
        # The text may be right already, and then the best other place is another fact.
        is_named = any(_is_cued(source, own.span(), name, 1, 1) for own in stated)
        if stated and (best is None or of_value - NAMED_BONUS * (is_named - best.is_named) <= best.doubt):
            self.score = of_no_answer - of_value + LEAST_PRESENCE
            yield source
        elif best and (presence := best.presence(of_no_answer)) >= LEAST_PRESENCE:
            self.score, self.old = presence, best.old
            yield best.text

    def _losses(self, texts: Sequence[str]) -> list[float]:
        """Of each whole text, as this edit's result."""
        counts = self.writer.model.backbone.vocabulary.count_tokens(texts)
        return [*map(mul, self.writer.surprise(texts, [self.brief] * len(texts)), counts)]

    def _places(self, drafts: Sequence[str], name: str, value: str) -> list[_Place]:
        """Where the drafts put the value, then the other stretches, by their fit."""
        source, drafted = self.source, list[Span]()
        for draft in drafts:
            for mention in mentions(draft, value):
                marked = f"{draft[: mention.start()]}\0{draft[mention.end() :]}"
                drafted += [_fitted(source, span, value) for span, own in changes(source, marked) if "\0" in own]
        spans = dict.fromkeys([*drafted, *(_fitted(source, span, value) for span in _stretches(source))])
        olds = {span: source[slice(*span)] for span in spans if _could_be(source[slice(*span)], name, value)}
        plans, places = self.writer.encode([value, *olds.values()])[:, 0], {}
        for (span, old), like in zip(olds.items(), torch.cosine_similarity(plans[:1], plans[1:]).tolist(), strict=True):
            swallowed = max(len(exact_spans(f"a {old}")) - max(len(exact_spans(f"a {value}")), 1), 0)
            cues = _is_cued(source, span, name, 3, 2), _is_cued(source, span, name, 1, 1)
            places[span] = _Place(
                with_value(source, span, value, name), old, like, *cues, _shape(old) == _shape(value), swallowed
            )
        return [places[span] for span in sorted(places, key=lambda span: (span not in drafted, -places[span].fit))]

    def _turned(self, drafts: Sequence[str], name: str, truth: bool) -> list[str]:
        """The source with one denial put in or taken out, where that turns this fact."""
        source = self.source
        edits = [change for draft in drafts for change in changes(source, draft) if _is_denial(source, *change)]
        edits += [(match.span(), "") for match in _DENIAL.finditer(source)]
        edits += [(m.span(), f"{m[1]} no" if m[1] else f"{m[0]} not") for m in _AUXILIARY.finditer(source)]
        texts = dict.fromkeys(source[:start] + written + source[end:] for (start, end), written in edits)
        return [text for text in texts if truth_stated(text, name) == truth]


def _is_denial(source: str, span: Span, written: str) -> bool:
    return not set(words(f"{source[slice(*span)]} {written}")) - {"not", "no", "non", "is", "isn", "t", "a", "an"}


def _stretches(text: str) -> Iterator[Span]:
    """Exact strings, and runs of up to four words that start and end with a word of content."""
    yield from exact_spans(text)
    found = list(re.finditer(r"[$£€+]?\w+(?:['.:,-]\w+)*%?", text))
    for first, one in enumerate(found):
        for other in found[first : first + 4]:
            is_content = not {one[0].lower(), other[0].lower()} & _FUNCTION_WORDS
            if is_content and not re.search(r"[.,;!?] ", text[one.start() : other.end()]):
                yield one.start(), other.end()


def _fitted(text: str, span: Span, value: str) -> Span:
    """Without an article that the value lacks, and with the words beside it that the value has too."""
    start, end = span
    first, *_, last = value.split() * 2
    if first.lower() not in ("a", "an", "the") and (article := re.match(r"(?:[Aa]n?|the) ", text[start:end])):
        start += article.end()
    if " " in value and (before := re.search(rf"(?<!\w){re.escape(first)} $", text[:start], re.IGNORECASE)):
        start = before.start()
    if " " in value and (after := re.match(rf" {re.escape(last)}(?!\w)", text[end:], re.IGNORECASE)):
        end += after.end()
    return start, end


def _could_be(old: str, name: str, value: str) -> bool:
    """An old value is no denial or other kind of quantity, and does not take the field's own name with it."""
    kinds = [{kind for kind in _QUANTITIES if re.search(kind, own, re.IGNORECASE)} for own in (old, value)]
    if all(kinds) and kinds[0].isdisjoint(kinds[1]):
        return False
    own = set(words(old)) - set(words(value))
    is_alike = len(NEGATION.findall(old)) == len(NEGATION.findall(value))
    return (
        is_alike
        and words(old) != words(value)
        and 0 < len(words(old)) <= MOST_OLD_WORDS
        and not (own and own <= set(words(name)))
    )


def _is_cued(text: str, span: Span, name: str, before: int, after: int) -> bool:
    beside = words(text[: span[0]])[-before:] + words(text[span[1] :])[:after]
    return bool({word[:4] for word in beside} & {word[:4] for word in words(name) if word not in _FUNCTION_WORDS})


def _shape(value: str) -> str:
    return re.sub(
        r"(.)(?: ?\1)+", r"\1", re.sub(r"[\d.,:]+", "0", re.sub(r"[A-Z]\S*", "A", re.sub(r"\b[a-z]\w*", "a", value)))
    )
