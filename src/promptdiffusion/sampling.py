"""Request to prompt to latent to text."""

from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from promptdiffusion.diffusion.guidance import classifier_free
from promptdiffusion.diffusion.samplers import SAMPLERS
from promptdiffusion.diffusion.schedules import SCHEDULES, noise_levels
from promptdiffusion.model import Model
from promptdiffusion.models.latent_reader import DecoderInput
from promptdiffusion.models.layers import normalise
from promptdiffusion.models.search import decode
from promptdiffusion.prompts.prompt import Prompt
from promptdiffusion.prompts.request import Request
from promptdiffusion.seeds import seeded_generator
from promptdiffusion.settings import Sampling, Settings


class DiffusionWriter:
    """A `TextGenerator`. It expects requests that the model's catalogue has resolved."""

    def __init__(self, model: Model, settings: Settings) -> None:
        self._model, self._settings = model, settings

    @torch.no_grad()
    def write(self, requests: Sequence[Request], seeds: Sequence[int]) -> list[str]:
        alike: dict[Sampling, list[int]] = defaultdict(list)
        for index, request in enumerate(requests):
            alike[self._settings._over(self._model.config.defaults.for_request(request))].append(index)
        texts: dict[int, str] = {}
        for sampling, indices in alike.items():
            # Each beam takes a row of memory, so beams count towards the batch size.
            size = max(2 * self._settings.batch_size // max(sampling.beams, 2), 1)
            for start in range(0, len(indices), size):
                batch = indices[start : start + size]
                prompts, batch_seeds = [Prompt.of(requests[i]) for i in batch], [seeds[i] for i in batch]
                with self._model.backbone.runtime.autocast():
                    latents = self.sample_latents(prompts, batch_seeds, sampling)
                    word_counts = [prompt.word_count for prompt in prompts]
                    texts |= zip(batch, self.decode(latents, word_counts, batch_seeds, sampling), strict=True)
        return [texts[index] for index in range(len(requests))]

    def sample_latents(self, prompts: Sequence[Prompt], seeds: Sequence[int], sampling: Sampling) -> Tensor:
        """`[B, K + words, D]`: each plan, then its skeleton if the prompt has tags."""
        model, codec = self._model, self._model.config.codec
        device = model.backbone.runtime.device
        sizes = [codec.plan_vectors + len(prompt.tags) for prompt in prompts]
        mask = (torch.arange(max(sizes)) < torch.tensor(sizes)[:, None]).to(device)
        generators = [seeded_generator(seed, "latent") for seed in seeds]

        def noise() -> Tensor:
            draws = [torch.randn(n, codec.latent_width, generator=g) for n, g in zip(sizes, generators, strict=True)]
            return sampling.noise_scale * pad_sequence(draws, batch_first=True).to(device)

        network = model.denoiser if self._settings.denoiser is None else self._settings.denoiser
        conditional = network.bind(model.prompt_encoder(prompts), mask)
        unconditional = network.bind(model.prompt_encoder([Prompt()] * len(prompts)), mask)
        sampler = self._settings.sampler if callable(self._settings.sampler) else SAMPLERS[sampling.sampler]
        levels = noise_levels(SCHEDULES[model.config.denoiser.schedule], sampling.steps)
        z0 = sampler(classifier_free(conditional, unconditional, sampling.guidance), levels, noise)
        # Guidance pushes vectors off the sphere on which the codec's latents lie.
        return normalise(z0) * mask[..., None]

    def decode(
        self, latents: Tensor, word_counts: Sequence[int], seeds: Sequence[int], sampling: Sampling
    ) -> list[str]:
        plan_vectors = self._model.config.codec.plan_vectors
        log_snr = latents.new_full((len(latents),), sampling.plan_log_snr)
        given = DecoderInput.of(latents, plan_vectors, log_snr, word_counts)
        return decode(self._model.codec.decoder, given, seeds, beams=sampling.beams, temperature=sampling.temperature)
