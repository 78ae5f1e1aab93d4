"""What starts from a text and not from a prompt: the round trip and the variational bound."""

from collections.abc import Sequence

import torch
from torch import Tensor

from promptdiffusion.diffusion.bound import variational_bound
from promptdiffusion.diffusion.schedules import DDPM_STEPS, SCHEDULES, noise_levels
from promptdiffusion.paper.latent_reader import DecoderInput
from promptdiffusion.paper.model import PaperModel
from promptdiffusion.paper.prompt import Prompt
from promptdiffusion.paper.writer import PaperWriter
from promptdiffusion.request import Request
from promptdiffusion.research.intervals import Score, bootstrap
from promptdiffusion.seeds import seeded_generator
from promptdiffusion.settings import Sampling, Settings
from promptdiffusion.storage import AnyModel
from promptdiffusion.writing.writer import Writer


@torch.no_grad()
def round_trip(model: AnyModel, sampling: Sampling, texts: Sequence[str], seeds: Sequence[int]) -> list[str]:
    """Encode each text and decode it: from its plan alone or, with `closeness`, from its wording too."""
    if not isinstance(model, PaperModel):
        return Writer(model, Settings()).from_plans(model.planner.plans(texts), seeds)
    writer, encoder = PaperWriter(model, Settings()), model.codec.encoder
    with model.backbone.runtime.autocast():
        given = writer.decoder_input(encoder.plan(*encoder.read(texts)), [Prompt()] * len(texts), sampling)
        if sampling.closeness:
            given = writer.with_wording(given, texts, seeds, sampling.closeness)
        return writer.decode(given, seeds, sampling)


@torch.no_grad()
def bound_terms(
    model: PaperModel, texts: Sequence[str], requests: Sequence[Request], seed: int
) -> tuple[dict[str, Score], list[float]]:
    """The bound on -log p(text | request) in nats a text, with T = 1000, and the mean of each L_t.

    The latent is the plan, and L_0 is the decoder's loss for the text, so the total bounds the text itself.
    """
    generator = seeded_generator(seed, "bound")
    levels = noise_levels(SCHEDULES[model.config.denoiser.schedule], DDPM_STEPS)
    with model.backbone.runtime.autocast():
        states, tokens = model.codec.encoder.read(texts)
        plan = model.codec.encoder.plan(states, tokens)

    def reconstruction(z_1: Tensor) -> Tensor:
        log_snr = plan.new_full((len(plan),), model.config.defaults.plain.plan_log_snr)
        given = DecoderInput.of(z_1, plan.shape[1], log_snr, [0] * len(texts))
        with model.backbone.runtime.autocast():
            return model.codec.decoder.token_losses(tokens, given).sum(1)

    # In fp32: the terms near the data weigh errors far smaller than bf16's rounding.
    denoiser = model.denoiser.bind(model.prompt_encoder([Prompt.of(r) for r in requests]), plan.any(-1))
    bound = variational_bound(
        denoiser, plan, levels, lambda: torch.randn(plan.shape, generator=generator).to(plan), reconstruction
    )
    terms = {
        "L_T": bound.prior,
        "Sum of L_t": bound.steps.sum(0),
        "L_0": bound.reconstruction,
        "Total": bound.total,
    }
    return {name: bootstrap(term.tolist()) for name, term in terms.items()}, bound.steps.mean(1).flip(0).tolist()
