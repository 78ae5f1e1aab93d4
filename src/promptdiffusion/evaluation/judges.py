"""What stands beside every control score: fluency, diversity and copying."""

import math
from collections.abc import Sequence

from promptdiffusion.data.e2e import E2E, squeeze
from promptdiffusion.data.e2e_variants import with_variants
from promptdiffusion.evaluation.control import Output
from promptdiffusion.evaluation.intervals import Score, bootstrap, distinct_count, percentage
from promptdiffusion.evaluation.tasks import spread
from promptdiffusion.evaluation.teacher import Teacher
from promptdiffusion.measures.diversity import trigrams
from promptdiffusion.measures.matching import ends_sentence
from promptdiffusion.measures.tagger import Tagger
from promptdiffusion.model import ModelConfig
from promptdiffusion.runtime import Runtime


class Judges:
    def __init__(
        self,
        corpus: E2E,
        model: ModelConfig,
        tagger: Tagger,
        teacher: str,
        teacher_steps: int,
        runtime: Runtime,
    ) -> None:
        self.tagger = tagger
        self.description = f"spaCy {tagger.name}; {teacher} fine-tuned for {teacher_steps} steps"
        self._teacher_steps = teacher_steps
        train, validation = ([row.text for row in rows] for rows in (corpus.train, spread(corpus.dev, 50)))
        self._teacher = Teacher(teacher, train, validation, runtime)
        # Reciting a rule-made variant is copying too.
        trained_on = with_variants(corpus.train, model.training.get("variant_share", 0), model.training.get("seed", 0))
        self._training_texts = {squeeze(row.text) for row in trained_on}

    def prepare(self) -> None:
        """Call it before `quality`. It takes minutes the first time, so check everything else first."""
        self._teacher.fit(self._teacher_steps)

    def quality(self, outputs: Sequence[Output]) -> dict[str, Score]:
        texts = [output.text for output in outputs]
        grams = [trigrams(output.tagged.words) for output in outputs]
        distinct = distinct_count(grams)
        return {
            "Perplexity": Score(*map(math.exp, bootstrap(self._teacher.score(texts)))),
            "Distinct trigrams": distinct,
            "Distinct %": distinct.scaled(100 / max(sum(map(len, grams)), 1)),
            "Copied %": percentage([squeeze(text) in self._training_texts for text in texts]),
            "Ends sentence %": percentage([ends_sentence(text) for text in texts]),
        }
