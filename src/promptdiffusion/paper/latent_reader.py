"""How a latent reaches BART's decoder: as memory to attend to, and as a nudge to each layer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, pad

from promptdiffusion.diffusion.process import add_noise, scales
from promptdiffusion.model.layers import mlp, normalise, waves, zeroed
from promptdiffusion.paper.config import CodecConfig

LOOK_AHEAD_WORDS = 8  # the word being written and the next seven
SLOTS = 6  # of memory for the plan
MAX_OVERRUN = 1  # every overrun reads alike, however long
COUNTDOWN_OFFSET = MAX_OVERRUN + 1  # the row for no words left; row 0 is for a free length
PLAN_LOG_SNR, WORDING_LOG_SNR = (-1.5, 3.0), (-3.0, 4.0)  # the ranges they are trained on
NO_WORDING = -8.0  # the log SNR of a wording that is not given
NUDGE_SCALE = 0.25  # so that early updates do not swamp BART's own states


@dataclass(frozen=True)
class DecoderInput:
    """All that the decoder is told. The prompt is not here."""

    plan: Tensor  # [B, K, D]
    plan_log_snr: Tensor  # [B]: how noisy the plan is, and so how closely to follow its wording
    skeleton: Tensor  # [B, words, D]; zero where syntax is free
    word_count: Tensor  # [B]; zero where length is free
    wording: Tensor  # [B, T, wording_width]; zero where the words are free. Only a real text has one.
    wording_log_snr: Tensor  # [B]

    @classmethod
    def of(cls, latents: Tensor, plan_vectors: int, log_snr: Tensor, word_counts: Sequence[int]) -> "DecoderInput":
        """From clean latents `[B, K + words, D]`, with the plan shrunk as if it were noisy at `log_snr`."""
        plan = scales(log_snr, latents)[0] * latents[:, :plan_vectors]
        return cls.unworded(plan, log_snr, latents[:, plan_vectors:], torch.tensor(word_counts, device=plan.device))

    @classmethod
    def unworded(cls, plan: Tensor, log_snr: Tensor, skeleton: Tensor, word_count: Tensor) -> "DecoderInput":
        return cls(plan, log_snr, skeleton, word_count, plan[:, :0], torch.full_like(log_snr, NO_WORDING))

    def select(self, rows: Sequence[int]) -> "DecoderInput":
        return DecoderInput(*(part[list(rows)] for part in vars(self).values()))

    def worded(self, wording: Tensor, noise: Tensor, log_snr: Tensor) -> "DecoderInput":
        """With a clean wording, blurred by `noise`."""
        is_given = wording.any(-1)
        blurred = add_noise(wording, noise, log_snr) * is_given[..., None]
        return replace(self, wording=blurred, wording_log_snr=log_snr.where(is_given.any(-1), NO_WORDING))


@dataclass
class Reading:
    """A batch of latents, and how much of each has been written out."""

    summary: Tensor  # [B, W]
    leaning: Tensor  # [B, 1, H]: towards the words that the plan makes likely
    skeleton: Tensor
    word_count: Tensor
    said: Tensor  # [B, 2, W]: the LSTM's two states

    def select(self, rows: Tensor) -> "Reading":
        return Reading(*(part[rows] for part in vars(self).values()))


class LatentReader(nn.Module):
    def __init__(self, config: CodecConfig, bart_width: int, nudged_layers: int) -> None:
        super().__init__()
        width, plan_size = config.width, config.plan_vectors * config.latent_width
        self._config, self._nudged_layers = config, nudged_layers
        self.read_plan = mlp(plan_size + 64, 2 * width, width)
        self.to_leaning = zeroed(nn.Linear(plan_size, bart_width, bias=False))
        self.to_slots = nn.Linear(width + plan_size, SLOTS * width)
        self.to_memory = nn.Linear(width, bart_width)
        self.read_wording = nn.Linear(config.wording_width, bart_width)
        self.read_token = nn.Linear(bart_width, width)
        self.read_skeleton = nn.Linear(LOOK_AHEAD_WORDS * config.latent_width, width, bias=False)
        self.read_countdown = nn.Embedding(config.max_tokens + COUNTDOWN_OFFSET + 1, width)
        self.keep_place = nn.LSTM(width, width, batch_first=True)
        self.mix = mlp(2 * width, 2 * width, width)
        self.to_nudges = zeroed(nn.Linear(width, nudged_layers * bart_width, bias=False))
        nn.init.normal_(self.read_countdown.weight, std=0.5)

    def fit_wording(self, wording: Tensor, states: Tensor) -> None:
        """Start by restoring BART's own states, which its decoder already knows how to copy from."""
        centred = wording - wording.mean(0)
        inverse = torch.linalg.pinv((centred.T @ centred).cpu(), hermitian=True)  # MPS has no pinv
        matrix = inverse.to(states.device) @ (centred.T @ states)
        self.read_wording.weight.copy_(matrix.T)
        self.read_wording.bias.copy_(states.mean(0) - wording.mean(0) @ matrix)

    def start(self, given: DecoderInput) -> Reading:
        plan = given.plan.flatten(1)
        summary = self.read_plan(torch.cat([plan, waves(given.plan_log_snr), waves(given.wording_log_snr)], 1))
        leaning, said = self.to_leaning(NUDGE_SCALE * plan)[:, None], torch.zeros_like(summary)[:, None].repeat(1, 2, 1)
        return Reading(summary, leaning, given.skeleton, given.word_count, said)

    def memory(self, given: DecoderInput, reading: Reading) -> tuple[Tensor, Tensor | None]:
        """Plan and wording as `[B, S, H]`, for cross-attention, and a mask if there is padding."""
        slots = self.to_slots(torch.cat([reading.summary, given.plan.flatten(1)], 1))
        plan = self.to_memory(gelu(slots.unflatten(1, (SLOTS, -1))))
        if not given.wording.numel():
            return plan, None
        wording = self.read_wording(scales(given.wording_log_snr, given.wording)[0] * given.wording)
        return torch.cat([plan, wording], 1), pad(given.wording.any(-1), (SLOTS, 0), value=True)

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
        """One `[B, T, H]` tensor a layer."""
        return self.to_nudges(NUDGE_SCALE * cues).chunk(self._nudged_layers, -1)
