"""Training texts with their BART states and POS tags, computed once and mapped from disk."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from promptdiffusion.data.corpora import CORPORA, CorpusName
from promptdiffusion.data.corpus import LabelledText
from promptdiffusion.files import atomic_path
from promptdiffusion.measures.tagger import Tagger
from promptdiffusion.models.backbone import Backbone, group_by_length
from promptdiffusion.progress import progress
from promptdiffusion.prompts.request import POS_TAGS

SHARD_TEXTS = 1000
ENCODER_BATCH_TOKENS = 768
NO_TAG = -100  # cross_entropy ignores it


@dataclass(frozen=True)
class EncodedText:
    source: LabelledText
    ids: list[int]
    states: np.ndarray  # [T, H]
    tags: list[int]  # empty where the tagger and BART's tokens disagree on the number of words


def encode_corpus(
    texts: Sequence[LabelledText], backbone: Backbone, tagger: Tagger | None, folder: Path
) -> list[EncodedText]:
    """Shards are named by their content, so an interrupted run encodes only what is missing."""
    folder.mkdir(parents=True, exist_ok=True)
    encoded = []
    with progress("encoding", len(texts)) as advance:
        for start in range(0, len(texts), SHARD_TEXTS):
            shard = texts[start : start + SHARD_TEXTS]
            ids = backbone.tokenize([text.text for text in shard])
            path = folder / f"{hashlib.sha256(repr(ids).encode()).hexdigest()[:16]}.npy"
            if not path.exists():
                with atomic_path(path) as partial, partial.open("wb") as file:
                    np.save(file, _encode_shard([text.text for text in shard], ids, backbone, tagger))
            per_text = np.split(np.asarray(np.load(path, mmap_mode="r")), _boundaries(ids))
            for text, row, tokens in zip(shard, ids, per_text, strict=True):
                tags = tokens["tag"]
                encoded.append(EncodedText(text, row, tokens["state"], tags[tags != NO_TAG].tolist()))
            advance(len(shard))
    return encoded


def by_corpus(texts: Sequence[EncodedText]) -> dict[CorpusName, list[EncodedText]]:
    found = {name: [text for text in texts if text.source.domain == corpus.domain] for name, corpus in CORPORA.items()}
    return {name: some for name, some in found.items() if some}


def padded_states(texts: Sequence[EncodedText], device: torch.device) -> Tensor:
    return pad_sequence([torch.tensor(text.states) for text in texts], batch_first=True).to(device).float()


def padded_tags(texts: Sequence[EncodedText], words: int, device: torch.device) -> Tensor:
    return torch.tensor([text.tags + [NO_TAG] * (words - len(text.tags)) for text in texts], device=device)


def _boundaries(ids: Sequence[list[int]]) -> np.ndarray:
    return np.cumsum([len(row) for row in ids])[:-1]


def _encode_shard(texts: list[str], ids: list[list[int]], backbone: Backbone, tagger: Tagger | None) -> np.ndarray:
    """One row a token. A text's tags fill its first rows, as it has no more words than tokens."""
    shard = np.zeros(sum(map(len, ids)), dtype=[("state", np.float16, backbone.width), ("tag", np.int16)])
    shard["tag"] = NO_TAG
    per_text = np.split(shard, _boundaries(ids))
    for batch in group_by_length(range(len(ids)), [len(row) for row in ids], ENCODER_BATCH_TOKENS):
        for index, states in zip(batch, backbone.encode([ids[index] for index in batch]), strict=True):
            per_text[index]["state"] = states.cpu().numpy()
    if tagger is None:
        return shard
    word_counts = backbone.words_so_far(backbone.pad(ids))[:, -1].tolist()
    for tokens, tagged, words in zip(per_text, tagger.tag(texts), word_counts, strict=True):
        if len(tagged.tags) == words and set(tagged.tags) <= set(POS_TAGS):
            tokens["tag"][:words] = [POS_TAGS.index(tag) for tag in tagged.tags]
    return shard
