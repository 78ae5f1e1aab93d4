"""What `augment` adds to a classifier, beside duplication, nlpaug's word swaps and the untuned backbone.

Each run is the command line from file to file, at its defaults.
A finished run's rows are kept in `--out` and are not made again, so delete them to measure a change.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import nlpaug.augmenter.word
import numpy as np
import pandas
from reports import distinct_trigrams, gain, perplexity, table
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from promptdiffusion.data.ag_news import AGNews
from promptdiffusion.data.banking77 import Banking77
from promptdiffusion.data.corpus import spread
from promptdiffusion.metrics.classifier import LabelClassifier
from promptdiffusion.metrics.overlap import COPY_ROUGE_L, CopyFinder, best_rouge_l
from promptdiffusion.model.outside_models import LanguageModel, SentenceEmbedder
from promptdiffusion.model.runtime import Runtime
from promptdiffusion.request import Request
from promptdiffusion.research.tasks.defaults.systems import Systems
from promptdiffusion.storage import open_model

RUNS = [f"banking77-{rows}-{draw}" for rows in (5, 10) for draw in (1, 2, 3)] + ["ag_news-10-1", "imbalanced-0-1"]
NEW_ROWS = 20  # a class
ENCODER = "sentence-transformers/all-mpnet-base-v2"  # the product does not use it
IMBALANCED = [40] * 5 + [10] * 5 + [5] * 5 + [2] * 5  # rows of twenty of Banking77's classes
FLUENCY_ROWS = 200
RARE = min(IMBALANCED)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("runs", nargs="*", default=RUNS, help="CASE-ROWS-DRAW")
parser.add_argument("--data-dir", type=Path)
parser.add_argument("--out", type=Path, default=Path(__file__).parent / "augment")
parser.add_argument("--split", choices=["test", "dev"], default="test", help="dev scores on other training rows")
parser.add_argument("--no-scores", action="store_true", help="only make the rows")
parser.add_argument("--no-backbone", action="store_true", help="leave out the rival that is slow to run")
parser.add_argument("--against", metavar="COMMIT", help="only time the first run, with that commit's code and ours")
options = parser.parse_args()
runtime = Runtime.choose()
embedder, gpt2 = SentenceEmbedder(ENCODER, runtime), LanguageModel("openai-community/gpt2", runtime)


def as_frame(texts):
    return pandas.DataFrame([(text.text, *text.stated.values()) for text in texts], columns=["text", "label"])


@cache
def corpus(case):
    """Rows to draw from; test rows; and a judge trained on all of the first."""
    source = (AGNews if case == "ag_news" else Banking77)(options.data_dir)
    pool = as_frame([*source.judge_rows, *source.dev])
    return pool, as_frame(source.test), LabelClassifier(pool.text.tolist(), pool.label.tolist())


def draw(case, size, seed):
    """The input rows, other rows of the training file, and the rows to score on."""
    pool, test, _ = corpus(case)
    pool, labels = pool.sample(frac=1, random_state=seed), sorted(set(pool.label))
    sizes = dict.fromkeys(labels, size)
    if case == "imbalanced":
        large = [label for label in labels if (pool.label == label).sum() >= 3 * max(IMBALANCED)]
        sizes = dict(zip(random.Random(seed).sample(large, len(IMBALANCED)), IMBALANCED, strict=True))
    pool = pool[pool.label.isin(sizes)]
    is_input = pool.groupby("label").cumcount() < pool.label.map(sizes)
    others = pool[~is_input]
    scored = test[test.label.isin(sizes)] if options.split == "test" else others.groupby("label").tail(40)
    return pool[is_input], others.drop(scored.index) if options.split == "dev" else others, scored


def timed(run, rows, source=None):
    """The new rows and their minutes of processor time. `source` is a folder with another version of the package."""
    with tempfile.TemporaryDirectory() as folder:
        rows.to_csv(f"{folder}/in.csv", index=False)
        amount = "--balance" if run.startswith("imbalanced") else f"--per-label={NEW_ROWS}"
        command = ["-m", "promptdiffusion", "augment", f"{folder}/in.csv", amount, f"--out={folder}/out.csv"]
        path = {"PYTHONPATH": source} if source else {}
        _, status, usage = os.wait4(subprocess.Popen([sys.executable, *command], env=os.environ | path).pid, 0)
        assert status == 0
        minutes = round((usage.ru_utime + usage.ru_stime) / 60, 1)
        return pandas.read_csv(f"{folder}/out.csv", keep_default_na=False).query("generated"), minutes


def keep(run, new):
    made = {"rows": {label: own.text.tolist() for label, own in new.groupby("label")}}
    options.out.mkdir(parents=True, exist_ok=True)
    (options.out / f"{run}.json").write_text(json.dumps(made, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


def race(run, rows):
    """Both run at once, so that whatever else slows the machine slows both."""
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as pool:
        archive = subprocess.run(["git", "archive", options.against, "src"], check=True, capture_output=True).stdout
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        other = pool.submit(timed, run, rows, f"{folder}/src")
        ours, minutes = timed(run, rows)
        keep(run, ours)
        theirs, before = other.result()
    found = {options.against: (len(theirs), before, 1), "this version": (len(ours), minutes, before / minutes)}
    frame = pandas.DataFrame(found, index=["New rows", "Processor minutes", "Times as fast"]).T
    report = table(f"Time for {run}, on {runtime.hardware}", frame)
    (options.out / "time.md").write_text(report.lstrip(), encoding="utf-8")
    print(report)


def generated(run, rows):
    path = options.out / f"{run}.json"
    if not path.exists():
        keep(run, timed(run, rows)[0])
    made = json.loads(path.read_text(encoding="utf-8"))
    pairs = [(text, label) for label, texts in made["rows"].items() for text in texts]
    return pandas.DataFrame(pairs, columns=["text", "label"])


def rivals(run, rows, others, seed):
    counts = rows.label.value_counts().sort_index()
    wanted = counts.max() - counts if run.startswith("imbalanced") else counts * 0 + NEW_ROWS
    repeated = pandas.concat(rows[rows.label == k].iloc[np.arange(n) % counts[k]] for k, n in wanted.items())
    random.seed(seed)
    np.random.seed(seed)
    swap, backbone = nlpaug.augmenter.word.RandomWordAug("swap"), Systems(open_model(None), runtime, options.out, seed)
    requests = [Request(prompt=f"Paraphrase this: {text}") for text in repeated.text]
    found = {
        "duplication": repeated,
        "nlpaug swaps": repeated.assign(text=[swap.augment(text)[0] for text in repeated.text]),
        "more human rows": others[others.groupby("label").cumcount() < others.label.map(wanted)],
    }
    if not options.no_backbone:
        found["untuned backbone"] = repeated.assign(text=backbone.backbone(f"{run}-backbone", requests))
    return found


def scores(case, rows, new, test):
    features = {
        "TF-IDF": TfidfVectorizer(sublinear_tf=True),
        "Encoder": FunctionTransformer(lambda texts: embedder.embed(list(texts)).numpy()),
    }
    train, found = pandas.concat([rows, new]), {}
    for name, reader in features.items():
        classifier = make_pipeline(reader, LogisticRegression(C=10, max_iter=500)).fit(train.text, train.label)
        guesses = classifier.predict(test.text)
        found[f"{name} accuracy"] = 100 * (guesses == test.label).mean()
        found[f"{name} macro-F1"] = 100 * f1_score(test.label, guesses, average="macro")
        if (is_rare := test.label.map(rows.label.value_counts()) == RARE).any():
            found[f"{name} recall of two-row classes"] = 100 * (guesses == test.label)[is_rare].mean()
    shown = rows if new is None else new
    texts, earlier, twins = shown.text.tolist(), CopyFinder(), []
    for text in texts:
        twins.append(earlier.has(text))
        earlier.add(text)
    copies = False if new is None else best_rouge_l(texts, rows.text.tolist()) >= COPY_ROUGE_L
    return found | {
        "Rows": len(texts),
        "Label confirmed %": 100 * (corpus(case)[2].predict(texts) == shown.label).mean(),
        "Perplexity": perplexity(gpt2, spread(texts, FLUENCY_ROWS)),
        "Distinct trigrams": distinct_trigrams(texts),
        "Copied %": 100 * np.mean(np.logical_or(copies, twins)),
    }


INTRODUCTION = (
    f"# Augmenting\n\nSplit: {options.split}. Device: {runtime.device.type}, {runtime.precision}. From `Rows` on, "
    "columns describe the added rows or, for `none`, the input rows. `Copied` is a ROUGE-L of 80 or more with an input "
    "row or an earlier added one. The judge of labels is TF-IDF trained on the pool that the input rows and the "
    "`more human rows` come from, so it knows those. "
    f"Perplexity is under GPT-2 small, of {FLUENCY_ROWS} rows. A gain is in points of "
    f"accuracy over the better of `none` and `duplication`. The encoder is {ENCODER}.\n"
)
draws, reports = {}, {}
for run in options.runs:
    case, size, seed = (int(part) if part.isdigit() else part for part in run.split("-"))
    rows, others, test = draw(case, size, seed)
    if options.against:
        race(run, rows)
        break
    systems = {"none": None, "promptdiffusion": generated(run, rows)} | rivals(run, rows, others, seed)
    if not options.no_scores:
        frame = pandas.DataFrame({name: scores(case, rows, new, test) for name, new in systems.items()}).T
        frame.insert(0, "Encoder gain", gain(frame["Encoder accuracy"]))
        frame.insert(0, "TF-IDF gain", gain(frame["TF-IDF accuracy"]))
        draws.setdefault((case, size), []).append(frame)
        report = reports.get((case, size), INTRODUCTION)
        right = (corpus(case)[2].predict(test.text.tolist()) == test.label).mean()
        report += table(f"{run}: {len(rows):,} rows in", frame)
        report += f"\nScored on {len(test):,} human rows, of which the judge of labels confirms {100 * right:.1f} %.\n"
        reports[case, size] = report
for (case, size), frames in draws.items():
    title = f"{case}, {size} rows a class: mean of {len(frames)} draws"
    report = reports[case, size] + (table(title, sum(frames) / len(frames)) if frames[1:] else "")
    (options.out / f"{case}-{size}.md").write_text(report, encoding="utf-8")
    print(report)
