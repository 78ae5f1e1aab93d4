"""The plans of the training texts under the frozen codec."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from promptdiffusion.model.batching import group_by_length
from promptdiffusion.paper.codec import Codec
from promptdiffusion.training.paper.encoded_corpus import EncodedText, states_and_tokens

BATCH_TOKENS = 4096
NEIGHBOURS = 3


class Plans(Mapping[str, Tensor]):
    """By text, `[K, D]` each. They lie in a mapped file, so memory hardly grows with their number."""

    @torch.no_grad()
    def __init__(self, codec: Codec, texts: Sequence[EncodedText]) -> None:
        backbone, config = codec.decoder.backbone, codec.config
        self._rows = {text.source.text: row for row, text in enumerate(texts)}
        self._device = backbone.runtime.device
        with tempfile.TemporaryFile() as file:
            shape = (len(texts), config.plan_vectors, config.latent_width)
            self._table = np.asarray(np.memmap(file, np.float32, "w+", shape=shape))
        for batch in group_by_length(range(len(texts)), [len(text.tokens) for text in texts], BATCH_TOKENS):
            with backbone.runtime.autocast():
                plans = codec.encoder.plan(*states_and_tokens([texts[row] for row in batch], backbone))
            self._table[batch] = plans.cpu().numpy()

    def __getitem__(self, text: str) -> Tensor:
        return torch.from_numpy(self._table[self._rows[text]]).to(self._device)

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    def nearest(self, texts: Sequence[str], block: int) -> dict[str, list[str]]:
        """For each text, the others whose plans are nearest. Searching a `block` at a time keeps the time linear."""
        found: dict[str, list[str]] = {}
        for start in range(0, len(texts), block):
            some = texts[start : start + block]
            table = torch.from_numpy(self._table[[self._rows[text] for text in some]]).flatten(1).to(self._device)
            count = min(NEIGHBOURS + 1, len(some))
            nearest = torch.cat([(rows @ table.T).topk(count).indices for rows in table.split(256)]).tolist()
            found |= {text: [some[i] for i in row if some[i] != text] for text, row in zip(some, nearest, strict=True)}
        return found
