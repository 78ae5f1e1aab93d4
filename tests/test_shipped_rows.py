"""The default model on a user's own rows: growing them, and retrieving from them."""

import json

import pandas
import pytest

from promptdiffusion import PromptDiffusion, augment

PRIVATE = ("Imogen", "Achterberg", "496 0731", "@mail.example")
BOILER = "This is Imogen Achterberg, my boiler leaks and the radiators stay cold, ring 0161 496 0731."
ROWS = [
    (BOILER, "broken_heating", []),
    ("The heating in the kitchen stopped working.", "broken_heating", [[19, 26, "room"]]),
    ("Why is the radiator in the bedroom cold?", "broken_heating", [[27, 34, "room"]]),
    ("Send my rent invoice to imo@mail.example please.", "pay_rent", []),
    ("Can I pay the rent on Friday?", "pay_rent", [[22, 28, "day"]]),
    ("How do I pay my rent by card?", "pay_rent", []),
]


def test_it_grows_rows_and_a_label_with_none_and_trains_nothing(tmp_path):
    frame = pandas.DataFrame(ROWS, columns=["text", "intent", "spans"])
    result = augment(frame, out=tmp_path / "o.jsonl", per_label=3, labels={"L3": "lost key"})
    new = [json.loads(line) for line in result.out.read_text(encoding="utf-8").splitlines()[len(ROWS) :]]
    assert [path.name for path in tmp_path.iterdir()] == ["o.jsonl"]
    assert {row["intent"] for row in new} == {"broken_heating", "pay_rent", "L3"}
    assert not [row for row in new for detail in PRIVATE if detail in row["text"]]
    for row in new:
        assert "key" in row["text"] if row["intent"] == "L3" else ROWS[row["source_row"] - 1][1] == row["intent"]
    values = [row["text"][start:end] for row in new for start, end, _ in row["spans"]]
    assert values
    assert all(value in ("kitchen", "bedroom") or value.endswith("day") for value in values)


@pytest.fixture(scope="module")
def model():
    return PromptDiffusion.from_pretrained(device="cpu")


def test_a_retrieved_text_matches_and_has_no_real_detail(model, capfd):
    requests = ["Complain about a broken boiler.", "Describe a football match."]
    matched, unmatched = model.generate(requests, seed=0, retrieve_from=[BOILER, ROWS[4][0]])
    assert "my boiler leaks" in matched.request.like
    assert not [detail for detail in PRIVATE if detail in matched.request.like + matched.text]
    assert unmatched.request.like is None
    assert "no text to retrieve from matches the request: 1 of 2" in capfd.readouterr().err


def test_a_retrieved_text_is_never_of_another_class(model):
    glad, cross = "Wonderful food and friendly staff, I love this place.", "Terrible, rude service and awful food."
    requests = [{"attributes": {"sentiment": "positive"}}, {"avoid": {"sentiment": ["positive"]}}]
    assert [own.request.like for own in model.generate(requests, seed=0, retrieve_from=[glad, cross])] == [glad, cross]
    assert model.generate(requests[0], seed=0, retrieve_from=[cross])[0].request.like is None
