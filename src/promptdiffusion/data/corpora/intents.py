"""Three corpora of what people ask an assistant, by intent."""

from pathlib import Path
from typing import Any

from promptdiffusion.data.corpora import sgd
from promptdiffusion.data.corpora.material import Group, Material, grouped, read_rows, tidy


def sgd_user(folder: Path | None) -> Material:
    """Without the banks, so that banking stays a subject that the model never saw."""
    turns = read_rows(folder, "sgd_user", "train")
    rows = [row for row in turns if row["starts_intent"] and not row["service"].startswith("Banks")]
    return _of(sgd.CREDIT, rows)


def hwu64(folder: Path | None) -> Material:
    credit = "HWU64: requests written by crowd workers, collected by Liu et al. (2019), under CC BY 4.0."
    return _of(credit, read_rows(folder, "hwu64", "train"))


def snips(folder: Path | None) -> Material:
    credit = "SNIPS: requests written by crowd workers, collected by Coucke et al. (2018), under CC0 1.0."
    return _of(credit, read_rows(folder, "snips", "train"))


def _of(credit: str, rows: list[dict[str, Any]]) -> Material:
    rows = [row for row in rows if len(row["text"].split()) > 3]
    slots = [({slot["slot"]: slot["value"] for slot in row.get("slots", ())}, row) for row in rows]
    return Material(
        credit,
        classes=grouped([({"label": row["intent"]}, tidy(row["text"])) for row in rows]),
        answers=[
            Group({"prompt": f"Ask to {row['intent_description'].lower()}.", "attributes": own}, [tidy(row["text"])])
            for own, row in slots
            if own and "intent_description" in row
        ],
    )
