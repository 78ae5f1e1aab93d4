"""The rival for gaps: GPT-2, fine-tuned to write a story's missing sentence after the story."""

from collections.abc import Iterator, Sequence

from promptdiffusion.model.runtime import Runtime
from promptdiffusion.request import Request
from promptdiffusion.research.tasks.e2e.teacher import Teacher

STEPS = 100  # of about 11 stories each
CUE = " Missing:"


def fill_with_gpt2(
    base: str, stories: Sequence[tuple[str, str]], requests: Sequence[Request], runtime: Runtime
) -> Iterator[str]:
    texts = [f"{gapped}{CUE} {missing}" for gapped, missing in stories]
    model = Teacher(base, texts, texts[:20], runtime)
    model.fit(STEPS)
    return (model.continuation(f"{request.fill}{CUE}") for request in requests)
