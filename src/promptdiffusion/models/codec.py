"""Text to latent and back. The latent is a plan of what is said and a skeleton of one vector a word."""

import torch
from torch import Tensor, nn

from promptdiffusion.models.backbone import Backbone
from promptdiffusion.models.config import CodecConfig
from promptdiffusion.models.decoder import Decoder
from promptdiffusion.models.layers import Attention, Standardise, mlp, normalise


class Codec(nn.Module):
    def __init__(self, config: CodecConfig, backbone: Backbone) -> None:
        super().__init__()
        self.config = config
        self.encoder = LatentEncoder(config, backbone)
        self.decoder = Decoder(config, backbone)


class LatentEncoder(nn.Module):
    def __init__(self, config: CodecConfig, backbone: Backbone) -> None:
        super().__init__()
        width = config.width
        self._backbone = backbone
        self.standardise = Standardise(backbone.width)
        self.read_token = mlp(backbone.width, width, width)
        self.queries = nn.Parameter(torch.randn(config.plan_vectors, width))
        self.pool = Attention(width)
        self.to_plan = mlp(config.plan_vectors * width, 2 * width, config.plan_vectors * config.latent_width)
        self.to_skeleton = mlp(backbone.width, width, config.latent_width)

    def plan(self, states: Tensor, tokens: Tensor) -> Tensor:
        """`[B, K, D]`, pooled from BART's states `[B, T, H]` by learned queries."""
        features = normalise(self.read_token(self.standardise(states)))
        queries = self.queries.expand(len(states), -1, -1)
        pooled = normalise(self.pool(queries, features, tokens != self._backbone.pad_id))
        return normalise(self.to_plan(pooled.flatten(1)).unflatten(1, (len(self.queries), -1)))

    def skeleton(self, states: Tensor, tokens: Tensor) -> Tensor:
        """`[B, words, D]`, from the mean state of each word's tokens; zero past a text's last word."""
        word_of_token = self._backbone.words_so_far(tokens) * (tokens != self._backbone.pad_id)
        words = torch.arange(1, int(word_of_token.max()) + 1, device=tokens.device)
        members = (word_of_token[:, None] == words[:, None]).float()
        sizes = members.sum(-1, keepdim=True)
        return normalise(self.to_skeleton(members / sizes.clamp(min=1) @ self.standardise(states))) * (sizes > 0)
