"""Request to prompt to latent to text."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import zip_longest
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from promptdiffusion.diffusion.guidance import anchored, classifier_free, shifted, watched
from promptdiffusion.diffusion.process import Denoiser
from promptdiffusion.diffusion.samplers import SAMPLERS, estimate, sample
from promptdiffusion.diffusion.schedules import SCHEDULES, noise_levels
from promptdiffusion.model.layers import normalise
from promptdiffusion.paper.editing import PURE_NOISE, Edit, loses_name
from promptdiffusion.paper.latent_reader import PLAN_LOG_SNR, WORDING_LOG_SNR, DecoderInput
from promptdiffusion.paper.model import PaperModel
from promptdiffusion.paper.own_names import OwnNames
from promptdiffusion.paper.phrases import with_phrases
from promptdiffusion.paper.prompt import Prompt
from promptdiffusion.paper.search import decode
from promptdiffusion.paper.steering import NO_SHIFT, Shift, shifts, with_implied_domain
from promptdiffusion.progress import notify
from promptdiffusion.request import Request
from promptdiffusion.seeds import seeded_generator
from promptdiffusion.settings import Sampling, Settings

FEWEST_FAST_STEPS = 4
MOST_WATCHED_STEPS = 16
SHORT_LIKE_WORDS = 15  # a plan holds nearly every word of a shorter text
EXPECTED_GUIDANCE, EXPECTED_AT = 2.0, -9.0  # the second is a log SNR


class Order(NamedTuple):
    """One text, as the model is asked for it."""

    request: Request
    names: OwnNames
    seed: int


class Method(NamedTuple):
    """What the texts of one batch have in common."""

    sampling: Sampling
    edit: Edit | None = None
    is_shortlisted: bool = False
    placeholders: tuple[str, ...] = ()


class PaperWriter:
    """A `TextGenerator`. It expects requests that the model's catalogue has resolved."""

    def __init__(self, model: PaperModel, settings: Settings) -> None:
        self._model, self._settings = model, settings

    @torch.no_grad()
    def write(self, requests: Sequence[Request], seeds: Sequence[int]) -> list[str]:
        alike: dict[Method, list[tuple[int, Order]]] = defaultdict(list)
        for index, (request, seed) in enumerate(zip(requests, seeds, strict=True)):
            method, order = self.prepare(request, seed)
            alike[method].append((index, order))
        texts: dict[int, str] = {}
        for method, numbered in alike.items():
            # Each beam takes a row of memory, so beams count towards the batch size.
            size = max(2 * self._settings.batch_size // max(method.sampling.beams, 2), 1)
            for start in range(0, len(numbered), size):
                indices, orders = zip(*numbered[start : start + size], strict=True)
                with self._model.backbone.runtime.autocast():
                    texts |= zip(indices, self._write_batch(orders, method), strict=True)
        return [texts[index] for index in range(len(requests))]

    @torch.no_grad()
    def watch(self, request: Request, seed: int) -> list[tuple[float, str]]:
        """For each step, the share of noise in its latent and what the decoder makes of it."""
        (method, order), seen = self.prepare(request, seed), list[tuple[Tensor, Tensor]]()
        with self._model.backbone.runtime.autocast():
            self._write_batch([order], method, seen)
            z_t, levels = map(torch.cat, zip(*seen[:: -(-len(seen) // MOST_WATCHED_STEPS)], strict=True))
            size, counts = self._model.config.codec.plan_vectors, levels.new_tensor(order.request.word_count or 0)
            counts = counts.long().expand(len(levels))
            given = DecoderInput.unworded(z_t[:, :size], levels.clamp(*PLAN_LOG_SNR), z_t[:, size:], counts)
            drafts = self.decode(
                given,
                [seed] * len(levels),
                method.sampling.model_copy(update={"beams": 1}),
                placeholders=method.placeholders,
            )
        return list(zip((-levels).sigmoid().tolist(), map(order.names.restored, drafts), strict=True))

    @torch.no_grad()
    def encode(self, texts: Sequence[str]) -> Tensor:
        encoder = self._model.codec.encoder
        with self._model.backbone.runtime.autocast():
            return encoder.plan(*encoder.read(texts))

    @torch.no_grad()
    def from_plans(self, plans: Tensor, seeds: Sequence[int]) -> list[str]:
        sampling = self._settings._over(Sampling(plan_log_snr=max(PLAN_LOG_SNR), repeat_penalty=3))
        given = self.decoder_input(plans.to(self._model.backbone.runtime.device), [Prompt()] * len(plans), sampling)
        with self._model.backbone.runtime.autocast():
            return self.decode(given, seeds, sampling)

    @torch.no_grad()
    def expected_plans(self, requests: Sequence[Request]) -> Tensor:
        model = self._model
        blank = torch.zeros(len(requests), *model.plan_shape, device=model.backbone.runtime.device)
        mask = torch.ones_like(blank[..., 0], dtype=torch.bool)
        plain = [request.model_copy(update={"pos": None}) for request in requests]
        prompts = [Prompt.of(request, model.config.catalogue.stand_ins(request)) for request in plain]
        with model.backbone.runtime.autocast():
            sides = [model.denoiser.bind(model.prompt_encoder(p), mask) for p in (prompts, [Prompt()] * len(prompts))]
            return estimate(classifier_free(sides[0], sides[1], EXPECTED_GUIDANCE), blank, torch.tensor(EXPECTED_AT))

    @torch.no_grad()
    def surprise(self, texts: Sequence[str]) -> list[float]:
        """Each text's loss a token. With a blank plan, the decoder knows only the manner of its training texts."""
        backbone, codec = self._model.backbone, self._model.config.codec
        ids = [row[: codec.max_tokens] for row in backbone.tokenize(texts)] if texts else []
        blank = torch.zeros(len(ids), *self._model.plan_shape, device=backbone.runtime.device)
        given = self.decoder_input(blank, [Prompt()] * len(ids), Sampling(plan_log_snr=min(PLAN_LOG_SNR)))
        with backbone.runtime.autocast():
            return self._model.codec.decoder.mean_losses(ids, given)

    def warn(self, requests: Sequence[Request], own_texts: Sequence[str]) -> None:
        shown = {text for request in requests for text in request.texts}
        self._warn_of_long_texts(shown, "A text of the request is", "texts of the requests are")
        self._warn_of_long_texts(own_texts, "A text to retrieve from is", "texts to retrieve from are")
        is_short = any(0 < len((request.like or "").split()) < SHORT_LIKE_WORDS for request in requests)
        if is_short and not self._settings.closeness:
            notify("A short text to resemble often comes back nearly as it is, or garbled; a longer one works better.")
        if any(request.edit and loses_name(request, self._model.config.catalogue) for request in requests):
            notify("The model knows no name in the text to edit, and may invent one; to keep yours, set it as name.")

    def _warn_of_long_texts(self, texts: Iterable[str], one: str, several: str) -> None:
        limit = self._model.config.codec.max_tokens
        if cut := [count - limit for count in self._model.backbone.count_tokens([*texts]) if count > limit]:
            which, by = (one, "by") if len(cut) == 1 else (f"{len(cut):,} {several}", "by up to")
            notify(f"{which} cut to the model's limit of {limit} tokens, {by} {max(cut):,} tokens.")

    def prepare(self, request: Request, seed: int) -> tuple[Method, Order]:
        catalogue, defaults = self._model.config.catalogue, self._model.config.defaults
        names, edit = OwnNames(request, catalogue), Edit.of(request, catalogue) if request.edit else None
        asked = names.hidden(request)
        asked = with_implied_domain(edit.in_full(asked, catalogue) if edit else asked, catalogue)
        usual = defaults.for_request(asked, catalogue)
        if edit:
            usual = edit.sampling(usual)
        elif self._model.is_fast and usual.steps > FEWEST_FAST_STEPS:
            usual = usual.model_copy(update={"steps": max(usual.steps // 2, FEWEST_FAST_STEPS)})
        domains = catalogue.domains_for(asked).values()
        is_shortlisted = self._model.is_fast and bool(domains) and all(domain.has_records for domain in domains)
        is_shortlisted &= not (asked.texts or asked.keep or self._settings.allow_unknown)
        return Method(self._settings._over(usual), edit, is_shortlisted, names.words), Order(asked, names, seed)

    def _write_batch(
        self, orders: Sequence[Order], method: Method, seen: list[tuple[Tensor, Tensor]] | None = None
    ) -> list[str]:
        requests, names, seeds = zip(*orders, strict=True)
        prompts, sampling = [*map(Prompt.of, requests)], method.sampling
        sources = [request.edit or request.like or "" for request in requests]
        steering = [[*shifts(request)] for request in requests]
        latents = self.sample_latents(prompts, seeds, sampling, steering, method.edit, sources, seen)
        given = self.decoder_input(latents, prompts, sampling)
        if sampling.closeness and any(sources):
            given = self.with_wording(given, sources, seeds, sampling.closeness)
        in_words = partial(self.decode, shortlisted=method.is_shortlisted, placeholders=method.placeholders)

        def write(rows: Sequence[int], openings: Sequence[Sequence[int]] = ()) -> list[str]:
            return in_words(given.select(rows), [seeds[row] for row in rows], sampling, openings)

        # With the prompt withheld, nothing may put a name back.
        phrases = [(*order.request.keep, *order.names.words * bool(sampling.guidance)) for order in orders]
        texts = with_phrases(write(range(len(orders))), phrases, self._model.codec.decoder, given, write)
        return [own.restored(text) for own, text in zip(names, texts, strict=True)]

    def sample_latents(
        self,
        prompts: Sequence[Prompt],
        seeds: Sequence[int],
        sampling: Sampling,
        steering: Sequence[Sequence[Shift]] = (),
        edit: Edit | None = None,
        sources: Sequence[str] = (),
        seen: list[tuple[Tensor, Tensor]] | None = None,
    ) -> Tensor:
        """`[B, K + words, D]`: each plan, then its skeleton if the prompt has tags."""
        model, codec = self._model, self._model.config.codec
        device, encoder = model.backbone.runtime.device, model.codec.encoder
        sizes = [codec.plan_vectors + len(prompt.tags) for prompt in prompts]
        mask = (torch.arange(max(sizes)) < torch.tensor(sizes)[:, None]).to(device)
        generators = [seeded_generator(seed, "latent") for seed in seeds]

        def noise() -> Tensor:
            draws = [torch.randn(n, codec.latent_width, generator=g) for n, g in zip(sizes, generators, strict=True)]
            return sampling.noise_scale * pad_sequence(draws, batch_first=True).to(device)

        denoiser = self._steered(prompts, steering, mask, sampling.guidance)
        denoiser = denoiser if seen is None else watched(denoiser, seen)
        sampler = self._settings.sampler if callable(self._settings.sampler) else SAMPLERS[sampling.sampler]
        schedule, shape = SCHEDULES[model.config.denoiser.schedule], (*mask.shape, codec.latent_width)
        if edit is None:
            z0 = sample(sampler, denoiser, noise_levels(schedule, sampling.steps), noise, shape)
            return normalise(z0) * mask[..., None]  # guidance pushes vectors off the sphere on which latents lie
        source, levels = encoder.plan(*encoder.read(sources)), edit.levels(schedule, sampling.steps)
        z0 = sample(sampler, anchored(denoiser, source, PURE_NOISE), levels, noise, shape)
        return edit.with_subject(normalise(z0), source, codec.gist_vectors)

    def _steered(
        self, prompts: Sequence[Prompt], steering: Sequence[Sequence[Shift]], mask: Tensor, guidance: float
    ) -> Denoiser:
        network = self._model.denoiser if self._settings.denoiser is None else self._settings.denoiser

        def bound(own: Sequence[Prompt]) -> Denoiser:
            return network.bind(self._model.prompt_encoder(own), mask)

        denoiser = classifier_free(bound(prompts), bound([Prompt()] * len(prompts)), guidance)
        for one_each in zip_longest(*steering, fillvalue=NO_SHIFT):
            towards, away, amounts = zip(*one_each, strict=True)
            scaled = guidance * torch.tensor(amounts, device=mask.device)
            denoiser = shifted(denoiser, bound(towards), bound(away), scaled)
        return denoiser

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

    def decode(
        self,
        given: DecoderInput,
        seeds: Sequence[int],
        sampling: Sampling,
        openings: Sequence[Sequence[int]] = (),
        *,
        shortlisted: bool = False,
        placeholders: Sequence[str] = (),
    ) -> list[str]:
        codec, every = self._model.codec, self._model.config.catalogue.placeholders.values() if placeholders else ()
        # A rare token weighs heavily in a plan, which would pull towards it, and towards its twin, again and again.
        pieces = {word: self._model.backbone.tokenize([word])[0] for word in every}
        quotas = {ids[0]: int(word in placeholders) for word, ids in pieces.items() if len(ids) == 1}
        penalty = sampling.repeat_penalty * (1 - sampling.closeness)  # a copy repeats what its source repeats
        return decode(
            codec.decoder,
            given,
            seeds,
            beams=sampling.beams,
            temperature=sampling.temperature,
            min_p=sampling.min_p,
            repeat_costs=penalty * codec.encoder.gist.token_weights if penalty else None,
            openings=openings,
            quotas=quotas,
            shortlisted=shortlisted,
        )
