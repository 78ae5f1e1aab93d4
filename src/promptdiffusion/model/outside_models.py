"""Pretrained models that judge texts. None of them has a part in training."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize
from torch.nn.utils.rnn import pad_sequence

from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.model.batching import group_by_length
from promptdiffusion.model.pretrained import load_pretrained
from promptdiffusion.model.runtime import Runtime

DEFAULT_EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
BATCH_TOKENS = 768
MAX_TOKENS = 256
OPPOSITES = {"positive": "negative", "negative": "positive"}
CLEAR_SENTIMENT = 4.0  # in log odds
KEPT_STATES = 4096  # texts; BERTScore needs a vector for each of their tokens


class OutsideModel:
    """Loaded on first use. Each text is scored once, however many rows of a report hold it."""

    kind = "AutoModel"

    def __init__(self, name: str, runtime: Runtime) -> None:
        self.name, self._runtime = name, runtime
        self._scored: dict[str, dict[str, Tensor]] = {}

    @cached_property
    def loaded(self) -> tuple[Any, Any]:
        model, tokenizer = load_pretrained(self.name, self.kind, self._runtime.dtype)
        return model.to(self._runtime.device), tokenizer

    def forget(self) -> None:
        self._scored.clear()

    def _tokenize(self, texts: list[str]) -> list[list[int]]:
        return self.loaded[1](texts, truncation=True, max_length=MAX_TOKENS, split_special_tokens=True).input_ids

    @torch.no_grad()
    def _each(self, texts: Sequence[str], score: Callable[[Tensor, Tensor], Sequence[Tensor] | Tensor]) -> list[Tensor]:
        """`score` takes a batch's tokens and mask, and gives a tensor for each text."""
        known = self._scored.setdefault(score.__name__, {})
        new = [text for text in dict.fromkeys(texts) if text not in known]
        ids = self._tokenize(new) if new else []
        for batch in group_by_length(range(len(ids)), [len(row) for row in ids], BATCH_TOKENS):
            rows = [torch.tensor(ids[index], device=self._runtime.device) for index in batch]
            padded = pad_sequence(rows, batch_first=True, padding_value=-1)
            for index, result in zip(batch, score(padded.clamp(min=0), padded >= 0), strict=True):
                known[new[index]] = result.float().cpu()
        return [known[text] for text in texts]


class LanguageModel(OutsideModel):
    kind = "AutoModelForCausalLM"

    def losses(self, texts: Sequence[str]) -> list[float]:
        """Each text's mean negative log-likelihood a token."""
        return [float(row[-1]) for row in self._each(texts, self._state_and_loss)]

    def features(self, texts: Sequence[str]) -> Tensor:
        """The state of each text's last token, as MAUVE uses it."""
        return torch.stack(self._each(texts, self._state_and_loss))[:, :-1]

    def _tokenize(self, texts: list[str]) -> list[list[int]]:
        return [[self.loaded[1].eos_token_id, *row] for row in super()._tokenize(texts)]

    def _state_and_loss(self, tokens: Tensor, mask: Tensor) -> Tensor:
        model = self.loaded[0]
        states = model.base_model(tokens, use_cache=False).last_hidden_state
        logits = (states[:, :-1].flatten(0, 1) @ self._centred_output_layer.T).float()
        losses = cross_entropy(logits, tokens[:, 1:].flatten(), reduction="none").view(len(tokens), -1)
        loss = (losses * mask[:, 1:]).sum(1) / mask[:, 1:].sum(1).clamp(min=1)
        return torch.cat([states[torch.arange(len(tokens)), mask.sum(1) - 1].float(), loss[:, None]], 1)

    @cached_property
    def _centred_output_layer(self) -> Tensor:
        """The same softmax. Left as it is, GPT-2's logits lie near -100, where bf16 moves in steps of a half."""
        weight = self.loaded[0].get_output_embeddings().weight
        return (weight.float() - weight.float().mean(0)).to(weight.dtype)


class TextClassifier(OutsideModel):
    kind = "AutoModelForSequenceClassification"

    def predict(self, texts: Sequence[str]) -> list[str]:
        return [self.loaded[0].config.id2label[int(row.argmax())].lower() for row in self.logits(texts)]

    def logits(self, texts: Sequence[str]) -> list[Tensor]:
        return self._each(texts, self._logits)

    def _logits(self, tokens: Tensor, mask: Tensor) -> Tensor:
        return self.loaded[0](tokens, attention_mask=mask).logits


class EntailmentModel(TextClassifier):
    def entailed(self, premises: Sequence[str], claims: Sequence[str]) -> list[float]:
        """The probability that each claim follows from its premise."""
        return self.odds(premises, claims, "entailment")

    def leaning(self, text: str, sentiment: str) -> float:
        """The log odds that a text has that sentiment, and not its opposite."""
        wanted, opposite = self.entailed([text] * 2, [f"This is {own}." for own in (sentiment, OPPOSITES[sentiment])])
        return math.log(wanted / opposite)

    def odds(self, premises: Sequence[str], claims: Sequence[str], verdict: str) -> list[float]:
        verdicts = {name.lower(): number for number, name in self.loaded[0].config.id2label.items()}
        if verdict not in verdicts:
            raise PromptDiffusionError(f"{self.name} has no class {verdict!r}; give a model that is tuned on MNLI.")
        pairs = [f"{premise}\0{claim}" for premise, claim in zip(premises, claims, strict=True)]
        return [float(row.softmax(0)[verdicts[verdict]]) for row in self.logits(pairs)]

    def _tokenize(self, texts: list[str]) -> list[list[int]]:
        sides = map(list, zip(*(text.split("\0") for text in texts), strict=True))
        return self.loaded[1](*sides, truncation=True, max_length=MAX_TOKENS, split_special_tokens=True).input_ids


class SentenceEmbedder(OutsideModel):
    def embed(self, texts: Sequence[str]) -> Tensor:
        return normalize(torch.stack(self._each(texts, self._summed_states)))

    def cosines(self, texts: Sequence[str], others: Sequence[str]) -> Tensor:
        return (self.embed(texts) * self.embed(others)).sum(1)

    def _summed_states(self, tokens: Tensor, mask: Tensor) -> Tensor:
        return (self.loaded[0](tokens, attention_mask=mask).last_hidden_state.float() * mask[..., None]).sum(1)


class NameFinder(OutsideModel):
    kind = "AutoModelForTokenClassification"

    def people(self, texts: Sequence[str]) -> list[list[tuple[int, int, float]]]:
        """Where the names of people stand in each text, and how likely each is. A long text is read in parts."""
        return [
            [(own["start"], own["end"], own["score"]) for own in found if own["entity_group"].startswith("PER")]
            for found in self._pipeline(list(texts), batch_size=len(texts))
        ]

    @cached_property
    def vocabulary(self) -> frozenset[str]:
        return frozenset(self.loaded[1].get_vocab())

    @cached_property
    def _pipeline(self) -> Any:
        from transformers import pipeline  # slow to import

        model, tokenizer = self.loaded
        return pipeline("ner", model, tokenizer=tokenizer, device=model.device, aggregation_strategy="first", stride=32)


class BertScorer(OutsideModel):
    """BERTScore (Zhang et al. 2020) without IDF weights. The layer and the baseline are theirs for roberta-base."""

    LAYER, BASELINE = 10, 0.8145

    def best_f1s(self, texts: Sequence[str], references: Sequence[Sequence[str]]) -> list[float]:
        """Each text against the closest of its references."""
        scores, every_pair = [], list(zip(texts, references, strict=True))
        for start in range(0, len(texts), KEPT_STATES // 8):
            pairs = every_pair[start : start + KEPT_STATES // 8]
            if len(self._scored.get(self._states.__name__, ())) > KEPT_STATES:
                self.forget()
            self._each([each for text, own in pairs for each in (text, *own)], self._states)
            scores += [self._best_f1(*pair) for pair in pairs]
        return scores

    def _best_f1(self, text: str, references: Sequence[str]) -> float:
        own, *others = self._each([text, *references], self._states)
        padded = pad_sequence(others, batch_first=True)
        sizes, places = torch.tensor([len(other) for other in others])[:, None], torch.arange(padded.shape[1])
        cosines = (padded @ own.T).masked_fill((places >= sizes)[..., None], -1)
        # The markers at both ends can be matched, but are not scored.
        is_word = (places > 0) & (places < sizes - 1)
        precision = cosines.amax(1)[:, 1:-1].mean(1)
        recall = (cosines.amax(2) * is_word).sum(1) / is_word.sum(1)
        return float((2 * precision * recall / (precision + recall)).nan_to_num().max())

    def _tokenize(self, texts: list[str]) -> list[list[int]]:
        return super()._tokenize([" " + text for text in texts])

    def _states(self, tokens: Tensor, mask: Tensor) -> list[Tensor]:
        layers = self.loaded[0](tokens, attention_mask=mask, output_hidden_states=True).hidden_states
        states = normalize(layers[min(self.LAYER, len(layers) - 1)].float(), dim=-1)
        return [row[real] for row, real in zip(states, mask, strict=True)]
