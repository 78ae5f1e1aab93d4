"""What a rival is trained on, and its config before training."""

import random
from dataclasses import dataclass
from pathlib import Path

from promptdiffusion.data import qqp
from promptdiffusion.data.corpus import LabelledText
from promptdiffusion.data.e2e import E2E
from promptdiffusion.data.paper_corpora import open_corpus, training_texts
from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.metrics.tagger import Tagger
from promptdiffusion.model.pretrained import lasting_name
from promptdiffusion.research.baselines.config import KINDS, RivalConfig, Shape
from promptdiffusion.research.baselines.rival import System
from promptdiffusion.research.baselines.texts import TaggedText, catalogue_of, lower_words, tag_texts
from promptdiffusion.research.baselines.vocabulary import Vocabulary, commonest_words
from promptdiffusion.training.paper.job import digest_of
from promptdiffusion.training.paper.recipes import load_recipe

DEFAULT_RECIPE = "e2e"


@dataclass(frozen=True)
class RivalJob:
    config: RivalConfig
    texts: list[TaggedText]  # a run that is short of time takes the first ones
    digest: str
    credits: list[str]

    @classmethod
    def of(
        cls,
        system: System,
        recipe: str | Path | None,
        data_dir: Path | None,
        pretrained: str | None,
        tagger: str,
        seed: int,
        shape: Shape | None = None,
        resumes_format_2: bool = False,
    ) -> "RivalJob":
        """The recipe gives the corpora and their rule-made variants, so that a rival has the texts that we have."""
        if pretrained and not system.pretrained:
            raise PromptDiffusionError(f"{system.name} is trained from scratch; leave out --backbone.")
        if recipe == qqp.NAME:
            if "edit" not in system.steering:
                raise PromptDiffusionError(f"{system.name} does not reword texts; use --recipe e2e or prose.")
            kinds, shape, credits = ["edit"], shape or system.shape, [qqp.CREDIT]
            texts = _rewordings(qqp.pairs(data_dir, "train"))
        else:
            chosen = load_recipe(recipe or DEFAULT_RECIPE)
            has_records = E2E.name in chosen.corpora
            if has_records and len(set(chosen.corpora)) > 1:
                raise PromptDiffusionError(
                    "A rival is trained for one of the paper's tables; use --recipe e2e or prose."
                )
            kinds, shape = [*KINDS] if has_records else ["attribute"], shape or system.shape_for(has_records)
            corpora = [open_corpus(name, data_dir, resumes_format_2) for name in chosen.corpora]
            sources = [text for corpus in corpora for text in training_texts(corpus, chosen.variants, 0, seed)]
            texts, credits = tag_texts(sources, Tagger(tagger)), [corpus.credit for corpus in corpora]
        digest = digest_of(text.source for text in texts)
        texts = [text for text in texts if max(len(text.words), len(text.original)) + 2 <= shape.positions]
        words = commonest_words(texts, shape.words) if system.has_words else ()
        if system.has_words and "pos" in kinds:
            # Few of E2E's texts have a rare word, and without them there is no unknown word to learn.
            texts = list(filter(Vocabulary(words, ()).knows, texts))
        if not texts:
            raise PromptDiffusionError(f"No text has {shape.positions - 2} words or fewer; check --data-dir.")
        random.Random(seed).shuffle(texts)
        config = RivalConfig(
            system=system.name,
            pretrained=lasting_name(pretrained) if pretrained else system.pretrained,
            shape=shape,
            catalogue=catalogue_of(texts),
            words=words,
            steering={kind: own for kind, own in system.steering.items() if kind in kinds},
        )
        return cls(config, texts, digest, credits)


def _rewordings(pairs: list[tuple[str, str]]) -> list[TaggedText]:
    """Each pair both ways round."""
    return [
        TaggedText(LabelledText(text, {}, {}, domain=qqp.DOMAIN), lower_words(text), (), lower_words(original))
        for pair in pairs
        for original, text in (pair, pair[::-1])
    ]
