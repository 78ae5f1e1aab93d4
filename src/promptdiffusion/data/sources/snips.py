"""SNIPS (Coucke et al. 2018): a file for each intent, with each request cut into plain pieces and slots."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from promptdiffusion.data.downloads import Source

_ADDRESS = "https://raw.githubusercontent.com/sonos/nlu-benchmark/b86ac7f/2017-06-custom-intent-engines"
_INTENTS = (
    "AddToPlaylist",
    "BookRestaurant",
    "GetWeather",
    "PlayMusic",
    "RateBook",
    "SearchCreativeWork",
    "SearchScreeningEvent",
)
SOURCES = {"train": [Source(f"{_ADDRESS}/{intent}/train_{intent}_full.json") for intent in _INTENTS]}


def rows(files: list[Path], split: str) -> Iterator[dict[str, Any]]:
    for file in files:
        # PlayMusic is not valid UTF-8: it encodes an emoji as two surrogates, which UTF-16 joins.
        content = file.read_bytes().decode("utf-8", "surrogatepass").encode("utf-16", "surrogatepass").decode("utf-16")
        ((intent, requests),) = dict(json.loads(content)).items()
        for pieces in (request["data"] for request in requests):
            text = " ".join("".join(piece["text"] for piece in pieces).split())
            slots = [{"slot": at["entity"], "value": " ".join(at["text"].split())} for at in pieces if "entity" in at]
            yield {"text": text, "intent": intent, "slots": slots}
