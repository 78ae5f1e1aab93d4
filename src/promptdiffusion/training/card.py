"""The card that goes in a model's folder."""

from promptdiffusion.data.e2e import CREDIT
from promptdiffusion.model import ModelConfig


def write_card(config: ModelConfig) -> str:
    made, codec, denoiser = config.training, config.codec, config.denoiser
    stages = "\n".join(
        f"| {name} | {stage['steps']:,} | {stage['batch_tokens']:,} | {stage['learning_rate']} | {stage['minutes']} |"
        for name, stage in made["stages"].items()
    )
    return f"""# promptdiffusion model for restaurant descriptions

It writes short English descriptions of restaurants under control of attributes, length and POS tags.
It holds a codec and a denoiser, and needs `{config.backbone}` beside them.

## Data

{CREDIT}

Trained on {made["human_texts"]:,} texts of its training file and {made["variants"]:,} variants of them, made by
swapping values or keeping a first sentence. POS tags are model-labelled, by spaCy's {made["tagger"]}.
The folder holds the corpus's field names and values, and none of its texts.

## Terms

The weights derive from the corpus, so share them under CC BY-SA 4.0, with the credit above.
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

- Restaurants only, in {config.catalogue.min_words} to {config.catalogue.max_words} words; punctuation counts as words.
- It invents the facts that a request leaves open. Some of the names belong to real businesses.
- It cannot spell a name or value that it never saw.
- Controls are learned, not enforced: a text can miss one, most often when several compete.
- It can repeat a training text word for word, and it has picked up the corpus's slips of grammar.
"""
