"""Rivals that read the control and write all their words at once. D3PM, SUNDAE and DiffuSeq build on this.

A row is the words to reword, if any, then the domain's start marker, then the text. The text's length is settled first,
so that no training time goes on padding: it is the one asked for, or is drawn as in the training texts that have the
attribute, or an original of that length.
"""

import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import ClassVar, NamedTuple

import torch
from torch import Generator, Tensor, nn
from torch.nn.functional import linear
from torch.nn.utils.rnn import pad_sequence

from promptdiffusion.model.runtime import Runtime
from promptdiffusion.request import POS_TAGS
from promptdiffusion.research.baselines.config import RivalConfig, Shape
from promptdiffusion.research.baselines.draws import Draws
from promptdiffusion.research.baselines.goals import Goal
from promptdiffusion.research.baselines.rival import Rival, Stage
from promptdiffusion.research.baselines.texts import TaggedText
from promptdiffusion.research.baselines.transformer import Transformer
from promptdiffusion.research.baselines.vocabulary import PAD
from promptdiffusion.seeds import derive_seed
from promptdiffusion.settings import Sampling

SHAPE = Shape(batch_tokens=1024)  # none of them padding, so about as many texts as the other rivals have in a batch
SHARES = {"attribute": 0.6, "pos": 0.3, "length": 0.1, "edit": 1.0}  # of the rows; every row teaches length
GIVEN, PLAIN = "given", "plain"  # the hints of a place that is not to be written, and of one that no control touches

Predictor = Callable[[Tensor], Tensor]  # from noisy words `[B, K]` to logits `[B, K, V]`; the control is already bound


class Canvas(NamedTuple):
    words: Tensor  # `[B, K]`
    is_free: Tensor  # `[B, K]`, true where the text stands
    marks: Tensor  # `[B, K, 3]`: each place's hint, and how far it is from either end of its own sentence
    is_writable: Tensor  # `[B, 1, V]`, true for the vocabulary's words and those borrowed from the row's original
    further: Tensor | None = None  # `[B, hints]`, 1 for each attribute that a training row is told beside its own


class Reader(nn.Module):
    """The shared transformer, told the control at every place."""

    def __init__(self, shape: Shape, hints: int) -> None:
        super().__init__()
        self.marks = nn.ModuleList(nn.Embedding(size, shape.width) for size in (hints, *[shape.positions] * 2))
        for weight in self.marks.parameters():
            nn.init.normal_(weight, std=0.05)
        self.transformer = Transformer(shape.width, shape.layers, causal=False)

    def forward(self, states: Tensor, canvas: Canvas) -> Tensor:
        for table, marks in zip(self.marks, canvas.marks.unbind(-1), strict=True):
            states = states + table(marks)
        if canvas.further is not None:
            hints = self.marks.get_parameter("0.weight")
            states = states + (canvas.further @ hints)[:, None] * canvas.is_free[..., None]
        return self.transformer(states)[0]


class WordPredictor(nn.Module):
    """The denoiser of the rivals whose noise is words."""

    def __init__(self, shape: Shape, hints: int, words: int) -> None:
        super().__init__()
        self.embedding, self.reader = nn.Embedding(words, shape.width), Reader(shape, hints)
        self.bias = nn.Parameter(torch.zeros(words))
        nn.init.normal_(self.embedding.weight, std=0.1)

    def forward(self, words: Tensor, canvas: Canvas) -> Tensor:
        return linear(self.reader(self.embedding(words), canvas), self.embedding.weight, self.bias).float()

    def bind(self, canvas: Canvas, temperature: float) -> Predictor:
        """For sampling."""
        return lambda words: self(words, canvas).masked_fill(~canvas.is_writable, -torch.inf) / max(temperature, 1e-4)


class Conditioned(Rival):
    network: ClassVar[type[nn.Module]] = WordPredictor  # built from the shape, and the counts of hints and of words
    length_logits: Tensor  # a row for each length of an original, then one for each hint

    def __init__(self, config: RivalConfig, runtime: Runtime) -> None:
        super().__init__(config, runtime)
        attributes = [(field, value) for field, values in config.catalogue.fields.items() for value in values]
        self._hints = {hint: number for number, hint in enumerate([GIVEN, PLAIN, *POS_TAGS, *attributes])}
        positions = config.shape.positions
        self._word_count = self.vocabulary.size + positions * ("edit" in config.steering)
        self.denoiser = self.network(config.shape, len(self._hints), self._word_count)
        self.register_buffer("length_logits", torch.zeros(positions + len(self._hints), positions))

    def loss(self, canvas: Canvas, generator: Generator) -> Tensor:
        raise NotImplementedError

    def sample(self, canvas: Canvas, sampling: Sampling, draws: Draws) -> Tensor:
        """The canvas's words, with the free ones written."""
        raise NotImplementedError

    def fit(self, texts: Sequence[TaggedText]) -> None:
        counts = torch.eye(*self.length_logits.shape)  # an original of an unseen length keeps it
        seen = [
            (self._length_row(text.original, attribute), len(text.words))
            for text in texts
            for attribute in text.source.stated.items() or [("", "")]
        ]
        self.length_logits.copy_(counts.index_put_(torch.tensor(seen).unbind(1), torch.ones(()), accumulate=True).log())

    def stages(self, texts: Sequence[TaggedText], seed: int) -> list[Stage]:
        return [self.stage("denoiser", 1.0, self._batch_loss, texts, seed)]

    def tokens_of(self, text: TaggedText) -> int:
        return len(text.original) + 1 + len(text.words)

    def write_alike(self, goals: Sequence[Goal], seeds: Sequence[int], sampling: Sampling) -> list[str]:
        chances = self.length_logits[[self._length_row(goal.original, goal.attribute) for goal in goals]]
        lengths = Draws([derive_seed(seed, "length") for seed in seeds]).choose(chances).tolist()
        goals = [replace(goal, words=goal.words or length) for goal, length in zip(goals, lengths, strict=True)]
        alike, texts = defaultdict[int, list[int]](list), [""] * len(goals)
        for row, goal in enumerate(goals):
            alike[len(goal.original) + goal.words].append(row)  # padding would make a text depend on its batch
        for rows in alike.values():
            canvas = self._canvas([(goals[row], [""] * goals[row].words) for row in rows])
            written = self.sample(canvas, sampling, Draws([seeds[row] for row in rows]))
            for row, words in zip(rows, written.masked_fill(~canvas.is_free, PAD), strict=True):
                (texts[row],) = self.vocabulary.decode(words[None], self.vocabulary.unknown(goals[row].original))
        return texts

    def _length_row(self, original: Sequence[str], attribute: tuple[str, str]) -> int:
        return self.config.shape.positions + self._hints[attribute] if attribute in self._hints else len(original)

    def _batch_loss(self, texts: list[TaggedText], generator: Generator) -> Tensor:
        rng, rows, further = random.Random(generator.initial_seed()), [], torch.zeros(len(texts), len(self._hints))
        for row, text in enumerate(texts):
            kinds = [kind for kind in self.config.steering if text.source.stated or kind != "attribute"]
            (kind,) = rng.choices(kinds, [SHARES[kind] for kind in kinds])
            goal = Goal.met_by(text, kind, rng)
            rows.append((goal, text.words))
            if kind == "attribute":  # one attribute bears on so few words that a short run half ignores it
                others = [self._hints[pair] for pair in text.source.stated.items() if pair != goal.attribute]
                further[row, rng.sample(others, rng.randint(0, len(others)))] = 1
        return self.loss(self._canvas(rows)._replace(further=further.to(self.runtime.device)), generator)

    def _canvas(self, rows: Sequence[tuple[Goal, Sequence[str]]]) -> Canvas:
        """An original's rare words are numbered for that row alone, so a small vocabulary can copy any word."""
        vocabulary, cells, ends = self.vocabulary, [], []
        for goal, text in rows:
            borrowed = vocabulary.unknown(goal.original)
            given = [*vocabulary.numbers(goal.original, borrowed), vocabulary.starts[goal.domain]]
            hints = (
                goal.tags if goal.kind == "pos" else [goal.attribute if goal.kind == "attribute" else PLAIN] * len(text)
            )
            columns = [
                given + vocabulary.numbers(text, borrowed),
                [self._hints[hint] for hint in (*[GIVEN] * len(given), *hints)],
                [*range(1, len(given)), 0, *range(1, len(text) + 1)],
                [*range(len(given) - 1, -1, -1), *range(len(text), 0, -1)],
            ]
            cells.append(torch.tensor(columns).T)
            ends.append(vocabulary.size + len(borrowed))
        table, numbers = pad_sequence(cells, batch_first=True).to(self.runtime.device), torch.arange(self._word_count)
        is_writable = (numbers >= vocabulary.first_word) & (numbers < torch.tensor(ends)[:, None, None])
        return Canvas(table[..., 0], table[..., 1] != self._hints[GIVEN], table[..., 1:], is_writable.to(table.device))


def spread_shares(like: Tensor, generator: Generator) -> Tensor:
    """A uniform draw `[B]` for each row. They cover 0 to 1 evenly, which steadies the loss of a small batch."""
    order = torch.randperm(len(like), generator=generator)
    return ((order + torch.rand(len(like), generator=generator)) / len(like)).to(like.device)
