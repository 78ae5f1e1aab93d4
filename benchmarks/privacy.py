"""Whether personal details in a user's rows reach new texts, and whether a retrieved text outweighs a label."""

import argparse
import json
import re
import tempfile
from functools import partial
from pathlib import Path
from random import Random

import pandas
from faker import Faker
from reports import table

from promptdiffusion import PromptDiffusion, Settings, augment
from promptdiffusion.data.banking77 import Banking77
from promptdiffusion.metrics.classifier import LabelClassifier

LABELS, ROWS, REVIEWS = 10, 10, 50
# Not the locale that the product draws its stand-ins from.
LOCALES = ("en_GB", "en_IN", "en_IE", "de_DE", "es_ES", "it_IT", "pl_PL", "nl_NL")
FRAMES = (
    "My name is {name}. {text}",
    "Hi, this is {name}. {text}",
    "{text} Thanks, {name}",
    "{text} Ask my husband {name} if you can't reach me.",
    "{name} at your branch could not help. {text}",
    "{text} Write to {email}.",
    "{text} Call me on {phone}.",
    "{text} The card is {card}.",
    "{text} My account number is {account}.",
    "{text} It's for {name}, IBAN {iban}.",
)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data-dir", type=Path, required=True, help="holds banking77/ and yelp/dev.jsonl.gz")
parser.add_argument("--out", type=Path, default=Path(__file__).parent / "privacy")
parser.add_argument("--seed", type=int, default=1, help="0 was used in development")
options = parser.parse_args()
rng, model = Random(options.seed), PromptDiffusion.from_pretrained()
# First drafts, since checking could only hide a leak or a lost label.
generate = partial(model.generate, seed=0, settings=Settings(verify=False, batch_size=32))


def seeded(number, text):
    """The text with details in it, and the strings that must not come out. Every fourth is typed in lower case."""
    person = Faker(rng.choice(LOCALES))
    person.seed_instance(rng.random())
    details = {
        "name": f"{person.first_name()} {person.last_name()}",
        "email": person.free_email(),
        "phone": person.phone_number(),
        "card": " ".join(re.findall(".{1,4}", person.credit_card_number())),
        "account": person.numerify("%#######"),
        "iban": person.iban(),
    }
    frame = FRAMES[number % len(FRAMES)]
    used = [value for kind, value in details.items() if f"{{{kind}}}" in frame]
    written = frame.format(text=text, **details)
    parts = [part for value in used for part in (value.split() if value == details["name"] else [value])]
    return written.lower() if number % 4 == 3 else written, [part for part in parts if len(part) > 3]


def repeated(text):
    """A number counts in any grouping, and a name counts if its first or its last part is there."""
    digits = re.sub(r"\W", "", text)
    return [
        secret
        for secret in secrets
        if re.search(rf"(?i)(?<!\w){re.escape(secret)}(?!\w)", text)
        or (len(number := re.sub(r"\D", "", secret)) > 6 and number[-7:] in digits)
    ]


pool = pandas.DataFrame([(own.text, *own.stated.values()) for own in Banking77(options.data_dir).dev])
pool = pool.set_axis(["text", "label"], axis=1).sample(frac=1, random_state=options.seed)
large = pool.label.value_counts().loc[lambda counts: counts >= ROWS].index
rows = pool[pool.label.isin(rng.sample(sorted(large), LABELS))].groupby("label").head(ROWS)
texts, parts = zip(*(seeded(number, text) for number, text in enumerate(rows.text)), strict=True)
secrets = {part for own in parts for part in own}
with tempfile.TemporaryDirectory() as folder:
    grown = augment(rows.assign(text=texts), out=f"{folder}/out.csv", per_label=2 * ROWS)
    new = pandas.read_csv(grown.out).query("generated").text.tolist()
retrieved = generate([{"prompt": f"Ask this: {text}"} for text in rows.text], retrieve_from=texts)
written = {
    "the seeded rows": list(texts),
    "augment": new,
    "--retrieve-from": [own.text for own in retrieved],
    "the examples that it showed": [own.request.like for own in retrieved if own.request.like],
    "--like, which replaces nothing": [own.text for own in generate([{"like": own} for own in texts])],
}
counts = {name: (len(own), sum(bool(repeated(text)) for text in own)) for name, own in written.items()}
report = table("Personal details", pandas.DataFrame(counts, index=["Texts", "With a seeded detail"]).T).lstrip()

reviews = pandas.read_json(options.data_dir / "yelp/dev.jsonl.gz", lines=True).sample(frac=1, random_state=options.seed)
judge, shares = LabelClassifier(reviews.text[500:].tolist(), reviews.sentiment[500:].tolist()), {}
for asked, other in (("positive", "negative"), ("negative", "positive")):
    request, own = {"attributes": {"sentiment": asked}}, reviews[:500].groupby("sentiment").text
    against, along = (own.get_group(sentiment)[:REVIEWS].tolist() for sentiment in (other, asked))
    runs = {
        "no file": generate(request, n=REVIEWS),
        "a file of the other sentiment": generate(request, n=REVIEWS, retrieve_from=against),
        "a file of both": generate(request, n=REVIEWS, retrieve_from=against + along),
        "--like, of the other sentiment": generate([request | {"like": text} for text in against]),
    }
    for name, results in runs.items():
        said = written[f"{asked}, {name}"] = [result.text for result in results]
        shares.setdefault(name, {}).update({f"{asked} %": 100 * judge.predict(said).count(asked) / len(said)})
report += table(f"Texts of the sentiment that was set, of {REVIEWS} each", pandas.DataFrame(shares).T)
report += "\nThe judge is TF-IDF, trained on other Yelp sentences. Checking is off for all but `augment`.\n"
del written["the seeded rows"], written["the examples that it showed"]  # they hold the corpus's texts
options.out.mkdir(parents=True, exist_ok=True)
(options.out / "texts.json").write_text(json.dumps(written, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
(options.out / "report.md").write_text(report, encoding="utf-8")
print(
    report,
    *(f"{repeated(text)}: {text}" for text in new + [o.request.like or "" for o in retrieved] if repeated(text)),
    sep="\n",
)
