"""The choices that tell the five apart."""

from dataclasses import dataclass
from typing import Literal

Order = Literal["together", "masked", "easy-first"]


@dataclass(frozen=True)
class Variant:
    uses_bert: bool
    order: Order

    @property
    def uses_head(self) -> bool:
        """To turn vectors into words. The others round to the nearest word."""
        return self.order != "together"
