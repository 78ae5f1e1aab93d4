import re
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from promptdiffusion.augmentation.labels import Source
from promptdiffusion.augmentation.slots import Slots
from promptdiffusion.data.entities import Entity


def row(text, **values):
    return Source(text, (), entities=[Entity(slot, value) for slot, value in values.items()])


TRIP = row("A bus from Leeds to York on Friday.", origin="Leeds", goal="York", day="Friday")
SLOTS = Slots([TRIP, row("Ely to St Ives, on the 3rd", origin="Ely", goal="St Ives", day="the 3rd")])


def test_entities_are_found_wherever_a_draft_has_them():
    placed = SLOTS.find("On Friday I go to york from Leeds.", TRIP)
    assert [(at, own.slot, own.value) for at, own in placed] == [
        (3, "day", "Friday"),
        (18, "goal", "york"),
        (28, "origin", "Leeds"),
    ]


@pytest.mark.parametrize(
    "draft",
    [
        "A bus from Leeds to York.",
        "A bus from Leeds to Yorkshire on Friday.",
        "A bus from York to Leeds on Friday.",
        "Friday, a bus from Leeds to York on Friday.",
        "A bus from Leeds to York via Ely on Friday.",
        "A bus from Leeds to York on Friday at 9pm.",
        "A bus from Leeds York on Friday.",
    ],
)
def test_a_draft_that_loses_doubles_turns_or_adds_an_entity_is_unfit(draft):
    assert SLOTS.find(draft, TRIP) is None


@given(st.integers(), st.sampled_from(["On the Friday, from Leeds to York?", "café trip from leeds to york, friday"]))
def test_offsets_are_right_whatever_values_are_drawn(seed, draft):
    text, placed = SLOTS.vary(draft, SLOTS.find(draft, TRIP), Random(seed))
    assert sorted(own.slot for _, own in placed) == ["day", "goal", "origin"]
    assert all(text[at:].startswith(own.value) for at, own in placed)
    assert "the the" not in text
    assert text.islower() == draft.islower()


def test_values_vary_beyond_those_of_the_table():
    drawn = [SLOTS.vary(TRIP.text, SLOTS.find(TRIP.text, TRIP), Random(seed))[1] for seed in range(20)]
    assert {placed[1][1].value for placed in drawn} == {"York", "St Ives"}
    assert len({placed[2][1].value for placed in drawn}) > 5


def varied(source, *others):
    slots = Slots([source, *others])
    return [slots.vary(source.text, slots.find(source.text, source), Random(seed)) for seed in range(60)]


def test_slots_share_values_only_if_they_are_of_one_kind():
    source = row("Sam flies from Oslo", user_name="Sam", origin_city="Oslo")
    drawn = varied(source, row("Dune, to Rome", movie_name="Dune", toCity="Rome"))
    assert {(own.slot, own.value) for _, placed in drawn for _, own in placed} == {
        ("user_name", "Sam"),
        ("origin_city", "Oslo"),
        ("origin_city", "Rome"),
    }


def test_a_date_is_near_only_if_the_table_has_such_dates_and_the_words_before_it_allow():
    born = [text for text, _ in varied(row("I was born on the 5th of June", date="5th of June"))]
    assert all(re.fullmatch(r"I was born on the \d+\w\w of [A-Z]\w+", text) for text in born)
    said = {word for text, _ in varied(row("Come next Friday", date="next Friday")) for word in text.split()}
    assert {"tomorrow", "next", "of"} <= said
    after_on = varied(row("Come on Friday this week", date="Friday this week"))
    assert not [text for text, _ in after_on if re.search("on (to|next)", text)]
    assert all(text.endswith("day") for text, _ in varied(row("Closed on Friday", day="Friday")))


def test_a_time_takes_other_forms_in_the_same_half_of_the_day():
    times = {placed[0][1].value for _, placed in varied(row("Dinner at 7 pm", time="7 pm"))}
    assert all(re.search(r"pm$|evening$|^(1[7-9]|2[01]):", time) for time in times)
    assert any("half past" in time for time in times)


def test_a_name_with_a_day_or_a_number_in_it_stays_whole():
    source = row(
        "iPhone 12 at gate A tomorrow for Black Friday",
        item="iPhone 12",
        gate="gate A",
        day="tomorrow",
        sale="Black Friday",
    )
    for text, placed in varied(source):
        assert re.fullmatch("iPhone 12 at gate A .* for Black Friday", text)
        assert all(text[at:].startswith(own.value) for at, own in placed)
