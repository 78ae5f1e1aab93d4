"""The card of a model of the default form."""

from promptdiffusion.model.config import ModelConfig

_CARD = """# promptdiffusion model

It writes short English texts from a prompt, a record, examples or keywords, and rewrites texts.
It holds adapters, a plan reader and a denoiser. It needs `{backbone}` and `{embedder}` beside them.

## Data

{data}

POS tags are model-labelled, by spaCy. The folder holds none of the training texts.

## Terms

Every public corpus above allows commercial use. Those under CC BY-SA 4.0 ask that what derives from them is shared
under the same licence, so these weights are under CC BY-SA 4.0, with the credits above. The licence texts are in the
package's `licences` folder. The backbone and the embedder have their own licences and their own training data.

## Recipe and cost

The adapters, on the encoder and the decoder, have rank {shape.lora_rank}.
The denoiser has {shape.denoiser_blocks} blocks of width {shape.denoiser_width}.
{steps:,} steps of {rows} rows, at a learning rate of {learning_rate}, took {minutes} minutes. Seed {seed}.
Hardware: {hardware}.

## Limits

- It invents whatever a prompt leaves open, and it has no reliable knowledge of the world.
- **Its reviews are nobody's opinion, and its news is invented.** Never pass either off as real.
- The checks find a missing value and an added name or number. They cannot find a value that is given the wrong role.
- It can repeat a training text, and it has its corpora's biases.
"""


def write_card(config: ModelConfig) -> str:
    training = config.training
    lines = list(training["credits"])
    if table := training.get("table"):
        lines.append(
            f"Then {table['texts']:,} texts of a user's table. {table['privacy']} "
            "The model can repeat the texts, so share it only as you would share the table."
        )
    elif training.get("started_from"):
        lines.append("It started from an earlier model, whose training is not counted below.")
    data = "\n".join(f"- {line}" for line in lines)
    return _CARD.format_map(
        training | {"data": data} | {key: getattr(config, key) for key in ("backbone", "embedder", "shape")}
    )
