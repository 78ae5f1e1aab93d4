"""A short check of a model that was just trained on a table."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from promptdiffusion.data.corpus import LabelledText, spread
from promptdiffusion.metrics.classifier import LabelClassifier, fair_sample
from promptdiffusion.metrics.overlap import COPY_ROUGE_L, best_rouge_l
from promptdiffusion.request import Request
from promptdiffusion.seeds import derive_seed
from promptdiffusion.settings import Settings
from promptdiffusion.storage import AnyModel
from promptdiffusion.training.table import controls_of
from promptdiffusion.writing.forms import writer_for

TEXTS = 120  # at least
SHOWN_LABELS, SHOWN_TEXTS, SHOWN_INPUTS = 100, 2, 5
RECITING_SHARE = 0.5
LOW_ACCURACY = 0.75  # of the classifier's own, on held-out rows


def report_on(
    model: AnyModel, columns: Sequence[str], train: Sequence[LabelledText], held_out: Sequence[LabelledText], seed: int
) -> str:
    fields = {field: values for field, values in model.config.catalogue.fields.items() if field in columns}
    labels = [{field: value} for field, values in fields.items() for value in values] or [{}]
    shown = spread(labels, SHOWN_LABELS)
    requests = [Request(attributes=label) for label in shown] * max(SHOWN_TEXTS, TEXTS // len(shown))
    seeds = [derive_seed(seed, "report", index) for index in range(len(requests))]
    texts = writer_for(model.for_generation(), Settings()).write(requests, seeds)
    samples = defaultdict(list)
    for request, text in zip(requests, texts, strict=True):
        samples[", ".join(map("=".join, request.attributes.items())) or "with no label"].append(text)
    lines = ["", "Samples" if len(shown) == len(labels) else f"Samples of {len(shown)} of the {len(labels):,} labels"]
    for name, own in samples.items():
        lines += [f"  {name}", *(f"    {text}" for text in own[:SHOWN_TEXTS])]
    lines.append("")
    is_weak = False
    for field in (field for field, values in fields.items() if len(values) > 1):
        asked = [(text, r.attributes[field]) for text, r in zip(texts, requests, strict=True) if field in r.attributes]
        rows, their_labels = zip(*fair_sample(_pairs(train, field)), strict=True)
        judge = LabelClassifier(rows, their_labels)
        if asked:
            ours, human = _right(judge, asked), _right(judge, _pairs(held_out, field))
            chance = 1 / len(fields[field])
            is_weak |= ours < max(LOW_ACCURACY * np.nan_to_num(human), chance + 0.2 * (1 - chance))
            lines.append(
                f"Label accuracy for {field}: {ours:.0%} of {len(asked)} texts, by a TF-IDF classifier of your rows"
                + ("." if np.isnan(human) else f", which is right on {human:.0%} of the held-out ones.")
            )
    copied = float(np.mean(best_rouge_l(texts, [text.text for text in train]) >= COPY_ROUGE_L))
    lines.append(f"Copies or near copies of a training text: {copied:.0%}.")
    if is_weak:
        lines.append("Warning: the model looks undertrained. Give it more rows for each label, or more --minutes.")
    if copied >= RECITING_SHARE:
        lines.append("Warning: the model mostly recites its training texts. Give it more rows, or fewer --steps.")
    return "\n".join(lines)


def report_on_inputs(model: AnyModel, held_out: Sequence[LabelledText], seed: int, *, are_pairs: bool) -> str:
    shown, lines = held_out[:SHOWN_INPUTS], ["", "Held-out rows, and what the model writes for them"]
    requests = [Request(**controls_of(text, are_pairs=are_pairs)) for text in shown]
    written = writer_for(model.for_generation(), Settings()).write(requests, [seed] * len(shown))
    for text, own in zip(shown, written, strict=True):
        lines += [f"  given  {'; '.join(text.record.values())}", f"  yours  {text.text}", f"  model  {own}", ""]
    return "\n".join(lines)


def _pairs(texts: Sequence[LabelledText], field: str) -> list[tuple[str, str]]:
    return [(text.text, text.stated[field]) for text in texts if field in text.stated]


def _right(judge: LabelClassifier, pairs: Sequence[tuple[str, str]]) -> float:
    if not pairs:
        return np.nan
    texts, labels = zip(*pairs, strict=True)
    return float(np.mean(np.equal(judge.predict(texts), labels)))
