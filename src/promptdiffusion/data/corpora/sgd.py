"""The assistant's turns of the Schema-Guided Dialogue corpus, as records."""

import re
from pathlib import Path
from typing import Any

from promptdiffusion.data.corpora.material import Material, grouped, read_rows, tidy
from promptdiffusion.metrics.sentences import split_sentences

CREDIT = (
    "Schema-Guided Dialogue: turns written by crowd workers, collected by Rastogi et al. (2020), under CC BY-SA 4.0."
)
# What belongs to a conversation, and not to a text about a record.
_CHAT = re.compile(
    r"[?!]|\b(I|me|my|we|you|your|please|confirm\w*|ok|okay|sure|yes|sorry|alright|right|well|found|nice|good|great|"
    r"popular|recommend\w*|suggest\w*|about|lovely|excellent|best|famous|another|also|how|what|book\w*|reserv\w*)\b",
    re.IGNORECASE,
)


def facts_of(turn: dict[str, Any]) -> dict[str, str]:
    acts = (act for act in turn["acts"] if act["act"] in ("INFORM", "OFFER", "CONFIRM") and act["values"])
    return {act["slot"]: " and ".join(act["values"]) for act in acts}


def material(folder: Path | None) -> Material:
    pairs = []
    for turn in read_rows(folder, "sgd", "train"):
        plain = [sentence for sentence in split_sentences(tidy(turn["text"])) if not _CHAT.search(sentence)]
        if plain and facts_of(turn):
            pairs.append((facts_of(turn), " ".join(plain)))
    return Material(CREDIT, records=grouped(pairs))
