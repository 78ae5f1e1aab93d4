"""The rounds of checking, against a writer whose drafts are scripted."""

import pytest

from promptdiffusion import Request
from promptdiffusion.controls.control import Brief
from promptdiffusion.settings import Sampling
from promptdiffusion.writing.checking import CheckedWriter

RECORD = Request(attributes={"name": "Orla", "age": "41"})


class Scripted:
    def __init__(self, write, drafts=1):
        self.orders, self._write, self._drafts = [], write, drafts

    def brief(self, request, seed):
        return Brief.of(request, {})

    def sampling(self, brief):
        return Sampling(drafts=self._drafts)

    def alternatives(self, orders):
        texts = [[self._write(order, number)] for number, order in enumerate(orders, len(self.orders))]
        self.orders += orders
        return texts

    def surprise(self, texts, briefs=None):
        return [float(len(text)) if briefs else 0.0 if "fine" in text else 30.0 for text in texts]

    def guided_fit(self, texts):
        return [0.0] * len(texts)

    def nearness(self, texts, briefs):
        return [float("boiler" in text) for text in texts]


def test_a_good_draft_is_not_drawn_again():
    writer = Scripted(lambda order, number: "Orla is 41.")
    assert CheckedWriter(writer).write([RECORD], [0]) == ["Orla is 41."]
    assert len(writer.orders) == 1


def test_a_miss_is_drawn_again_before_anything_is_forced():
    writer = Scripted(lambda order, number: ["Orla is 14.", "Orla is here.", "Orla is 41."][number])
    assert CheckedWriter(writer).write([RECORD], [0]) == ["Orla is 41."]
    assert [order.forced for order in writer.orders] == [()] * 3
    assert len({order.seed for order in writer.orders}) == 3


def test_a_value_that_no_draft_states_is_forced():
    writer = Scripted(lambda order, number: f"Orla is {' '.join(order.forced) or 'here'}.")
    assert CheckedWriter(writer).write([RECORD], [0]) == ["Orla is 41."]


def test_what_cannot_be_mended_is_named():
    checked = CheckedWriter(Scripted(lambda order, number: "Orla is 41 and lives in Cork."))
    assert checked.misses(checked.write([RECORD], [0])[0], RECORD) == ("adds Cork",)


def test_among_faultless_drafts_the_likeliest_wins():
    writer = Scripted(lambda order, number: ["Orla is aged 41.", "Orla.", "Orla is 41."][number], drafts=3)
    assert CheckedWriter(writer).write([RECORD], [0]) == ["Orla is 41."]


def test_a_draft_that_would_answer_any_prompt_loses_to_a_less_likely_one():
    writer = Scripted(lambda order, number: ["It is fine.", "Fog hides the boats."][number], drafts=2)
    assert CheckedWriter(writer).write([Request(prompt="Describe a harbour.")], [0]) == ["Fog hides the boats."]


def test_a_draft_near_its_examples_beats_a_likelier_one():
    writer = Scripted(lambda order, number: ["My tap drips.", "My boiler drips."][number % 2], drafts=2)
    asked = [Request(examples=["No hot water."]), Request(prompt="Complain.")]
    assert CheckedWriter(writer).write(asked, [0, 0]) == ["My boiler drips.", "My tap drips."]


@pytest.mark.parametrize(
    ("keep", "text"), [([], "Fog hides the boats."), (["tea"], "Fog hides the boats. I like tea.")]
)
def test_a_second_sentence_that_fits_worse_is_dropped_unless_it_is_needed(keep, text):
    writer = Scripted(lambda order, number: "Fog hides the boats. I like tea.", drafts=2)
    assert CheckedWriter(writer).write([Request(prompt="Describe a harbour.", keep=keep)], [0]) == [text]
