"""What a text may not depend on. The drafts are scripted from their seeds, so that rounding plays no part."""

from random import Random

import pytest

from promptdiffusion import Settings
from promptdiffusion.model.outside_models import EntailmentModel
from promptdiffusion.writing.writer import Writer

WORDS = ("big", "huge", "large", "vast", "roomy", "wide", "bulky", "heavy")
SOURCE = "The box is very big. Give me the big bag. That cart was big too."
REQUESTS = [
    {"prompt": "Describe a box."},
    {"edit": SOURCE},
    {"edit": SOURCE, "prompt": "use other words"},
    {"edit": "The box is big.", "keep": ["huge"]},
    {"edit": "It is big."},
    {"keep": ["vast"]},
]


@pytest.fixture(autouse=True)
def scripted(monkeypatch):
    """About half the drafts of an edit fail the checker, so that versions are found in different rounds."""

    def alternatives(_, orders):
        sources = (order.brief.request.edit or "A box is big." for order in orders)
        return [
            [source.replace("big", word) for word in Random(order.seed).sample(WORDS, 2)]
            for order, source in zip(orders, sources, strict=True)
        ]

    def odds(_, premises, claims, verdict):
        return [float(Random(premise + claim).random() < 0.7) for premise, claim in zip(premises, claims, strict=True)]

    monkeypatch.setattr(Writer, "alternatives", alternatives)
    monkeypatch.setattr(EntailmentModel, "odds", odds)


def by_request(model, requests, n, seed, start=0, **settings):
    found = [{} for _ in requests]
    for result in model.stream(requests, n=n, seed=seed, start=start, settings=Settings(**settings)):
        found[result.index // n][result.index % n] = (result.text, result.seed, result.misses)
    return found


@pytest.mark.parametrize("verify", [True, False])
@pytest.mark.parametrize("seed", range(4))
def test_a_larger_count_only_adds_texts(tiny, seed, verify):
    many = by_request(tiny, REQUESTS, 5, seed, verify=verify)
    assert len(many[1]) > 2
    for n in (1, 2):
        for request, few, more in zip(REQUESTS, by_request(tiny, REQUESTS, n, seed, verify=verify), many, strict=True):
            assert few == {turn: more[turn] for turn in range(len(few))}
            assert len(few) in ((1, n) if "edit" in request else (n,))  # an edit may find fewer versions


def test_neighbours_the_batch_size_and_the_start_change_no_text(tiny):
    whole = by_request(tiny, REQUESTS, 3, 0)
    assert by_request(tiny, REQUESTS, 3, 0, batch_size=2) == whole
    assert by_request(tiny, [{"edit": "A big cat."}, REQUESTS[1]], 3, 0)[1] == whole[1]
    assert by_request(tiny, REQUESTS, 3, 0, start=4) == [{}, {1: whole[1][1], 2: whole[1][2]}, *whole[2:]]


def test_every_new_text_has_its_own_seed(tiny):
    assert len({result.seed for result in tiny.generate(["Describe a box.", "Describe a bag."] * 2, n=4, seed=0)}) == 16


@pytest.mark.parametrize("seed", range(4))
def test_a_unique_text_depends_on_no_later_one(tiny, seed):
    (many,) = by_request(tiny, REQUESTS[:1], 8, seed, unique=True)
    assert len({text for text, *_ in many.values()}) == len(many) > 5
    assert by_request(tiny, REQUESTS[:1], 8, seed, unique=True, batch_size=1) == [many]
    assert by_request(tiny, REQUESTS[:1], 4, seed, unique=True) == [{turn: many[turn] for turn in range(4)}]
