"""Frozen BERT's states as word vectors, and its masked-word head as the way back."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from transformers import BertForMaskedLM

from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.model.batching import group_by_length
from promptdiffusion.model.pretrained import load_pretrained
from promptdiffusion.model.runtime import Runtime
from promptdiffusion.research.baselines.config import RivalConfig
from promptdiffusion.research.baselines.diffusion_lm.vectors import WordVectors
from promptdiffusion.research.baselines.texts import TaggedText
from promptdiffusion.research.baselines.vocabulary import PAD, Vocabulary

BATCH_TOKENS = 768


class BertVectors(WordVectors):
    """A word's vector is the mean state of its pieces, in the corpus's first principal components."""

    means: Tensor
    centre: Tensor
    axes: Tensor  # `[D, H]`, each as long as its component's deviation

    def __init__(self, config: RivalConfig, vocabulary: Vocabulary, runtime: Runtime, *, uses_head: bool) -> None:
        super().__init__()
        bert, self._tokenizer = load_pretrained(str(config.pretrained), BertForMaskedLM, torch.float32)
        self.bert, self._runtime = bert.requires_grad_(False), runtime
        self._states: dict[str, Tensor] = {}
        width, tokenizer = config.shape.vector_width, self._tokenizer
        if bert.config.hidden_size < width:
            raise PromptDiffusionError(f"{config.pretrained} is narrower than {width}; give --backbone a larger BERT.")
        self.register_buffer("means", torch.zeros(vocabulary.size, width))
        self.register_buffer("centre", torch.zeros(bert.config.hidden_size))
        self.register_buffer("axes", torch.zeros(width, bert.config.hidden_size))
        markers = [tokenizer.pad_token_id, tokenizer.sep_token_id, tokenizer.unk_token_id, tokenizer.mask_token_id]
        markers += [tokenizer.cls_token_id] * len(vocabulary.starts)
        pieces = [[marker] for marker in markers] + self._pieces(config.words)
        output = bert.get_output_embeddings()
        self.words = nn.Linear(bert.config.hidden_size, vocabulary.size).requires_grad_(uses_head)
        self.words.weight.data = torch.stack([output.weight[own].mean(0) for own in pieces])
        self.words.bias.data = torch.stack([output.bias[own].mean() for own in pieces])

    @property
    def table(self) -> Tensor:
        return self.means

    @torch.no_grad()
    def fit(self, texts: Sequence[TaggedText], words: Tensor) -> None:
        states = self._encode(texts)
        every = torch.cat(states)
        centre, products = every.mean(0, dtype=torch.float32), torch.zeros(every.shape[1], every.shape[1])
        for part in every.split(10_000):
            products += (part - centre).T @ (part - centre)
        variances, axes = (part.flip(-1)[..., : len(self.axes)] for part in torch.linalg.eigh(products / len(every)))
        # A component's sign is arbitrary, and a resumed run must find the same one.
        axes, deviations = axes * axes.sum(0).sign(), variances.clamp(min=1e-6).sqrt()
        self._states = {
            text.source.text: ((own - centre) @ axes / deviations).half()
            for text, own in zip(texts, states, strict=True)
        }
        real = words[words != PAD].cpu()
        sums = torch.zeros(self.means.shape).index_add_(
            0, real, torch.cat([self._states[text.source.text] for text in texts]).float()
        )
        self.means.copy_(sums / real.bincount(minlength=len(sums)).clamp(min=1)[:, None])
        # BERT has no state for padding, so it gets a vector apart from every word's. So does a word never seen.
        unseen = self.means.abs().sum(1) == 0
        spare = torch.randn(self.means.shape, generator=torch.Generator().manual_seed(0))
        self.means[unseen] = spare.to(self.means)[unseen]
        self.centre.copy_(centre)
        self.axes.copy_((axes * deviations).T)

    def of(self, texts: Sequence[TaggedText], words: Tensor) -> Tensor:
        vectors = self.means[words]
        for row, text in enumerate(texts):
            vectors[row, : len(text.words) + 2] = self._states[text.source.text]
        return vectors

    def logits(self, vectors: Tensor) -> Tensor:
        return self.words(self.bert.cls.predictions.transform(vectors @ self.axes + self.centre))

    def _encode(self, texts: Sequence[TaggedText]) -> list[Tensor]:
        """`[words + 2, H]` for each text, its two markers included."""
        distinct = list({word: None for text in texts for word in text.words})
        pieces, tokenizer = dict(zip(distinct, self._pieces(distinct), strict=True)), self._tokenizer
        rows = [[[tokenizer.cls_token_id], *map(pieces.__getitem__, t.words), [tokenizer.sep_token_id]] for t in texts]
        flat, states = [torch.tensor([piece for word in row for piece in word]) for row in rows], {}
        for batch in group_by_length(range(len(rows)), [len(row) for row in flat], BATCH_TOKENS):
            tokens = nn.utils.rnn.pad_sequence([flat[index] for index in batch], True, -1).to(self._runtime.device)
            with self._runtime.autocast():
                found = self.bert.bert(tokens.clamp(min=0), attention_mask=tokens >= 0).last_hidden_state
            for index, own in zip(batch, found.float().cpu(), strict=True):
                sizes = torch.tensor([len(word) for word in rows[index]])
                states[index] = torch.segment_reduce(own[: len(flat[index])], "mean", lengths=sizes).half()
        return [states[index] for index in range(len(rows))]

    def _pieces(self, words: Sequence[str]) -> list[list[int]]:
        rows = self._tokenizer(list(words), add_special_tokens=False, split_special_tokens=True).input_ids
        return [row or [self._tokenizer.unk_token_id] for row in rows]
