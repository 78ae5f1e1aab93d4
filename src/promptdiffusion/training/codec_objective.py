"""Training the codec: first the latent alone, by cheap side losses, then with the decoder."""

import random
from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.optim import Optimizer

from promptdiffusion.diffusion.process import add_noise
from promptdiffusion.models.codec import Codec
from promptdiffusion.models.latent_reader import DecoderInput
from promptdiffusion.models.layers import mlp
from promptdiffusion.models.search import decode
from promptdiffusion.prompts.request import POS_TAGS
from promptdiffusion.seeds import derive_seed, seeded_generator
from promptdiffusion.training.batches import BatchOrder
from promptdiffusion.training.encoded_corpus import EncodedText, padded_states, padded_tags
from promptdiffusion.training.loop import Objective
from promptdiffusion.training.optimizers import muon_and_adam
from promptdiffusion.training.recipes import StageRecipe

PLAN_LOG_SNR = (-1.5, 2.5)
SKELETON_LOG_SNR = (1.0, 4.0)
TAGGING_LOG_SNR = (-1.0, 1.0)  # noisier than the decoder's, to push the tags well apart
SKELETON_SHARE, LENGTH_SHARE = 0.4, 0.35
OFF_BY_ONE_SHARE = 0.3
SIBLING_SHARE = 0.25
ATTRIBUTE_WEIGHT, WORD_BAG_WEIGHT = 0.1, 0.2


class SideLosses(nn.Module):
    """Read-outs that make a noisy plan hold a text's values and words, and a skeleton its tags."""

    def __init__(self, codec: Codec, fields: dict[str, tuple[str, ...]]) -> None:
        super().__init__()
        plan_size = codec.config.plan_vectors * codec.config.latent_width
        self._classes = {field: [None, *values] for field, values in fields.items()}
        # Linear, so that values combine freely in pairs that training never showed.
        self.attributes = nn.ModuleList(nn.Linear(plan_size, len(values)) for values in self._classes.values())
        self.word_bag = mlp(plan_size, codec.config.width, int(codec.decoder.seen_tokens.sum()))
        self.tag = nn.Linear(codec.config.latent_width, len(POS_TAGS))

    def on_plan(self, plan: Tensor, texts: Sequence[EncodedText], bag: Tensor, is_real: Tensor) -> Tensor:
        plan = plan.flatten(1)
        word_losses = -self.word_bag(plan).float().log_softmax(-1).gather(1, bag)
        loss = WORD_BAG_WEIGHT * word_losses[is_real].mean()
        for head, (field, classes) in zip(self.attributes, self._classes.items(), strict=True):
            stated = [text.source.stated.get(field) for text in texts]
            targets = [classes.index(value) if value in classes else 0 for value in stated]
            loss = loss + ATTRIBUTE_WEIGHT * cross_entropy(head(plan), torch.tensor(targets, device=plan.device))
        return loss

    def on_skeleton(self, skeleton: Tensor, texts: Sequence[EncodedText]) -> Tensor:
        tags = padded_tags(texts, skeleton.shape[1], skeleton.device).flatten()
        return cross_entropy(self.tag(skeleton).flatten(0, 1), tags, reduction="none").mean()


class LatentObjective(Objective):
    name = "latent"

    def __init__(
        self,
        codec: Codec,
        side_losses: SideLosses,
        train: Sequence[EncodedText],
        validation: Sequence[EncodedText],
        recipe: StageRecipe,
        seed: int,
    ) -> None:
        super().__init__()
        self.encoder, self.side_losses = codec.encoder, side_losses
        self._backbone, self._bag_positions = codec.decoder.backbone, codec.decoder.seen_positions()
        self._train, self._validation, self._recipe = train, validation, recipe
        self._seed = derive_seed(seed, self.name)
        self._order = BatchOrder([len(text.ids) for text in train], recipe.batch_tokens, self._seed)

    def forward(self, step: int) -> Tensor:
        return self._encode([self._train[index] for index in self._order[step]], self._generator(step))[2]

    def optimizers(self) -> list[Optimizer]:
        return muon_and_adam(self, self._recipe.learning_rate)

    def review(self) -> str:
        return f"validation loss {self._encode(self._validation, self._generator(-1))[2]:.3f}"

    def _generator(self, step: int) -> torch.Generator:
        return seeded_generator(self._seed, step)

    def _encode(self, texts: Sequence[EncodedText], generator: torch.Generator) -> tuple[Tensor, DecoderInput, Tensor]:
        """The tokens, their noisy latent with every control given, and the side losses."""
        tokens = self._backbone.pad([text.ids for text in texts])
        states = padded_states(texts, tokens.device)
        plan, plan_log_snr = _noised(self.encoder.plan(states, tokens), PLAN_LOG_SNR, generator)
        skeleton = self.encoder.skeleton(states, tokens)
        loss = self.side_losses.on_plan(plan, texts, self._bag_positions[tokens], tokens != self._backbone.pad_id)
        loss = loss + self.side_losses.on_skeleton(_noised(skeleton, TAGGING_LOG_SNR, generator)[0], texts)
        # Detached, or the decoder would teach the skeleton to hold the words themselves.
        is_word = skeleton.any(-1, keepdim=True)
        noisy_skeleton = _noised(skeleton.detach(), SKELETON_LOG_SNR, generator)[0] * is_word
        return tokens, DecoderInput(plan, plan_log_snr, noisy_skeleton, is_word.sum((1, 2))), loss


class DecoderObjective(LatentObjective):
    name = "decoder"

    def __init__(
        self,
        codec: Codec,
        side_losses: SideLosses,
        train: Sequence[EncodedText],
        validation: Sequence[EncodedText],
        recipe: StageRecipe,
        seed: int,
    ) -> None:
        super().__init__(codec, side_losses, train, validation, recipe, seed)
        self.decoder = codec.decoder
        self._stating: dict[frozenset[tuple[str, str]], list[EncodedText]] = defaultdict(list)
        for text in train:
            self._stating[frozenset(text.source.stated.items())].append(text)

    def forward(self, step: int) -> Tensor:
        texts = [self._train[index] for index in self._order[step]]
        generator = self._generator(step)
        tokens, given, side_loss = self._encode(texts, generator)
        given = self._as_at_generation(given, texts, random.Random(derive_seed(self._seed, step)), generator)
        losses = self.decoder.token_losses(tokens, given, seen_only=True)
        return losses.sum() / sum(len(text.ids) + 1 for text in texts) + side_loss

    def review(self) -> str:
        tokens, given, _ = self._encode(self._validation, self._generator(-1))
        free = DecoderInput(given.plan, given.plan_log_snr, given.skeleton * 0, given.word_count * 0)
        count = sum(len(text.ids) + 1 for text in self._validation)
        plain, guided = (self.decoder.token_losses(tokens, each).sum() / count for each in (free, given))
        first = DecoderInput(free.plan[:1], free.plan_log_snr[:1], free.skeleton[:1], free.word_count[:1])
        return (
            f"validation loss {plain:.3f} a token ({guided:.3f} with the skeleton)\n"
            f"  in:  {self._validation[0].source.text}\n  out: {decode(self.decoder, first, [0])[0]}"
        )

    def _as_at_generation(
        self,
        given: DecoderInput,
        texts: Sequence[EncodedText],
        rng: random.Random,
        generator: torch.Generator,
    ) -> DecoderInput:
        """Drop the controls that a request may lack, and blur the rest as a generated latent would."""
        skeleton, word_count = torch.zeros_like(given.skeleton), torch.zeros_like(given.word_count)
        siblings = {}
        for row, text in enumerate(texts):
            draw = rng.random()
            if not text.tags or draw >= SKELETON_SHARE + LENGTH_SHARE:
                continue
            word_count[row] = len(text.tags)
            if draw < SKELETON_SHARE:
                skeleton[row] = given.skeleton[row]
            elif rng.random() < OFF_BY_ONE_SHARE:
                # Under an exact count the decoder would put its full stop in mid-phrase.
                word_count[row] += rng.choice((-1, 1))
            if rng.random() < SIBLING_SHARE:
                # The same facts in other words: where plan and control disagree, the control must win.
                siblings[row] = rng.choice(self._stating[frozenset(text.source.stated.items())])
        plan, plan_log_snr = given.plan.clone(), given.plan_log_snr.clone()
        if siblings:
            others, rows = list(siblings.values()), list(siblings)
            tokens = self._backbone.pad([text.ids for text in others])
            other_plans = self.encoder.plan(padded_states(others, tokens.device), tokens).detach()
            plan[rows], plan_log_snr[rows] = _noised(other_plans, PLAN_LOG_SNR, generator)
        return DecoderInput(plan, plan_log_snr, skeleton, word_count)


def _noised(z0: Tensor, log_snr_range: tuple[float, float], generator: torch.Generator) -> tuple[Tensor, Tensor]:
    log_snr = torch.empty(len(z0)).uniform_(*log_snr_range, generator=generator).to(z0.device)
    return add_noise(z0, torch.randn(z0.shape, generator=generator).to(z0.device), log_snr), log_snr
