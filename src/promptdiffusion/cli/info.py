"""`promptdiffusion info`"""

import sys
from collections.abc import Mapping
from typing import Any

from promptdiffusion.cli.options import ModelOption
from promptdiffusion.paper.catalogue import Catalogue
from promptdiffusion.request import MAX_EXAMPLES, POS_TAGS


def info(model: ModelOption = None) -> None:
    """Show the fields and values a model knows, its limits and its card."""
    from promptdiffusion.storage import PaperFolder, rival_in

    if rival_in(model):
        from promptdiffusion.research.baselines.folder import RivalFolder

        rival = RivalFolder.open(model)
        steering = {kind: own.model_dump(exclude_none=True) for kind, own in rival.config.steering.items()}
        _show(rival.config.catalogue, "one control a request, and no examples", steering, rival.card)
    else:
        folder = PaperFolder.open(model)
        limit = f"examples: up to {MAX_EXAMPLES}, each cut to {folder.config.codec.max_tokens} tokens"
        _show(folder.config.catalogue, limit, folder.config.defaults.by_kind(), folder.card)


def _show(catalogue: Catalogue, limit: str, defaults: Mapping[Any, object], card: str) -> None:
    lines = [
        "Fields and values",
        *(f"  {field}: {', '.join(values)}" for field, values in catalogue.fields.items()),
        "\nFields of each domain",
        *(f"  {name}: {', '.join(domain.fields)}" for name, domain in catalogue.domains.items()),
        "\nLimits",
        *(f"  length, {name}: {d.min_words} to {d.max_words} words" for name, d in catalogue.domains.items()),
        f"  POS tags: {' '.join(POS_TAGS)}",
        f"  {limit}",
        "\nDefault settings, by kind of request",
        *(f"  {kind}: {sampling}" for kind, sampling in defaults.items()),
        "",
        card,
    ]
    sys.stdout.buffer.write("\n".join(lines).encode())
