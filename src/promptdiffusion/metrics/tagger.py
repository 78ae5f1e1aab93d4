"""Words and universal POS tags from spaCy, which labels training text and judges outputs."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.extras import extra

DEFAULT_TAGGER = "en_core_web_sm"


class Tagged(NamedTuple):
    words: list[str]
    tags: list[str]


class Tagger:
    def __init__(self, name_or_folder: str = DEFAULT_TAGGER) -> None:
        spacy = extra("spacy")
        try:
            self._pipeline = spacy.load(name_or_folder, exclude=["parser", "ner", "lemmatizer"])
        except OSError:
            raise PromptDiffusionError(
                f"Cannot load the tagger {name_or_folder!r}; run python -m spacy download {DEFAULT_TAGGER}, "
                "or give its folder with --tagger."
            ) from None
        self.name = "{lang}_{name} {version}".format_map(self._pipeline.meta)
        quoted = self._pipeline.meta.get("performance", {}).get("tag_acc")
        self.accuracy = f"whose makers report {100 * quoted:.1f} % of tags right" if quoted else "of unknown accuracy"

    def tag(self, texts: Iterable[str]) -> Iterator[Tagged]:
        for document in self._pipeline.pipe(texts, batch_size=64):
            words = [word for word in document if not word.is_space]
            yield Tagged([word.text for word in words], [word.pos_ for word in words])
