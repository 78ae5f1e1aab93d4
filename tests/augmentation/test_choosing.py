"""What is kept and dropped, with given drafts and an encoder that knows a few synonyms."""

import itertools
from types import SimpleNamespace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from promptdiffusion.augmentation.growing import Grower
from promptdiffusion.augmentation.screening import BROKEN, COPY, OTHER_LABEL, Screen, in_words
from promptdiffusion.data.corpus import LabelledText
from promptdiffusion.metrics.overlap import COPY_ROUGE_L, CopyFinder, best_rouge_l, words
from promptdiffusion.paper.catalogue import Catalogue, Domain

MEANINGS = ({"pear", "plum", "mango", "fruit"}, {"saw", "axe", "chisel", "tool"})
TEXTS = {
    "fruit": ["I ate a ripe pear today", "She sold me one sour plum"],
    "tool": ["He lost his old blunt saw", "We need that very heavy axe"],
}
ROWS = [LabelledText(text, {}, {"kind": kind}) for kind, texts in TEXTS.items() for text in texts]
FRUIT, TOOL = (("kind", "fruit"),), (("kind", "tool"),)
CATALOGUE = Catalogue(
    fields={"kind": tuple(TEXTS)},
    placeholders={},
    domains={"table": Domain(fields=("kind",), has_records=False, min_words=1, max_words=9)},
)


def embed(texts):
    return torch.tensor([[float(bool(meaning & set(words(text)))) for meaning in MEANINGS] for text in texts])


@pytest.fixture
def screen():
    embedder = SimpleNamespace(embed=embed, forget=lambda: None)
    return Screen(ROWS, ["A plum that was held out"], embedder, lambda texts: [9.0 * ("erm" in t) for t in texts])


def grow(screen, wanted, draft):
    generator = SimpleNamespace(write=lambda requests, seeds: list(map(draft, requests)))
    return [row.text for row in Grower(generator, CATALOGUE, ROWS, screen, 0).grow(wanted)]


@pytest.mark.parametrize(
    ("draft", "fault"),
    [
        ("I ATE a ripe pear, today!", COPY),
        ("I ate a ripe pear yesterday", COPY),
        ("A plum that was held out", COPY),
        ("Pear", BROKEN),
        ("It is the the pear", BROKEN),
        ("A mango beside more mangoes", BROKEN),
        ('They call it "a pear', BROKEN),
        ("A pear \ufffd from here", BROKEN),
        ("Here is a sharp chisel", OTHER_LABEL),
    ],
)
def test_unfit_drafts_are_dropped_and_counted(screen, draft, fault):
    worths = screen.worth([draft, "Here is a sweet mango"], [FRUIT] * 2)
    assert [worth is None for worth in worths] == [True, False]
    assert screen.dropped == {fault: 1}


def test_fluent_drafts_with_new_words_for_the_label_are_preferred(screen):
    drafts = itertools.cycle(["Is this ripe pear sour?", "Would erm mango do?", "Who wants some mango?"])
    assert grow(screen, {FRUIT: 1}, lambda _: next(drafts)) == ["Who wants some mango?"]


def test_each_row_has_its_turn_before_any_has_two(screen):
    number = itertools.count()

    def draft(request):
        return f"{'mango' if 'pear' in request.like else 'sour plum'} n{next(number)} m{next(number)} k{next(number)}"

    assert sorted(text.split()[0] for text in grow(screen, {FRUIT: 4}, draft)) == ["mango", "mango", "sour", "sour"]


def test_new_rows_do_not_copy_each_other_even_across_labels(screen):
    def draft(request):
        return f"Please bring along the big {'mango' if request.attributes['kind'] == 'fruit' else 'chisel'}"

    assert grow(screen, {FRUIT: 2, TOOL: 2}, draft) == ["Please bring along the big mango"]


def test_a_label_that_falls_short_is_drafted_again(screen):
    drafts = itertools.chain(["Broken"] * 50, itertools.repeat("Who wants some mango?"))
    assert grow(screen, {FRUIT: 1}, lambda _: next(drafts)) == ["Who wants some mango?"]


def test_only_a_label_made_of_words_is_read_as_words():
    assert [*map(in_words, ["card_arrival", "lostCard", "-1", "B2"])] == ["card arrival", "lost card", "", ""]


SENTENCES = st.lists(st.sampled_from("abcé"), min_size=1, max_size=7).map(" ".join)


@given(SENTENCES, st.lists(SENTENCES, min_size=1, max_size=5))
def test_the_quick_search_for_copies_agrees_with_rouge(text, pool):
    assert CopyFinder(pool).has(text) == (best_rouge_l([text], pool)[0] >= COPY_ROUGE_L - 1e-9)
