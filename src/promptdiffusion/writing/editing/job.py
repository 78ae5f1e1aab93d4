"""What the kinds of edit share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from random import Random

from promptdiffusion.controls import faults_of
from promptdiffusion.controls.control import Brief
from promptdiffusion.metrics.exact import free_places
from promptdiffusion.metrics.overlap import words
from promptdiffusion.model.outside_models import EntailmentModel
from promptdiffusion.seeds import derive_seed
from promptdiffusion.writing.editing.disguise import Disguise
from promptdiffusion.writing.editing.variants import in_form_of
from promptdiffusion.writing.writer import Order, Writer


class Job(ABC):
    """One passage to rewrite, a version at each turn. It never knows how many turns follow, so no version can."""

    rounds = 3  # of drafts by the end of the first turn; each later turn allows one more
    _is_closed = False  # to further rounds

    def __init__(self, writer: Writer, checker: EntailmentModel, brief: Brief, seed: int) -> None:
        self.writer, self.checker, self.seed, self.round = writer, checker, seed, 0
        request = brief.request
        self.disguise = Disguise.of(request.edit or "", " ".join([request.prompt or "", *brief.facts.values()]))
        self.source, keep = self.disguise.put_on(request.edit or ""), tuple(map(self.disguise.put_on, request.keep))
        prompt = request.prompt and self.disguise.put_on(request.prompt)
        request = request.model_copy(update={"edit": self.source, "keep": keep, "prompt": prompt})
        self.brief = replace(brief, request=request)
        self.found: list[str] = []  # by turn
        self._unread: Iterator[str] = iter(())
        self._seen = {tuple(words(self.source))}

    @property
    def texts(self) -> list[str]:
        """What was found, with the user's own strings back in it."""
        return [*map(self.disguise.taken_off, self.found)]

    def end_turn(self, turn: int) -> bool:
        """Add the turn's version to `found`, if there is one. False if another round of drafts must come first."""
        new = [*islice(self._unread, 1)]
        if not (new or self._is_closed or self.round >= self.rounds + turn):
            return False
        # With nothing new, the earlier ones come round again, since other passages may still change.
        self.found += new or [*islice(self._last_resorts(), 1)] or self.found[-len(set(self.found)) :][:1]
        return True

    def take(self, drafts: Sequence[str], *, is_checking: bool) -> None:
        unchecked = (in_form_of(self.source, draft) for draft in drafts)
        self._unread = self._passing(drafts, self.round) if is_checking else unchecked
        self.round += 1

    @abstractmethod
    def order(self, round_: int) -> Order: ...

    @abstractmethod
    def _passing(self, drafts: Sequence[str], round_: int) -> Iterator[str]:
        """Best first. Checks are costly, so a draft is checked only when a turn comes to it."""

    def _last_resorts(self) -> Iterator[str]:
        return iter(())

    def _order(self, round_: int, penalty: float = 0.0, source: str | None = None) -> Order:
        """`penalty` is on each word that follows the same word as in the source. Late rounds pick a third of them."""
        brief, sampling = self.brief, self.writer.sampling(self.brief)
        if source:
            brief = replace(brief, request=brief.request.model_copy(update={"edit": source}))
        text, seed = source or self.source, derive_seed(self.seed, round_) if round_ else self.seed
        places = free_places(text, brief.request.keep)
        if round_ > 1:
            places, penalty = Random(seed).sample(places, -(-len(places) // 3)), 1.5 * penalty
            sampling = sampling.model_copy(update={"temperature": max(sampling.temperature, 0.3)})
        return Order(brief, seed, sampling, cuts=tuple((place, penalty) for place in places if penalty))

    def _usable(self, drafts: Sequence[str]) -> list[str]:
        """In the source's way of typing: those that are new, and that break no rule."""
        usable = []
        for draft in (in_form_of(self.source, draft) for draft in drafts if words(draft)):
            faults = faults_of(draft, self.brief)
            if tuple(words(draft)) not in self._seen and not any(f.is_miss or f.is_repeat for f in faults):
                self._seen.add(tuple(words(draft)))
                usable.append(draft)
        return usable

    def _follows(self, premise: str, claim: str) -> float:
        return self.checker.entailed([premise], [claim])[0]
