"""A run's texts, batch by batch. Duplicates are drawn again, if the settings say so."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from promptdiffusion.progress import notify, progress
from promptdiffusion.request import Request, Result, TextGenerator
from promptdiffusion.seeds import derive_seed
from promptdiffusion.settings import Settings
from promptdiffusion.writing.retrieval import Retriever

MAX_DRAWS = 8  # for each text


@dataclass(frozen=True)
class Drawing:
    writer: TextGenerator
    settings: Settings
    misses: Callable[[str, Request], tuple[str, ...]] = lambda text, request: ()
    # A strict writer has already tried all it can, and its misses are withheld. Any other's are drawn again and marked.
    is_strict: bool = False

    def results(
        self, requests: Sequence[Request], n: int, seed: int, start: int, seen: set[str], retriever: Retriever | None
    ) -> Iterator[Result]:
        total, marked, left_out, size = len(requests) * n, 0, 0, self.settings.batch_size
        with progress("generating", total, start, show=total > size) as advance:
            for first in range(start, total, size):
                wanted = {index: requests[index // n] for index in range(first, min(first + size, total))}
                if retriever:
                    found = retriever.complete([*wanted.values()], [derive_seed(seed, index) for index in wanted])
                    wanted = dict(zip(wanted, found, strict=True))
                results = self._draw(wanted, seed, seen if self.settings.unique else None)
                marked += sum(bool(result.misses and result.text) for result in results)
                left_out += len(wanted) - len(results)
                yield from results
                advance(len(wanted))
        if marked:
            notify(f"Marked, as they still miss a control after {MAX_DRAWS} draws: {marked} of {total - start} texts.")
        if left_out or (self.settings.unique and start and len(seen) < total):
            notify(
                f"Only {len(seen)} of {total} texts are unique after {MAX_DRAWS} draws each; "
                "raise the temperature or loosen the request for more."
            )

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
