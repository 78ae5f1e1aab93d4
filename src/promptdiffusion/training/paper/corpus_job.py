"""Training on the corpora that a recipe names."""

import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from promptdiffusion.data.corpus import LabelledText, spread
from promptdiffusion.data.paper_corpora import open_corpus, training_texts
from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.metrics.tagger import Tagger
from promptdiffusion.model.pretrained import lasting_name
from promptdiffusion.paper.backbone import DEFAULT_BACKBONE, Backbone
from promptdiffusion.storage import PaperFolder
from promptdiffusion.training.paper.job import Job, digest_of
from promptdiffusion.training.paper.recipes import DEFAULT_RECIPE, load_recipe
from promptdiffusion.training.run import Run

VALIDATION_TEXTS = 32  # of each corpus


def corpus_job(
    recipe: str | Path | None,
    data_dir: str | Path | None,
    codec: str | Path | None,
    backbone: str | Path | None,
    tagger: str,
    run: Run,
) -> Job:
    runtime, seed = run.processes.runtime, run.seed
    chosen, donor = load_recipe(recipe or DEFAULT_RECIPE), None if codec is None else PaperFolder.open(codec)
    if donor is not None:
        chosen = chosen.model_copy(update={"codec": donor.config.codec})
    labeller = Tagger(tagger)
    bart = Backbone(lasting_name(backbone or (donor.config.backbone if donor else DEFAULT_BACKBONE)), runtime)
    corpora = [open_corpus(name, data_dir, run.folder.resumes_format_2) for name in dict.fromkeys(chosen.corpora)]
    texts = [text for corpus in corpora for text in training_texts(corpus, chosen.variants, chosen.placeholders, seed)]
    fitting = fitting_texts(texts, chosen.codec.max_tokens, bart)
    random.Random(seed).shuffle(fitting)
    dev = [text for corpus in corpora for text in spread(corpus.dev, VALIDATION_TEXTS)]

    def record(used: Sequence[LabelledText]) -> dict[str, Any]:
        return {
            "human_texts": {c.name: sum(t.domain == c.domain and not t.is_variant for t in used) for c in corpora},
            "variants": sum(text.is_variant for text in used),
            "variant_share": chosen.variants,
            "placeholder_share": chosen.placeholders,
            "tagger": labeller.name,
        }

    return Job(
        chosen,
        bart,
        [text for text, _ in fitting],
        [tokens for _, tokens in fitting],
        [text for text, _ in fitting_texts(dev, chosen.codec.max_tokens, bart)],
        digest_of(text for text in texts if not text.is_variant),
        record,
        labeller,
        donor,
    )


def fitting_texts(texts: Sequence[LabelledText], limit: int, backbone: Backbone) -> list[tuple[LabelledText, int]]:
    counted = zip(texts, backbone.count_tokens([text.text for text in texts]), strict=True)
    kept = [(text, tokens) for text, tokens in counted if tokens <= limit]
    if not kept:
        raise PromptDiffusionError(f"No text has {limit} tokens or fewer; add texts, or raise codec.max_tokens.")
    return kept
