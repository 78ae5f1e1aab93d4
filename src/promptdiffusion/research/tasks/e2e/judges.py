"""What stands beside every control score: fluency, diversity and copying."""

from collections.abc import Mapping, Sequence
from typing import Any

from promptdiffusion.data.corpus import spread
from promptdiffusion.data.e2e import E2E
from promptdiffusion.data.paper_corpora import training_texts
from promptdiffusion.metrics.diversity import trigrams
from promptdiffusion.metrics.matching import ends_sentence
from promptdiffusion.metrics.overlap import CopyFinder
from promptdiffusion.metrics.tagger import Tagger
from promptdiffusion.model.runtime import Runtime
from promptdiffusion.research.intervals import Score, distinct_count, percentage, perplexity
from promptdiffusion.research.tasks.e2e.control import Output
from promptdiffusion.research.tasks.e2e.teacher import Teacher


class Judges:
    def __init__(
        self,
        corpus: E2E,
        training: Mapping[str, Any],  # how the model was made; empty for another system
        tagger: Tagger,
        teacher: str,
        teacher_steps: int,
        runtime: Runtime,
    ) -> None:
        self.tagger = tagger
        self.description = [
            f"Words and tags: spaCy's {tagger.name}, {tagger.accuracy}.",
            f"Perplexity: {teacher}, fine-tuned on the training texts for {teacher_steps} steps.",
        ]
        self._teacher_steps, self._is_prepared = teacher_steps, False
        train, validation = ([row.text for row in rows] for rows in (corpus.train, spread(corpus.dev, 50)))
        self._teacher = Teacher(teacher, train, validation, runtime)
        # Reciting a rule-made variant is copying too.
        trained_on = training_texts(corpus, training.get("variant_share", 0), 0, training.get("seed", 0))
        self._training_texts = CopyFinder({row.text for row in trained_on})

    def prepare(self) -> None:
        """It takes minutes the first time, so check everything else first."""
        if not self._is_prepared:
            self._teacher.fit(self._teacher_steps)
            self._is_prepared = True

    def quality(self, outputs: Sequence[Output]) -> dict[str, Score]:
        self.prepare()
        texts = [output.text for output in outputs]
        grams = [trigrams(output.tagged.words) for output in outputs]
        distinct = distinct_count(grams)
        return {
            "Perplexity": perplexity(self._teacher.score(texts)),
            "Distinct trigrams": distinct,
            "Distinct %": distinct.as_share_of(sum(map(len, grams))),
            "Copied %": percentage([*map(self._training_texts.has, texts)]),
            "Ends sentence %": percentage([ends_sentence(text) for text in texts]),
        }
