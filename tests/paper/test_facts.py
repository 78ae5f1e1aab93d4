import pytest

from promptdiffusion import Request
from promptdiffusion.metrics.matching import has_phrase
from promptdiffusion.paper.checks import misses, unchecked
from promptdiffusion.paper.editing import Edit, loses_name
from promptdiffusion.paper.facts import facts_of
from promptdiffusion.paper.own_names import OwnNames
from promptdiffusion.storage import PaperFolder

CATALOGUE = PaperFolder.open().config.catalogue
MILL = "The Mill is a cheap pub with Italian food."


def resolved(**controls):
    return CATALOGUE.resolve(Request(**controls))


@pytest.mark.parametrize(
    ("text", "facts"),
    [
        ("Cotto is near Raja Indian Cuisine.", {"name": "Cotto", "near": "Raja Indian Cuisine"}),
        ("Aromi is near The Rice Boat.", {"name": "Aromi", "near": "The Rice Boat"}),
        ("The Rice Boat is near Avalon.", {"name": "The Rice Boat", "near": "Avalon"}),
        ("It has high prices and is rated low.", {"priceRange": "high", "customer rating": "low"}),
        ("Its rating is high, and it has low prices.", {"customer rating": "high"}),
        ("It is cheap and rated 5 out of 5.", {"priceRange": "cheap", "customer rating": "5 out of 5"}),
        ("No, the world of sports is positive.", {}),
    ],
)
def test_a_value_is_given_to_the_right_field(text, facts):
    assert facts_of(text, CATALOGUE) == list(facts.items())


def test_an_edit_keeps_the_other_facts_and_avoids_the_old_value():
    request = resolved(edit=MILL, attributes={"food": "french"}, avoid={"priceRange": "cheap"})
    full = Edit.of(request, CATALOGUE).in_full(request, CATALOGUE)
    assert full.attributes == {"name": "The Mill", "eatType": "pub", "food": "French"}
    assert full.avoid == {"priceRange": ("cheap",), "food": ("Italian",)}


def test_prose_is_not_read_as_a_record():
    request = resolved(edit="Burger King reported high profits.")
    full = Edit.of(request, CATALOGUE).in_full(request, CATALOGUE)
    assert (full.attributes, full.like) == ({}, request.edit)


@pytest.mark.parametrize(
    ("controls", "found"),
    [
        ({"attributes": {"food": "Italian", "familyFriendly": "no"}, "length": 12, "keep": "cheap pub"}, ()),
        ({"attributes": {"food": "French"}, "length": 13}, ("food=French", "length 13")),
        ({"avoid": {"eatType": ["pub", "restaurant"]}, "keep": "Cheap"}, ("not eatType=pub", "keep Cheap")),
        (
            {"attributes": {"name": "The Mill", "eatType": "pub", "food": "Italian"}, "only": True},
            ("not priceRange=cheap",),
        ),
        ({"edit": MILL, "attributes": {"food": "French"}}, ("food=French", "not food=Italian")),
        ({"avoid": {"food": "Italian"}, "keep": "Italian food"}, ()),
    ],
)
def test_misses_name_each_control_that_fails(controls, found):
    assert misses(MILL, resolved(**controls), CATALOGUE) == found


def test_a_value_of_another_field_does_not_count():
    request = resolved(attributes={"priceRange": "high", "food": "Indian"})
    assert misses("It has a high rating, near Raja Indian Cuisine.", request, CATALOGUE) == (
        "priceRange=high",
        "food=Indian",
    )


def test_an_edit_knows_when_it_would_lose_a_name():
    text, changes = "Luigi's is a cheap pub.", {"food": "French"}
    requests = [(text, changes), (text, changes | {"name": "Luigi's"}), (MILL, changes), (text, {"topic": "world"})]
    assert [loses_name(resolved(edit=t, attributes=a), CATALOGUE) for t, a in requests] == [True, False, False, False]


def test_classes_and_tags_are_named_as_unchecked():
    request = resolved(attributes={"sentiment": "positive", "domain": "movies"}, pos="NOUN " * 12)
    assert unchecked(request, CATALOGUE) == {"sentiment", "POS tags"}


def test_a_phrase_counts_only_as_spelt_and_whole():
    assert [has_phrase("A pub's (£5) menu.", p) for p in ("pub", "(£5)", "menu.", "men", "ub", "Pub")] == [
        1,
        1,
        1,
        0,
        0,
        0,
    ]


def test_own_names_go_in_as_placeholders_and_come_back_as_plain_text():
    name = r"Xan \1 & Sons"
    request = resolved(attributes={"name": name, "near": "Zed"}, keep=f"at {name}", length=20)
    names = OwnNames(request, CATALOGUE)
    hidden = names.hidden(request)
    assert (hidden.attributes, hidden.keep, hidden.length) == ({"name": "Zed", "near": "Xan"}, ("at Zed",), 16)
    assert names.restored("Zed's is near Xan, not Xanadu.") == f"{name}'s is near Zed, not Xanadu."
