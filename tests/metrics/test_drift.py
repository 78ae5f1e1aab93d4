import pytest

from promptdiffusion.metrics.drift import drifts
from promptdiffusion.metrics.exact import exact_strings, misplaced


@pytest.mark.parametrize(
    ("source", "text", "kept"),
    [
        ("Acme will not cut jobs.", "Acme did not cut jobs.", "the same time"),
        ("You can ring me at home.", "I can ring you at home.", "the same people, in the same roles"),
        ("We raised the price.", "The price was raised.", "the same people, in the same roles"),
        ("Should dogs be allowed in?", "Are dogs allowed in?", "what should be done"),
        ("Why does he ask me, not her?", "Why doesn't he ask me and her?", "each negation in its place"),
        ("The clinic is not open at lunch.", "There is no open clinic at lunch.", None),
        ("It is a sea snail, a small animal.", "It is an animal.", "all that the text says"),
        ("Is the shop open?", "The shop is open.", "a question"),
        ("Thanks for the seats #Friday", "Thanks for the seats to #Friday", "the closing hashtags apart"),
        ("Drivers don't know the rule.", "Drivers do not realise the rule.", None),
        ("What should I eat?", "What can I eat?", None),
    ],
)
def test_a_rewording_keeps_what_a_judge_of_entailment_overlooks(source, text, kept):
    assert [*drifts(text, source)] == [kept] * bool(kept)


def test_exact_strings_are_found_whole():
    text = "Hi {name}, ask @li_2 or Ana Ruiz to run `make init` at 7:30 pm for $1,249.50 😍 on https://a.org/b?c=4."
    expected = ["{name}", "@li_2", "Ana Ruiz", "`make init`", "7:30 pm", "$1,249.50", "😍", "https://a.org/b?c=4"]
    assert exact_strings(text) == expected


@pytest.mark.parametrize(
    ("source", "text", "is_right"),
    [
        ("It rose from $5 to $9.", "It went up to $9 from $5.", True),
        ("It rose from $5 to $9.", "It went up from $9 to $5.", False),
        ("Pay the bill by Friday.", "On Friday, pay the bill.", False),
        ("Pay the bill by Friday.", "By Friday, pay the bill.", True),
        ("It is for people over 18.", "It is for people of 18.", False),
        ("Then Ana paid Omar.", "Then Omar paid Ana.", False),
        ("Use code X41 now.", "Use X41, the code X41, now.", False),
    ],
)
def test_an_exact_string_stands_once_in_its_own_role(source, text, is_right):
    assert (not [*misplaced(text, source)]) == is_right
