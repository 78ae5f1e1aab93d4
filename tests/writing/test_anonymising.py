"""With the real finder of names, which is downloaded on first use."""

import re

import pytest

from promptdiffusion.data.own_table import OwnTable, Reading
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
    "My account number is: 482913 and my pin's 7316, cvv 904.": ["482913", "7316", "904"],
    "Order 665102. Where is 665102?": ["665102"],
    "It is 482913 again.": ["482913"],
    "Not 350 5th Avenue but 42 W. Elm Drive": ["350 5th", "Elm"],
    "my name is mark and i live at 9 alder close": ["mark", "alder"],
}
PUBLIC = [
    "Will I get 250 euros by 03/04/2025?",
    "My Visa card fails in Paris between 9.30 - 17.00.",
    "My 2 TB hard drive and my RTX4090 failed.",
    "I want 2 tickets one way, and to order 250 napkins.",
    "my name is different on my card",
    "MS Teams lags by 200 ms and I saw the dr yesterday.",
]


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
    row = ["Imogen rang from 0161 496 0731.", "Call imogen on 01614960731."]
    source, target = anonymiser.swap(row, 0)
    name, number = re.fullmatch(r"(\w+) rang from (0\d{3} \d{3} \d{4})\.", source).groups()
    assert name != "Imogen"
    assert target == f"Call {name.lower()} on {number.replace(' ', '')}."
    assert anonymiser.swap(row, 0) == [source, target] != anonymiser.swap(row, 1)


def test_names_can_be_kept_without_the_numbers():
    text = "Ada Lovelace is on 0161 496 0731."
    (swapped,) = Anonymiser([[text]], RUNTIME, keeps_names=True).swap([text], 0)
    assert swapped.startswith("Ada Lovelace is on 0")
    assert swapped != text


def test_a_marked_detail_keeps_its_mark_and_loses_what_it_stood_for(tmp_path):
    (tmp_path / "nlu.yml").write_text(
        "nlu:\n- intent: inform\n  examples: |\n    - my card ending [4821](card)\n"
        '    - ring [07700 900123]{"entity": "phone", "value": "+447700900123"}\n'
        '    - ring [the office]{"entity": "phone", "value": "+447700900456"}\n'
    )
    own = OwnTable.read(tmp_path / "nlu.yml", Reading())
    swapped = Anonymiser.of(own, Reading(keep_names=True), RUNTIME).swap_in(own, 0)
    assert len(swapped.entities) == 3
    for row, (entity,) in swapped.entities.items():
        assert entity.value in swapped.texts[row].text
        assert not re.search("4821|900123|900456", f"{entity.value} {entity.span_at(0)}")
