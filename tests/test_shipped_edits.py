"""The default model's edits, gaps, blends and steering, on texts that are in no corpus."""

import csv
import re
from pathlib import Path

import pytest

from promptdiffusion import PromptDiffusion, Settings
from promptdiffusion.metrics.classifier import LabelClassifier

MILL = "The Mill is a cheap pub near Tate Modern that serves Italian food until 11pm. It is not family friendly."
SHIPPED = "We shipped version 2.14.7 on 3 March, and the price rose from $1,249.50 to $1,310.75."
# Each text with the patterns that must stand in its rewording just as often.
HARD = {
    "NASA and IBM signed a deal with McKinsey in New York to build an iPhone app for the WHO.": (
        "NASA|IBM|McKinsey|New York|iPhone|WHO"
    ),
    "## Setup\n\n- Install PostgreSQL first.\n- Then run `make init` in the project folder.": (
        "## Setup\n|\n- |PostgreSQL|`make init`"
    ),
    SHIPPED: r"2\.14\.7|3 March|from \$1,249\.50|to \$1,310\.75",
    "Loved the new cinema 😍🍿 thanks @film_fan22 for the tickets #FridayNight": "😍🍿|@film_fan22|#FridayNight",
    "Hello {first_name}, your parcel {order_id} will reach you on Tuesday morning.": "{first_name}|{order_id}|Tuesday",
    "Acme said profits fell 12 percent to $340 million on Tuesday, and it will not cut jobs.": (
        r"Acme|12 percent|\$340 million|will not"
    ),
    "The Mill is not a cheap pub, it is not family friendly and it does not serve Italian food.": r"not|n't|Italian",
}


@pytest.fixture(scope="module")
def model():
    return PromptDiffusion.from_pretrained(device="cpu")


def test_a_rewording_keeps_its_exact_strings(model):
    results = model.generate([{"edit": text} for text in HARD], seed=1)
    for (source, kept), result in zip(HARD.items(), results, strict=True):
        found = (re.findall(rf"{kept}|\d", own.replace("n't", " not")) for own in (source, result.text))
        assert sorted(next(found)) == sorted(next(found))
    assert sum(result.is_unchanged for result in results) <= 2


@pytest.mark.parametrize(
    ("source", "field", "old", "new"),
    [
        (MILL, "food", "Italian", "French"),
        (MILL, "closing time", "11pm", "midnight"),
        ("The ZenBook weighs 1.2 kg, has 16 GB of RAM and costs $899.", "ram", "16 GB", "32 GB"),
        ("The flat has 3 bedrooms and 2 bathrooms.", "bathrooms", "2", "3"),
    ],
)
def test_one_fact_changes_and_every_other_word_stays(model, source, field, old, new):
    assert model.edit(source, {field: new}, seed=1)[0].text == source.replace(old, new)


@pytest.mark.parametrize(
    ("source", "fact", "is_absent"),
    [
        ("The meeting is on Tuesday at 3 pm in room 14.", {"host": "Anna"}, True),
        ("The blue sofa costs $400 and delivery is $25.", {"weight": "30 kg"}, True),
        ("The flat has 3 bedrooms and 2 bathrooms.", {"bedrooms": "3"}, False),
    ],
)
def test_a_fact_that_the_text_lacks_or_already_has_changes_nothing(model, source, fact, is_absent):
    (result,) = model.edit(source, fact, seed=1)
    assert (result.text, bool(result.misses)) == (source, is_absent)


def test_an_old_value_that_stands_elsewhere_too_is_left_and_reported(model):
    (result,) = model.edit(
        "The meeting is on Monday. The shop is closed every Monday.", {"meeting day": "Friday"}, seed=1
    )
    assert result.text == "The meeting is on Friday. The shop is closed every Monday."
    assert result.misses == ("Monday also stands elsewhere",)


def test_a_tone_or_a_sentiment_changes_only_the_sentence_that_needs_it(model):
    requests = [
        {"edit": "The audit starts on 4 May. Send me the report now.", "prompt": "make it polite"},
        {"edit": "We came at 8 pm. The waiter was rude.", "attributes": {"sentiment": "positive"}},
    ]
    polite, flipped = (result.text for result in model.generate(requests, seed=1))
    assert polite.startswith("The audit starts on 4 May. ") and re.search("(?i)please|could", polite)
    assert flipped.startswith("We came at 8 pm. The waiter was ") and "rude" not in flipped


def test_gaps_are_filled_and_the_rest_is_untouched(model):
    (result,) = model.generate({"fill": "The parcel arrived ___, so I asked for ___."}, seed=1)
    assert re.fullmatch(r"The parcel arrived [^_]+, so I asked for [^_]+\.", result.text)


def test_a_blend_starts_and_ends_on_the_given_texts(model):
    ends = ["I need to cancel my gym membership.", "The soup at this cafe is delicious."]
    first, middle, last = (result.text for result in model.blend(*ends, points=3, seed=1))
    assert [first, last] == ends and middle not in ends


def test_texts_follow_a_label_of_the_users_table(model):
    with (Path(__file__).parents[1] / "examples" / "support.csv").open(encoding="utf-8") as file:
        texts, labels = zip(*((row["message"], row["intent"]) for row in csv.DictReader(file)), strict=True)
    classifier, judge = model.fit_classifier(texts, labels), LabelClassifier(list(texts), list(labels))
    for label in classifier.labels[:2]:
        results = model.generate({}, n=2, seed=1, settings=Settings(guides=[classifier.towards(label)]))
        assert list(judge.predict([result.text for result in results])) == [label] * 2
