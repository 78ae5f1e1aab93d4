"""The two losses of the default recipe: the decoder's on tokens, and the denoiser's on plans."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import count
from random import Random
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.optim import Optimizer
from torch.utils.data import DataLoader, Dataset

from promptdiffusion.controls import prompt_for
from promptdiffusion.controls.rewrite import exact_strings
from promptdiffusion.diffusion.process import add_noise, scales
from promptdiffusion.diffusion.schedules import SCHEDULES
from promptdiffusion.metrics.claims import as_truth
from promptdiffusion.metrics.matching import has_phrase
from promptdiffusion.model.backbone import PADDING, EncodedPrompts, padded
from promptdiffusion.model.decoder import NO_PLAN, PLAN_LOG_SNR, Form
from promptdiffusion.model.denoiser import gaussian_posterior
from promptdiffusion.model.model import Model
from promptdiffusion.model.vocabulary import PLACEHOLDERS, Hidden
from promptdiffusion.seeds import derive_seed, seeded_generator
from promptdiffusion.training.loop import Objective
from promptdiffusion.training.mixture import Example, Mixture
from promptdiffusion.writing.prompting import Prompts, hidden_for, tokenized

NO_PLAN_SHARE, NO_PROMPT_SHARE = 0.25, 0.1
HIDING_SHARE = 0.12  # of the rows, in which values go as placeholders though they could be spelt
NOISE_DRAWS = 4  # of each plan; they share the cost of encoding its prompt
HELD_OUT_ROWS = 64, 512  # of each task, and of all, at most
CPU_ROWS, POOLED_BATCHES = 16, 64  # a CPU sums a step's gradient over batches of so many rows
LOADERS = 12  # processes that make batches for a GPU


class Batch(NamedTuple):
    prompts: Prompts
    targets: Tensor  # [B, T]
    words: Tensor  # [B, T]: begun before each target
    form: Form
    plan_ids: list[list[int]]


class Losses(NamedTuple):
    tokens: Tensor
    plan: Tensor  # the denoiser's error, where predicting zero has about 1
    gaussian: Tensor  # that of its Gaussian alone
    fit: Tensor  # the plan's negative log-likelihood under that Gaussian


class Batches(Dataset[Batch]):
    def __init__(self, model: Model, mixture: Mixture, rows: int, seed: int) -> None:
        self._model, self._mixture, self._rows, self._seed = model, mixture, rows, seed
        self._pooled, self._pool = POOLED_BATCHES if rows <= CPU_ROWS else 1, lru_cache(maxsize=1)(self._batches_of)

    def __getitem__(self, number: int) -> Batch:
        pool, place = divmod(number, self._pooled)
        examples = self._pool(pool)[place]
        return self.of(examples, Random(derive_seed(self._seed, "hiding", number)))

    def _batches_of(self, pool: int) -> list[list[Example]]:
        """Small batches are made a pool at a time and sorted by length, since padding is what a CPU's time goes on."""
        size = self._rows * self._pooled
        examples = [self._mixture[row] for row in range(pool * size, (pool + 1) * size)]
        examples.sort(key=lambda example: (len(example.text) // 50, len(prompt_for(example.brief))))
        batches = [examples[start : start + self._rows] for start in range(0, size, self._rows)]
        return Random(derive_seed(self._seed, "pool", pool)).sample(batches, len(batches))

    def of(self, examples: Sequence[Example], rng: Random) -> Batch:
        vocabulary, limit = self._model.backbone.vocabulary, self._model.config.shape.max_tokens
        briefs, hidden = [example.brief for example in examples], [self._hidden(e, rng) for e in examples]
        targets = [vocabulary.encode(e.text, own)[:limit] for e, own in zip(examples, hidden, strict=True)]
        words = [
            vocabulary.words_before_each(ids, own) if brief.request.word_count else [0] * len(ids)
            for brief, ids, own in zip(briefs, targets, hidden, strict=True)
        ]
        return Batch(
            tokenized(briefs, hidden, self._model),
            padded(targets),
            padded(words, 0),
            Form.of([brief.request for brief in briefs]),
            self._model.planner.tokenize([example.plan_text for example in examples]),
        )

    def _hidden(self, example: Example, rng: Random) -> Hidden:
        request, also = example.brief.request, []
        if rng.random() < HIDING_SHARE and not request.pos:
            strings = [
                *example.brief.facts.values(),
                *request.keep,
                *exact_strings(request.edit or request.prompt or ""),
            ]
            also = [s for s in strings if as_truth(s) is None and has_phrase(example.text, s) and rng.random() < 0.5]
        hidden = hidden_for(example.brief, self._model.backbone.vocabulary, also)
        # Few rows need the later placeholders, which must be learned all the same.
        return ("",) * (rng.randint(0, PLACEHOLDERS - len(hidden)) * (rng.random() < 0.3)) + hidden


class WritingObjective(Objective):
    """One pass of the encoder serves both losses."""

    name = "writing"

    def __init__(self, model: Model, mixture: Mixture, rows: int, learning_rate: float, seed: int) -> None:
        super().__init__()
        self.model, self._mixture, self._rate, self._seed = model, mixture, learning_rate, seed
        self._batches = Batches(model, mixture, rows, seed)
        self._loader: Iterator[Batch] | None = None
        self._next = 0

    def forward(self, step: int) -> Tensor:
        losses = self._losses(self._batch(step), seeded_generator(self._seed, "noise", step))
        return losses.tokens + losses.plan + 0.5 * losses.fit

    def optimizers(self) -> list[Optimizer]:
        weights = [weight for weight in self.parameters() if weight.requires_grad]
        return [torch.optim.AdamW(weights, lr=self._rate, betas=(0.9, 0.98), weight_decay=0.05, fused=True)]

    def held_out_loss(self) -> float:
        return float(sum(losses.tokens + losses.plan for losses in self._held_out().values()))

    def review(self) -> str:
        lines = [
            f"{name}: {own.tokens:.2f}, {own.plan:.3f}, {own.gaussian:.3f}" for name, own in self._held_out().items()
        ]
        return "\n  ".join(["held-out loss of the tokens, the plan, and the plan by its Gaussian alone", *lines])

    def _held_out(self) -> dict[str, Losses]:
        count = min(HELD_OUT_ROWS[0], HELD_OUT_ROWS[1] // len(self._mixture.sources))
        rows = {name: self._mixture.held_out(name, count) for name in self._mixture.sources}
        batches = {name: self._batches.of(own, Random(0)) for name, own in rows.items() if own}
        return {name: self._losses(batch, seeded_generator("held out")) for name, batch in batches.items()}

    def _batch(self, number: int) -> Batch:
        """A GPU would wait for its batches, so while they are asked for in order, other processes make them."""
        is_in_order, self._next = number == self._next, number + 1
        if not (is_in_order and self.model.backbone.runtime.device.type == "cuda"):
            self._loader = None
            return self._batches[number]
        if self._loader is None:
            loader = DataLoader(self._batches, None, sampler=count(number), num_workers=LOADERS, collate_fn=_unchanged)
            self._loader = iter(loader)
        return next(self._loader)

    def _losses(self, batch: Batch, generator: torch.Generator) -> Losses:
        model, device = self.model, self.model.backbone.runtime.device
        prompts, z0, targets = model.read(*batch.prompts), model.planner(batch.plan_ids), batch.targets.to(device)
        levels, has_plan = torch.rand(2, len(z0), generator=generator).to(device)
        least, most = PLAN_LOG_SNR
        log_snr = (least + levels * (most - least)).where(has_plan > NO_PLAN_SHARE, NO_PLAN)
        z_t = add_noise(z0, torch.randn(z0.shape, generator=generator).to(device), log_snr)
        memory = model.decoder.read(prompts, z_t, log_snr, batch.form)
        logits = model.decoder(model.inputs_for(targets), batch.words.to(device), memory)
        is_real = targets != PADDING
        return Losses(cross_entropy(logits[is_real].float(), targets[is_real]), *self._denoise(prompts, z0, generator))

    def _denoise(
        self, prompts: EncodedPrompts, z0: Tensor, generator: torch.Generator
    ) -> tuple[Tensor, Tensor, Tensor]:
        schedule, denoiser = SCHEDULES[self.model.config.shape.schedule], self.model.denoiser
        context = denoiser.read(prompts.withheld(torch.rand(len(z0), generator=generator).to(z0) < NO_PROMPT_SHARE))
        log_snr = schedule(torch.rand(len(z0), NOISE_DRAWS, generator=generator)).to(z0)
        alpha, sigma = (scale.view(*log_snr.shape, 1) for scale in scales(log_snr, z0))
        z_t = alpha * z0 + sigma * torch.randn(*log_snr.shape, z0.shape[-1], generator=generator).to(z0)
        estimates = denoiser(z_t, log_snr, context), gaussian_posterior(z_t, log_snr, context)[0].detach()
        plan, gaussian = (((estimate - z0) / sigma).square().mean() for estimate in estimates)
        return plan, gaussian, ((z0 - context.mean).square() / context.variance + context.variance.log()).mean() / 2


def _unchanged(batch: Any) -> Any:
    return batch
