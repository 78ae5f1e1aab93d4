"""A name that the model never saw is written as a placeholder word, which the name then replaces."""

import re
from collections.abc import Mapping

from promptdiffusion.metrics.matching import count_words
from promptdiffusion.paper.catalogue import Catalogue
from promptdiffusion.request import Request


class OwnNames:
    def __init__(self, request: Request, catalogue: Catalogue) -> None:
        self._stand_ins = catalogue.stand_ins(request)
        self._names = {word: request.attributes[field] for field, word in self._stand_ins.items()}
        self.words = tuple(self._names)

    def hidden(self, request: Request) -> Request:
        """The request as the model gets it. A length leaves room for each name's further words."""
        if not self._names:
            return request
        words = {name: word for word, name in self._names.items()}
        further = sum(count_words(name) - 1 for name in self._names.values())
        changes = {
            "attributes": request.attributes | self._stand_ins,
            "keep": tuple(_replaced(phrase, words) for phrase in request.keep),
            "edit": request.edit and _replaced(request.edit, words),
            "length": request.length and max(request.length - further, 1),
        }
        return request.model_copy(update=changes)

    def restored(self, text: str) -> str:
        return _replaced(text, self._names) if self._names else text


def _replaced(text: str, swaps: Mapping[str, str]) -> str:
    pattern = "|".join(map(re.escape, sorted(swaps, key=len, reverse=True)))
    return re.sub(rf"(?<!\w)(?:{pattern})(?!\w)", lambda match: swaps[match[0]], text)
