"""`promptdiffusion info`"""

import sys

from promptdiffusion.cli.options import ModelOption
from promptdiffusion.prompts.request import MAX_EXAMPLES, POS_TAGS


def info(model: ModelOption = None) -> None:
    """Show the fields and values a model knows, its limits and its card."""
    from promptdiffusion.storage import ModelFolder

    folder = ModelFolder.open(model)
    config, catalogue = folder.config, folder.config.catalogue
    lines = [
        "Fields and values",
        *(f"  {field}: {', '.join(values)}" for field, values in catalogue.fields.items()),
        "\nFields of each domain",
        *(f"  {name}: {', '.join(domain.fields)}" for name, domain in catalogue.domains.items()),
        "\nLimits",
        *(f"  length, {name}: {d.min_words} to {d.max_words} words" for name, d in catalogue.domains.items()),
        f"  POS tags: {' '.join(POS_TAGS)}",
        f"  examples: up to {MAX_EXAMPLES}, each cut to {config.codec.max_tokens} tokens",
        "\nDefault settings, by kind of request",
        *(f"  {kind}: {sampling}" for kind, sampling in config.defaults.by_kind().items()),
        "",
        folder.card,
    ]
    sys.stdout.buffer.write("\n".join(lines).encode())
