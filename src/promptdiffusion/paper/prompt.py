"""A request as the denoiser's prompt: clauses, examples and a blank."""

from dataclasses import dataclass

from promptdiffusion.request import Request

WHOLE_RECORD_CLAUSE = "these facts and no others"


def clause(field: str, value: str) -> str:
    return f"{field}: {value}"


@dataclass(frozen=True)
class Prompt:
    """Every prompt ends in the blank, so `Prompt()` is the blank alone: no control at all."""

    clauses: tuple[str, ...] = ()
    examples: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    word_count: int = 0
    like: str = ""

    @classmethod
    def of(cls, request: Request, stand_ins: dict[str, str] | None = None) -> "Prompt":
        clauses = [clause(*attribute) for attribute in sorted((request.attributes | (stand_ins or {})).items())]
        clauses += [WHOLE_RECORD_CLAUSE] * bool(request.only)
        return cls(tuple(clauses), request.examples, request.pos or (), request.word_count or 0, request.like or "")
