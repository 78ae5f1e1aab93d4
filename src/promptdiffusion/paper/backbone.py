"""Frozen BART: its tokenizer, its encoder, and where words begin among its tokens."""

import hashlib
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.model.backbone import padded
from promptdiffusion.model.pretrained import load_pretrained
from promptdiffusion.model.runtime import Runtime

DEFAULT_BACKBONE = "facebook/bart-base"
COUNTED_AT_ONCE = 500


class Backbone:
    """Not a module, so that BART's weights stay out of everything we save."""

    def __init__(self, name_or_folder: str, runtime: Runtime) -> None:
        self.name, self.runtime = name_or_folder, runtime
        bart, self.tokenizer = load_pretrained(name_or_folder, "BartModel", runtime.dtype)
        if getattr(bart.config, "add_final_layer_norm", False) or self.tokenizer.mask_token_id is None:
            raise PromptDiffusionError(f"{name_or_folder} is not built as BART is; give --backbone a BART model.")
        self.bart = bart.requires_grad_(False).to(runtime.device)
        self.width: int = bart.config.d_model
        self.vocabulary_size: int = bart.config.vocab_size
        self.start_id: int = self.tokenizer.bos_token_id
        self.end_id: int = self.tokenizer.eos_token_id
        self.pad_id: int = self.tokenizer.pad_token_id
        self.full_stop_id: int = self.tokenizer.convert_tokens_to_ids(".")
        self.special_ids: list[int] = self.tokenizer.all_special_ids
        pieces = self.tokenizer.backend_tokenizer.decode_batch([[id_] for id_ in range(self.vocabulary_size)])
        self._is_alphanumeric = torch.tensor([piece.strip().isalnum() for piece in pieces]).to(runtime.device)
        self._is_blank = torch.tensor([not piece.strip() for piece in pieces]).to(runtime.device)
        self.has_space = torch.tensor([piece.startswith(" ") for piece in pieces]).to(runtime.device)
        ids = {piece.casefold(): id_ for id_, piece in enumerate(pieces)}
        # One id for all the cases of a token.
        self.caseless = torch.tensor([ids[piece.casefold()] for piece in pieces]).to(runtime.device)

    @property
    def fingerprint(self) -> str:
        """Tells a copy of one model from another model, in fp32 and bf16 alike."""
        sides = (self.bart.encoder, self.bart.decoder)
        weights = torch.cat([side.layers[-1].fc2.weight[0] for side in sides]).bfloat16()
        return hashlib.sha256(repr(weights.tolist()).encode()).hexdigest()[:16]

    def tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        """Token ids with no markers around them. `<mask>` or `</s>` in a text stays plain text."""
        # The leading space gives a word the same tokens at the start of a text as inside it.
        spaced = [" " + text for text in texts]
        return self.tokenizer(spaced, add_special_tokens=False, split_special_tokens=True).input_ids

    def count_tokens(self, texts: Sequence[str]) -> list[int]:
        chunks = (texts[start : start + COUNTED_AT_ONCE] for start in range(0, len(texts), COUNTED_AT_ONCE))
        return [len(row) for chunk in chunks for row in self.tokenize(chunk)]

    def detokenize(self, ids: Sequence[int]) -> str:
        text = self.tokenizer.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False)
        return " ".join(text.split())

    def pad(self, ids: Sequence[Sequence[int]]) -> Tensor:
        return padded(ids, self.pad_id).to(self.runtime.device)

    @torch.no_grad()
    def encode(self, ids: Sequence[Sequence[int]]) -> list[Tensor]:
        """The encoder's state for each token of each text, `[T, H]` a text."""
        tokens = self.pad([[self.start_id, *row, self.end_id] for row in ids])
        states = self.bart.encoder(input_ids=tokens, attention_mask=tokens != self.pad_id).last_hidden_state
        return [text_states[1 : len(row) + 1].float() for text_states, row in zip(states, ids, strict=True)]

    def starts_word(self, previous: Tensor, tokens: Tensor) -> Tensor:
        """Whether each token begins a word. Punctuation counts as words, as in the published scores."""
        continues = self._is_alphanumeric[previous] & self._is_alphanumeric[tokens] & ~self.has_space[tokens]
        return ~continues & ~self._is_blank[tokens] & (tokens != self.pad_id)

    def words_so_far(self, tokens: Tensor) -> Tensor:
        """For tokens `[B, T]`, the number of words begun up to and including each."""
        previous = pad(tokens[:, :-1], (1, 0), value=self.start_id)
        return self.starts_word(previous, tokens).cumsum(1)

    def with_prefix(self, tokens: Tensor) -> Tensor:
        """BART's decoder was trained to start with `</s><s>`."""
        return pad(pad(tokens, (1, 0), value=self.start_id), (1, 0), value=self.end_id)

    def teacher_forced(self, tokens: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The decoder's inputs and their word counts `[B, T + 2]`, and the targets `[B, T + 1]` from `<s>` on."""
        lengths = (tokens != self.pad_id).sum(1, keepdim=True)
        targets = pad(tokens, (0, 1), value=self.pad_id).scatter(1, lengths, self.end_id)
        return self.with_prefix(tokens), pad(self.words_so_far(tokens), (2, 0)), targets
