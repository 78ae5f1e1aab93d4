"""A run's texts, batch by batch. Duplicates are drawn again, if the settings say so."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from promptdiffusion.progress import notify, progress
from promptdiffusion.request import Request, Result, TextGenerator
from promptdiffusion.seeds import derive_seed
from promptdiffusion.settings import Settings
from promptdiffusion.writing.editing.editor import Edit, Editor
from promptdiffusion.writing.retrieval import Retriever

MAX_DRAWS = 8  # for each text
_NOTICES = {
    "unmatched": "Written with no example, since no text to retrieve from matches the request",
    "marked": f"Marked, as they still miss a control after {MAX_DRAWS} draws",
    "unchanged": "Given back unchanged and marked, as no rewrite passed the checks",
    "in part": "Marked, as only a part could be changed",
    "alike": "Left out, as no further different version passed the checks",
}


@dataclass(frozen=True)
class Drawing:
    writer: TextGenerator
    settings: Settings
    misses: Callable[[str, Request], tuple[str, ...]] = lambda text, request: ()
    # A strict writer has already tried all it can, and its misses are withheld. Any other's are drawn again and marked.
    is_strict: bool = False
    editor: Editor | None = None  # it writes all of an edit's versions at once, so that they differ

    def results(
        self, requests: Sequence[Request], n: int, seed: int, start: int, seen: set[str], retriever: Retriever | None
    ) -> Iterator[Result]:
        total, tally, size = len(requests) * n, Counter[str](), self.settings.batch_size
        taken, edits = seen if self.settings.unique else None, dict[int, Edit]()
        with progress("generating", total, start, show=total > size) as advance:
            for first in range(start, total, size):
                wanted = {index: requests[index // n] for index in range(first, min(first + size, total))}
                if retriever:
                    found = retriever.complete([*wanted.values()], [derive_seed(seed, index) for index in wanted])
                    tally["unmatched"] += sum(own is given for own, given in zip(found, wanted.values(), strict=True))
                    wanted = dict(zip(wanted, found, strict=True))
                new = {index: request for index, request in wanted.items() if not (self.editor and request.edit)}
                to_edit = {index: request for index, request in wanted.items() if index not in new}
                drawn, edited = self._draw(new, seed, taken), [*self._edit(to_edit, n, seed, taken, edits)]
                tally["marked"] += sum(bool(result.misses and result.text) for result in drawn)
                tally["duplicates"] += len(new) - len(drawn)
                tally["unchanged"] += sum(own.is_unchanged and own.request.strength != 0 for own in edited)
                tally["in part"] += sum(bool(own.misses) and not own.is_unchanged for own in edited)
                tally["alike"] += len(to_edit) - len(edited)
                yield from sorted(drawn + edited, key=lambda result: result.index)
                advance(len(wanted))
        for kind, notice in _NOTICES.items():
            if tally[kind]:
                notify(f"{notice}: {tally[kind]:,} of {total - start:,} texts.")
        if tally["duplicates"] or (self.settings.unique and start and len(seen) < total):
            notify(
                f"Only {len(seen)} of {total} texts are unique after {MAX_DRAWS} draws each; "
                "raise the temperature or loosen the request for more."
            )

    def _edit(
        self, wanted: dict[int, Request], n: int, seed: int, seen: set[str] | None, edits: dict[int, Edit]
    ) -> Iterator[Result]:
        """`edits` holds those of the last batch, by request, as one request's versions can span two batches."""
        requests = {index // n: request for index, request in wanted.items()}
        for number in edits.keys() - requests.keys():
            del edits[number]
        if self.editor and (due := [number for number in requests if number not in edits]):
            seeds = [derive_seed(seed, number * n, 0) for number in due]
            edits |= zip(due, self.editor.edit([requests[number] for number in due], seeds, n), strict=True)
        for index, request in wanted.items():
            edit = edits[index // n]
            for text in edit.versions[index % n :][:1]:
                if text not in (seen or ()):
                    if seen is not None:
                        seen.add(text)
                    yield Result(text, edit.seed, request, tuple(edit.misses), seed, index)

    def _draw(self, wanted: dict[int, Request], seed: int, seen: set[str] | None) -> list[Result]:
        """Each text is the first of its draws with the fewest misses."""
        best: dict[int, Result] = {}
        for attempt in range(MAX_DRAWS):
            unsettled = [index for index in wanted if index not in best or (best[index].misses and not self.is_strict)]
            seeds = [derive_seed(seed, index, attempt) for index in unsettled]
            texts = self.writer.write([wanted[index] for index in unsettled], seeds)
            for index, text_seed, text in zip(unsettled, seeds, texts, strict=True):
                request, held = wanted[index], best.get(index)
                result = Result(text, text_seed, request, self.misses(text, request), seed, index)
                if result.misses and self.is_strict:
                    best[index] = replace(result, text="")
                elif text not in (seen or ()) and (held is None or len(result.misses) < len(held.misses)):
                    best[index] = result
                    if seen is not None:
                        seen.difference_update([held.text] if held else [])
                        seen.add(text)
        return [best[index] for index in sorted(best)]
