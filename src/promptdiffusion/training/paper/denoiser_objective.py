"""Training the denoiser on the frozen codec's latents."""

import random
from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.optim import Optimizer

from promptdiffusion.diffusion.process import add_noise, training_target
from promptdiffusion.diffusion.schedules import SCHEDULES
from promptdiffusion.paper.model import PaperModel
from promptdiffusion.paper.prompt_encoder import PromptEncoder
from promptdiffusion.request import POS_TAGS
from promptdiffusion.seeds import derive_seed, seeded_generator
from promptdiffusion.training.batches import MixedOrder
from promptdiffusion.training.loop import Objective
from promptdiffusion.training.optimizers import muon_and_adam
from promptdiffusion.training.paper.encoded_corpus import EncodedText, by_corpus, states_and_tokens
from promptdiffusion.training.paper.job import Stage
from promptdiffusion.training.paper.plans import Plans
from promptdiffusion.training.paper.prompt_draws import PromptDraws

# Of the steps. The others hold plans alone, which are several times cheaper.
RECORD_SKELETON_SHARE, PROSE_SKELETON_SHARE = 0.3, 0.08
SKELETON_WEIGHT = 0.3
VALIDATION_DRAWS = 8


class DenoiserObjective(Objective):
    name = "denoiser"

    def __init__(
        self, model: PaperModel, stage: Stage, plans: Plans, draws: PromptDraws, sample: Callable[[], str]
    ) -> None:
        super().__init__()
        self.denoiser, self._backbone, self._skeleton = model.denoiser, model.backbone, model.codec.encoder.skeleton
        joined = model.config.denoiser.prompt_style == "joined"
        self._prompt_encoder = PromptEncoder(model.codec, joined=joined, known_plans=plans)
        self._plans, self._draws, self._sample = plans, draws, sample
        self._validation, self._recipe, self._seed = stage.validation, stage.recipe, stage.seed
        self._plan_vectors, recipe = model.config.codec.plan_vectors, stage.recipe
        groups, self._has_skeleton = [], []
        for name, own in by_corpus(stage.train).items():
            share = RECORD_SKELETON_SHARE if own[0].source.record else PROSE_SKELETON_SHARE
            for with_skeleton, texts in ((True, [text for text in own if text.tags]), (False, own)):
                if texts:
                    sizes = [self._plan_vectors + with_skeleton * text.words for text in texts]
                    groups.append((texts, sizes, recipe.share_of(name) * (share if with_skeleton else 1 - share)))
                    self._has_skeleton.append(with_skeleton)
        self._order = MixedOrder(groups, recipe.batch_tokens, self._seed)

    def forward(self, step: int) -> Tensor:
        group, texts = self._order[step]
        return self._loss(texts, self._has_skeleton[group], step)

    def optimizers(self) -> list[Optimizer]:
        return muon_and_adam(self, self._recipe.learning_rate)

    def held_out_loss(self) -> float:
        draws = range(1, VALIDATION_DRAWS + 1)
        return sum(float(self._loss(self._validation, False, -draw)) for draw in draws) / VALIDATION_DRAWS

    def review(self) -> str:
        return f"validation loss {self.held_out_loss():.4f}\n  {self._sample()}"

    def _loss(self, texts: Sequence[EncodedText], with_skeleton: bool, step: int) -> Tensor:
        rng, generator = random.Random(derive_seed(self._seed, step)), seeded_generator(self._seed, step)
        tags = [tuple(POS_TAGS[tag] for tag in text.tags) if with_skeleton else () for text in texts]
        prompts = [self._draws.draw(text.source, text.words, own, rng) for text, own in zip(texts, tags, strict=True)]
        z0 = torch.stack([self._plans[text.source.text] for text in texts])
        if with_skeleton:
            with torch.no_grad():
                skeletons = self._skeleton(*states_and_tokens(texts, self._backbone))
            z0 = torch.cat([z0, skeletons], 1)
        mask = z0.any(-1)

        # Evenly spread times make the loss less noisy than independent ones.
        time = (torch.randperm(len(z0), generator=generator) + torch.rand(1, generator=generator)) / len(z0)
        log_snr = SCHEDULES[self.denoiser.config.schedule](time).to(z0.device)
        eps = torch.randn(z0.shape, generator=generator).to(z0.device)
        context = self.denoiser.read(self._prompt_encoder(prompts), mask)
        output = self.denoiser(add_noise(z0, eps, log_snr), log_snr, context)
        errors = (output - training_target(self.denoiser.config.prediction, z0, eps, log_snr)).square().mean(-1)
        size = self._plan_vectors
        loss = errors[:, :size].mean()
        return loss + SKELETON_WEIGHT * errors[:, size:][mask[:, size:]].mean() if with_skeleton else loss
