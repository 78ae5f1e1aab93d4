"""What `augment` adds to a slot tagger, on the services of SGD that are in no training data of the default model."""

import argparse
import json
import re
import tempfile
from pathlib import Path
from random import Random

import nlpaug.augmenter.word
import numpy as np
import pandas
from reports import distinct_trigrams, gain, perplexity, table
from sklearn_crfsuite import CRF

from promptdiffusion import augment
from promptdiffusion.metrics.overlap import COPY_ROUGE_L, best_rouge_l
from promptdiffusion.model.outside_models import LanguageModel
from promptdiffusion.model.runtime import Runtime

ROWS, NEW_ROWS = 10, 20  # an intent
TOKEN = re.compile(r"\w+|\S")

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("draws", nargs="*", type=int, default=[1, 2, 3])
parser.add_argument("--data-dir", type=Path, required=True, help="holds sgd_user/")
parser.add_argument("--out", type=Path, default=Path(__file__).parent / "slots", help="rows here are not made again")
parser.add_argument("--split", choices=["test", "dev"], default="test")
options = parser.parse_args()
gpt2 = LanguageModel("openai-community/gpt2", Runtime.choose())


def spans(turn):
    found = [(turn.text.find(own["value"]), own["value"], own["slot"]) for own in turn.slots]
    return [{"start": at, "end": at + len(value), "label": slot, "text": value} for at, value, slot in sorted(found)]


def is_sound(text, entities):
    """Each span holds its value, as whole words, and none overlaps the next."""
    edges = [edge for own in entities for edge in (own["start"], own["end"])]
    bounds = {edge for token in TOKEN.finditer(text) for edge in token.span()}
    holds = all(text[own["start"] : own["end"]] == own["text"] for own in entities)
    return holds and edges == sorted(edges) and bounds.issuperset(edges)


def features(row):
    tokens = ["<", "<", *TOKEN.findall(row.text), ">", ">"]
    return [
        {"intent": row.intent, "start": tokens[at][:3].lower(), "end": tokens[at][-3:].lower()}
        | {f"word {step}": tokens[at + step].lower() for step in range(-2, 3)}
        | {f"shape {step}": shape(tokens[at + step]) for step in range(-1, 2)}
        for at in range(2, len(tokens) - 2)
    ]


def shape(token):
    return re.sub(r"(.)\1+", r"\1", re.sub(r"\d", "0", re.sub("[A-Z]", "A", re.sub("[a-z]", "a", token))))


def tags(row):
    def tag(at):
        inside = (own for own in row.entities if own["start"] <= at < own["end"])
        return next((f"{'B' if own['start'] == at else 'I'}-{own['label']}" for own in inside), "O")

    return [tag(token.start()) for token in TOKEN.finditer(row.text)]


def entities_in(tagged):
    found = []
    for at, tag in enumerate(tagged):
        if tag[0] == "I" and found and found[-1][1:] == (at, tag[2:]):
            found[-1] = (found[-1][0], at + 1, tag[2:])
        elif tag != "O":
            found.append((at, at + 1, tag[2:]))
    return set(found)


def f1(train, test):
    """Of exact spans, with one tagger for each service."""
    right = marked = 0
    for service, own in test.groupby("service"):
        rows = list(train[train.service == service].itertuples())
        tagger = CRF(c1=0.01, c2=0.05, max_iterations=100).fit([*map(features, rows)], [*map(tags, rows)])
        for row in own.itertuples():
            guessed, true = entities_in(tagger.predict_single(features(row))), entities_in(tags(row))
            right, marked = right + len(guessed & true), marked + len(guessed) + len(true)
    return 200 * right / marked


def generated(rows, seed):
    """Each service is one user's table."""
    path, new = options.out / f"{options.split}-{seed}.jsonl", []
    if not path.exists():
        for service, own in rows.groupby("service"):
            with tempfile.TemporaryDirectory() as folder:
                own[["text", "intent", "entities"]].to_json(f"{folder}/in.jsonl", orient="records", lines=True)
                out = augment(f"{folder}/in.jsonl", out=f"{folder}/out.jsonl", per_label=NEW_ROWS).out
                new.append(pandas.read_json(out, lines=True).query("generated").assign(service=service))
        pandas.concat(new)[rows.columns].to_json(path, orient="records", lines=True, force_ascii=False)
    return pandas.DataFrame(map(json.loads, path.read_text(encoding="utf-8").splitlines()))


def rebuilt(row, between, value):
    """The row with `between` applied to the text around its entities, and `value` to each of them."""
    text, entities, end = "", [], 0
    for own in row.entities:
        text, end, said = text + between(row.text[end : own["start"]]), own["end"], value(row, own)
        entities.append(own | {"start": len(text), "end": len(text) + len(said), "text": said})
        text += said
    return row.service, row.intent, text + between(row.text[end:]), entities


def rivals(rows, others, seed):
    repeated, rng, swap = (
        pandas.concat([rows] * (NEW_ROWS // ROWS)),
        Random(seed),
        nlpaug.augmenter.word.RandomWordAug("swap"),
    )
    values = pandas.DataFrame(
        (row.service, own["label"], own["text"]) for row in rows.itertuples() for own in row.entities
    )
    values = values.groupby([0, 1])[2].agg(list)
    ways = {
        "nlpaug swaps": (
            lambda text: f" {''.join(swap.augment(text))} " if text.strip() else text,
            lambda _, own: own["text"],
        ),
        "values exchanged": (str, lambda row, own: rng.choice(values[row.service, own["label"]])),
    }
    made = {
        name: pandas.DataFrame([rebuilt(row, *way) for row in repeated.itertuples()], columns=rows.columns)
        for name, way in ways.items()
    }
    return {"duplication": repeated} | made | {"more human rows": others.groupby(["service", "intent"]).head(NEW_ROWS)}


def scores(rows, new, test):
    shown = rows if new is None else new
    texts = shown.text.tolist()
    return {
        "F1": f1(pandas.concat([rows, new]), test),
        "Rows": len(shown),
        "Rows with a wrong offset": sum(not is_sound(row.text, row.entities) for row in shown.itertuples()),
        "Perplexity": perplexity(gpt2, texts),
        "Distinct trigrams": distinct_trigrams(texts),
        "Copied %": 0 if new is None else 100 * np.mean(best_rouge_l(texts, rows.text.tolist()) >= COPY_ROUGE_L),
    }


seen, turns = (
    pandas.read_json(options.data_dir / f"sgd_user/{n}.jsonl.gz", lines=True) for n in ("train", options.split)
)
turns = turns[~turns.service.isin(seen.service) & turns.slots.map(bool)].drop_duplicates("text")
turns = turns.assign(entities=[*map(spans, turns.itertuples())])[["service", "intent", "text", "entities"]]
turns = turns[[is_sound(row.text, row.entities) for row in turns.itertuples()]]
turns = turns.groupby(["service", "intent"]).filter(lambda own: len(own) >= 2 * (ROWS + NEW_ROWS))
options.out.mkdir(parents=True, exist_ok=True)
frames = []
for seed in options.draws:
    shuffled = turns.sample(frac=1, random_state=seed)
    place = shuffled.groupby(["service", "intent"]).cumcount()
    rows, others, test = shuffled[place < ROWS], shuffled[place >= ROWS], shuffled[place >= ROWS + NEW_ROWS]
    nlpaug.util.Randomness.seed(seed)
    systems = {"none": None, "promptdiffusion": generated(rows, seed)} | rivals(rows, others, seed)
    frames.append(pandas.DataFrame({name: scores(rows, new, test) for name, new in systems.items()}).T)
    frames[-1].insert(0, "Gain", gain(frames[-1]["F1"]))
report = (
    f"# Slots\n\nSplit: {options.split}, {turns.service.nunique()} services, {len(rows)} rows in and {len(test):,} to "
    "score on. Every row has an entity. The tagger is a CRF on words and shapes. From `Rows` on, columns describe "
    "the added rows or, for `none`, the input rows. `Copied` is a ROUGE-L of 80 or more with an input row.\n"
)
report += table(f"Mean of {len(frames)} draws", sum(frames) / len(frames))
report += "".join(table(f"Draw {seed}", frame) for seed, frame in zip(options.draws, frames, strict=True))
(options.out / "report.md").write_text(report, encoding="utf-8")
print(report)
