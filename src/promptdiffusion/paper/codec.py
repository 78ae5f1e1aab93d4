"""Text to latent and back: a plan of what is said, a skeleton of one vector a word, a wording of one a token."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from promptdiffusion.metrics.matching import ends_sentence
from promptdiffusion.model.layers import Attention, Standardise, mlp, normalise
from promptdiffusion.paper.backbone import Backbone
from promptdiffusion.paper.config import CodecConfig
from promptdiffusion.paper.decoder import Decoder
from promptdiffusion.paper.projections import Gist, Projection

QUERIES = 8
TOKEN_STATISTICS_TEXTS = 1500


class Codec(nn.Module):
    def __init__(self, config: CodecConfig, backbone: Backbone) -> None:
        super().__init__()
        self.config = config
        self.encoder = LatentEncoder(config, backbone)
        self.decoder = Decoder(config, backbone)

    @torch.no_grad()
    def fit(self, texts: Sequence[tuple[Tensor, Tensor]]) -> None:
        """Set all that is computed and not learned, from the states and tokens of each text."""
        encoder = self.encoder
        states = torch.cat([states for states, _ in texts[:TOKEN_STATISTICS_TEXTS]]).float()
        encoder.standardise.fit(states)
        encoder.gist.fit(texts, encoder.standardise)
        encoder.to_wording.fit(encoder.standardise(states))
        self.decoder.reader.fit_wording(normalise(encoder.to_wording(encoder.standardise(states))), states)


class LatentEncoder(nn.Module):
    def __init__(self, config: CodecConfig, backbone: Backbone) -> None:
        super().__init__()
        width, learned_vectors = config.width, config.plan_vectors - config.gist_vectors
        self._backbone, self._config = backbone, config
        self.standardise = Standardise(backbone.width)
        self.read_token = mlp(backbone.width, width, width)
        self.queries = nn.Parameter(torch.randn(QUERIES, width))
        self.pool = Attention(width)
        self.to_plan = mlp(QUERIES * width, 2 * width, learned_vectors * config.latent_width)
        self.gist = Gist(backbone.bart.shared.weight.data, backbone.pad_id, config.gist_vectors * config.latent_width)
        self.to_skeleton = mlp(backbone.width, width, config.latent_width)
        self.to_wording = Projection(backbone.width, config.wording_width)

    def read(self, texts: Sequence[str]) -> tuple[Tensor, Tensor]:
        """BART's states and the tokens of texts, which are cut at the codec's limit."""
        # Every training text ends its sentence, and the decoder would run on past one that does not.
        texts = [text if ends_sentence(text.rstrip("\"')")) else text + "." for text in texts]
        ids = [row[: self._config.max_tokens] for row in self._backbone.tokenize(texts)]
        return pad_sequence(self._backbone.encode(ids), batch_first=True), self._backbone.pad(ids)

    def plan(self, states: Tensor, tokens: Tensor) -> Tensor:
        """`[B, K, D]` from BART's states `[B, T, H]`: vectors pooled by learned queries, then the gist."""
        states = self.standardise(states)
        queries = self.queries.expand(len(states), -1, -1)
        pooled = normalise(self.pool(queries, normalise(self.read_token(states)), tokens != self._backbone.pad_id))
        plan = torch.cat([self.to_plan(pooled.flatten(1)), self.gist(states, tokens)], 1)
        return normalise(plan.unflatten(1, (self._config.plan_vectors, -1)))

    def skeleton(self, states: Tensor, tokens: Tensor) -> Tensor:
        """`[B, words, D]`, from the mean state of each word's tokens; zero past a text's last word."""
        word_of_token = self._backbone.words_so_far(tokens) * (tokens != self._backbone.pad_id)
        words = torch.arange(1, int(word_of_token.max()) + 1, device=tokens.device)
        members = (word_of_token[:, None] == words[:, None]).float()
        sizes = members.sum(-1, keepdim=True)
        return normalise(self.to_skeleton(members / sizes.clamp(min=1) @ self.standardise(states))) * (sizes > 0)

    def wording(self, states: Tensor, tokens: Tensor) -> Tensor:
        """`[B, T, wording_width]`; zero on padding."""
        return normalise(self.to_wording(self.standardise(states))) * (tokens != self._backbone.pad_id)[..., None]
