"""E2E's restaurants, as records and as texts of their domain."""

import re
from pathlib import Path

from promptdiffusion.data.corpora.material import Group, Material, grouped
from promptdiffusion.data.corpus import LabelledText
from promptdiffusion.data.e2e import E2E
from promptdiffusion.metrics.sentences import is_whole

# Its writers often added a fact or a word of praise. These words give that away.
_SIGNS = {
    "familyFriendly": r"famil|child|kid|adult",
    "customer rating": r"\brat(ed|ing)|star|review",
    "priceRange": r"pric|cheap|expensive|cost|£",
    "area": r"river|cent(re|er)",
    "near": r"\bnear|close to|next to",
    "eatType": r"\bpub\b|coffee",
    "": r"\b(you|your|we|our|I|come|try|great|best|delicious|nice|good|excellent|amazing|fine|new|only|quality)\b|!",
}


def material(folder: Path | None) -> Material:
    rows = [row for row in E2E(folder).train if is_whole(row.text) and not re.search(r"[.!?] [a-z]", row.text)]
    domain = {"domain": E2E.domain}
    return Material(
        E2E.credit,
        records=grouped([(row.record, row.text) for row in rows if row.states_whole_record and not _adds(row)]),
        partial=[Group({"attributes": row.stated | domain}, [row.text]) for row in rows],
    )


def _adds(row: LabelledText) -> bool:
    return any(re.search(sign, row.text, re.IGNORECASE) for field, sign in _SIGNS.items() if field not in row.record)
