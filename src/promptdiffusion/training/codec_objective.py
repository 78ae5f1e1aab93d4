"""Training the codec: first the latent and its reader, without BART's decoder, then the decoder on that latent."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.optim import Optimizer

from promptdiffusion.models.codec import Codec
from promptdiffusion.models.latent_reader import DecoderInput
from promptdiffusion.models.search import decode
from promptdiffusion.prompts.request import POS_TAGS
from promptdiffusion.seeds import derive_seed, seeded_generator
from promptdiffusion.training.batches import BatchOrder
from promptdiffusion.training.codec_inputs import PLAN_LOG_SNR, CodecInputs, noised
from promptdiffusion.training.encoded_corpus import EncodedText, padded_tags
from promptdiffusion.training.loop import Objective
from promptdiffusion.training.optimizers import muon_and_adam
from promptdiffusion.training.overruns import losses_with_overruns
from promptdiffusion.training.recipes import StageRecipe

TAGGING_LOG_SNR = (-1.0, 1.0)  # noisier than the decoder's, to push the tags well apart
ATTRIBUTE_WEIGHT = 0.2


class ReadOuts(nn.Module):
    """Scaffolding for the latent stage, thrown away after it: a text's values, its tags and its next token."""

    def __init__(self, codec: Codec, fields: dict[str, tuple[str, ...]]) -> None:
        super().__init__()
        plan_size = codec.config.plan_vectors * codec.config.latent_width
        self._classes = {field: [None, *values] for field, values in fields.items()}
        # Linear, so that values combine freely in pairs that training never showed.
        self.attributes = nn.ModuleList(nn.Linear(plan_size, len(values)) for values in self._classes.values())
        self.tag = nn.Linear(codec.config.latent_width, len(POS_TAGS))
        self.next_token = nn.Linear(codec.config.width, int(codec.decoder.seen_tokens.sum()))

    def on_plan(self, plan: Tensor, texts: Sequence[EncodedText]) -> Tensor:
        losses = []
        for head, (field, classes) in zip(self.attributes, self._classes.items(), strict=True):
            stated = [text.source.stated.get(field) for text in texts]
            targets = [classes.index(value) if value in classes else 0 for value in stated]
            losses.append(cross_entropy(head(plan.flatten(1)), torch.tensor(targets, device=plan.device)))
        return ATTRIBUTE_WEIGHT * torch.stack(losses).sum()

    def on_skeleton(self, skeleton: Tensor, texts: Sequence[EncodedText]) -> Tensor:
        tags = padded_tags(texts, skeleton.shape[1], skeleton.device).flatten()
        return cross_entropy(self.tag(skeleton).flatten(0, 1), tags, reduction="none").mean()


class CodecObjective(Objective):
    overfull_share = 0.0  # of controlled texts, offered a plan with more facts than they have room for

    def __init__(
        self,
        codec: Codec,
        train: Sequence[EncodedText],
        validation: Sequence[EncodedText],
        recipe: StageRecipe,
        seed: int,
    ) -> None:
        super().__init__()
        self._inputs, self._backbone = CodecInputs(codec, train, self.overfull_share), codec.decoder.backbone
        self._train, self._validation, self._recipe = train, validation, recipe
        self._seed = derive_seed(seed, self.name)
        self._order = BatchOrder([len(text.ids) for text in train], recipe.batch_tokens, self._seed)

    def optimizers(self) -> list[Optimizer]:
        return muon_and_adam(self, self._recipe.learning_rate)

    def _batch(self, step: int) -> tuple[list[EncodedText], torch.Generator]:
        return [self._train[index] for index in self._order[step]], seeded_generator(self._seed, step)

    def _validation_batch(self) -> tuple[Tensor, DecoderInput]:
        """With noisy plans and no other control."""
        tokens, plan, skeleton = self._inputs.encode(self._validation)
        plan, log_snr = noised(plan, PLAN_LOG_SNR, seeded_generator(self._seed, "validation"))
        return tokens, DecoderInput(plan, log_snr, skeleton[:, :0], tokens.new_zeros(len(tokens)))

    def _a_token(self, losses: Tensor, tokens: Tensor) -> Tensor:
        return losses.sum() / ((tokens != self._backbone.pad_id).sum() + len(tokens))


class LatentObjective(CodecObjective):
    """The reader guesses each next token alone, which shapes the plan at a small part of BART's cost."""

    name = "latent"

    def __init__(
        self,
        codec: Codec,
        read_outs: ReadOuts,
        train: Sequence[EncodedText],
        validation: Sequence[EncodedText],
        recipe: StageRecipe,
        seed: int,
    ) -> None:
        super().__init__(codec, train, validation, recipe, seed)
        self.encoder, self.reader, self.read_outs = codec.encoder, codec.decoder.reader, read_outs
        self._seen_positions = codec.decoder.seen_positions()

    def forward(self, step: int) -> Tensor:
        texts, generator = self._batch(step)
        tokens, plan, skeleton = self._inputs.encode(texts)
        return (
            self._token_loss(tokens, self._inputs.blur(texts, plan, skeleton, generator))
            + self.read_outs.on_plan(noised(plan, PLAN_LOG_SNR, generator)[0], texts)
            + self.read_outs.on_skeleton(noised(skeleton, TAGGING_LOG_SNR, generator)[0], texts)
        )

    def review(self) -> str:
        return f"validation loss {self._token_loss(*self._validation_batch()):.3f} a token"

    def _token_loss(self, tokens: Tensor, given: DecoderInput) -> Tensor:
        inputs, words, targets = self._backbone.teacher_forced(tokens)
        cues = self.reader.follow(self._backbone.bart.decoder.embed_tokens(inputs), words, self.reader.start(given))
        logits = self.read_outs.next_token(cues[:, 1:]).flatten(0, 1)
        losses = cross_entropy(logits, self._seen_positions[targets].flatten(), reduction="none")
        return self._a_token(losses * (targets != self._backbone.pad_id).flatten(), tokens)


class DecoderObjective(CodecObjective):
    name = "decoder"
    overfull_share = 0.25

    def __init__(
        self,
        codec: Codec,
        train: Sequence[EncodedText],
        validation: Sequence[EncodedText],
        recipe: StageRecipe,
        seed: int,
    ) -> None:
        super().__init__(codec, train, validation, recipe, seed)
        self.decoder = codec.decoder

    def forward(self, step: int) -> Tensor:
        texts, generator = self._batch(step)
        with torch.no_grad():
            tokens, plan, skeleton = self._inputs.encode(texts)
        given = self._inputs.blur(texts, plan, skeleton, generator)
        if 3 * step < 2 * self._recipe.steps:  # until the last third, every text goes to teaching it to write
            return self._a_token(self.decoder.token_losses(tokens, given, seen_only=True), tokens)
        return self._a_token(losses_with_overruns(self.decoder, tokens, given, generator), tokens)

    def review(self) -> str:
        tokens, given = self._validation_batch()
        loss = self._a_token(self.decoder.token_losses(tokens, given), tokens)
        first = DecoderInput(given.plan[:1], given.plan_log_snr[:1], given.skeleton[:1], given.word_count[:1])
        return (
            f"validation loss {loss:.3f} a token\n"
            f"  in:  {self._validation[0].source.text}\n  out: {decode(self.decoder, first, [0])[0]}"
        )
