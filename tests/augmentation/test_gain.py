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


def test_new_words_under_the_right_label_are_a_gain():
    gain = Gain.measure("kind", TRAIN, rows(fruit=["a ripe mango"], tool=["a blunt chisel"]), TEST)
    assert (set(gain.accuracy_before), set(gain.accuracy_after), set(gain.macro_f1_after)) == ({50}, {100}, {100})
    assert not any("harm" in line or "chance" in line for line in gain.lines())


def test_it_says_when_the_new_rows_did_harm():
    gain = Gain.measure("kind", TRAIN, rows(tool=["a mango"], fruit=["a chisel"]), TEST)
    assert "did harm on these rows: accuracy and macro-F1 fell" in "".join(gain.lines())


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
