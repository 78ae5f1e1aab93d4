"""From prompts to plans: the diffusion, with its guidance."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest

import torch
from torch import Tensor

from promptdiffusion.controls.control import Brief
from promptdiffusion.diffusion.guidance import anchored, by_classifier, classifier_free, shifted, watched
from promptdiffusion.diffusion.process import Denoiser
from promptdiffusion.diffusion.samplers import SAMPLERS, sample
from promptdiffusion.diffusion.schedules import SCHEDULES, noise_levels
from promptdiffusion.model.backbone import EncodedPrompts
from promptdiffusion.model.model import Model
from promptdiffusion.model.vocabulary import Hidden
from promptdiffusion.seeds import seeded_generator
from promptdiffusion.settings import Sampling, Settings
from promptdiffusion.writing.prompting import hidden_for, tokenized

AVOIDING = 0.5  # the shift away from a value, where a weight of 2 is a shift of 1 towards it
PURE_NOISE = -12.0
GUIDE_STEP, GUIDE_DRAWS = 12.0, 32  # a plan is about 20 long

Steps = list[tuple[Tensor, Tensor]]  # each step's noisy plans and their log SNR


def encoded(model: Model, briefs: Sequence[Brief], hidden: Sequence[Hidden] = ()) -> EncodedPrompts:
    """Texts that share a prompt share its encoding."""
    hidden = hidden or [hidden_for(brief, model.backbone.vocabulary) for brief in briefs]
    keys = list(zip(map(repr, briefs), hidden, strict=True))
    distinct = dict(zip(keys, briefs, strict=True))
    prompts = model.read(*tokenized([*distinct.values()], [own for _, own in distinct], model))
    return prompts.select(torch.tensor([*map(list(distinct).index, keys)]))


def draw_plans(
    model: Model,
    briefs: Sequence[Brief],
    prompts: EncodedPrompts,
    seeds: Sequence[int],
    sampling: Sampling,
    settings: Settings,
    seen: Steps | None = None,
) -> Tensor:
    """`[B, 1, D]`. With some `closeness`, the diffusion starts part-way, from the prompt's own plan under noise."""
    generators, anchor = [seeded_generator(seed, "plan") for seed in seeds], prompts.anchor

    def noise() -> Tensor:
        return sampling.noise_scale * torch.stack([torch.randn(anchor.shape[1:], generator=g) for g in generators]).to(
            anchor
        )

    denoiser = _guided(model, briefs, prompts, sampling.guidance, settings)
    denoiser = denoiser if seen is None else watched(denoiser, seen)
    schedule = SCHEDULES[model.config.shape.schedule]
    levels = noise_levels(lambda time: schedule(time * (1 - sampling.closeness)), sampling.steps)
    if sampling.closeness:
        denoiser, levels = anchored(denoiser, anchor, PURE_NOISE), torch.cat([levels.new_tensor([PURE_NOISE]), levels])
    sampler = settings.sampler if callable(settings.sampler) else SAMPLERS[sampling.sampler]
    return sample(sampler, denoiser, levels, noise, anchor.shape)


def _guided(
    model: Model, briefs: Sequence[Brief], prompts: EncodedPrompts, guidance: float, settings: Settings
) -> Denoiser:
    network = model.denoiser if settings.denoiser is None else settings.denoiser
    every = torch.ones_like(prompts.anchor[..., 0], dtype=torch.bool)
    following = network.bind(prompts, every)
    denoiser = classifier_free(following, network.bind(prompts.withheld(every[:, 0]), every), guidance)
    for one_each in zip_longest(*map(_shifts, briefs)):
        away, amounts = zip(
            *(shift or (brief, 0.0) for shift, brief in zip(one_each, briefs, strict=True)), strict=True
        )
        scaled = guidance * torch.tensor(amounts, device=every.device)
        denoiser = shifted(denoiser, following, network.bind(encoded(model, away), every), scaled)
    for guide in settings.guides:
        matrix, bias = guide.matrix.to(every.device), guide.bias.to(every.device)
        draws = torch.randn(GUIDE_DRAWS, matrix.shape[1], generator=seeded_generator("guide")).to(every.device)
        # Whatever the size of the classifier's weights, a first step is about as long.
        scale = guide.weight * GUIDE_STEP / float((matrix[guide.label] - matrix.mean(0)).norm())
        denoiser = by_classifier(denoiser, matrix, bias, guide.label, scale, draws)
    return denoiser


def _shifts(brief: Brief) -> Iterator[tuple[Brief, float]]:
    """Each weight and each value to avoid moves the plan away from that of another brief."""
    for field, weight in brief.request.weights.items():
        labels, facts = (
            {key: value for key, value in own.items() if key != field} for own in (brief.labels, brief.facts)
        )
        yield replace(brief, labels=labels, facts=facts), weight - 1
    for field, values in brief.request.avoid.items():
        kind = "labels" if field in brief.labels else "facts"
        for value in values:
            yield replace(brief, **{kind: getattr(brief, kind) | {field: value}}), AVOIDING / len(values)
