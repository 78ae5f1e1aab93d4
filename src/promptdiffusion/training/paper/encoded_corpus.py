"""Training texts with their BART states and POS tags, computed once and mapped from disk."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from promptdiffusion.data.corpus import LabelledText
from promptdiffusion.data.paper_corpora import CORPORA
from promptdiffusion.files import atomic_path
from promptdiffusion.metrics.tagger import Tagger
from promptdiffusion.model.batching import group_by_length
from promptdiffusion.paper.backbone import Backbone
from promptdiffusion.progress import progress
from promptdiffusion.request import POS_TAGS
from promptdiffusion.training.processes import Processes

SHARD_TEXTS = 500  # at least
MOST_SHARDS = 512  # with other bounds, a run that an earlier release began would have to encode its texts again
ENCODER_BATCH_TOKENS = 768
NO_TAG = -100  # cross_entropy ignores it
OWN_TEXTS = "table"  # the name of a user's texts among the corpora


@dataclass(frozen=True, slots=True)
class EncodedText:
    source: LabelledText
    tokens: np.ndarray  # one row a token. A text's tags fill its first rows, as it has no more words than tokens.

    @property
    def ids(self) -> list[int]:
        return self.tokens["id"].tolist()

    @property
    def states(self) -> np.ndarray:
        """`[T, H]`"""
        return self.tokens["state"]

    @property
    def words(self) -> int:
        return int(self.tokens["words"][-1])

    @property
    def tags(self) -> list[int]:
        """Empty with no tagger, or where it and BART's tokens disagree on the number of words."""
        return [tag for tag in self.tokens["tag"].tolist() if tag != NO_TAG]


def token_layout(backbone: Backbone) -> np.dtype:
    return np.dtype([("id", np.int32), ("words", np.int16), ("tag", np.int16), ("state", np.float16, backbone.width)])


def encode_corpus(
    texts: Sequence[LabelledText],
    backbone: Backbone,
    tagger: Tagger | None,
    folder: Path,
    processes: Processes | None = None,
) -> list[EncodedText]:
    """Shards are named by their content, so a resumed run encodes only what is missing. Processes share them out."""
    folder.mkdir(parents=True, exist_ok=True)
    size = max(SHARD_TEXTS, math.ceil(len(texts) / MOST_SHARDS))
    shards = [texts[start : start + size] for start in range(0, len(texts), size)]
    paths = [folder / f"{hashlib.sha256(repr([t.text for t in s]).encode()).hexdigest()[:16]}.npy" for s in shards]
    own = list(zip(shards, paths, strict=True))[
        slice(None) if processes is None else slice(processes.index, None, processes.size)
    ]
    with progress("encoding", sum(len(shard) for shard, _ in own)) as advance:
        for shard, path in own:
            if not path.exists():
                with atomic_path(path) as partial:
                    _encode_shard([text.text for text in shard], backbone, tagger, partial)
            advance(len(shard))
    if processes is not None:
        processes.wait()
    encoded: list[EncodedText] = []
    for shard, path in zip(shards, paths, strict=True):
        lengths = backbone.count_tokens([text.text for text in shard])
        encoded += map(EncodedText, shard, np.split(_mapped(path), np.cumsum(lengths)[:-1]))
    return encoded


def _mapped(path: Path) -> np.ndarray:
    """NumPy's own map holds its file open, and macOS allows a process 256 open files. PyTorch's closes it."""
    header = np.load(path, mmap_mode="r")
    content = torch.from_file(str(path), shared=True, size=path.stat().st_size, dtype=torch.uint8).numpy()
    content.flags.writeable = False
    return content[header.offset :].view(header.dtype)


def by_corpus(texts: Sequence[EncodedText]) -> dict[str, list[EncodedText]]:
    """A domain that is no known corpus's goes last, under its own name."""
    names: dict[str, str] = {corpus.domain: name for name, corpus in CORPORA.items()} | {"": OWN_TEXTS}
    found = defaultdict(list)
    for text in texts:
        found[text.source.domain].append(text)
    names |= {domain: domain for domain in sorted(found.keys() - names.keys())}
    corpora: dict[str, list[EncodedText]] = defaultdict(list)
    for domain in filter(found.__contains__, names):
        corpora[names[domain]] += found[domain]
    return dict(corpora)


def states_and_tokens(texts: Sequence[EncodedText], backbone: Backbone) -> tuple[Tensor, Tensor]:
    """`[B, T, H]` and `[B, T]`, as the codec's encoder takes them."""
    states = pad_sequence([torch.tensor(text.states) for text in texts], batch_first=True)
    return states.to(backbone.runtime.device).float(), backbone.pad([text.ids for text in texts])


def padded_tags(texts: Sequence[EncodedText], words: int, device: torch.device) -> Tensor:
    return torch.tensor([text.tags + [NO_TAG] * (words - len(text.tags)) for text in texts], device=device)


def _encode_shard(texts: list[str], backbone: Backbone, tagger: Tagger | None, path: Path) -> None:
    ids = backbone.tokenize(texts)
    lengths = [len(row) for row in ids]
    shard = np.lib.format.open_memmap(path, "w+", token_layout(backbone), (sum(lengths),))
    shard["tag"] = NO_TAG
    per_text = np.split(shard, np.cumsum(lengths)[:-1])
    for batch in group_by_length(range(len(ids)), lengths, ENCODER_BATCH_TOKENS):
        rows = [ids[index] for index in batch]
        counts = backbone.words_so_far(backbone.pad(rows)).tolist()
        for index, states, words in zip(batch, backbone.encode(rows), counts, strict=True):
            tokens = per_text[index]
            tokens["id"], tokens["words"], tokens["state"] = ids[index], words[: len(tokens)], states.cpu().numpy()
    for tokens, tagged in zip(per_text, tagger.tag(texts), strict=True) if tagger else ():
        if len(tagged.tags) == tokens["words"][-1] and set(tagged.tags) <= set(POS_TAGS):
            tokens["tag"][: len(tagged.tags)] = [POS_TAGS.index(tag) for tag in tagged.tags]
    shard.flush()
