"""The card that goes in a model's folder."""

from promptdiffusion.data.corpora import CORPORA
from promptdiffusion.model import ModelConfig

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


def write_card(config: ModelConfig) -> str:
    made, codec, denoiser = config.training, config.codec, config.denoiser
    corpora = made["human_texts"]
    data = "\n".join(f"- {CORPORA[name].credit} Trained on {count:,} texts." for name, count in corpora.items())
    stages = "\n".join(
        f"| {name} | {stage['steps']:,} | {stage['batch_tokens']:,} | {stage['learning_rate']} | {stage['minutes']} |"
        for name, stage in made["stages"].items()
    )
    domains = ", ".join(
        f"{name} ({d.min_words} to {d.max_words} words)" for name, d in config.catalogue.domains.items()
    )
    warnings = "\n".join(f"- {_WARNINGS[name]}" for name in corpora)
    terms = "\n".join(_TERMS[name] for name in corpora)
    return f"""# promptdiffusion model

It writes short English texts under control of attributes, examples, length and POS tags.
Its domains: {domains}.
It holds a codec and a denoiser, and needs `{config.backbone}` beside them.

## Data

{data}

Training also used {made["variants"]:,} rule-made variants of E2E's texts.
POS tags are model-labelled, by spaCy's {made["tagger"]}.
The folder holds the corpora's field names and values, and none of their texts.

## Terms

{terms}
The backbone has its own licence.

## Recipe and cost

A plan of {codec.plan_vectors} x {codec.latent_width} numbers and rank-{codec.lora_rank} adapters on the decoder.
A denoiser of {denoiser.blocks} blocks of width {denoiser.width}, with {denoiser.prediction} prediction and the
{denoiser.schedule} schedule. Seed {made["seed"]}. Hardware: {made["hardware"]}.

| Stage | Steps | Batch (tokens or vectors) | Learning rate | Minutes |
|---|---|---|---|---|
{stages}

Encoding and tagging the texts once comes on top of these minutes.

## Limits

{warnings}
- Controls are learned, not enforced: a text can miss one, most often when several compete.
- It can repeat a training text word for word, and it has picked up its corpora's slips of grammar and their biases.
"""
