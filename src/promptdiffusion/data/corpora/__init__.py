"""The corpora that the default model trains on. All allow commercial use."""

from collections.abc import Callable
from pathlib import Path

from promptdiffusion.data.corpora import e2e, intents, rewrites, sgd, written
from promptdiffusion.data.corpora.material import Material

CORPORA: dict[str, Callable[[Path | None], Material]] = {
    "written": written.material,
    "e2e": e2e.material,
    "sgd": sgd.material,
    "sgd_user": intents.sgd_user,
    "hwu64": intents.hwu64,
    "snips": intents.snips,
    "tatoeba": rewrites.tatoeba,
    "paws": rewrites.paws,
    "paradetox": rewrites.paradetox,
}
