"""The denoiser and the classifier. Both read noisy word vectors and the time."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from promptdiffusion.model.layers import mlp, waves
from promptdiffusion.research.baselines.attribute_head import AttributeHead
from promptdiffusion.research.baselines.config import RivalConfig, Shape
from promptdiffusion.research.baselines.diffusion_lm.vectors import WordVectors
from promptdiffusion.research.baselines.goals import Goal
from promptdiffusion.research.baselines.texts import TaggedText
from promptdiffusion.research.baselines.transformer import Transformer
from promptdiffusion.research.baselines.vocabulary import TAG_COUNT, encode_tags


class NoisyReader(nn.Module):
    def __init__(self, shape: Shape, layers: int) -> None:
        super().__init__()
        self.vectors = mlp(shape.vector_width, shape.width, shape.width)
        self.time = mlp(32, shape.width, shape.width)
        self.places = nn.Embedding(shape.positions, shape.width)
        nn.init.normal_(self.places.weight, std=0.05)
        self.transformer = Transformer(shape.width, layers, causal=False)

    def forward(self, z_t: Tensor, time: Tensor) -> Tensor:
        clock = self.time(waves(30 * time.sqrt()))[:, None]
        return self.transformer(self.vectors(z_t) + clock + self.places.weight)[0]


class WordDenoiser(nn.Module):
    def __init__(self, shape: Shape, vectors: WordVectors) -> None:
        super().__init__()
        self.vectors = vectors  # trained along with it, where they are learned
        self.reader = NoisyReader(shape, shape.layers)
        self.out = mlp(shape.width, shape.width, shape.vector_width)

    def forward(self, z_t: Tensor, time: Tensor) -> Tensor:
        return self.out(self.reader(z_t, time)).float()


class NoisyClassifier(nn.Module):
    def __init__(self, config: RivalConfig) -> None:
        super().__init__()
        self.reader = NoisyReader(config.shape, max(config.shape.layers // 2, 1))
        self.attributes = AttributeHead(config.shape.width, config.catalogue)
        self.tags = nn.Linear(config.shape.width, TAG_COUNT)

    def loss(self, z_t: Tensor, time: Tensor, texts: Sequence[TaggedText]) -> Tensor:
        states = self.reader(z_t, time)
        attributes = self.attributes.loss(self._pooled(states), [text.source.stated for text in texts])
        return attributes.mean() / 4 + self._tag_loss(states, [text.tags for text in texts]).mean()

    def forward(self, z_t: Tensor, time: Tensor, goals: Sequence[Goal]) -> Tensor:
        """Each goal's negative log-likelihood `[B]`."""
        states = self.reader(z_t, time)
        if goals[0].kind == "pos":
            return self._tag_loss(states, [goal.tags for goal in goals])
        return -self.attributes.log_likelihood(self._pooled(states), [goal.attribute for goal in goals])

    def _pooled(self, states: Tensor) -> Tensor:
        """A soft maximum, since a value may stand at any place."""
        return self.attributes(states).float().logsumexp(1)

    def _tag_loss(self, states: Tensor, tags: Sequence[Sequence[str]]) -> Tensor:
        wanted = encode_tags(tags, states.shape[1]).to(states.device, torch.long)
        return cross_entropy(self.tags(states).mT, wanted, reduction="none").mean(1)
