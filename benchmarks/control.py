"""Edits, blends, steering, the user's own words and --verify, each beside the same model without it.

Perplexity is under plain GPT-2 small: E2E's fine-tuned judge would count every word outside that corpus as a fault.
A finished task's table is kept in `--out` and is not made again, so delete it to measure a change.
"""

import argparse
import json
import math
import random
import re
from functools import cache
from pathlib import Path

import numpy as np

from promptdiffusion import PromptDiffusion, Request, Settings
from promptdiffusion.data.corpus import spread
from promptdiffusion.data.e2e import E2E, YES_NO_FIELD, with_full_stop
from promptdiffusion.data.imdb import IMDB, MOST_WORDS
from promptdiffusion.metrics.diversity import trigrams
from promptdiffusion.metrics.matching import has_phrase, states_value, value_pattern
from promptdiffusion.metrics.overlap import COPY_ROUGE_L, rouge_l, words
from promptdiffusion.paper.checks import misses
from promptdiffusion.paper.facts import facts_of
from promptdiffusion.research.intervals import percentage
from promptdiffusion.research.report import markdown_row, score_cell
from promptdiffusion.research.tasks.prose.judges import Judges
from promptdiffusion.storage import PAPER_MODEL

FIRST_WORDS = "Luigi's Saffron Otter Harbour Golden Mama's Crooked Zürich Jade O'Malley's".split()  # noqa: SIM905
LAST_WORDS = "Trattoria Lantern Kitchen Bistro Spoon Tavern Garden Grill Corner Yard".split()  # noqa: SIM905
PHRASES = {
    ("domain", "restaurants"): "a quiet garden|free parking|since 1985|vegan options|Sunday roast|by candlelight|"
    "Chef Amara|fresh oysters|no booking needed|a view of the cathedral",
    ("domain", "movies"): "the final scene|Captain Moreau|two hours of my life|black and white|a talking dog|"
    "beautifully shot|the 1962 original|my grandmother|falls apart|the soundtrack",
    ("domain", "news"): "late on Friday|Mayor Okonkwo|a record harvest|3.5 percent|solar panels|agreed to resign|"
    "the northern border|for the first time|Helsinki|extra time",
}
SCORED_FOR_FLUENCY = 100

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("tasks", nargs="*", help="fact, flip, reword, blend, names, phrases, steering, verify")
parser.add_argument("--data-dir", type=Path)
parser.add_argument("--out", type=Path, default=Path(__file__).parent / "control")
parser.add_argument("--split", choices=["test", "dev"], default="test")
parser.add_argument("--outputs", type=int, default=200)
options = parser.parse_args()
model = PromptDiffusion.from_pretrained(PAPER_MODEL)
catalogue, runtime = model._model.config.catalogue, model._model.backbone.runtime
judges, count = Judges(runtime, {}), options.outputs


def write(requests, **settings):
    seed = ("test", "dev").index(options.split)
    return [r.text for r in model.generate(requests, seed=seed, settings=Settings(batch_size=100, **settings))]


def share(hits):
    return score_cell("", percentage([bool(hit) for hit in hits]))


def quality(texts, sources=None):
    """Fluency and variety are those of equally many texts in every row of a table."""
    sample = spread(texts, SCORED_FOR_FLUENCY)
    grams = [gram for text in sample for gram in trigrams(words(text))]
    row = {
        "Perplexity": f"{math.exp(np.mean(judges.fluency.losses(sample))):.1f}",
        "Distinct trigrams %": f"{100 * len(set(grams)) / len(grams):.1f}",
    }
    if sources:
        overlaps = rouge_l(texts, sources)
        row |= {"ROUGE-L": f"{100 * overlaps.mean():.1f}", "Copies %": f"{100 * (overlaps >= COPY_ROUGE_L).mean():.1f}"}
    return row


@cache
def restaurants():
    rows = E2E(options.data_dir).rows("testset_w_refs.csv" if options.split == "test" else "devset.csv")
    return spread([with_full_stop(row) for row in rows if len(row.stated.keys() - {YES_NO_FIELD}) > 1], count)


@cache
def imdb():
    return IMDB(options.data_dir)


@cache
def reviews():
    rows = getattr(imdb(), options.split)
    return spread([row for row in rows if len(row.text.split()) <= MOST_WORDS], count)


def stance(text):
    """On families, which E2E never states in set words."""
    if re.search(r"\b(no[tn]?|\w+n't)\b[^.,]{0,25}(famil|child|kid)|adult", text, re.IGNORECASE):
        return "no"
    return "yes" if re.search("famil|child|kid", text, re.IGNORECASE) else None


def fact():
    """One stated value of a restaurant's text is changed to another. The old one is gone if the text has it no more
    often than its other facts need: `high` may still be the price when it is no longer the rating."""
    rng, cases = random.Random(options.split), []
    for row in restaurants():
        others = {field: value for field, value in row.stated.items() if field != YES_NO_FIELD}
        field = rng.choice(sorted(others))
        new = rng.choice([value for value in model.fields[field] if not states_value(row.text, value)])
        cases.append((row.text, field, others.pop(field), new, [*others.values()]))
    sources = [case[0] for case in cases]

    def scores(texts):
        changed, kept = [], []
        for text, (_, _, old, new, others) in zip(texts, cases, strict=True):
            rest = text
            for value in (value for value in (new, *others) if states_value(value, old)):
                rest = value_pattern(value).sub("", rest, count=value == old)
            changed.append(states_value(text, new) and not states_value(rest, old))
            kept.append([states_value(text, value) for value in others])
        each, every = share(hit for own in kept for hit in own), share(map(all, kept))
        families = [(stance(source), stance(text)) for source, text in zip(sources, texts, strict=True)]
        named = model.fields["name"] + model.fields["near"]
        return {
            "Changed %": share(changed),
            "Other facts kept %": each,
            "Texts that keep all %": every,
            "Stance on families kept %": share(before == after for before, after in families if before),
            "Repeats a name %": share(any(len(value_pattern(n).findall(t)) > 1 for n in named) for t in texts),
        }

    requests = [{"edit": text, "attributes": {field: new}} for text, field, _, new, _ in cases]
    edited, verified = write(requests), write(requests, verify=True)
    replaced = [value_pattern(old).sub(new, text) for text, _, old, new, _ in cases]
    systems = {"edit": edited, "edit --verify": verified, "find and replace": replaced, "the sources": sources}
    return {name: scores(texts) | quality(texts, sources) for name, texts in systems.items()}, edited


def flip():
    """A review is edited to the other sentiment. The other review is one that has that sentiment."""
    sources, had = [row.text for row in reviews()], [row.stated["sentiment"] for row in reviews()]
    wanted = ["negative" if label == "positive" else "positive" for label in had]
    rng = random.Random(0)
    others = [rng.choice([text for text, own in zip(sources, had, strict=True) if own == label]) for label in wanted]
    asked = [{"attributes": {"sentiment": label}} for label in wanted]
    edited = write([request | {"edit": text} for request, text in zip(asked, sources, strict=True)])
    return {
        name: {
            "Flipped %": share(np.equal(judges.sentiment.predict(texts), wanted)),
            "Nearer its source %": score_cell("", judges.nearer(texts, sources, others)),
        }
        | quality(texts, sources)
        for name, texts in {"edit": edited, "the sources": sources}.items()
    }, edited


def reword():
    """Reviews are edited with no change, at each strength."""
    sources, labels = zip(*((row.text, row.stated["sentiment"]) for row in spread(reviews(), count // 5)), strict=True)
    systems = {f"strength {s}": write([{"edit": text, "strength": s} for text in sources]) for s in (0, 0.2, 0.5, 1)}
    return {
        name: {"Label kept %": share(np.equal(judges.sentiment.predict(texts), labels))} | quality(texts, sources)
        for name, texts in (systems | {"the sources": sources}).items()
    }, []  # near copies of the corpus are not for sharing


def blend():
    """Between pairs of reviews. Nearness is the cosine under MiniLM."""
    texts = [row.text for row in spread(reviews(), count // 5)]
    firsts, seconds, rows = texts[: len(texts) // 2], texts[::-1][: len(texts) // 2], {}
    for point in (0, 0.25, 0.5, 0.75, 1):
        written = write([{"like": a, "towards": b, "share": point} for a, b in zip(firsts, seconds, strict=True)])
        ends = {"Near the first": firsts, "Near the second": seconds}
        nearness = {name: f"{judges.similarity.cosines(written, end).mean():.2f}" for name, end in ends.items()}
        rows[f"share {point}"] = nearness | quality(written)
    return rows | {"the first texts": quality(firsts)}, []


def names():
    """Made-up names, in turn for `name` and `near`, beside names that the model knows."""
    rng, fields = random.Random(options.split), [("name", "near")[index % 2] for index in range(count)]
    own = [f"{rng.choice(['', 'The '])}{rng.choice(FIRST_WORDS)} {rng.choice(LAST_WORDS)}" for _ in fields]
    rows, written = {}, {}
    for name, values in {"new names": own, "known names": [rng.choice(model.fields[f]) for f in fields]}.items():
        written[name] = write([{"attributes": {field: value}} for field, value in zip(fields, values, strict=True)])
        rows[name] = {"Present %": share(map(has_phrase, written[name], values))} | quality(written[name])
    return rows, written["new names"]


def phrases():
    """Ten phrases for each domain, beside the same requests without them."""
    rows, samples = {}, []
    for (field, domain), listed in PHRASES.items():
        kept = [listed.split("|")[index % 10] for index in range(count // 4)]
        for name, keeps in {"--keep": kept, "usual": [None] * len(kept)}.items():
            texts = write([{"attributes": {field: domain}, "keep": keep} for keep in keeps])
            rows[f"{domain}, {name}"] = {"Present %": share(map(has_phrase, texts, kept))} | quality(texts)
            samples += texts * (name == "--keep")
    return rows, samples


def steering():
    """How often a restaurant is said to be by the river, and to be a pub."""
    pub = {"eatType": "pub"}
    requests = {
        "a pub": {"attributes": pub},
        "a pub, avoiding riverside": {"attributes": pub, "avoid": {"area": "riverside"}},
        **{
            f"a pub, riverside with weight {weight}": {
                "attributes": pub | {"area": "riverside"},
                "weights": {"area": weight},
            }
            for weight in (0.15, 1, 2)
        },
    }
    written = {name: write([request] * (count // 4)) for name, request in requests.items()}
    return {
        name: {f"{v.capitalize()} %": share(states_value(t, v) for t in texts) for v in ("riverside", "pub")}
        | quality(texts)
        for name, texts in written.items()
    }, written["a pub, avoiding riverside"]


def verify():
    """All the stated values of a human text, without --only. The check is the one that --verify itself uses."""
    requests = [{"attributes": dict(facts_of(row.text, catalogue))} for row in spread(restaurants(), count // 2)]
    checked = [catalogue.resolve(Request(**request)) for request in requests]
    written = {"usual": write(requests), "--verify": write(requests, verify=True)}
    return {
        name: {"No miss %": share(not misses(t, r, catalogue) for t, r in zip(texts, checked, strict=True))}
        | quality(texts)
        for name, texts in written.items()
    }, written["--verify"]


TASKS = {task.__name__: task for task in (fact, flip, reword, blend, names, phrases, steering, verify)}
options.out.mkdir(exist_ok=True)
report = "# Edits, steering and own words\n\nBrackets hold 95 % intervals.\n"
for name, task in TASKS.items():
    path = options.out / f"{name}.json"
    if name in (options.tasks or TASKS) and not path.exists():
        rows, texts = task()
        run = f"Split: {options.split}. Outputs: {count}. Hardware: {runtime.hardware}."
        path.write_text(json.dumps({"run": run, "rows": rows, "texts": texts}, indent=1, ensure_ascii=False), "utf-8")
    if path.exists():
        saved = json.loads(path.read_text("utf-8"))
        header = ["", *dict.fromkeys(column for row in saved["rows"].values() for column in row)]
        lines = [header, ["---"] * len(header)]
        lines += [[system, *(row.get(column, "") for column in header[1:])] for system, row in saved["rows"].items()]
        report += f"\n## {name}\n\n{' '.join(task.__doc__.split())}\n{saved['run']}\n\n"
        report += "".join(markdown_row(line) + "\n" for line in lines)
(options.out / "report.md").write_text(report, "utf-8")
print(report)
