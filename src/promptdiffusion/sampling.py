"""Request to prompt to latent to text."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from promptdiffusion.diffusion.guidance import classifier_free
from promptdiffusion.diffusion.samplers import SAMPLERS
from promptdiffusion.diffusion.schedules import SCHEDULES, noise_levels
from promptdiffusion.model import Model
from promptdiffusion.models.latent_reader import WORDING_LOG_SNR, DecoderInput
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
        config = self._model.config
        alike: dict[Sampling, list[int]] = defaultdict(list)
        for index, request in enumerate(requests):
            alike[self._settings._over(config.defaults.for_request(request, config.catalogue))].append(index)
        texts: dict[int, str] = {}
        for sampling, indices in alike.items():
            # Each beam takes a row of memory, so beams count towards the batch size.
            size = max(2 * self._settings.batch_size // max(sampling.beams, 2), 1)
            for start in range(0, len(indices), size):
                batch = indices[start : start + size]
                with self._model.backbone.runtime.autocast():
                    written = self._write_batch([requests[i] for i in batch], [seeds[i] for i in batch], sampling)
                texts |= zip(batch, written, strict=True)
        return [texts[index] for index in range(len(requests))]

    def _write_batch(self, requests: Sequence[Request], seeds: Sequence[int], sampling: Sampling) -> list[str]:
        catalogue = self._model.config.catalogue
        stand_ins = [catalogue.stand_ins(request) for request in requests]
        prompts = [Prompt.of(request, words) for request, words in zip(requests, stand_ins, strict=True)]
        given = self.decoder_input(self.sample_latents(prompts, seeds, sampling), prompts, sampling)
        if sampling.closeness and any(prompt.like for prompt in prompts):
            given = self.with_wording(given, [prompt.like for prompt in prompts], seeds, sampling.closeness)
        texts = self.decode(given, seeds, sampling)
        return list(map(_with_own_values, texts, requests, stand_ins))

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

    def decoder_input(self, latents: Tensor, prompts: Sequence[Prompt], sampling: Sampling) -> DecoderInput:
        log_snr = latents.new_full((len(latents),), sampling.plan_log_snr)
        counts = [prompt.word_count for prompt in prompts]
        return DecoderInput.of(latents, self._model.config.codec.plan_vectors, log_snr, counts)

    def with_wording(
        self, given: DecoderInput, texts: Sequence[str], seeds: Sequence[int], closeness: float
    ) -> DecoderInput:
        """Show the decoder each text's wording, through less noise the higher `closeness` is. Skips empty texts."""
        encoder = self._model.codec.encoder
        states, tokens = encoder.read(texts)
        wording = encoder.wording(states, tokens) * states.new_tensor([bool(text) for text in texts])[:, None, None]
        shape = (self._model.config.codec.max_tokens, wording.shape[-1])
        noise = torch.stack([torch.randn(shape, generator=seeded_generator(seed, "wording")) for seed in seeds])
        least, most = WORDING_LOG_SNR
        log_snr = torch.full_like(given.plan_log_snr, least + closeness * (most - least))
        return given.worded(wording, noise[:, : wording.shape[1]].to(wording), log_snr)

    def decode(self, given: DecoderInput, seeds: Sequence[int], sampling: Sampling) -> list[str]:
        codec = self._model.codec
        penalty = sampling.repeat_penalty * (1 - sampling.closeness)  # a copy repeats what its source repeats
        return decode(
            codec.decoder,
            given,
            seeds,
            beams=sampling.beams,
            temperature=sampling.temperature,
            min_p=sampling.min_p,
            repeat_costs=penalty * codec.encoder.gist.token_weights if penalty else None,
        )


def _with_own_values(text: str, request: Request, stand_ins: Mapping[str, str]) -> str:
    values = {word: request.attributes[field] for field, word in stand_ins.items()}
    return re.sub(r"\w+", lambda word: values.get(word[0], word[0]), text) if values else text
