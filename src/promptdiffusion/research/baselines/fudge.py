"""FUDGE (Yang and Klein 2021): a predictor says, for each likely next word, whether the text will meet the control."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from promptdiffusion.model.runtime import Runtime
from promptdiffusion.research.baselines.attribute_head import AttributeHead
from promptdiffusion.research.baselines.config import RivalConfig
from promptdiffusion.research.baselines.goals import Goal
from promptdiffusion.research.baselines.steered import Scorer, Steered
from promptdiffusion.research.baselines.texts import TaggedText
from promptdiffusion.research.baselines.transformer import Cache
from promptdiffusion.research.baselines.vocabulary import PAD, TAG_COUNT, encode_tags
from promptdiffusion.settings import Sampling

CANDIDATES = 200


class Predictor(nn.Module):
    """From a prefix: the finished text's attributes, the last word's tag, and how many places away the end is."""

    def __init__(self, config: RivalConfig, words: int) -> None:
        super().__init__()
        width = config.shape.width // 2
        self.embedding = nn.Embedding(words, width)
        self.lstm = nn.LSTM(width, width, batch_first=True)
        self.attributes = AttributeHead(width, config.catalogue)
        self.tag = nn.Linear(width, TAG_COUNT)
        self.remaining = nn.Linear(width, config.shape.positions)


class FUDGE(Steered):
    classifier_rate = 1e-2

    def __init__(self, config: RivalConfig, runtime: Runtime) -> None:
        super().__init__(config, runtime)
        self.classifier = Predictor(config, self.vocabulary.size)

    def classifier_loss(self, texts: list[TaggedText], words: Tensor) -> Tensor:
        predictor, is_real = self.classifier, words != PAD
        predictor.lstm.train()  # cuDNN refuses a backward pass in eval mode; with no dropout, nothing else changes
        states, _ = predictor.lstm(predictor.embedding(words))
        attributes = predictor.attributes.loss(predictor.attributes(states), [text.source.stated for text in texts])
        tags = encode_tags(text.tags for text in texts).to(words)
        remaining = is_real.sum(1, keepdim=True) - is_real.cumsum(1)
        return (
            attributes[is_real].mean()
            + cross_entropy(predictor.tag(states[is_real]), tags[is_real])
            + cross_entropy(predictor.remaining(states[is_real]), remaining[is_real])
        )

    def scorer(self, goals: Sequence[Goal], sampling: Sampling) -> Scorer:
        return _Reweighter(self, goals, sampling.guidance)


class _Reweighter:
    def __init__(self, fudge: FUDGE, goals: Sequence[Goal], weight: float) -> None:
        self._model, self._predictor, self._goals, self._weight = fudge.language_model, fudge.classifier, goals, weight
        self._cache: Cache = []
        self._memory: tuple[Tensor, Tensor] | None = None

    def __call__(self, words: Tensor) -> Tensor:
        predictor = self._predictor
        state, self._cache = self._model(words[:, None], self._cache)
        _, memory = predictor.lstm(predictor.embedding(words[:, None]), self._memory)
        self._memory, plain = memory, self._model.next_word(state)
        scores, candidates = plain.topk(min(CANDIDATES, plain.shape[1]))
        repeated = tuple(part.repeat_interleave(candidates.shape[1], 1) for part in memory)
        states, _ = predictor.lstm(predictor.embedding(candidates.view(-1, 1)), repeated)
        met = self._log_likelihood(states.view(*candidates.shape, -1), place=self._cache[0].shape[1])
        return torch.full_like(plain, -torch.inf).scatter(1, candidates, scores + self._weight * met)

    def _log_likelihood(self, states: Tensor, place: int) -> Tensor:
        """That each goal is met `[B, C]`, with each candidate at `place`. The start marker is at 0."""
        predictor, goals = self._predictor, self._goals
        if goals[0].kind == "attribute":
            return predictor.attributes.log_likelihood(predictor.attributes(states), [g.attribute for g in goals])
        if goals[0].kind == "pos":
            ends = torch.tensor([min(place, goal.words + 1) for goal in goals])
            head, wanted = predictor.tag, encode_tags(goal.tags for goal in goals)[torch.arange(len(goals)), ends]
        else:
            head = predictor.remaining
            wanted = torch.tensor([goal.words + 1 - place for goal in goals]).clamp(0, head.out_features - 1)
        return head(states).float().log_softmax(-1)[torch.arange(len(goals)), :, wanted]
