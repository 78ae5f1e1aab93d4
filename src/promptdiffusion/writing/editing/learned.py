"""The rewrite that a model learned from a user's pairs."""

from collections.abc import Iterator, Sequence

from promptdiffusion.controls import faults_of
from promptdiffusion.metrics.overlap import words
from promptdiffusion.writing.editing.job import Job
from promptdiffusion.writing.writer import Order


class Learned(Job):
    """Only the pairs know what may be dropped or turned round, so a draft just may not add a name or a number."""

    def order(self, round_: int) -> Order:
        return self._order(round_, 1.0 + round_)

    def _passing(self, drafts: Sequence[str], round_: int) -> Iterator[str]:
        for draft in drafts:
            is_unfit = any(
                fault.is_repeat or fault.description.startswith("adds") for fault in faults_of(draft, self.brief)
            )
            lacks_a_phrase = not all(phrase in draft for phrase in self.brief.request.keep)
            if words(draft) and draft not in (self.source, *self.found) and not (is_unfit or lacks_a_phrase):
                yield draft
