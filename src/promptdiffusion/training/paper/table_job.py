"""Training the paper's form on a user's table."""

import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from promptdiffusion.data.corpus import LabelledText, spread
from promptdiffusion.data.own_table import OwnTable, Reading
from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.model.pretrained import lasting_name
from promptdiffusion.model.runtime import Runtime
from promptdiffusion.paper.backbone import Backbone
from promptdiffusion.progress import notify
from promptdiffusion.storage import PaperFolder
from promptdiffusion.training.budget import REVIEW_SHARE
from promptdiffusion.training.long_texts import FittedTexts, fit_texts
from promptdiffusion.training.loop import seconds_per_step
from promptdiffusion.training.paper.encoded_corpus import encode_corpus, token_layout
from promptdiffusion.training.paper.job import Job, digest_of
from promptdiffusion.training.paper.recipes import Recipe, load_recipe
from promptdiffusion.training.paper.run import InStages, as_size
from promptdiffusion.training.paper.stages import StagedModel
from promptdiffusion.training.table import split

PROBE_TEXTS, PROBE_STEPS = 100, 3


@dataclass(frozen=True)
class PaperStart:
    """A trained model to adapt or, with no `donor`, a bare backbone."""

    recipe: Recipe
    backbone: Backbone
    donor: PaperFolder | None

    @classmethod
    def choose(
        cls, model: str | Path | None, backbone: str | Path | None, recipe: str | Path | None, runtime: Runtime
    ) -> "PaperStart":
        donor = PaperFolder.open(model)
        if recipe is not None and Path(recipe).suffix.lower() != ".toml":
            raise PromptDiffusionError(f"The recipe {str(recipe)!r} is not for a table; give a TOML file, or none.")
        bart = Backbone(lasting_name(backbone or donor.config.backbone), runtime)
        if donor.config.backbone_fingerprint == bart.fingerprint:
            shapes = {"codec": donor.config.codec, "denoiser": donor.config.denoiser}
            return cls(load_recipe("table", recipe).model_copy(update=shapes), bart, donor)
        if model is not None:
            raise PromptDiffusionError(f"{model} was not trained on {bart.name}; leave out --backbone.")
        notify(f"{bart.name} is not the paper model's backbone, so training starts from nothing and needs more rows.")
        return cls(load_recipe("backbone", recipe), bart, None)

    def fit(self, texts: Mapping[int, LabelledText], reading: Reading) -> FittedTexts:
        if reading.input_columns:
            raise PromptDiffusionError("The paper's form learns no pairs or records; start from the default model.")
        return fit_texts(
            texts, self.backbone.count_tokens, self.recipe.codec.max_tokens, split=reading.long_texts == "split"
        )

    def job(self, own: OwnTable, fitted: FittedTexts, reading: Reading, seed: int) -> InStages:
        train, validation = split(own, fitted, seed)
        digest, inherited = digest_of(fitted.texts), self.donor.config.training if self.donor else {}

        def record(used: Sequence[LabelledText]) -> dict[str, Any]:
            return {
                "table": {"texts": len(used), "held_out": len(validation), "privacy": own.privacy(reading)},
                "started_from": self.donor and self.donor.weights_sha256,
                "human_texts": inherited.get("human_texts", {}),  # their terms carry over
            }

        job = Job(
            self.recipe,
            self.backbone,
            [fitted.texts[index] for index in train],
            [fitted.tokens[index] for index in train],
            [fitted.texts[index] for index in validation],
            digest,
            record,
            donor=self.donor,
            adapts=self.donor is not None,
        )
        return InStages(job)

    def estimate(self, own: OwnTable, fitted: FittedTexts, reading: Reading) -> str:
        """From timing a few steps on some of the texts."""
        job = self.job(own, fitted, reading, 0).job
        chosen, runtime = spread(range(len(job.texts)), PROBE_TEXTS), job.backbone.runtime
        probe = replace(job, texts=[job.texts[i] for i in chosen], tokens=[job.tokens[i] for i in chosen])
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            started = time.monotonic()
            encoded = encode_corpus(probe.texts, job.backbone, None, Path(scratch))
            seconds = (time.monotonic() - started) * sum(job.tokens) / sum(probe.tokens)
            # Repeated, to fill batches as the whole table would.
            staged = StagedModel.of(probe, (encoded * 10)[: len(job.texts)], encoded[:1], 0)
            for stage, steps in job.stage_steps(1).items():
                seconds += steps * seconds_per_step(staged.objective(stage), runtime, PROBE_STEPS) / (1 - REVIEW_SHARE)
        size = as_size(sum(job.tokens) * token_layout(job.backbone).itemsize)
        return (
            f"Training on {len(job.texts):,} texts will take up to about {max(seconds / 60, 1):,.0f} min here "
            f"({runtime.device.type}, {runtime.precision}), and {size} of disk for the encoded texts."
        )

    @property
    def backbone_name(self) -> str:
        return self.backbone.name
