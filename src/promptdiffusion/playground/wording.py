"""The library's messages name request keys and flags. These are the same messages in the words of the page."""

import re
from collections.abc import Iterable, Mapping

_REWORDED = {
    r"^Request \d+: ": "",
    r", or (use )?--allow-unknown to run it anyway": "",
    r"Unknown field": "This model does not know the field",
    r"give --sheet one of .*": "save the one that you mean in a file of its own.",
    r" or, for train, .*--encoding.*": ".",
    r" Give --out a .*": " Save your table as CSV.",
    r"add --no-labels": "tick --no-labels",
    r"Name them with": "Name one with",
    r" after \d+ draws each; raise the temperature.*": ", so the others are left out.",
    r"With a length, a value to avoid or a phrase to add,": "With a phrase to add,",
}


def in_page_words(message: str, labels: Mapping[str, str], fields: Iterable[str] = ()) -> str:
    """`labels` are those of the boxes, by key. A key leads a message, or is spelt as a flag."""
    for pattern, words in _REWORDED.items():
        message = re.sub(pattern, words, message)
    for key, label in labels.items():
        message = re.sub(rf"^{key}(?=:)|--{key.replace('_', '-')}\b", f"“{label}”", message)
    for field in fields:
        message = message.replace(field, spaced(field))
    return message


def spaced(field: str) -> str:
    """`eatType` as "eat type", which a model takes for the same field."""
    return re.sub(r"(?<=[a-z])[A-Z](?=[a-z])", lambda capital: " " + capital[0].lower(), field)
