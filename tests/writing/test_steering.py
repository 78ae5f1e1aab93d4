import pytest
import torch

from promptdiffusion import PromptDiffusionError, Settings
from promptdiffusion.writing.steering import Classifier, details_of, fit_of, typical_rows

TEXTS = [f"{kind} {size} {number}" for kind in ("cat", "dog") for size in ("big", "small") for number in range(3)]


def encode(texts):
    return torch.tensor([[[20.0 * ("cat" in text), 20.0 * ("big" in text)]] for text in texts])


def classifier(word):
    return Classifier.fit(encode, TEXTS, [text.split()[word] for text in TEXTS])


def test_guides_combine_by_their_weights():
    plans = encode(["cat small", "dog big", "cat big"])[:, 0]
    fits = [fit_of([classifier(0).towards("Cat", own), classifier(1).towards("big")], plans) for own in (3, 0.3)]
    assert [fit.argsort().tolist() for fit in fits] == [[1, 0, 2], [0, 1, 2]]


def test_the_rows_that_are_shown_have_every_label():
    rows = typical_rows([classifier(0).towards("dog"), classifier(1).towards("small")])
    assert rows == [f"dog small {number}" for number in range(3)]


def test_names_and_numbers_of_the_shown_rows_are_private():
    assert details_of(["Call Ana Ruiz on 555-0142 on Monday about Acme."], ["Acme"]) == ("Ana", "Ruiz", "555-0142")
    assert {"priya", "12"} <= set(details_of(["priya was in room 12"], []))


@pytest.mark.parametrize(
    ("labels", "cause"),
    [(["a"] * 12, "2 to 500 different labels"), (TEXTS, "No two texts share"), (["a", "b"], "12 texts and 2 labels")],
)
def test_labels_that_cannot_steer_are_refused(labels, cause):
    with pytest.raises(PromptDiffusionError, match=cause):
        Classifier.fit(encode, TEXTS, labels)


def test_an_unknown_label_names_the_closest():
    with pytest.raises(PromptDiffusionError, match=r"'dgo'.*dog"):
        classifier(0).towards("dgo")


def test_an_edit_takes_no_guide(tiny):
    guides = [tiny.fit_classifier(TEXTS, [0] * 6 + [1] * 6).towards(1)]
    with pytest.raises(PromptDiffusionError, match="Guides steer new texts"):
        tiny.edit("A cat.", settings=Settings(guides=guides))
