"""The same meaning in other words."""

from collections.abc import Iterator, Sequence

from promptdiffusion.metrics.overlap import shared_bigrams
from promptdiffusion.writing.editing.job import Job
from promptdiffusion.writing.writer import USUAL_STRENGTH, Order

SAME_MEANING = 0.9  # the least probability that each text follows from the other
PENALTY = 4.0  # at a strength of 1


class Rewording(Job):
    """Left to itself the model copies, so the source's own word order is made less likely."""

    rounds = 4
    _near: Sequence[str] = ()  # drafts that keep too much of the wording

    def order(self, round_: int) -> Order:
        # If every first draft broke a rule, the penalty was too much for this sentence, and not too little.
        factor = 0.9 if not round_ else 1.5 if self._near or self.found or round_ > 1 else 0.2
        return self._order(round_, PENALTY * self._strength * factor)

    def _passing(self, drafts: Sequence[str], round_: int) -> Iterator[str]:
        usable = self._usable(drafts)
        fresh = [draft for draft in usable if shared_bigrams(draft, self.source) < 1 - self._strength / 2]
        self._near = [*self._near, *(draft for draft in usable if draft not in fresh)]
        return filter(self._means_the_same, fresh)

    def _last_resorts(self) -> Iterator[str]:
        untried = (draft for draft in self._near if draft not in self.found)
        return filter(self._means_the_same, sorted(untried, key=lambda draft: shared_bigrams(draft, self.source)))

    def _means_the_same(self, draft: str) -> bool:
        return all(self._follows(*pair) >= SAME_MEANING for pair in ((draft, self.source), (self.source, draft)))

    @property
    def _strength(self) -> float:
        return USUAL_STRENGTH if self.brief.request.strength is None else self.brief.request.strength
