"""`promptdiffusion info`"""

import sys
from collections.abc import Mapping
from typing import Any

from promptdiffusion.cli.options import ModelOption
from promptdiffusion.controls import examples, length
from promptdiffusion.paper.catalogue import Catalogue
from promptdiffusion.request import MAX_EXAMPLES, POS_TAGS


def info(model: ModelOption = None) -> None:
    """Show the fields and values a model knows, its limits and its card."""
    from promptdiffusion.storage import PaperFolder, open_model, rival_in

    if rival_in(model):
        from promptdiffusion.research.baselines.folder import RivalFolder

        rival = RivalFolder.open(model)
        steering = rival.config.model_dump()["steering"]
        _show(_known(rival.config.catalogue), "one control a request, and no examples", steering, rival.card)
    elif not isinstance(folder := open_model(model), PaperFolder):
        lines = [
            "Any field and value can be stated as a fact. These are classes, which a text shows and does not state",
            *(f"  {field}: {', '.join(values)}" for field, values in folder.config.classes.items()),
            f"\nLimits\n  length: {length.FEWEST_WORDS} to {length.MOST_WORDS} words",
        ]
        limit = f"examples: up to {MAX_EXAMPLES}, each cut to {examples.MOST_WORDS} words"
        _show(lines, limit, folder.config.defaults.by_kind(), folder.card)
    else:
        limit = f"examples: up to {MAX_EXAMPLES}, each cut to {folder.config.codec.max_tokens} tokens"
        _show(_known(folder.config.catalogue), limit, folder.config.defaults.by_kind(), folder.card)


def _known(catalogue: Catalogue) -> list[str]:
    return [
        "Fields and values",
        *(f"  {field}: {', '.join(values)}" for field, values in catalogue.fields.items()),
        "\nFields of each domain",
        *(f"  {name}: {', '.join(domain.fields)}" for name, domain in catalogue.domains.items()),
        "\nLimits",
        *(f"  length, {name}: {d.min_words} to {d.max_words} words" for name, d in catalogue.domains.items()),
    ]


def _show(known: list[str], limit: str, defaults: Mapping[Any, object], card: str) -> None:
    lines = [
        *known,
        f"  POS tags: {' '.join(POS_TAGS)}",
        f"  {limit}",
        "\nDefault settings, by kind of request",
        *(f"  {kind}: {sampling}" for kind, sampling in defaults.items()),
        "",
        card,
    ]
    sys.stdout.buffer.write("\n".join(lines).encode())
