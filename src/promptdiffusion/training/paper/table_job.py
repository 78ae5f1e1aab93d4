"""Training on a user's table."""

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from promptdiffusion.data.corpus import LabelledText, spread
from promptdiffusion.data.own_table import Label, OwnTable, Reading, label_of
from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.metrics.language import looks_english
from promptdiffusion.model.pretrained import lasting_name
from promptdiffusion.paper.backbone import Backbone
from promptdiffusion.progress import notify
from promptdiffusion.runtime import Runtime
from promptdiffusion.storage import PaperFolder
from promptdiffusion.training.long_texts import FittedTexts, fit_texts
from promptdiffusion.training.paper.job import Job, digest_of
from promptdiffusion.training.paper.recipes import Recipe, load_recipe

FEWEST_TEXTS = 10
VALIDATION_SHARE, VALIDATION_TEXTS = 0.05, (3, 128)
NOT_ENGLISH = "The texts do not look like English, which is all that BART and the shipped model know; expect nonsense."


@dataclass(frozen=True)
class Start:
    """A trained model to adapt or, with no `donor`, a bare backbone."""

    recipe: Recipe
    backbone: Backbone
    donor: PaperFolder | None

    @classmethod
    def choose(
        cls, model: str | Path | None, backbone: str | Path | None, recipe: str | Path | None, runtime: Runtime
    ) -> "Start":
        donor = PaperFolder.open(model)
        if recipe is not None and Path(recipe).suffix.lower() != ".toml":
            raise PromptDiffusionError(f"The recipe {str(recipe)!r} is not for a table; give a TOML file, or none.")
        bart = Backbone(lasting_name(backbone or donor.config.backbone), runtime)
        if donor.config.backbone_fingerprint == bart.fingerprint:
            shapes = {"codec": donor.config.codec, "denoiser": donor.config.denoiser}
            return cls(load_recipe("table", recipe).model_copy(update=shapes), bart, donor)
        if model is not None:
            raise PromptDiffusionError(f"{model} was not trained on {bart.name}; leave out --backbone.")
        notify(f"{bart.name} is not the shipped model's backbone, so training starts from nothing and needs more rows.")
        return cls(load_recipe("backbone", recipe), bart, None)

    def fit(self, texts: Mapping[int, LabelledText], reading: Reading) -> FittedTexts:
        return fit_texts(texts, self.backbone, self.recipe.codec.max_tokens, split=reading.long_texts == "split")


def table_job(own: OwnTable, fitted: FittedTexts, reading: Reading, start: Start, seed: int) -> Job:
    if len(fitted.texts) < FEWEST_TEXTS:
        raise PromptDiffusionError(
            f"{own.table.name} has {len(fitted.texts)} different texts to train on, of up to "
            f"{start.recipe.codec.max_tokens} tokens; give at least {FEWEST_TEXTS}."
        )
    train, validation = _split(fitted.texts, seed)
    digest, inherited = digest_of(fitted.texts), start.donor.config.training if start.donor else {}

    def record(used: Sequence[LabelledText]) -> dict[str, Any]:
        return {
            "table": {"texts": len(used), "held_out": len(validation), "redacted": reading.redact},
            "started_from": start.donor and start.donor.weights_sha256,
            "human_texts": inherited.get("human_texts", {}),  # their terms carry over
        }

    return Job(
        start.recipe,
        start.backbone,
        [fitted.texts[index] for index in train],
        [fitted.tokens[index] for index in train],
        [fitted.texts[index] for index in validation],
        digest,
        record,
        donor=start.donor,
        adapts=start.donor is not None,
    )


def announce(own: OwnTable, fitted: FittedTexts, reading: Reading) -> None:
    labels = ", ".join(repr(own.table.columns[column]) for column in own.label_columns.values())
    notify(
        f"Read {len(own.table.rows):,} rows: texts from {own.table.columns[own.text_column]!r}, "
        + (f"labels from {labels}." if labels else "no labels.")
    )
    changes = {
        "skipped": sum(map(len, own.skipped.values())) + len(fitted.unfit),
        f"{reading.long_texts} at a sentence end": len(fitted.shortened),
        "masked" if reading.redact else "with e-mail addresses or long numbers, which --redact masks": len(own.private),
    }
    if any(changes.values()):
        notify("Rows " + "; ".join(f"{what}: {n:,}" for what, n in changes.items() if n) + ". `inspect` lists them.")
    if not looks_english([text.text for text in spread(list(own.texts.values()), 2000)]):
        notify(NOT_ENGLISH)


def _split(texts: Sequence[LabelledText], seed: int) -> tuple[list[int], list[int]]:
    """Training and held-out texts. Each label's first texts lead, so that no label is lost to a short run."""
    order = list(range(len(texts)))
    random.Random(seed).shuffle(order)
    seen: Counter[Label] = Counter()
    leading: list[list[int]] = [[], [], []]
    for index in order:
        leading[min(seen[label_of(texts[index])], 2)].append(index)
        seen[label_of(texts[index])] += 1
    order = [index for group in leading for index in group]
    fewest, most = VALIDATION_TEXTS
    count = min(max(round(VALIDATION_SHARE * len(order)), fewest), most)
    train, validation = order[:-count], order[-count:]
    known = {attribute for index in train for attribute in texts[index].stated.items()}
    return train + [index for index in validation if not known >= texts[index].stated.items()], validation
