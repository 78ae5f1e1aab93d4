"""Checking drafts: a text is drawn again until it meets its request, and at last its missing strings are forced."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from promptdiffusion.controls import facts, faults_of, rewrite
from promptdiffusion.controls.control import Brief, Fault
from promptdiffusion.metrics.sentences import split_sentences
from promptdiffusion.model.vocabulary import PLACEHOLDERS
from promptdiffusion.request import Request
from promptdiffusion.seeds import derive_seed
from promptdiffusion.writing.writer import Order, Writer

FIRST = "first"
# Each round's further drafts of a text that still has a fault, and the least temperature that they are drawn at.
REDRAWS = ((2, 0.3), (4, 0.6))
FORCED_DRAWS = ((2, 0.0), (4, 0.6), (4, 0.9))
STOCK_DISCOUNT = 0.75  # of the likelihood that a draft has with no prompt
NEARNESS_WEIGHT = 8.0  # of a draft's cosine with its class, against its loss a token
GUIDE_WEIGHT = 4.0  # of a draft's log probability under the guides, likewise


@dataclass
class _Text:
    order: Order
    text: str = ""
    faults: Sequence[Fault] = (Fault("a readable text"),)

    @property
    def misses(self) -> list[Fault]:
        return [fault for fault in self.faults if fault.is_miss]


class CheckedWriter:
    """A `TextGenerator`. It gives the best draft of each request, and `misses` says what that one still lacks."""

    def __init__(self, writer: Writer, *, is_checking: bool = True) -> None:
        """Unchecked, it still writes a long record in parts, each in one draft."""
        self._writer, self._is_checking = writer, is_checking
        self._misses: dict[tuple[str, str], tuple[str, ...]] = {}

    def write(self, requests: Sequence[Request], seeds: Sequence[int]) -> list[str]:
        layouts: list[list[str | _Text]] = []
        for request, seed in zip(requests, seeds, strict=True):
            parts = enumerate(_parts(self._writer.brief(request, seed)))
            layouts.append([part if isinstance(part, str) else self._begin(part, seed + n) for n, part in parts])
        texts = [part for layout in layouts for part in layout if isinstance(part, _Text)]
        self._draw([(text, text.order.sampling.drafts if self._is_checking else 1) for text in texts], FIRST, 0.0)
        if self._is_checking:
            self._mend(texts)
        written = ["".join(part if isinstance(part, str) else part.text for part in layout) for layout in layouts]
        self._misses = {
            (text, repr(request)): tuple(m.description for p in layout if isinstance(p, _Text) for m in p.misses)
            for text, request, layout in zip(written, requests, layouts, strict=True)
        }
        return written

    def misses(self, text: str, request: Request) -> tuple[str, ...]:
        """Of a text of the last `write`. Its parts were checked one by one, since one could seem to deny another."""
        return self._misses[text, repr(request)]

    def _mend(self, texts: Sequence[_Text]) -> None:
        for number, (count, temperature) in enumerate(REDRAWS):
            self._draw([(text, count) for text in texts if text.faults], f"again {number}", temperature)
        for number, (count, temperature) in enumerate(FORCED_DRAWS):
            for text in texts:
                lacking = dict.fromkeys([*text.order.forced, *(fault.lacks for fault in text.misses if fault.lacks)])
                text.order = text.order._replace(
                    brief=rewrite.without_avoided(text.order.brief), forced=tuple(lacking)[:PLACEHOLDERS]
                )
            self._draw([(text, count) for text in texts if text.misses], f"forced {number}", temperature)

    def _begin(self, brief: Brief, seed: int) -> _Text:
        return _Text(Order(brief, seed, self._writer.sampling(brief)))

    def _draw(self, wanted: Sequence[tuple[_Text, int]], round_: str, temperature: float) -> None:
        """Keep each text's draft with the fewest faults; among equals, the one that suits its prompt best."""
        asked = [(text, _another(text.order, round_, n, temperature)) for text, count in wanted for n in range(count)]
        drafts = {
            (id(text), draft): (text, order, draft)
            for (text, order), beams in zip(asked, self._writer.alternatives([o for _, o in asked]), strict=True)
            for draft in self._competing(beams, order)
        }
        ranked = {key: (draft, order.brief) for key, (_, order, draft) in drafts.items() if self._is_ranked(order)}
        misfits = self._misfits([draft for draft, _ in ranked.values()], [brief for _, brief in ranked.values()])
        loss_of = dict(zip(ranked, misfits, strict=True))
        for text, order, draft in (drafts[key] for key in sorted(drafts, key=lambda key: loss_of.get(key, 0.0))):
            faults = faults_of(draft, order.brief)
            if not text.text or _badness(faults) < _badness(text.faults):
                text.text, text.faults = draft, faults

    def _competing(self, beams: Sequence[str], order: Order) -> Sequence[str]:
        request = order.brief.request
        if request.fill and self._is_checking:
            return beams
        # After its first sentence, an answer to a prompt often drifts, so that sentence alone competes too.
        is_answer = self._is_ranked(order) and request.prompt and not request.edit
        return [beams[0], split_sentences(beams[0])[0]] if is_answer else beams[:1]

    def _misfits(self, drafts: Sequence[str], briefs: Sequence[Brief]) -> list[float]:
        """By likelihood alone, a stock phrase that would answer any prompt wins, or a text of a neighbouring class."""
        pairs = zip(self._writer.surprise(drafts, briefs), self._writer.surprise(drafts), strict=True)
        misfits = [as_answer - STOCK_DISCOUNT * as_any_text for as_answer, as_any_text in pairs]
        classed = [row for row, brief in enumerate(briefs) if _has_a_region(brief)]
        cosines = self._writer.nearness([drafts[row] for row in classed], [briefs[row] for row in classed])
        for row, cosine in zip(classed, cosines, strict=True):
            misfits[row] -= NEARNESS_WEIGHT * cosine
        return [
            misfit - GUIDE_WEIGHT * fit for misfit, fit in zip(misfits, self._writer.guided_fit(drafts), strict=True)
        ]

    def _is_ranked(self, order: Order) -> bool:
        return self._is_checking and order.sampling.drafts > 1 and not order.brief.request.fill


def _another(order: Order, round_: str, number: int, temperature: float) -> Order:
    """The very first draft has the text's own seed, so that its plan can be watched."""
    seed = order.seed if (round_, number) == (FIRST, 0) else derive_seed(order.seed, round_, number)
    warmer = order.sampling.model_copy(update={"temperature": max(order.sampling.temperature, temperature)})
    return order._replace(seed=seed, sampling=warmer)


def _has_a_region(brief: Brief) -> bool:
    request = brief.request
    return bool(request.examples or request.towards or brief.labels) and not request.prompt


def _badness(faults: Sequence[Fault]) -> tuple[int, int]:
    return sum(fault.is_miss for fault in faults), len(faults)


def _parts(brief: Brief) -> list[str | Brief]:
    """The briefs to write one at a time, and the text that stands between them as it is."""
    request = brief.request
    if request.towards and request.share in (0, 1):
        return [request.towards if request.share else request.like or ""]
    if request.edit or request.word_count or request.fill:
        return [brief]
    first, *others = facts.in_parts(brief.facts)
    plain = Request(attributes=request.attributes, only=request.only, avoid=request.avoid)
    return [replace(brief, facts=first), *(part for own in others for part in (" ", Brief(plain, brief.labels, own)))]
