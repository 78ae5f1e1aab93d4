"""How a latent reaches BART's decoder: as memory to attend to, and as a nudge to each layer."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, pad

from promptdiffusion.diffusion.process import scales
from promptdiffusion.models.config import CodecConfig
from promptdiffusion.models.layers import mlp, normalise, waves, zeroed

LOOK_AHEAD_WORDS = 8  # the word being written and the next seven
MAX_OVERRUN = 1  # every overrun reads alike, however long
COUNTDOWN_OFFSET = 3  # the row for no words left; row 0 is for a free length, and row 1 is unused


@dataclass(frozen=True)
class DecoderInput:
    """All that the decoder is told. The prompt is not here."""

    plan: Tensor  # [B, K, D]
    plan_log_snr: Tensor  # [B]: how noisy the plan is, and so how closely to follow its wording
    skeleton: Tensor  # [B, words, D]; zero where syntax is free
    word_count: Tensor  # [B]; zero where length is free

    @classmethod
    def of(cls, latents: Tensor, plan_vectors: int, log_snr: Tensor, word_counts: Sequence[int]) -> "DecoderInput":
        """From clean latents `[B, K + words, D]`, with the plan shrunk as if it were noisy at `log_snr`."""
        plan = scales(log_snr, latents)[0] * latents[:, :plan_vectors]
        return cls(plan, log_snr, latents[:, plan_vectors:], torch.tensor(word_counts, device=latents.device))


@dataclass
class Reading:
    """A batch of latents, and how much of each has been written out."""

    summary: Tensor  # [B, W]
    skeleton: Tensor
    word_count: Tensor
    said: Tensor  # [B, 2, W]: the LSTM's two states

    def select(self, rows: Tensor) -> "Reading":
        return Reading(self.summary[rows], self.skeleton[rows], self.word_count[rows], self.said[rows])


class LatentReader(nn.Module):
    def __init__(self, config: CodecConfig, bart_width: int, nudged_layers: int) -> None:
        super().__init__()
        width = config.width
        self._config, self._nudged_layers = config, nudged_layers
        self.read_plan = mlp(config.plan_vectors * config.latent_width + 32, 2 * width, width)
        self.to_slots = nn.Linear(width + config.plan_vectors * config.latent_width, config.plan_vectors * width)
        self.to_memory = nn.Linear(width, bart_width)
        self.read_token = nn.Linear(bart_width, width)
        self.read_skeleton = nn.Linear(LOOK_AHEAD_WORDS * config.latent_width, width, bias=False)
        self.read_countdown = nn.Embedding(config.max_tokens + COUNTDOWN_OFFSET + 1, width)
        self.keep_place = nn.LSTM(width, width, batch_first=True)
        self.mix = mlp(2 * width, 2 * width, width)
        self.to_nudges = zeroed(nn.Linear(width, nudged_layers * bart_width, bias=False))
        nn.init.normal_(self.read_countdown.weight, std=0.5)

    def start(self, given: DecoderInput) -> Reading:
        summary = self.read_plan(torch.cat([given.plan.flatten(1), waves(given.plan_log_snr)], 1))
        return Reading(summary, given.skeleton, given.word_count, torch.zeros_like(summary)[:, None].repeat(1, 2, 1))

    def memory(self, given: DecoderInput, reading: Reading) -> Tensor:
        """The plan as `[B, K, H]`, for cross-attention."""
        slots = self.to_slots(torch.cat([reading.summary, given.plan.flatten(1)], 1))
        return self.to_memory(gelu(slots.unflatten(1, (self._config.plan_vectors, -1))))

    def follow(self, embedded: Tensor, words: Tensor, reading: Reading) -> Tensor:
        """What to say after each token, `[B, T, W]`, given the words begun so far `[B, T]`. Advances `reading`."""
        padded = pad(reading.skeleton, (0, 0, 1, 1))
        ahead = words[..., None] + torch.arange(LOOK_AHEAD_WORDS, device=words.device)
        rows = torch.arange(len(words), device=words.device)[:, None, None]
        window = padded[rows, ahead.clamp(max=padded.shape[1] - 1)].flatten(2)
        words_left = (reading.word_count[:, None] - words).clamp(-MAX_OVERRUN, self._config.max_tokens)
        countdown = (words_left + COUNTDOWN_OFFSET) * (reading.word_count[:, None] > 0)
        wanted = reading.summary[:, None] + self.read_skeleton(window) + self.read_countdown(countdown)
        inputs = (wanted + self.read_token(normalise(embedded))).to(reading.said.dtype)
        place, said = self.keep_place(inputs, tuple(reading.said.transpose(0, 1).contiguous().chunk(2)))
        reading.said = torch.cat(said).transpose(0, 1).to(inputs.dtype)
        return normalise(place + self.mix(torch.cat([place, inputs], -1)))

    def nudges(self, cues: Tensor) -> tuple[Tensor, ...]:
        """One `[B, T, H]` tensor a layer. Scaled down, so that early updates do not swamp BART's own states."""
        return self.to_nudges(0.25 * cues).chunk(self._nudged_layers, -1)
