"""Training the denoiser on the frozen codec's latents."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch.optim import Optimizer

from promptdiffusion.data.corpora import CORPORA
from promptdiffusion.diffusion.process import add_noise, training_target
from promptdiffusion.diffusion.schedules import SCHEDULES
from promptdiffusion.models.backbone import group_by_length
from promptdiffusion.models.codec import Codec
from promptdiffusion.models.denoiser import TransformerDenoiser
from promptdiffusion.models.prompt_encoder import PromptEncoder
from promptdiffusion.prompts.request import POS_TAGS
from promptdiffusion.seeds import derive_seed, seeded_generator
from promptdiffusion.training.batches import MixedOrder
from promptdiffusion.training.encoded_corpus import EncodedText, padded_states
from promptdiffusion.training.loop import Objective
from promptdiffusion.training.optimizers import muon_and_adam
from promptdiffusion.training.prompt_draws import PromptDraws
from promptdiffusion.training.recipes import StageRecipe

# Of the steps. The others hold plans alone, which are several times cheaper.
RECORD_SKELETON_SHARE, PROSE_SKELETON_SHARE = 0.3, 0.08
NEIGHBOURS = 3
SKELETON_WEIGHT = 0.3


@dataclass(frozen=True)
class Target:
    text: EncodedText
    plan: Tensor  # [K, D]
    skeleton: Tensor  # [words, D]


@torch.no_grad()
def encode_targets(codec: Codec, texts: Sequence[EncodedText]) -> list[Target]:
    backbone, targets = codec.decoder.backbone, {}
    for batch in group_by_length(range(len(texts)), [len(text.ids) for text in texts], 4096):
        tokens = backbone.pad([texts[index].ids for index in batch])
        states = padded_states([texts[index] for index in batch], tokens.device)
        with backbone.runtime.autocast():
            plans, skeletons = codec.encoder.plan(states, tokens), codec.encoder.skeleton(states, tokens)
        for index, plan, skeleton in zip(batch, plans, skeletons, strict=True):
            targets[index] = Target(texts[index], plan, skeleton[skeleton.any(-1)])
    return [targets[index] for index in range(len(texts))]


def nearest_texts(plans: dict[str, Tensor]) -> dict[str, list[str]]:
    """For each text, the others whose plans are nearest."""
    texts, table = list(plans), torch.stack(list(plans.values())).flatten(1)
    nearest = torch.cat([(rows @ table.T).topk(min(NEIGHBOURS + 1, len(texts))).indices for rows in table.split(1024)])
    return {
        text: [texts[i] for i in row if texts[i] != text] for text, row in zip(texts, nearest.tolist(), strict=True)
    }


class DenoiserObjective(Objective):
    name = "denoiser"

    def __init__(
        self,
        denoiser: TransformerDenoiser,
        prompt_encoder: PromptEncoder,
        draws: PromptDraws,
        train: Sequence[Target],
        validation: Sequence[Target],
        recipe: StageRecipe,
        seed: int,
        sample: Callable[[], str],
    ) -> None:
        super().__init__()
        self.denoiser = denoiser
        self._prompt_encoder, self._draws, self._sample = prompt_encoder, draws, sample
        self._validation, self._recipe = validation, recipe
        self._seed = derive_seed(seed, self.name)
        groups, self._has_skeleton = [], []
        for name, corpus in CORPORA.items():
            own = [target for target in train if target.text.source.domain == corpus.domain]
            share = RECORD_SKELETON_SHARE if own and own[0].text.source.record else PROSE_SKELETON_SHARE
            for with_skeleton, targets in ((True, [target for target in own if target.text.tags]), (False, own)):
                if targets:
                    sizes = [len(target.plan) + with_skeleton * len(target.skeleton) for target in targets]
                    groups.append((targets, sizes, recipe.mix[name] * (share if with_skeleton else 1 - share)))
                    self._has_skeleton.append(with_skeleton)
        self._order = MixedOrder(groups, recipe.batch_tokens, self._seed)

    def forward(self, step: int) -> Tensor:
        group, targets = self._order[step]
        return self._loss(targets, self._has_skeleton[group], step)

    def optimizers(self) -> list[Optimizer]:
        return muon_and_adam(self, self._recipe.learning_rate)

    def review(self) -> str:
        loss = sum(self._loss(self._validation, False, -draw) for draw in range(1, 9)) / 8
        return f"validation loss {loss:.4f}\n  {self._sample()}"

    def _loss(self, targets: Sequence[Target], with_skeleton: bool, step: int) -> Tensor:
        rng, generator = random.Random(derive_seed(self._seed, step)), seeded_generator(self._seed, step)
        prompts, latents = [], []
        for target in targets:
            tags = tuple(POS_TAGS[tag] for tag in target.text.tags) if with_skeleton else ()
            prompts.append(self._draws.draw(target.text.source, len(target.skeleton), tags, rng))
            latents.append(torch.cat([target.plan, target.skeleton]) if with_skeleton else target.plan)
        z0 = pad_sequence(latents, batch_first=True)
        mask = z0.any(-1)

        # Evenly spread times make the loss less noisy than independent ones.
        time = (torch.randperm(len(z0), generator=generator) + torch.rand(1, generator=generator)) / len(z0)
        log_snr = SCHEDULES[self.denoiser.config.schedule](time).to(z0.device)
        eps = torch.randn(z0.shape, generator=generator).to(z0.device)
        context = self.denoiser.read(self._prompt_encoder(prompts), mask)
        output = self.denoiser(add_noise(z0, eps, log_snr), log_snr, context)
        errors = (output - training_target(self.denoiser.config.prediction, z0, eps, log_snr)).square().mean(-1)
        plan_vectors = len(targets[0].plan)
        loss = errors[:, :plan_vectors].mean()
        return (
            loss + SKELETON_WEIGHT * errors[:, plan_vectors:][mask[:, plan_vectors:]].mean() if with_skeleton else loss
        )
