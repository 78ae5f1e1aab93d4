"""`generate --steer`: guides from the labels of a user's table."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from promptdiffusion.data.own_table import OwnTable, Reading, label_key
from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.pipeline import PromptDiffusion
from promptdiffusion.settings import Guide


@dataclass(frozen=True)
class Steer:
    texts: list[str]
    labels: list[str]
    wanted: str
    weight: float

    def guide(self, model: PromptDiffusion) -> Guide:
        spellings = {label_key(label): label for label in self.labels}
        wanted = spellings.get(label_key(self.wanted), self.wanted)
        return model.fit_classifier(self.texts, self.labels).towards(wanted, self.weight)


def read_steers(path: Path, reading: Reading, wanted: Mapping[str, str], weights: Mapping[str, str]) -> list[Steer]:
    """`wanted` and `weights` go by the names of the label columns."""
    own, steers = OwnTable.read(path, reading), []
    fields = {column: field for field, column in own.label_columns.items()}
    for name, label in wanted.items():
        field = fields[own.table.column(name)]
        rows = [row for row in own.texts.values() if field in row.stated]
        try:
            weight = float(weights.get(name, 1))
        except ValueError:
            raise PromptDiffusionError(f"The weight of {name} is no number; write it as --weight {name}=2.") from None
        steers.append(Steer([row.text for row in rows], [row.stated[field] for row in rows], label, weight))
    return steers
