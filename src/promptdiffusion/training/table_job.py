"""Training on a user's table."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from promptdiffusion.data.corpora import written
from promptdiffusion.data.corpora.material import Group, grouped
from promptdiffusion.data.corpus import LabelledText
from promptdiffusion.data.own_table import OwnTable, Reading
from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.model.model import Model
from promptdiffusion.model.pretrained import lasting_name
from promptdiffusion.model.runtime import Runtime
from promptdiffusion.progress import notify
from promptdiffusion.storage import DefaultFolder, open_model
from promptdiffusion.training.budget import REVIEW_SHARE
from promptdiffusion.training.corpus_job import PROBE_STEPS, MixtureJob, untrained
from promptdiffusion.training.long_texts import FittedTexts, fit_texts
from promptdiffusion.training.loop import seconds_per_step
from promptdiffusion.training.mixture import Mixture, Source
from promptdiffusion.training.objective import WritingObjective
from promptdiffusion.training.paper.table_job import PaperStart
from promptdiffusion.training.recipe import DEFAULT, Recipe, builds_on_default
from promptdiffusion.training.table import OWN_EDIT, controls_of, split, within_limits
from promptdiffusion.training.tasks import as_given, own_row, record

PASSES, FEWEST_STEPS, PATIENCE = 4, 30, 3
MAX_TOKENS = 96
REPLAY_SHARE = 0.25  # of the rows
REPLAYED = {"records": 3, "prompts": 3, "examples": 1, "labels": 1, "reword": 2, "edits": 1, "keywords": 1, "gaps": 1}


@dataclass(frozen=True)
class Start:
    """A model to adapt. It has no `donor` if it is new, on another backbone."""

    recipe: Recipe
    model: Model
    donor: DefaultFolder | None

    @property
    def backbone_name(self) -> str:
        return self.model.backbone.name

    def fit(self, texts: Mapping[int, LabelledText], reading: Reading) -> FittedTexts:
        limit, count = (
            min(MAX_TOKENS, self.model.config.shape.max_tokens - 1),
            self.model.backbone.vocabulary.count_tokens,
        )
        if reading.input_columns:
            texts = within_limits(texts, are_pairs=bool(reading.source_column))
        return fit_texts(texts, count, limit, split=reading.long_texts == "split")

    def job(self, own: OwnTable, fitted: FittedTexts, reading: Reading, seed: int) -> MixtureJob:
        used, held_out = ([fitted.texts[index] for index in part] for part in split(own, fitted, seed))
        values = {field: {text.stated[field] for text in used if field in text.stated} for field in own.label_columns}
        config, labels = self.model.config, {field: tuple(sorted(own)) for field, own in values.items()}
        changes = {"backbone": self.backbone_name, "classes": config.classes | labels, "closed_fields": tuple(labels)}
        self.model.config = config.model_copy(
            update=changes | {"learned_edit": OWN_EDIT if reading.source_column else config.learned_edit}
        )
        # Rows of the model's earlier tasks, or it would forget them.
        earlier = Mixture.of(
            {"written": written.material(None)}, {"written": REPLAYED}, config.classes, seed, ""
        ).sources
        share = sum(REPLAYED.values()) * (1 / REPLAY_SHARE - 1)
        sources = {"table": _source(used, held_out, reading, share)} | {
            name: replace(own, held_out=()) for name, own in earlier.items()
        }
        rows = PASSES * len(used) / (1 - REPLAY_SHARE)
        steps = min(self.recipe.steps, max(math.ceil(rows / self.recipe.rows), FEWEST_STEPS))
        made = {
            "credits": config.training.get("credits", [written.CREDIT]),  # their terms carry over
            "table": {"texts": len(used), "held_out": len(held_out), "privacy": own.privacy(reading)},
            "started_from": self.donor and self.donor.weights_sha256,
        }
        classes = {field: (*config.classes.get(field, ()), *labels.get(field, ())) for field in config.classes | labels}
        mixture = Mixture(sources, classes, seed)
        donor = None if self.donor is None else self.donor.weights_sha256
        return MixtureJob(
            self.model, mixture, steps, self.recipe.rows, self.recipe.learning_rate, made, donor, PATIENCE
        )

    def estimate(self, own: OwnTable, fitted: FittedTexts, reading: Reading) -> str:
        """From timing a few steps."""
        job, runtime = self.job(own, fitted, reading, 0), self.model.backbone.runtime
        objective = WritingObjective(job.model, job.mixture, job.rows, job.learning_rate, 0)
        seconds = job.steps * seconds_per_step(objective, runtime, PROBE_STEPS) / (1 - REVIEW_SHARE)
        return (
            f"Training on {job.record['table']['texts']:,} texts will take up to about {max(seconds / 60, 1):,.0f} min "
            f"here ({runtime.device.type}, {runtime.precision})."
        )


def _source(used: Sequence[LabelledText], held_out: Sequence[LabelledText], reading: Reading, share: float) -> Source:
    if not reading.input_columns:
        # A label is drawn as often as it has rows.
        groups = [group for group in grouped([(text.stated, text.text) for text in used]) for _ in group.texts]
        return Source(own_row, share, groups, [Group({"attributes": text.stated}, [text.text]) for text in held_out])
    are_pairs = bool(reading.source_column)
    train, others = (
        [Group(controls_of(text, are_pairs=are_pairs), [text.text]) for text in own] for own in (used, held_out)
    )
    return Source(as_given if are_pairs else record, share, train, others)


def choose_start(
    model: str | Path | None,
    backbone: str | Path | None,
    recipe: str | Path | None,
    runtime: Runtime,
    resumes_paper_form: bool = False,
    loaded: Model | None = None,
) -> Start | PaperStart:
    """The form is that of the model to start from or, with none given, that of the recipe or the unfinished run."""
    is_for_paper = resumes_paper_form or (recipe is not None and not builds_on_default(recipe))
    if (is_for_paper and model is None) or not isinstance(donor := open_model(model), DefaultFolder):
        return PaperStart.choose(model, backbone, recipe, runtime)
    if is_for_paper:
        raise PromptDiffusionError(
            f'{recipe} is a recipe of the paper\'s form; for {model}, start it with base = "default".'
        )
    chosen, name = Recipe.load(DEFAULT.with_name("table.toml"), recipe), lasting_name(backbone or donor.config.backbone)
    if backbone is not None and model is None:
        fresh = untrained(donor.config.model_copy(update={"backbone": name, "training": {}}), runtime, 0)
        if fresh.backbone.fingerprint != donor.config.backbone_fingerprint:
            notify(f"{name} is not the default model's backbone, so training starts from nothing and needs more rows.")
            return Start(chosen, fresh, None)
    return Start(chosen, loaded or donor.load(runtime, name), donor)
