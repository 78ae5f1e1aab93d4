"""PPLM (Dathathri et al. 2020): before each word, a classifier's gradient shifts the language model's cache."""

from collections.abc import Sequence

import torch
from torch import Tensor

from promptdiffusion.model.runtime import Runtime
from promptdiffusion.research.baselines.attribute_head import AttributeHead
from promptdiffusion.research.baselines.config import RivalConfig
from promptdiffusion.research.baselines.goals import Goal
from promptdiffusion.research.baselines.steered import Scorer, Steered
from promptdiffusion.research.baselines.texts import TaggedText
from promptdiffusion.research.baselines.transformer import Cache
from promptdiffusion.research.baselines.vocabulary import END, PAD
from promptdiffusion.settings import Sampling

KL_WEIGHT = 0.01
CHECKED_TEXTS = 100
SHIFTED_SHARE = 0.95  # of the geometric mean with the plain distribution


class PPLM(Steered):
    classifier_rate = 0.1  # one word is a small part of a mean state, so the weights must grow large

    def __init__(self, config: RivalConfig, runtime: Runtime) -> None:
        super().__init__(config, runtime)
        self.classifier = AttributeHead(config.shape.width, config.catalogue)

    def classifier_loss(self, texts: list[TaggedText], words: Tensor) -> Tensor:
        logits = self.classifier(self._mean_states(words))
        return self.classifier.loss(logits, [text.source.stated for text in texts]).mean()

    @torch.no_grad()
    def checks(self, texts: Sequence[TaggedText]) -> dict[str, float]:
        own, values = zip(*((t, pair) for t in texts[:CHECKED_TEXTS] for pair in t.source.stated.items()), strict=True)
        logits = self.classifier(self._mean_states(self.vocabulary.encode(own).to(self.runtime.device)))
        found = self.classifier.log_likelihood(logits, values).exp() > 0.5
        return {"stated values that the classifier finds %": 100 * float(found.float().mean())}

    @torch.no_grad()
    def _mean_states(self, words: Tensor) -> Tensor:
        is_read = ((words != PAD) & (words != END))[..., None]
        return (self.language_model(words)[0] * is_read).sum(1) / is_read.sum(1)

    def scorer(self, goals: Sequence[Goal], sampling: Sampling) -> Scorer:
        return _Shifter(self, [goal.attribute for goal in goals], sampling)


class _Shifter:
    def __init__(self, pplm: PPLM, attributes: list[tuple[str, str]], sampling: Sampling) -> None:
        self._model, self._classifier, self._attributes = pplm.language_model, pplm.classifier, attributes
        self._step_size, self._steps = sampling.guidance, sampling.steps
        self._plain: Cache = []
        self._shifted: Cache = []
        self._states: list[Tensor] = []  # of the words so far, from the plain cache

    def __call__(self, words: Tensor) -> Tensor:
        state, self._plain = self._model(words[:, None], self._plain)
        plain = self._model.next_word(state)
        for _ in range(self._steps if self._shifted else 0):
            self._shifted = self._shift(words, plain)
        shifted, self._shifted = self._model(words[:, None], self._shifted)
        self._states.append(state)
        return SHIFTED_SHARE * self._model.next_word(shifted) + (1 - SHIFTED_SHARE) * plain

    def _shift(self, words: Tensor, plain: Tensor) -> Cache:
        cache = [layer.detach().requires_grad_() for layer in self._shifted]
        with torch.enable_grad():
            state, _ = self._model(words[:, None], cache)
            shifted = self._model.next_word(state)
            expected = shifted.exp() @ self._model.embedding.weight
            ahead, _ = self._model.transformer(expected[:, None], self._plain)
            # As in the published code, the gradient comes only through the next word, not through this state.
            logits = self._classifier(torch.cat([*self._states, state.detach(), ahead], 1).mean(1))
            divergence = (shifted.exp() * (shifted - plain)).sum(1)
            loss = KL_WEIGHT * divergence - self._classifier.log_likelihood(logits, self._attributes)
            gradients = torch.autograd.grad(loss.sum(), cache)
        return [
            layer - self._step_size * gradient / (gradient.norm(dim=(1, 2), keepdim=True) + 1e-15)
            for layer, gradient in zip(cache, gradients, strict=True)
        ]
