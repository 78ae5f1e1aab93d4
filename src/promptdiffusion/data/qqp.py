"""Quora's duplicate questions, as the rivals that reword are trained and scored on them."""

from pathlib import Path

from promptdiffusion.data.corpora.material import read_rows

NAME, DOMAIN = "qqp", "questions"
CREDIT = "Quora Question Pairs: Iyer, Dandekar and Csernai (2017), under Quora's terms of service. For research only."


def pairs(folder: Path | None, split: str) -> list[tuple[str, str]]:
    """In lower case, as DiffuSeq has them, and with the question mark that some copies of the corpus drop."""
    return [(_plain(row["source"]), _plain(row["text"])) for row in read_rows(folder, NAME, split)]


def _plain(question: str) -> str:
    return " ".join(question.lower().split()).rstrip("?. ") + "?"
