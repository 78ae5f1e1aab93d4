"""What training and evaluation need of any corpus."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LabelledText:
    text: str
    record: dict[str, str]  # what the writer was asked to say
    stated: dict[str, str]  # the part of the record that the text does say
    is_variant: bool = False  # made by rule from a human text

    @property
    def states_whole_record(self) -> bool:
        return self.stated == self.record
