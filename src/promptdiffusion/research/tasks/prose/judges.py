"""The measures of texts that each should have one class."""

from collections.abc import Mapping, Sequence

import numpy as np

from promptdiffusion.errors import PromptDiffusionError, closest
from promptdiffusion.extras import extra
from promptdiffusion.metrics.diversity import trigrams
from promptdiffusion.metrics.overlap import COPY_ROUGE_L, best_rouge_l, words
from promptdiffusion.model.outside_models import (
    DEFAULT_EMBEDDER,
    BertScorer,
    LanguageModel,
    SentenceEmbedder,
    TextClassifier,
)
from promptdiffusion.model.runtime import Runtime
from promptdiffusion.research.bleu import bleu
from promptdiffusion.research.intervals import Score, bootstrap, distinct_count, percentage, perplexity
from promptdiffusion.research.tasks.prose.reference import Reference

MODELS = {
    "fluency": "openai-community/gpt2",
    "sentiment": "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
    "similarity": DEFAULT_EMBEDDER,
    "bertscore": "FacebookAI/roberta-base",
}
MAUVE_SEEDS = range(3)  # its clustering is random


def chosen_judges(usual: Mapping[str, str], replaced: Mapping[str, str]) -> dict[str, str]:
    for role in replaced.keys() - usual.keys():
        raise PromptDiffusionError(f"Unknown judge {role!r}; use {closest(role, usual, len(usual))}.")
    return {**usual, **replaced}


class Judges:
    def __init__(self, runtime: Runtime, replaced: Mapping[str, str]) -> None:
        names = chosen_judges(MODELS, replaced)
        self.fluency = LanguageModel(names["fluency"], runtime)
        self.sentiment = TextClassifier(names["sentiment"], runtime)
        self.similarity = SentenceEmbedder(names["similarity"], runtime)
        self.bertscore = BertScorer(names["bertscore"], runtime)

    def prepare(self) -> None:
        """Find what is missing before minutes are spent on generating."""
        extra("sacrebleu"), extra("mauve")
        _ = self.fluency.loaded, self.similarity.loaded, self.bertscore.loaded

    def describe(self, reference: Reference) -> list[str]:
        return [
            f"Label: {reference.judge_description}.",
            f"Perplexity and MAUVE: {self.fluency.name}, not fine-tuned.",
            f"Nearness: cosine under {self.similarity.name}.",
            f"BERTScore: layer {BertScorer.LAYER} of {self.bertscore.name}, rescaled from {BertScorer.BASELINE}.",
        ]

    def quality(
        self,
        texts: Sequence[str],
        shown: Sequence[Sequence[str]],
        reference: Reference,
        counted: Sequence[int],
        *,
        are_held_out: bool,
    ) -> dict[str, Score]:
        """Fluency, variety and copying. `shown` holds the texts of each prompt.

        Variety is that of the `counted` rows, where there are fewer human texts to compare with.
        """
        grams = [trigrams(words(text)) for text in texts]
        sources = reference.training
        if reference.is_users and not are_held_out:
            sources = sources + [text for own in reference.held_out.values() for text in own]
        of_prompt = [best_rouge_l([text], own)[0] for text, own in zip(texts, shown, strict=True)]
        distinct = distinct_count([grams[row] for row in counted])
        copied = np.maximum(best_rouge_l(texts, sources), of_prompt) >= COPY_ROUGE_L
        return {
            "Perplexity": perplexity(self.fluency.losses(texts)),
            "Words": bootstrap([len(words(text)) for text in texts]),
            "Distinct words": distinct_count([words(texts[row]) for row in counted]),
            "Distinct trigrams": distinct,
            "Distinct %": distinct.as_share_of(sum(len(grams[row]) for row in counted)),
            "Repeats a trigram %": percentage([len(set(own)) < len(own) for own in grams]),
        } | ({"Copied %": percentage(copied.tolist())} if sources else {})

    def overlap(self, texts: Sequence[str], references: Sequence[Sequence[str]]) -> dict[str, Score]:
        """The paper's three measures. ROUGE-L and BERTScore take the closest of a text's references."""
        pairs = list(zip(texts, references, strict=True))
        raw, baseline = bootstrap(self.bertscore.best_f1s(texts, references)), BertScorer.BASELINE
        return {
            "BLEU-4": bleu(texts, references),
            "ROUGE-L": bootstrap([best_rouge_l([text], own)[0] for text, own in pairs]).scaled(100),
            "BERTScore": raw.scaled(100),
            "Rescaled": Score(*(100 * (part - baseline) / (1 - baseline) for part in raw)),
        }

    def nearer(self, texts: Sequence[str], sources: Sequence[str], others: Sequence[str]) -> Score:
        return percentage((self.similarity.cosines(texts, sources) > self.similarity.cosines(texts, others)).tolist())

    def mauve(self, texts: Sequence[str], human: Sequence[str]) -> Score:
        ours, theirs = (self.fluency.features(side).numpy() for side in (texts, human))
        scores = [extra("mauve").compute_mauve(theirs, ours, seed=seed).mauve for seed in MAUVE_SEEDS]
        return Score.exact(float(np.mean(scores)))
