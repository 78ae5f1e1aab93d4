"""Denoisers of several recipes on one codec, each trained for the same time on the same texts."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from promptdiffusion.data.corpus import LabelledText
from promptdiffusion.paper.model import PaperModel
from promptdiffusion.training.loop import run_stage, seconds_per_step
from promptdiffusion.training.paper.corpus_job import fitting_texts
from promptdiffusion.training.paper.encoded_corpus import encode_corpus
from promptdiffusion.training.paper.recipes import Recipe
from promptdiffusion.training.paper.stages import StagedModel
from promptdiffusion.training.processes import Processes

VALIDATION_TEXTS = 8


def denoisers_at_equal_time(
    donor: PaperModel, recipes: Sequence[Recipe], texts: Sequence[LabelledText], minutes: float, seed: int
) -> Iterator[tuple[PaperModel, int, float]]:
    """Each recipe's model, its steps and the minutes they took. Encoding the texts is not counted."""
    backbone, runtime = donor.backbone, donor.backbone.runtime
    texts = [text for text, _ in fitting_texts(texts, donor.config.codec.max_tokens, backbone)]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        encoded = encode_corpus(texts, backbone, None, Path(scratch))
        for number, recipe in enumerate(recipes):
            recipe = recipe.model_copy(update={"codec": donor.config.codec})
            staged = StagedModel(recipe, backbone, encoded[VALIDATION_TEXTS:], encoded[:VALIDATION_TEXTS], seed)
            staged.model.codec.load_state_dict(donor.codec.state_dict())
            objective = staged.objective("denoiser")
            steps = max(round(60 * minutes / seconds_per_step(objective, runtime, steps=10)), 1)
            state = run_stage(objective, steps, Path(scratch) / f"{number}.safetensors", Processes(runtime), reviews=0)
            yield staged.model, steps, state.seconds / 60
