"""The default model itself, on subjects that it was not trained on."""

import csv
import re
from pathlib import Path

import pytest

from promptdiffusion import PromptDiffusion
from promptdiffusion.metrics.matching import count_words
from promptdiffusion.model.outside_models import DEFAULT_EMBEDDER, SentenceEmbedder
from promptdiffusion.model.runtime import Runtime
from promptdiffusion.storage import open_model
from promptdiffusion.training.recipe import Recipe

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture(scope="module")
def model():
    return PromptDiffusion.from_pretrained(device="cpu")


def texts_of(model, requests, **options):
    return [result.text for result in model.generate(requests, seed=1, **options)]


def test_it_writes_what_the_reference_does(model):
    requests = [{"attributes": {"ferry": "Skua", "leaves": "06:40"}}, {"keep": ["Zoë", "kiln"], "length": 8}]
    reference = PromptDiffusion.from_pretrained(device="cpu", precision="fp32")
    assert texts_of(model, requests) == texts_of(reference, requests)


def test_the_recipe_holds_its_defaults():
    assert open_model().config.defaults == Recipe.load().defaults


def test_a_record_comes_out_as_typed_with_no_other_number(model):
    records = [
        {"name": "ThinkPad X1", "type": "laptop", "ram": "16 GB", "weight": "1.1 kg"},
        {"name": "Zoë Müller", "office": "Łódź", "favourite emoji": "😍"},
        {"order": "{order_id}", "tracking page": "https://example.org/a?id=48"},
    ]
    for record, text in zip(records, texts_of(model, [{"attributes": own} for own in records]), strict=True):
        assert all(value in text for value in record.values())
        assert set(re.findall(r"\d+", text)) == set(re.findall(r"\d+", " ".join(record.values())))


def test_a_text_is_nearest_to_its_own_prompt_or_examples(model):
    subjects = ["Complain about a late parcel.", "Describe a foggy harbour.", "My boiler gives no hot water."]
    examples = [subjects[2], "The radiators stay cold.", "Why is the heating making that noise?"]
    texts = texts_of(model, [*subjects[:2], {"examples": examples}])
    embedder = SentenceEmbedder(DEFAULT_EMBEDDER, Runtime.choose("cpu", "fp32"))
    assert (embedder.embed(texts) @ embedder.embed(subjects).T).argmax(1).tolist() == [0, 1, 2]


def test_keywords_a_name_and_a_length_hold_on_any_subject(model):
    requests = [
        {"keep": ["Lisbon", "tram", "sunset"]},
        {"attributes": {"name": "Luigi's"}, "keep": ["chef Zed"]},
        {"prompt": "Describe a rainy street.", "length": 18},
    ]
    keywords, named, counted = texts_of(model, requests)
    assert all(word in keywords for word in requests[0]["keep"])
    assert "Luigi's" in named and "chef zed" in named.lower()
    assert abs(count_words(counted) - 18) <= 2


def test_the_decoder_follows_a_real_texts_plan(model):
    sources = ["The dog chased a ball across the park.", "I need to pay my electricity bill."]
    written = model.decode(model.encode(sources))
    assert (model.encode(written)[:, 0] @ model.encode(sources)[:, 0].T).argmax(1).tolist() == [0, 1]


def test_the_example_table_is_described(cli, tmp_path):
    assert cli("generate", "--records", EXAMPLES / "products.csv", "--out", tmp_path / "out.csv", "--seed", 1)[0] == 0
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert [row["product"] in row["text"] and row["price"] in row["text"] for row in rows] == [True] * 3


def test_a_price_in_yen_is_not_taken_for_the_name(model):
    for text in texts_of(model, {"attributes": {"name": "東京ラーメン", "dish": "miso ramen", "price": "¥980"}}, n=2):
        assert 0 <= text.find("東京ラーメン") < text.find("¥980")
        assert "$" not in text


def test_an_edit_drops_a_value_and_keeps_the_rest(model):
    request = {"edit": "The Mill is a pub near Tate Modern that serves Italian food.", "avoid": {"food": "Italian"}}
    (text,) = texts_of(model, request)
    assert [word in text for word in ("The Mill", "Tate Modern", "Italian")] == [True, True, False]
