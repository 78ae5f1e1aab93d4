"""Classes, such as a sentiment or an intent. A text shows its class and does not name it."""

from collections.abc import Iterator

from promptdiffusion.controls.control import Brief, Fault, in_words


def piece(brief: Brief) -> str:
    return " ".join(f"The {in_words(field)} is {in_words(value)}." for field, value in sorted(brief.labels.items()))


def faults(text: str, brief: Brief) -> Iterator[Fault]:
    for value in brief.labels.values():
        if "_" in value and value in text:
            yield Fault(f"quotes the label {value}", is_miss=False)
