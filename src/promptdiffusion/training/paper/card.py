"""The card that goes in a model's folder."""

from collections.abc import Mapping
from typing import Any

from promptdiffusion.data.paper_corpora import CORPORA
from promptdiffusion.paper.model import PaperConfig

_TERMS = {
    "e2e": "E2E asks that what derives from it is shared under CC BY-SA 4.0, with the credit above.",
    "imdb": "IMDB's reviews come with no licence, and their collectors ask to be cited.",
    "ag_news": "AG News is offered for non-commercial research only, so treat these weights the same way.",
}
_WARNINGS = {
    "e2e": "It invents the facts about a restaurant that a request leaves open. Some names belong to real businesses.",
    "imdb": "Its reviews are nobody's opinion. They name real films and people, and can be rude about them.",
    "ag_news": (
        "**Generated news is invented, and it names real people and firms.** It can say false and harmful things "
        "about them. Never pass it off as news."
    ),
}
_CORPUS_DATA = """{corpora}

Training also used {variants:,} rule-made variants of E2E's texts.
POS tags are model-labelled, by spaCy's {tagger}.
The folder holds the corpora's field names and values, and none of their texts."""
_TABLE_DATA = """Trained on {texts:,} texts of a table, with {held_out:,} more held out to decide when to stop.
{privacy}
The folder holds the table's label columns and labels. It holds no row, but its weights can give rows back:
share it only with those who may see the table."""


def write_card(config: PaperConfig) -> str:
    made, codec, denoiser = config.training, config.codec, config.denoiser
    corpora = made["human_texts"]
    stages = "\n".join(
        f"| {name} | {stage['steps']:,} | {stage['batch_tokens']:,} | {stage['learning_rate']} | {stage['minutes']} |"
        for name, stage in made["stages"].items()
    )
    domains = ", ".join(
        f"{name} ({d.min_words} to {d.max_words} words)" for name, d in config.catalogue.domains.items()
    )
    warnings = [_WARNINGS[name] for name in corpora] if "table" not in made else ["What it writes is invented."]
    limits = "\n".join(f"- {warning}" for warning in warnings)
    terms = "\n".join([*(_TERMS[name] for name in corpora), "The backbone has its own licence."])
    controls = "attributes, examples and length" if "table" in made else "attributes, examples, length and POS tags"
    return f"""# promptdiffusion model

It writes short English texts under control of {controls}.
Its domains: {domains}.
It holds a codec and a denoiser, and needs `{config.backbone}` beside them.

## Data

{_data(made)}

## Terms

{terms}

## Recipe and cost

A plan of {codec.plan_vectors} x {codec.latent_width} numbers and rank-{codec.lora_rank} adapters on the decoder.
A denoiser of {denoiser.blocks} blocks of width {denoiser.width}, with {denoiser.prediction} prediction and the
{denoiser.schedule} schedule. Seed {made["seed"]}. Hardware: {made["hardware"]}.

| Stage | Steps | Batch (tokens or vectors) | Learning rate | Minutes |
|---|---|---|---|---|
{stages}

Encoding and tagging the texts once comes on top of these minutes.

## Limits

{limits}
- Controls are learned, not enforced: a text can miss one, most often when several compete.
- It can repeat a training text word for word, and it has picked up its corpora's slips of grammar and their biases.
"""


def _data(made: Mapping[str, Any]) -> str:
    counts = made["human_texts"].items()
    corpora = "\n".join(f"- {CORPORA[name].credit} Trained on {count:,} texts." for name, count in counts)
    if "table" not in made:
        return _CORPUS_DATA.format(corpora=corpora, variants=made["variants"], tagger=made["tagger"])
    table = _TABLE_DATA.format(**made["table"])
    return f"{table}\n\nIt was adapted from a model of these corpora:\n\n{corpora}" if corpora else table
