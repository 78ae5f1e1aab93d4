"""With the real finder of names, which is downloaded on first use."""

import re

import pytest

from promptdiffusion.model.runtime import Runtime
from promptdiffusion.writing.anonymising import Anonymiser

RUNTIME = Runtime.choose("cpu", "fp32")
PRIVATE = {
    "This is Imogen Achterberg, and my boiler leaks.": ["Imogen", "Achterberg"],
    "my name is oluwaseun adeyemi and i moved": ["oluwaseun", "adeyemi"],
    "ASK DR OKONKWO ABOUT IT": ["OKONKWO"],
    "Write to i.a+home@mail.example or @imo_a.": ["i.a+home", "mail.example", "imo_a"],
    "Ring (0161) 496 - 0731 about card 5105 1051 0510 5100.": ["496 - 0731", "1051 0510"],
    "The card ending in 4471, IBAN GB33 BUKB 2020 1555 5555 55.": ["4471", "1555 5555"],
    "We left 27 Quarry Bank Road, SK9 4LA.": ["Quarry Bank", "SK9 4LA"],
}
PUBLIC = ["Will I get 250 euros by 03/04/2025?", "My Visa card fails in Paris between 9.30 - 17.00."]


@pytest.fixture(scope="module")
def anonymiser():
    return Anonymiser([[text] for text in (*PRIVATE, *PUBLIC)], RUNTIME)


@pytest.mark.parametrize("text", PRIVATE)
def test_details_give_way_to_others_of_their_kind(anonymiser, text):
    (swapped,) = anonymiser.swap([text], 0)
    assert not [detail for detail in PRIVATE[text] if detail.lower() in swapped.lower()]
    assert (swapped.islower(), swapped.isupper(), swapped.count("@")) == (
        text.islower(),
        text.isupper(),
        text.count("@"),
    )
    assert anonymiser.repeats_a_detail(text)
    assert not anonymiser.repeats_a_detail(swapped)


def test_amounts_dates_places_and_brands_stay(anonymiser):
    assert anonymiser.swap(PUBLIC, 0) == PUBLIC


def test_one_detail_has_one_stand_in_throughout_a_row(anonymiser):
    row = ["Imogen rang from 0161 496 0731.", "Call imogen on 0161 496 0731."]
    source, target = anonymiser.swap(row, 0)
    name, number = re.fullmatch(r"(\w+) rang from (0\d{3} \d{3} \d{4})\.", source).groups()
    assert name != "Imogen"
    assert target == f"Call {name.lower()} on {number}."
    assert anonymiser.swap(row, 0) == [source, target] != anonymiser.swap(row, 1)


def test_names_can_be_kept_without_the_numbers():
    text = "Ada Lovelace is on 0161 496 0731."
    (swapped,) = Anonymiser([[text]], RUNTIME, keeps_names=True).swap([text], 0)
    assert swapped.startswith("Ada Lovelace is on 0")
    assert swapped != text
