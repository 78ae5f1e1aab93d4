"""A run's texts, batch by batch. Duplicates are drawn again, if the settings say so."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from promptdiffusion.progress import notify, progress
from promptdiffusion.request import Request, Result, TextGenerator
from promptdiffusion.seeds import derive_seed
from promptdiffusion.settings import Settings
from promptdiffusion.writing.editing.editor import Edit, Editor
from promptdiffusion.writing.retrieval import Retriever
from promptdiffusion.writing.sharing import share

MAX_DRAWS = 8  # for each text
_NOTICES = {
    "unmatched": "Written with no example, since no text to retrieve from matches the request",
    "marked": f"Marked, as they still miss a control after {MAX_DRAWS} draws",
    "unchanged": "Given back unchanged and marked, as no rewrite passed the checks",
    "in part": "Marked, as only a part could be changed",
    "alike": "Left out, as no further different version passed the checks",
}


@dataclass
class _Batch:
    """All that a process needs to write some of a run's texts, and then what it wrote."""

    n: int
    run_seed: int
    is_lone: bool  # the run has one request
    new: dict[int, Request] = field(default_factory=dict)  # these three by index
    to_edit: dict[int, Request] = field(default_factory=dict)
    draws: dict[int, list[Result]] = field(default_factory=dict)
    begun: list[int] = field(default_factory=list)  # the first index of each edit that no earlier batch has
    edits: dict[int, Edit] = field(default_factory=dict)  # by request
    unmatched: int = 0

    def seed(self, index: int, *parts: int) -> int:
        """From the request's place in the run and the text's among that request's, neither of which `n` moves."""
        number, turn = divmod(index, self.n)
        # One request's texts, and one text for each request, are simply counted, so that saved seeds keep their texts.
        return derive_seed(self.run_seed, number + turn if self.is_lone or not turn else f"{number}.{turn}", *parts)


@dataclass(frozen=True)
class Drawing:
    writer: TextGenerator
    settings: Settings
    misses: Callable[[str, Request], tuple[str, ...]] = lambda text, request: ()
    # A strict writer has already tried all it can, and its misses are withheld. Any other's are drawn again and marked.
    is_strict: bool = False
    editor: Editor | None = None  # it writes an edit's versions together, so that they differ

    def results(
        self, requests: Sequence[Request], n: int, seed: int, start: int, seen: set[str], retriever: Retriever | None
    ) -> Iterator[Result]:
        batches = share(partial(self._write, retriever))(self._batches(requests, n, seed, start))
        return self._in_order(batches, len(requests) * n, start, seen)

    def _batches(self, requests: Sequence[Request], n: int, seed: int, start: int) -> Iterator[_Batch]:
        total, size = len(requests) * n, self.settings.batch_size
        for first in range(start, total, size):
            batch = _Batch(n, seed, len(requests) == 1)
            for index in range(first, min(first + size, total)):
                request = requests[index // n]
                (batch.to_edit if self.editor and request.edit else batch.new)[index] = request
            batch.begun = [index for index in batch.to_edit if index % n == 0 or index == start]
            yield batch

    def _write(self, retriever: Retriever | None, batch: _Batch) -> _Batch:
        """The work that needs no other batch, so that any process can do it."""
        if retriever:
            found = retriever.complete([*batch.new.values()], [*map(batch.seed, batch.new)])
            batch.unmatched = sum(own is given for own, given in zip(found, batch.new.values(), strict=True))
            batch.new = dict(zip(batch.new, found, strict=True))
        self._draw(batch, None)
        if self.editor and batch.begun:
            seeds = [batch.seed(index - index % batch.n, 0) for index in batch.begun]
            edits = self.editor.edit([batch.to_edit[index] for index in batch.begun], seeds, batch.n)
            batch.edits = {index // batch.n: edit for index, edit in zip(batch.begun, edits, strict=True)}
        return batch

    def _in_order(self, batches: Iterable[_Batch], total: int, start: int, seen: set[str]) -> Iterator[Result]:
        tally, last_edit = Counter[str](), dict[int, Edit]()
        with progress("generating", total, start, show=total > self.settings.batch_size) as advance:
            for batch in batches:
                batch.edits = last_edit | batch.edits  # one request's versions can span batches
                last_edit = dict([*batch.edits.items()][-1:])
                results = self._draw(batch, seen if self.settings.unique else None)
                seen.update(result.text for result in results if self.settings.unique and not result.is_withheld)
                drawn, edited = ([r for r in results if r.index in own] for own in (batch.new, batch.to_edit))
                tally["unmatched"] += batch.unmatched
                tally["marked"] += sum(bool(result.misses and result.text) for result in drawn)
                tally["duplicates"] += len(batch.new) - len(drawn)
                tally["unchanged"] += sum(own.is_unchanged and own.request.strength != 0 for own in edited)
                tally["in part"] += sum(bool(own.misses) and not own.is_unchanged for own in edited)
                tally["alike"] += len(batch.to_edit) - len(edited)
                yield from results
                advance(len(batch.new) + len(batch.to_edit))
        for kind, notice in _NOTICES.items():
            if tally[kind]:
                notify(f"{notice}: {tally[kind]:,} of {total - start:,} texts.")
        if tally["duplicates"] or (self.settings.unique and start and len(seen) < total):
            notify(
                f"Only {len(seen)} of {total} texts are unique after {MAX_DRAWS} draws each; "
                "raise the temperature or loosen the request for more."
            )

    def _draw(self, batch: _Batch, seen: set[str] | None) -> list[Result]:
        """Add draws to the batch until its texts are settled."""
        while True:
            chosen = self._chosen(batch, seen)
            wanting = (i for i in batch.new if i not in chosen or (chosen[i].misses and not self.is_strict))
            if not (due := [index for index in wanting if len(batch.draws.setdefault(index, [])) < MAX_DRAWS]):
                return [*chosen.values()]
            seeds = [batch.seed(index, len(batch.draws[index])) for index in due]
            texts = self.writer.write([batch.new[index] for index in due], seeds)
            for index, seed, text in zip(due, seeds, texts, strict=True):
                request = batch.new[index]
                result = Result(text, seed, request, self.misses(text, request), batch.run_seed, index)
                batch.draws[index].append(replace(result, text="") if result.misses and self.is_strict else result)

    def _chosen(self, batch: _Batch, seen: set[str] | None) -> dict[int, Result]:
        """Each text is the first of its draws with the fewest misses. Only an earlier text can make one a duplicate."""
        chosen, taken = dict[int, Result](), set[str]()
        for index in sorted(batch.new | batch.to_edit):
            draws = batch.draws.get(index, [])
            if edit := batch.edits.get(index // batch.n):
                request, texts = batch.to_edit[index], edit.versions[index % batch.n :][:1]
                draws = [Result(text, edit.seed, request, tuple(edit.misses), batch.run_seed, index) for text in texts]
            if seen is not None:
                draws = [own for own in draws if own.is_withheld or not (own.text in seen or own.text in taken)]
            if draws:
                chosen[index] = draws[0] if self.is_strict else min(draws, key=lambda own: len(own.misses))
                taken.add(chosen[index].text)
        return chosen
