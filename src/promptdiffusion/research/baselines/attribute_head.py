"""The classifier's last layer, for every rival that is steered by one."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from promptdiffusion.paper.catalogue import DOMAIN_FIELD, Catalogue


class AttributeHead(nn.Linear):
    """One softmax for each field, over its values and "not stated"."""

    def __init__(self, width: int, catalogue: Catalogue) -> None:
        fields = {field: (*values, "") for field, values in catalogue.fields.items() if field != DOMAIN_FIELD}
        pairs = [(field, value) for field, values in fields.items() for value in values]
        super().__init__(width, len(pairs))
        self._fields, self._places = fields, {pair: place for place, pair in enumerate(pairs)}

    def loss(self, logits: Tensor, stated: Sequence[Mapping[str, str]]) -> Tensor:
        """For logits `[B, ..., V]`, the negative log-likelihood `[B, ...]` of all that each text states and omits."""
        return -self._pick(logits, [[(field, own.get(field, "")) for field in self._fields] for own in stated])

    def log_likelihood(self, logits: Tensor, attributes: Sequence[tuple[str, str]]) -> Tensor:
        """`[B, ...]`, of one attribute a row."""
        return self._pick(logits, [[attribute] for attribute in attributes])

    def _pick(self, logits: Tensor, pairs: list[list[tuple[str, str]]]) -> Tensor:
        parts = logits.float().split([len(values) for values in self._fields.values()], -1)
        places = torch.tensor([[self._places[pair] for pair in row] for row in pairs], device=logits.device)
        places = places.view(len(pairs), *[1] * (logits.ndim - 2), -1).expand(*logits.shape[:-1], -1)
        return torch.cat([part.log_softmax(-1) for part in parts], -1).gather(-1, places).sum(-1)
