"""Training the codec: first the latent and its reader, without BART's decoder, then the decoder on that latent."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, linear
from torch.optim import Optimizer

from promptdiffusion.model.batching import group_by_length
from promptdiffusion.paper.codec import Codec
from promptdiffusion.paper.latent_reader import PLAN_LOG_SNR, DecoderInput
from promptdiffusion.paper.search import decode
from promptdiffusion.request import POS_TAGS
from promptdiffusion.seeds import seeded_generator
from promptdiffusion.training.batches import MixedOrder
from promptdiffusion.training.loop import Objective
from promptdiffusion.training.optimizers import muon_and_adam
from promptdiffusion.training.paper.candidates import CandidateDraws
from promptdiffusion.training.paper.codec_inputs import CodecInputs, noised
from promptdiffusion.training.paper.encoded_corpus import EncodedText, by_corpus, padded_tags
from promptdiffusion.training.paper.job import Stage
from promptdiffusion.training.paper.overruns import candidate_logits, losses_with_overruns

TAGGING_LOG_SNR = (-1.0, 1.0)  # noisier than the decoder's, to push the tags well apart
ATTRIBUTE_WEIGHT = 0.2
VALIDATION_BATCH_TOKENS = 512
WORDED_SHARE, RECORD_WORDED_SHARE = 0.22, 0.05  # of the decoder's steps
OVERRUNS_FROM, WHOLE_VOCABULARY_FROM = 0.6, 0.94  # how far into the decoder's stage


class ReadOuts(nn.Module):
    """Scaffolding for the latent stage, thrown away after it: a text's values, its tags and its next token."""

    def __init__(self, codec: Codec, fields: dict[str, tuple[str, ...]]) -> None:
        super().__init__()
        plan_size = codec.config.plan_vectors * codec.config.latent_width
        self._classes = {field: [None, *values] for field, values in fields.items()}
        # Linear, so that values combine freely in pairs that training never showed.
        self.attributes = nn.ModuleList(nn.Linear(plan_size, len(values)) for values in self._classes.values())
        self.tag = nn.Linear(codec.config.latent_width, len(POS_TAGS))
        self.next_token = nn.Linear(codec.config.width, codec.decoder.backbone.width, bias=False)

    def on_plan(self, plan: Tensor, texts: Sequence[EncodedText]) -> Tensor:
        losses = []
        for head, (field, classes) in zip(self.attributes, self._classes.items(), strict=True):
            stated = [text.source.stated.get(field) for text in texts]
            targets = [classes.index(value) if value in classes else 0 for value in stated]
            losses.append(cross_entropy(head(plan.flatten(1)), torch.tensor(targets, device=plan.device)))
        return ATTRIBUTE_WEIGHT * torch.stack(losses or [plan.new_zeros(())]).sum()

    def on_skeleton(self, skeleton: Tensor, texts: Sequence[EncodedText]) -> Tensor:
        tags = padded_tags(texts, skeleton.shape[1], skeleton.device).flatten()
        return cross_entropy(self.tag(skeleton).flatten(0, 1), tags, reduction="none").mean()


class CodecObjective(Objective):
    overfull_share = 0.0  # of controlled texts, offered a plan with more facts than they have room for
    most_candidates: int

    def __init__(self, codec: Codec, stage: Stage) -> None:
        super().__init__()
        self._inputs, self._backbone = CodecInputs(codec, stage.train, self.overfull_share), codec.decoder.backbone
        self._validation, self._recipe, self._seed = stage.validation, stage.recipe, stage.seed
        corpora, recipe = by_corpus(stage.train), stage.recipe
        groups = [(own, [len(text.tokens) for text in own], recipe.share_of(name)) for name, own in corpora.items()]
        self._order = MixedOrder(groups, recipe.batch_tokens, self._seed)
        size, end = self._backbone.vocabulary_size, self._backbone.end_id
        self._draws = {
            name: CandidateDraws(([*text.ids, end] for text in texts), size, self.most_candidates)
            for name, texts in corpora.items()
        }

    def optimizers(self) -> list[Optimizer]:
        return muon_and_adam(self, self._recipe.learning_rate)

    def _batch(self, step: int) -> tuple[list[EncodedText], CandidateDraws, torch.Generator]:
        corpus, texts = self._order[step]
        return texts, list(self._draws.values())[corpus], seeded_generator(self._seed, step)

    def held_out_loss(self) -> float:
        losses = self._held_out_losses().values()
        return sum(losses) / len(losses)

    def review(self) -> str:
        losses = (f"{loss:.3f} on {name}" for name, loss in self._held_out_losses().items())
        return f"validation loss a token {', '.join(losses)}"

    def _held_out_losses(self) -> dict[str, float]:
        """A token, for each corpus."""
        losses = {}
        for name, texts in by_corpus(self._validation).items():
            lengths, total = [len(text.tokens) for text in texts], 0.0
            for batch in group_by_length(range(len(texts)), lengths, VALIDATION_BATCH_TOKENS):
                loss = self._plain_loss(name, *self._plain_input([texts[index] for index in batch]))
                total += float(loss) * sum(lengths[index] + 1 for index in batch)
            losses[name] = total / (sum(lengths) + len(texts))
        return losses

    def _plain_input(self, texts: Sequence[EncodedText]) -> tuple[Tensor, DecoderInput]:
        """Noisy plans and no other control."""
        tokens, plan, skeleton = self._inputs.encode(texts)
        plan, log_snr = noised(plan, PLAN_LOG_SNR, seeded_generator(self._seed, "validation", len(tokens[0])))
        return tokens, DecoderInput.unworded(plan, log_snr, skeleton[:, :0], tokens.new_zeros(len(tokens)))

    def _plain_loss(self, corpus: str, tokens: Tensor, given: DecoderInput) -> Tensor:
        raise NotImplementedError

    def _targets(self, tokens: Tensor) -> Tensor:
        return self._backbone.teacher_forced(tokens)[2]

    def _a_token(self, losses: Tensor, tokens: Tensor) -> Tensor:
        is_real = self._targets(tokens) != self._backbone.pad_id
        return (losses * is_real).sum() / is_real.sum()


class LatentObjective(CodecObjective):
    """The reader guesses each next token alone, which shapes the plan at a small part of BART's cost."""

    name = "latent"
    most_candidates = 3000

    def __init__(self, codec: Codec, stage: Stage, read_outs: ReadOuts) -> None:
        super().__init__(codec, stage)
        self.encoder, self.reader, self.read_outs = codec.encoder, codec.decoder.reader, read_outs

    def forward(self, step: int) -> Tensor:
        texts, draws, generator = self._batch(step)
        tokens, plan, skeleton = self._inputs.encode(texts)
        return (
            self._token_loss(tokens, self._inputs.blur(texts, plan, skeleton, generator), draws, generator)
            + self.read_outs.on_plan(noised(plan, PLAN_LOG_SNR, generator)[0], texts)
            + self.read_outs.on_skeleton(noised(skeleton, TAGGING_LOG_SNR, generator)[0], texts)
        )

    def _plain_loss(self, corpus: str, tokens: Tensor, given: DecoderInput) -> Tensor:
        draws = self._draws.get(corpus) or next(iter(self._draws.values()))
        return self._token_loss(tokens, given, draws, seeded_generator(self._seed))

    def _token_loss(
        self, tokens: Tensor, given: DecoderInput, draws: CandidateDraws, generator: torch.Generator
    ) -> Tensor:
        inputs, words, targets = self._backbone.teacher_forced(tokens)
        candidates, embeddings = draws.draw(targets, generator), self._backbone.bart.shared
        reading, table = self.reader.start(given), embeddings(candidates.ids)
        cues = self.reader.follow(embeddings(inputs), words, reading)[:, 1:]
        prior = draws.log_shares.to(tokens.device)[candidates.ids] + candidates.log_weights
        logits = linear(cues, table @ self.read_outs.next_token.weight) + (linear(reading.leaning, table) + prior)
        return self._a_token(candidates.losses(logits), tokens)


class DecoderObjective(CodecObjective):
    name = "decoder"
    overfull_share = 0.25
    most_candidates = 7000

    def __init__(self, codec: Codec, stage: Stage) -> None:
        super().__init__(codec, stage)
        self.decoder = codec.decoder

    def forward(self, step: int) -> Tensor:
        texts, draws, generator = self._batch(step)
        done = step / self._recipe.steps
        with torch.no_grad():
            tokens, plan, skeleton = self._inputs.encode(texts)
        given = self._inputs.blur(texts, plan, skeleton, generator)
        if torch.rand(1, generator=generator) < (RECORD_WORDED_SHARE if texts[0].source.record else WORDED_SHARE):
            given = self._inputs.with_wording(texts, given, generator)
        # A sample seldom holds the one rare token that is wrongly likely, so the last steps score them all.
        candidates = draws.draw(self._targets(tokens), generator, everything=done >= WHOLE_VOCABULARY_FROM)
        if done < OVERRUNS_FROM:  # until then, every text goes to teaching it to write
            return self._a_token(candidates.losses(candidate_logits(self.decoder, tokens, given, candidates)), tokens)
        return self._a_token(losses_with_overruns(self.decoder, tokens, given, candidates, generator), tokens)

    def review(self) -> str:
        samples = []
        for texts in by_corpus(self._validation).values():
            written = decode(self.decoder, self._plain_input(texts[:1])[1], [0], temperature=0.7)[0]
            samples += [f"in:  {texts[0].source.text}", f"out: {written}"]
        return "\n  ".join([super().review(), *samples])

    def _plain_loss(self, corpus: str, tokens: Tensor, given: DecoderInput) -> Tensor:
        return self._a_token(self.decoder.token_losses(tokens, given), tokens)
