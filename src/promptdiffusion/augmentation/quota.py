"""How many new rows each label gets."""

from dataclasses import dataclass

from promptdiffusion.data.own_table import Label, OwnTable
from promptdiffusion.errors import PromptDiffusionError

MAX_NEW_ROWS = 200_000


@dataclass(frozen=True)
class Quota:
    per_label: int | None
    balance: bool

    def __post_init__(self) -> None:
        if (self.per_label is None) != self.balance:
            raise PromptDiffusionError("Say how many rows to add with one of --per-label N and --balance.")
        if self.per_label is not None and self.per_label < 1:
            raise PromptDiffusionError(f"--per-label is {self.per_label}; ask for at least 1 row.")

    def of(self, own: OwnTable) -> dict[Label, int]:
        """With several label columns, a label is a combination of their values. A part of another is none."""
        shapes = {frozenset(dict(label)) for label in own.counts}  # which columns are filled
        parts = {
            tuple(pair for pair in label if pair[0] in shape)
            for label in own.counts
            for shape in shapes
            if shape < dict(label).keys()
        }
        counts = {label: count for label, count in sorted(own.counts.items()) if label not in parts}
        most = max(counts.values())
        wanted = {label: self.per_label or most - count for label, count in counts.items()}
        if not any(wanted.values()):
            raise PromptDiffusionError(
                f"{own.table.name} has no label with fewer rows than another; use --per-label in place of --balance."
            )
        if sum(wanted.values()) > MAX_NEW_ROWS:
            raise PromptDiffusionError(
                f"That makes {sum(wanted.values()):,} new rows, and a run adds at most {MAX_NEW_ROWS:,}; "
                "give a smaller --per-label."
            )
        return {label: count for label, count in wanted.items() if count}
