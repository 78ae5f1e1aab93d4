"""Text to tokens and back. A string that the backbone cannot spell travels as a placeholder token."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any

import torch
from tokenizers import Tokenizer

from promptdiffusion.metrics.matching import bare, count_words

PLACEHOLDERS = 16
LONGEST_SPELT = 12  # tokens of one word; a longer one, such as a URL, is safer as a placeholder
_CARRIER = "the"  # a word to tokenize what follows a placeholder against, so that its spacing survives

Hidden = tuple[str, ...]  # what each placeholder stands for; empty where one is unused


class Vocabulary:
    """The placeholders are the tokenizer's last tokens, which are spare in most models.

    A user cannot type one: a word that would give such a token counts as unspellable, and is itself hidden.
    """

    def __init__(self, tokenizer: Tokenizer, end_id: int, special_ids: Iterable[int]) -> None:
        self.tokenizer = tokenizer
        self.tokenizer.no_truncation()
        self.tokenizer.no_padding()
        self.size: int = tokenizer.get_vocab_size()
        self.first_placeholder = self.size - PLACEHOLDERS
        self.end_id = end_id
        self.reserved = frozenset({*special_ids, *range(self.first_placeholder, self.size)})
        self.reserved_ids = torch.tensor(sorted(self.reserved))
        self._carrier = self._ids(_CARRIER)
        self._can_spell = lru_cache(maxsize=50_000)(self._round_trips)

    @classmethod
    def of(cls, tokenizer: Any) -> "Vocabulary":
        """From a tokenizer of `transformers`."""
        return cls(tokenizer.backend_tokenizer, tokenizer.eos_token_id, tokenizer.all_special_ids)

    def hidden_in(self, text: str, whole: Iterable[str] = (), also: Iterable[str] = ()) -> Hidden:
        """`also`, each of `whole` that has an unspellable word, and the text's other unspellable words."""
        strings = [*also, *(string for string in whole if not all(map(self._can_spell, string.split())))]
        rest = " ".join(_split(text, strings)[::2])
        strings += [core for word in rest.split() if (core := bare(word)) and not self._can_spell(core)]
        return tuple(dict.fromkeys(strings))[:PLACEHOLDERS]

    def encode(self, text: str, hidden: Hidden = ()) -> list[int]:
        """With the end marker."""
        first, *rest = _split(" ".join(text.split()), hidden)
        ids = self._plain(self._ids(first.rstrip()))
        for string, after in zip(rest[::2], rest[1::2], strict=True):
            ids.append(self.first_placeholder + hidden.index(string))
            ids += self._plain(self._ids(_CARRIER + after.rstrip())[len(self._carrier) :])
        return [*ids, self.end_id]

    def decode(self, ids: Sequence[int], hidden: Hidden = ()) -> str:
        text = ""
        for is_hidden, run in groupby(ids, lambda id_: id_ >= self.first_placeholder):
            if not is_hidden:
                text += self.tokenizer.decode([*self._carrier, *run]).removeprefix(_CARRIER)
                continue
            for id_ in run:
                is_opened = text.endswith(("(", "[", " '")) or (text.endswith('"') and text.count('"') % 2 == 1)
                text += " " * (not is_opened) + hidden[id_ - self.first_placeholder]
        return " ".join(text.split())

    def words_in(self, ids: Sequence[int], hidden: Hidden = ()) -> int:
        return count_words(self.decode(ids, hidden))

    def words_before_each(self, ids: Sequence[int], hidden: Hidden = ()) -> list[int]:
        return [self.words_in(ids[:end], hidden) for end in range(len(ids))]

    def count_tokens(self, texts: Sequence[str]) -> list[int]:
        return [len(self._ids(text)) for text in texts]

    def _ids(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False).ids

    def _plain(self, ids: list[int]) -> list[int]:
        return [id_ for id_ in ids if id_ not in self.reserved]

    def _round_trips(self, word: str) -> bool:
        ids = self._ids(word)
        return len(ids) <= LONGEST_SPELT and self.reserved.isdisjoint(ids) and self.decode(ids) == word


def _split(text: str, strings: Iterable[str]) -> list[str]:
    """The stretches of the text, with each of these strings that it holds between them."""
    choices = "|".join(map(re.escape, sorted(filter(None, strings), key=len, reverse=True)))
    return re.split(rf"""(?<![^\s"'(\[])({choices})(?![^\W_]|[.,:]\d)""", text) if choices else [text]
