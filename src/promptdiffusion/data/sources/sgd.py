"""Schema-Guided Dialogue (Rastogi et al. 2020): the assistant's turns and the user's, a row for each service."""

import json
from collections.abc import Iterable, Iterator
from fnmatch import fnmatch
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from promptdiffusion.data.downloads import Source

_REPOSITORY = "https://github.com/google-research-datasets/dstc8-schema-guided-dialogue"
_ARCHIVE = Source(f"{_REPOSITORY}/archive/bad1df75cc4eb3e7cb0ace4b7fd127d5f8ef2c75.zip")
SOURCES = {"train": [_ARCHIVE], "test": [_ARCHIVE]}
USER_SOURCES = {"train": [_ARCHIVE]}  # at this commit, the user's test turns have no labels


def system_rows(files: list[Path], split: str) -> Iterable[dict[str, Any]]:
    """The turns that inform, offer or confirm a value."""
    return _distinct(
        {
            "service": frame["service"],
            "acts": [{key: act[key] for key in ("act", "slot", "values")} for act in frame["actions"]],
            "text": turn["utterance"],
        }
        for dialogue in _entries(files[0], f"{split}/dialogues_*.json")
        for turn in dialogue["turns"]
        if turn["speaker"] == "SYSTEM"
        for frame in turn["frames"]
        if any(act["act"] in ("INFORM", "OFFER", "CONFIRM") and act["values"] for act in frame["actions"])
    )


def user_rows(files: list[Path], split: str) -> Iterable[dict[str, Any]]:
    """The turns that start an intent or give a value."""
    descriptions = {
        (service["service_name"], intent["name"]): intent["description"]
        for service in _entries(files[0], f"{split}/schema.json")
        for intent in service["intents"]
    }
    dialogues = _entries(files[0], f"{split}/dialogues_*.json")
    return _distinct(row for dialogue in dialogues for row in _requests(dialogue["turns"], descriptions))


def _requests(turns: list[dict[str, Any]], descriptions: dict[tuple[str, str], str]) -> Iterator[dict[str, Any]]:
    """A turn starts an intent if it changes its service's intent, unless it only accepts the assistant's offer."""
    active: dict[str, str] = {}
    offered: set[str] = set()
    for turn in turns:
        if turn["speaker"] == "SYSTEM":
            acts = (act for frame in turn["frames"] for act in frame["actions"])
            offered = {intent for act in acts if act["act"] == "OFFER_INTENT" for intent in act["values"]}
            continue
        for frame in turn["frames"]:
            service, intent, text = frame["service"], frame["state"]["active_intent"], turn["utterance"]
            starts = intent != active.get(service) and intent not in offered
            active[service] = intent
            slots = [{"slot": at["slot"], "value": text[at["start"] : at["exclusive_end"]]} for at in frame["slots"]]
            if intent != "NONE" and (starts or slots):
                named = {"service": service, "intent": intent, "intent_description": descriptions[service, intent]}
                yield named | {"starts_intent": starts, "slots": slots, "text": text}


def _entries(path: Path, pattern: str) -> Iterator[dict[str, Any]]:
    with ZipFile(path) as archive:
        for name in sorted(archive.namelist()):
            if fnmatch(name.partition("/")[2], pattern):
                yield from json.loads(archive.read(name))


def _distinct(rows: Iterable[dict[str, Any]]) -> Iterable[dict[str, Any]]:
    return {json.dumps(row): row for row in rows}.values()
