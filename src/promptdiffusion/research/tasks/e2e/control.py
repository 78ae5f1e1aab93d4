"""Did a text meet its request?"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from promptdiffusion.data.e2e import YES_NO_FIELD
from promptdiffusion.metrics.matching import LENGTH_TOLERANCE, states_value
from promptdiffusion.metrics.tagger import Tagged
from promptdiffusion.request import Request
from promptdiffusion.research.intervals import Score, bootstrap, percentage


@dataclass(frozen=True)
class Output:
    request: Request
    text: str
    tagged: Tagged

    @property
    def stated(self) -> list[bool]:
        """For each requested value, whether it stands in whole words. A yes or no never can."""
        wanted = self.request.attributes.items()
        return [states_value(self.text, value) for field, value in wanted if field != YES_NO_FIELD]

    @property
    def length_error(self) -> int:
        return abs(len(self.tagged.words) - (self.request.word_count or 0))


def semantic(outputs: Sequence[Output], spaced_values: dict[str, str]) -> dict[str, Score]:
    """The published rule looks for the tokenised value as a substring, in its own case."""
    published = [
        all(spaced_values[value] in " ".join(output.tagged.words) for value in output.request.attributes.values())
        for output in outputs
    ]
    whole = [all(output.stated) for output in outputs if output.stated]
    return ({"Whole words %": percentage(whole)} if whole else {}) | {"Published rule %": percentage(published)}


def pos(outputs: Sequence[Output]) -> dict[str, Score]:
    shares = []
    for output in outputs:
        wanted = output.request.pos or ()
        shares.append(sum(a == b for a, b in zip(wanted, output.tagged.tags, strict=False)) / len(wanted))
    return {"Tags right %": bootstrap(shares).scaled(100)}


def length(outputs: Sequence[Output]) -> dict[str, Score]:
    return {
        "Within ±2 %": percentage([output.length_error <= LENGTH_TOLERANCE for output in outputs]),
        "Exact %": percentage([output.length_error == 0 for output in outputs]),
    }


def semantic_and_length(outputs: Sequence[Output]) -> dict[str, Score]:
    return {"Both met %": percentage([all(o.stated) and o.length_error <= LENGTH_TOLERANCE for o in outputs])}


def stated_values(outputs: Sequence[Output]) -> dict[str, Score]:
    counts = [(sum(output.stated), len(output.stated)) for output in outputs]
    return {
        "Values stated %": bootstrap(counts, lambda rows: rows[:, 0].sum() / rows[:, 1].sum()).scaled(100),
        "Texts with all %": percentage([all(output.stated) for output in outputs]),
    }


def name_is_right(output: Output, names: Iterable[str]) -> bool:
    """The record's name is there, and no name from outside the record."""
    record = output.request.attributes
    strangers = (name for name in names if name not in record.values())
    return states_value(output.text, record["name"]) and not any(states_value(output.text, s) for s in strangers)
