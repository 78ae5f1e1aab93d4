"""A run's texts, batch by batch. Duplicates and texts that miss a control are drawn again, if the settings say so."""

from collections.abc import Callable, Iterator, Sequence

from promptdiffusion.paper.catalogue import Catalogue
from promptdiffusion.paper.checks import misses, unchecked
from promptdiffusion.progress import notify, progress
from promptdiffusion.request import Request, Result, TextGenerator
from promptdiffusion.retrieval import Retriever
from promptdiffusion.seeds import derive_seed
from promptdiffusion.settings import Settings

MAX_DRAWS = 8  # for each text

Check = Callable[[str, Request], tuple[str, ...]]


def write_in_batches(
    writer: TextGenerator,
    catalogue: Catalogue,
    requests: Sequence[Request],
    n: int,
    seed: int,
    settings: Settings,
    start: int,
    seen: set[str],
    retriever: Retriever | None = None,
) -> Iterator[tuple[int, list[Result]]]:
    def check(text: str, request: Request) -> tuple[str, ...]:
        return misses(text, request, catalogue) if settings.verify else ()

    if settings.verify and (names := {name for request in requests for name in unchecked(request, catalogue)}):
        notify(f"Not verified, for want of a judge: {', '.join(sorted(names))}.")
    total, missing = len(requests) * n, 0
    with progress("generating", total, start, show=total > settings.batch_size) as advance:
        for first in range(start, total, settings.batch_size):
            end = min(first + settings.batch_size, total)
            wanted = {index: requests[index // n] for index in range(first, end)}
            if retriever:
                found = retriever.complete([*wanted.values()], [derive_seed(int(seed), index) for index in wanted])
                wanted = dict(zip(wanted, found, strict=True))
            results = _draw(writer, wanted, seed, seen if settings.unique else None, check)
            missing += sum(bool(result.misses) for result in results)
            yield end, results
            advance(end - first)
    if missing:
        notify(f"Marked, as they still miss a control after {MAX_DRAWS} draws: {missing} of {total - start} texts.")
    if settings.unique and len(seen) < total:
        notify(
            f"Only {len(seen)} of {total} texts are unique after {MAX_DRAWS} draws each; "
            "raise the temperature or loosen the request for more."
        )


def _draw(
    writer: TextGenerator, wanted: dict[int, Request], seed: int, seen: set[str] | None, check: Check
) -> list[Result]:
    """Each text is the first of its draws with the fewest misses."""
    best: dict[int, Result] = {}
    for attempt in range(MAX_DRAWS):
        unsettled = [index for index in wanted if index not in best or best[index].misses]
        seeds = [derive_seed(int(seed), index, attempt) for index in unsettled]
        texts = writer.write([wanted[index] for index in unsettled], seeds)
        for index, text_seed, text in zip(unsettled, seeds, texts, strict=True):
            result, held = Result(text, text_seed, wanted[index], check(text, wanted[index])), best.get(index)
            if text not in (seen or ()) and (held is None or len(result.misses) < len(held.misses)):
                best[index] = result
                if seen is not None:
                    seen.difference_update([held.text] if held else [])
                    seen.add(text)
    return [best[index] for index in sorted(best)]
