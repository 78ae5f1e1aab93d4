"""What the decoder is given in training: a text's own latent, blurred as a generated one would be."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from promptdiffusion.diffusion.process import add_noise
from promptdiffusion.paper.codec import Codec
from promptdiffusion.paper.latent_reader import PLAN_LOG_SNR, WORDING_LOG_SNR, DecoderInput
from promptdiffusion.training.paper.encoded_corpus import EncodedText, states_and_tokens

SKELETON_LOG_SNR = (1.0, 4.0)
# The shares with a skeleton and with a length. Prose is harder to write, so more of it comes with neither.
RECORD_SHARES, PROSE_SHARES = (0.3, 0.35), (0.07, 0.2)
OFF_BY_ONE_SHARE = 0.3
SIBLING_SHARE, FIRST_SENTENCE_SHARE = 0.3, 0.15

Facts = frozenset[tuple[str, str]]


class CodecInputs:
    def __init__(self, codec: Codec, train: Sequence[EncodedText], overfull_share: float = 0.0) -> None:
        self._encoder, self._backbone = codec.encoder, codec.decoder.backbone
        self._overfull_share = overfull_share
        self._stating: dict[Facts, list[EncodedText]] = defaultdict(list)
        self._stating_one_more: dict[Facts, list[EncodedText]] = defaultdict(list)
        for text in filter(lambda text: text.source.record, train):
            facts = frozenset(text.source.stated.items())
            self._stating[facts].append(text)
            for fact in facts:
                self._stating_one_more[facts - {fact}].append(text)

    def encode(self, texts: Sequence[EncodedText]) -> tuple[Tensor, Tensor, Tensor]:
        """The tokens, the clean plan and the clean skeleton."""
        states, tokens = states_and_tokens(texts, self._backbone)
        return tokens, self._encoder.plan(states, tokens), self._encoder.skeleton(states, tokens)

    def with_wording(
        self, texts: Sequence[EncodedText], given: DecoderInput, generator: torch.Generator
    ) -> DecoderInput:
        wording = self._encoder.wording(*states_and_tokens(texts, self._backbone))
        log_snr = torch.empty(len(texts)).uniform_(*WORDING_LOG_SNR, generator=generator).to(wording)
        return given.worded(wording, torch.randn(wording.shape, generator=generator).to(wording), log_snr)

    def blur(
        self, texts: Sequence[EncodedText], plan: Tensor, skeleton: Tensor, generator: torch.Generator
    ) -> DecoderInput:
        """Add noise, drop the controls that a request may lack, and set some plans at odds with the rest."""
        rng = random.Random(generator.initial_seed())
        has_skeleton, word_counts, stand_ins = [], [], {}
        for row, text in enumerate(texts):
            # In a corpus, a text has no tags where its count of words is in doubt. A user's texts never have any.
            draw = rng.random() if text.tags or not text.source.domain else 1.0
            skeleton_share, length_share = RECORD_SHARES if text.source.record else PROSE_SHARES
            has_skeleton.append(draw < skeleton_share and bool(text.tags))
            word_counts.append(text.words if draw < skeleton_share + length_share else 0)
            if word_counts[row] and not has_skeleton[row] and rng.random() < OFF_BY_ONE_SHARE:
                # Under an exact count the decoder would put its full stop in mid-phrase.
                word_counts[row] += rng.choice((-1, 1))
            if word_counts[row] and (other := self._stand_in(text, rng)):
                stand_ins[row] = other
        if stand_ins:
            with torch.no_grad():
                others = self._encoder.plan(*states_and_tokens([*stand_ins.values()], self._backbone))
            plan = plan.index_copy(0, torch.tensor([*stand_ins], device=plan.device), others)
        is_given = skeleton.any(-1, keepdim=True) & torch.tensor(has_skeleton, device=plan.device)[:, None, None]
        # Detached, or the skeleton would learn to hold the words themselves.
        skeleton = noised(skeleton.detach(), SKELETON_LOG_SNR, generator)[0] * is_given
        counts = torch.tensor(word_counts, device=plan.device)
        return DecoderInput.unworded(*noised(plan, PLAN_LOG_SNR, generator), skeleton, counts)

    def _stand_in(self, text: EncodedText, rng: random.Random) -> EncodedText | None:
        """A text whose plan has the same facts in other words, too few or too many. The control must win."""
        draw, facts = rng.random(), frozenset(text.source.stated.items())
        if not text.source.record:
            return None
        if draw < SIBLING_SHARE:
            return rng.choice(self._stating[facts])
        if draw < SIBLING_SHARE + FIRST_SENTENCE_SHARE and self._backbone.full_stop_id in text.ids[:-1]:
            end = text.ids.index(self._backbone.full_stop_id) + 1
            return replace(text, tokens=text.tokens[:end])
        if draw > 1 - self._overfull_share and facts in self._stating_one_more:
            other = rng.choice(self._stating_one_more[facts])
            # A shorter text would teach the decoder to drop facts that it has room for.
            return other if len(other.tokens) > len(text.tokens) + 2 else None
        return None


def noised(z0: Tensor, log_snr_range: tuple[float, float], generator: torch.Generator) -> tuple[Tensor, Tensor]:
    log_snr = torch.empty(len(z0)).uniform_(*log_snr_range, generator=generator).to(z0.device)
    return add_noise(z0, torch.randn(z0.shape, generator=generator).to(z0.device), log_snr), log_snr
