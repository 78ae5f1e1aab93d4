"""Training a model of the default form: a new one on a recipe's corpora, or a trained one on further rows."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from promptdiffusion.data.corpora import CORPORA
from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.model.config import ModelConfig
from promptdiffusion.model.model import Model
from promptdiffusion.model.pretrained import lasting_name
from promptdiffusion.model.runtime import Runtime
from promptdiffusion.progress import notify
from promptdiffusion.seeds import derive_seed
from promptdiffusion.storage import DefaultFolder, open_model
from promptdiffusion.training.card import write_card
from promptdiffusion.training.loop import run_stage, seconds_per_step
from promptdiffusion.training.mixture import Mixture
from promptdiffusion.training.objective import CPU_ROWS, WritingObjective
from promptdiffusion.training.recipe import Recipe
from promptdiffusion.training.run import Run
from promptdiffusion.training.run_folder import RunPlan

STATISTICS_TEXTS = 8000
REVIEWS = 4
PROBE_STEPS = 3  # that are timed, and come out of the budget


@dataclass(frozen=True)
class MixtureJob:
    model: Model
    mixture: Mixture
    steps: int
    rows: int  # of a step
    learning_rate: float
    record: dict[str, Any]  # for the config
    donor: str | None = None  # the checksum of the weights that it starts from
    patience: int = 0

    def settings(self, run: Run) -> dict[str, Any]:
        shares = {name: source.share for name, source in self.mixture.sources.items()}
        shape = self.model.config.shape.model_dump(mode="json")
        return {
            "data": self.mixture.digest,
            "recipe": [self.steps, self.rows, self.learning_rate, shares, shape],
            "starting model": self.donor,
            "backbone": self.model.config.backbone,
        } | run.settings

    def train(self, run: Run, plan: RunPlan, record: dict[str, Any]) -> Model:
        model, processes = self.model, run.processes
        if self.donor is None:
            count = min(STATISTICS_TEXTS, 20 * model.planner.width)
            model.planner.fit([self.mixture[-number].plan_text for number in range(1, count + 1)])
        batches = run.batches * (
            1 if processes.runtime.device.type == "cuda" else max(self.rows // (CPU_ROWS * run.batches), 1)
        )
        objective = WritingObjective(model, self.mixture, max(self.rows // batches, 1), self.learning_rate, run.seed)

        def planned() -> int:
            if plan.steps is None:
                turns, clock = batches // processes.size, run.budget.clock
                plan.steps = run.budget.steps(
                    {objective.name: self.steps},
                    lambda _: turns * seconds_per_step(objective, processes.runtime, PROBE_STEPS, clock),
                )
                run.folder.save(plan)
            return plan.steps[objective.name]

        steps = processes.agree(planned)
        notify(f"Steps: {steps:,}, of {self.rows} rows each.")
        state = run_stage(
            objective,
            steps,
            run.folder.checkpoint(objective.name),
            processes,
            reviews=REVIEWS,
            batches=batches,
            patience=self.patience,
            clock=run.budget.clock,
        )
        cost = {
            "steps": state.step,
            "rows": self.rows,
            "learning_rate": self.learning_rate,
            "minutes": round(state.seconds / 60, 1),
        }
        made = {"training": self.record | record | cost, "backbone_fingerprint": model.backbone.fingerprint}
        model.config = model.config.model_copy(update=made)
        model.card = write_card(model.config)
        return model


def untrained(config: ModelConfig, runtime: Runtime, seed: int) -> Model:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(derive_seed(seed, "weights"))
        return Model.trainable(config, runtime)


def corpus_job(
    recipe: Recipe,
    data_dir: str | Path | None,
    backbone: str | Path | None,
    tagger: str,
    runtime: Runtime,
    seed: int,
    start_from: str | Path | None = None,
) -> MixtureJob:
    """A model to start from keeps its shape and its pretrained models, and takes the recipe's defaults."""
    donor = None if start_from is None else open_model(start_from)
    if not isinstance(donor, DefaultFolder | None):
        raise PromptDiffusionError("For a model of the paper's form, --start-from is for a table; give its file.")
    config = ModelConfig(
        backbone=lasting_name(backbone or recipe.backbone),
        embedder=lasting_name(recipe.embedder),
        shape=recipe.shape,
        classes=recipe.classes,
        defaults=recipe.defaults,
    )
    if donor is None:
        model = untrained(config, runtime, seed)
    else:
        model = donor.load(runtime, None if backbone is None else lasting_name(backbone))
        changes = {"classes": donor.config.classes | recipe.classes, "defaults": recipe.defaults}
        model.config = donor.config.model_copy(update=changes)
    materials = {name: CORPORA[name](None if data_dir is None else Path(data_dir)) for name in recipe.mix}
    mixture = Mixture.of(materials, recipe.mix, recipe.classes, seed, tagger)
    earlier, checksum = model.config.training, None if donor is None else donor.weights_sha256
    credits = dict.fromkeys([*earlier.get("credits", ()), *(own.credit for own in materials.values())])
    record = earlier | {"credits": [*credits], "mix": recipe.mix, "started_from": checksum}
    return MixtureJob(model, mixture, recipe.steps, recipe.rows, recipe.learning_rate, record, checksum)
