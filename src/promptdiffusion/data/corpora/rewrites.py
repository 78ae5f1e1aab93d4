"""Three corpora of sentences and their rewrites."""

import re
from pathlib import Path

from promptdiffusion.data.corpora.material import Group, Material, read_rows, tidy
from promptdiffusion.metrics.overlap import is_copy

_EVERYWHERE = re.compile(r"\b(Tom|Mary|French|Boston)\b")
_WAYS_TO_ASK = ("make it non-toxic", "remove the swearing", "make it inoffensive")


def tatoeba(folder: Path | None) -> Material:
    groups = [row["texts"] for row in read_rows(folder, "tatoeba", "paraphrases")]
    texts = [row["text"] for row in read_rows(folder, "tatoeba", "sentences")]
    return Material(
        "Tatoeba: sentences by the contributors of tatoeba.org, as gathered by manythings.org, under CC BY 2.0 FR.",
        paraphrases=[Group({}, own) for own in groups if len(own[0].split()) > 4 and not is_copy(*own[:2])],
        prose=[Group({}, [text]) for text in texts if len(text.split()) > 6 and not _EVERYWHERE.search(text)],
    )


def paws(folder: Path | None) -> Material:
    """Its development split, which leaves the test split for measuring."""
    rows = [row for row in read_rows(folder, "paws", "dev") if not re.search(r"``|''|--", row["source"] + row["text"])]
    return Material(
        "PAWS-Wiki: pairs labelled by people for Zhang, Baldridge and He (2019) of Google LLC, free for any use.",
        paraphrases=[Group({}, [tidy(row["source"]), tidy(row["text"])]) for row in rows if row["label"] == 1],
        prose=[Group({}, [text]) for text in dict.fromkeys(tidy(row["source"]) for row in rows)],
    )


def paradetox(folder: Path | None) -> Material:
    return Material(
        "ParaDetox: rewrites by crowd workers, collected by Logacheva et al. (2022), under CC0 1.0.",
        edits=[
            Group({"prompt": _WAYS_TO_ASK[index % 3], "edit": tidy(row["source"])}, [*map(tidy, row["texts"])])
            for index, row in enumerate(read_rows(folder, "paradetox", "train"))
        ],
    )
