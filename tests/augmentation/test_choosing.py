"""What is kept and dropped, with given drafts and an encoder that knows a few synonyms."""

import itertools
from types import SimpleNamespace

import numpy
import pytest
from hypothesis import given
from hypothesis import strategies as st

from promptdiffusion.augmentation import screening
from promptdiffusion.augmentation.growing import Grower, typed_like
from promptdiffusion.augmentation.labels import Labels, Source, in_words, unit
from promptdiffusion.metrics.overlap import COPY_ROUGE_L, CopyFinder, best_rouge_l, words

MEANINGS = ({"pear", "plum", "mango", "fruit"}, {"saw", "axe", "chisel", "tool"}, {"storm", "rain", "wind"})
FRUIT, TOOL = (("kind", "fresh_fruit"),), (("kind", "tool"),)
TEXTS = {
    FRUIT: ["I ate a ripe pear today.", "She sold me one sour plum."],
    TOOL: ["He lost his old blunt saw.", "We need that very heavy axe."],
}


def embed(texts):
    return unit(numpy.array([[len(meaning & set(words(text))) for meaning in MEANINGS] for text in texts], float))


def screened(texts=TEXTS):
    labels = Labels([Source(text, label) for label, own in texts.items() for text in own], {}, embed)
    held_out, surprise = ["A plum that was held out"], lambda some: [9.0 * ("erm" in text) for text in some]
    return labels, screening.Screen(labels, held_out, surprise, lambda text: "Imogen" in text)


def grow(wanted, draft, texts=TEXTS):
    labels, screen = screened(texts)
    drafter = SimpleNamespace(drafts_a_row=4, of_each=lambda batches: ([draft(w.source) for w in b] for b in batches))
    return [row.text for row in Grower(drafter, labels, screen, 0).grow(wanted)], screen.dropped


@pytest.mark.parametrize(
    ("draft", "fault"),
    [
        ("I ATE a ripe pear, today!", screening.COPY),
        ("I ate a ripe pear yesterday", screening.COPY),
        ("A plum that was held out", screening.COPY),
        ("Pear", screening.BROKEN),
        ("It is the the pear", screening.BROKEN),
        ("A mango beside more mangoes", screening.BROKEN),
        ('They call it "a pear', screening.BROKEN),
        ("A pear \ufffd from here", screening.BROKEN),
        ("Would erm mango do", screening.BROKEN),
        ("Here is a sharp chisel", screening.OTHER_LABEL),
        ("Rain, wind and storm hit the mango", screening.OFF_SUBJECT),
        ("Fresh fruit: try this mango", screening.QUOTES_LABEL),
        ("This mango is fresh_fruit", screening.QUOTES_LABEL),
        ("The label is mango here", screening.QUOTES_LABEL),
        ("Imogen likes her mango", screening.PERSONAL),
    ],
)
def test_an_unfit_draft_is_dropped_and_counted_though_the_label_falls_short(draft, fault):
    drafts = itertools.chain([draft], itertools.repeat("Who wants some mango"))
    texts, dropped = grow({FRUIT: 2}, lambda _: next(drafts))
    assert texts == ["Who wants some mango."]
    assert (dropped.keys() - {screening.NEAR_DUPLICATE}, dropped[fault]) == ({fault}, 1)


def test_each_row_has_its_turn_before_any_has_two():
    number = itertools.count()

    def draft(source):
        return (
            f"{'Mango' if 'pear' in source.text else 'Rain plum pear'} n{next(number)} m{next(number)} k{next(number)}"
        )

    assert sorted(text.split()[0] for text in grow({FRUIT: 4}, draft)[0]) == ["Mango", "Mango", "Rain", "Rain"]


def test_new_rows_do_not_copy_each_other_even_across_labels():
    def draft(source):
        return f"Please bring along the big {'mango' if source.label == FRUIT else 'chisel'}"

    assert len(grow({FRUIT: 2, TOOL: 2}, draft)[0]) == 1


def test_a_label_that_falls_short_is_drafted_again():
    drafts = itertools.chain(["Broken"] * 30, itertools.repeat("Who wants some mango?"))
    assert grow({FRUIT: 1}, lambda _: next(drafts))[0] == ["Who wants some mango?"]


@pytest.mark.parametrize(
    ("row", "typed"),
    [
        ("where is my pear", "yes who has the mango"),
        ("WHERE IS MY PEAR?", "YES, WHO HAS THE MANGO?"),
        ("where is my pear ?", "yes , who has the mango ?"),
        ("Where is my pear", "Yes, who has the mango"),
    ],
)
def test_a_new_row_is_typed_as_its_source_is(row, typed):
    assert typed_like(row, "Yes, who has the mango?") == typed


def test_the_capital_of_i_does_not_spread_in_a_lower_case_table():
    texts = {FRUIT: ["I ate a ripe pear today"], TOOL: ["he lost his old blunt saw", "we need that very heavy axe"]}
    assert grow({FRUIT: 1}, lambda _: "Who wants some mango?", texts)[0] == ["who wants some mango"]


def test_only_a_label_made_of_words_is_read_as_words():
    assert [*map(in_words, ["card_arrival", "lostCard", "-1", "B2"])] == ["card arrival", "lost card", "", ""]


def test_names_that_do_not_sort_the_rows_mean_nothing():
    assert screened()[0].meanings == {FRUIT: "fresh fruit", TOOL: "tool"}
    assert screened({FRUIT: TEXTS[TOOL], TOOL: TEXTS[FRUIT]})[0].meanings == {FRUIT: "", TOOL: ""}


SENTENCES = st.lists(st.sampled_from("abcé"), min_size=1, max_size=7).map(" ".join)


@given(SENTENCES, st.lists(SENTENCES, min_size=1, max_size=5))
def test_the_quick_search_for_copies_agrees_with_rouge(text, pool):
    assert CopyFinder(pool).has(text) == (best_rouge_l([text], pool)[0] >= COPY_ROUGE_L - 1e-9)
