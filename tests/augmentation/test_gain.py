import numpy
import pandas
import pytest

from promptdiffusion import PromptDiffusionError
from promptdiffusion.augmentation.gain import Gain, hold_out
from promptdiffusion.data.corpus import LabelledText
from promptdiffusion.data.own_table import OwnTable, Reading


def rows(**texts):
    return [LabelledText(text, {}, {"kind": kind}) for kind, own in texts.items() for text in own]


TRAIN = rows(fruit=["a ripe pear", "a sour plum"], tool=["a blunt saw", "a heavy axe"])
TEST = rows(fruit=["a mango"] * 30, tool=["a chisel"] * 30)


def by_first_letter(texts):
    return numpy.array([[text.split()[-1][0] in "pm", text.split()[-1][0] in "sac"] for text in texts], dtype=float)


def test_new_words_under_the_right_label_help_only_the_classifier_that_lacked_them():
    gain = Gain.measure("kind", TRAIN, rows(fruit=["a ripe mango"], tool=["a blunt chisel"]), TEST, by_first_letter)
    assert (set(gain.accuracy_before), set(gain.accuracy_after), set(gain.macro_f1_after)) == ({50}, {100}, {100})
    assert (gain.change, gain.advice) == (50, "use the grown table")
    assert 5 < gain.margin < 13
    assert gain.encoder.change == 0
    assert "Sentence encoder: the change is within chance, so keep the original table." in gain.lines()


def test_it_says_when_the_new_rows_did_harm():
    gain = Gain.measure("kind", TRAIN, rows(tool=["a mango"], fruit=["a chisel"]), TEST, by_first_letter)
    assert "TF-IDF: the new rows did harm, so keep the original table." in gain.lines()


def test_what_copies_of_the_rows_would_also_give_is_no_gain():
    train = rows(fruit=["a pear"], tool=["a pear", "a pear", "an axe"])
    test = rows(fruit=["a pear"] * 9, tool=["an axe"])
    gain = Gain.measure("kind", train, rows(fruit=["a pear"] * 8), test, by_first_letter).encoder
    assert (gain.accuracy_before, gain.accuracy_duplicated, gain.accuracy_after, gain.change) == ([10], [100], [100], 0)


def test_a_held_out_text_leaves_no_twin_behind_and_no_label_is_emptied():
    frame = pandas.DataFrame({"text": [*"abcdefgh", *"ABCDEFGH", "z"], "label": [*"x" * 8, *"y" * 8, "alone"]})
    kept, held = hold_out(OwnTable.read(frame, Reading()), 0.3, 0)
    left = {text.text.lower() for text in kept.texts.values()}
    assert held
    assert "z" in left
    assert not left & {text.text.lower() for text in held}


def test_generated_rows_are_never_held_out():
    frame = pandas.DataFrame({"text": [*"abcd"], "label": [*"xxyy"], "generated": [False, True] * 2})
    with pytest.raises(PromptDiffusionError, match="has generated rows"):
        hold_out(OwnTable.read(frame, Reading()), 0.5, 0)
