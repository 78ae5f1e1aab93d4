import pytest

from promptdiffusion import PromptDiffusionError, Request
from promptdiffusion.controls import facts, faults_of, fill, prompt_for
from promptdiffusion.controls.catalogue import OpenCatalogue
from promptdiffusion.controls.control import Brief
from promptdiffusion.controls.instruction import in_first_person
from promptdiffusion.metrics.claims import respelt
from promptdiffusion.metrics.exact import exact_strings

CLASSES = {"sentiment": ("negative", "positive"), "topic": ("sports", "world")}
KETTLE = {"product": "Aero 2", "capacity": "1.7 l", "price": "$39"}


def brief(**controls):
    return Brief.of(Request(**controls), CLASSES)


def misses(text, **controls):
    return [fault.description for fault in faults_of(text, brief(**controls)) if fault.is_miss]


def test_controls_combine_in_one_prompt():
    attributes = {"sentiment": "negative", "batteryLife": "2 hours", "waterproof": True}
    assert prompt_for(brief(prompt="Review a torch.", attributes=attributes, keep=["dim"], length=12)) == (
        "Request: Review a torch. The sentiment is negative. "
        "State only these facts: battery life = 2 hours; waterproof = yes. Use these words: dim. Write 12 words."
    )


def test_a_topic_is_a_class_alone_and_a_fact_in_a_record():
    assert brief(attributes={"topic": "sports"}).labels == {"topic": "sports"}
    assert brief(attributes={"topic": "sports", "room": "B2"}).facts == {"topic": "sports", "room": "B2"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The Aero 2 holds 1.7 l and costs $39.", []),
        ("The Aero 2 holds 1.7l and costs $39.", []),
        ("The Aero 2 holds 1.7 l.", ["price=$39"]),
        ("The Aero 2 holds 1.7 l and costs $39.99.", ["price=$39", "adds 39.99"]),
        ("The Aero 2 holds 11.7 l and costs $39.", ["capacity=1.7 l", "adds 11.7"]),
        ("The Aero 2 by Bosch holds 1.7 l and costs $39.", ["adds Bosch"]),
        ("The Aero 2 holds 1.7 l, costs $39 and has three settings.", ["adds 3"]),
    ],
)
def test_a_record_is_stated_whole_and_nothing_is_added(text, expected):
    assert misses(text, attributes=KETTLE) == expected


def test_inventing_allows_details_and_still_needs_every_value():
    assert misses("The Aero 2 by Bosch holds 1.7 l and has 3 settings.", attributes=KETTLE, only=False) == ["price=$39"]


@pytest.mark.parametrize(
    ("value", "text", "is_met"),
    [
        ("yes", "The flat has parking.", True),
        ("yes", "The flat has no parking.", False),
        ("no", "Parking isn't available.", True),
        ("no", "It has parking, but no lift.", False),
        ("no", "It is a flat.", False),
    ],
)
def test_a_yes_or_a_no_is_stated_the_right_way_round(value, text, is_met):
    assert (not misses(text, attributes={"has_parking": value})) == is_met


@pytest.mark.parametrize(
    ("value", "text", "is_met"),
    [("3", "It has three.", True), ("20-25", "It has 2025.", False), ("90 (kelvins)", "It is 90 kelvins.", True)],
)
def test_a_value_may_change_its_form_and_not_its_meaning(value, text, is_met):
    assert (not misses(text, attributes={"size": value})) == is_met


def test_a_long_record_is_split_with_its_subject_in_each_part():
    record = {f"field {number}": str(number) for number in range(12)} | {"name": "Orla"}
    parts = facts.in_parts(record)
    assert all(part["name"] == "Orla" and len(part) <= facts.MOST_FACTS for part in parts)
    assert [field for part in parts for field in part if field != "name"] == [*record][:-1]


def test_an_edit_keeps_exact_strings_and_negations():
    source = "We won't send {order_id} to Ana Ruiz for $5.20."
    assert exact_strings(source) == ["{order_id}", "Ana Ruiz", "$5.20"]
    assert misses("For $5.20, we will not post {order_id} to Ana Ruiz.", edit=source) == []
    assert "the text's negations" in misses("For $5.20, we will post {order_id} to Ana Ruiz.", edit=source)
    assert "keep {order_id}" in misses("For $5.20, we will not post it to Ana Ruiz.", edit=source)


@pytest.mark.parametrize("written", ["We ran home", "We ran home."])
def test_a_missing_sentence_ends_before_the_next(written):
    template = "It rained. ___ Soon it was dark."
    assert "___. Soon" in prompt_for(brief(fill=template))
    assert fill.filled(written, template) == "It rained. We ran home. Soon it was dark."
    assert [len(faults_of(fill.filled(own, template), brief(fill=template))) for own in (written, "We ran, and")] == [
        0,
        1,
    ]


def test_examples_may_not_be_copied_and_lengths_have_a_tolerance():
    assert misses("My boiler makes a noise!", examples=["My boiler makes a noise."]) == ["no copy of an example"]
    assert [misses("It is six words long.", length=length) for length in (8, 9)] == [[], ["length 9"]]


def test_repeats_and_echoes_only_make_another_draft_preferable():
    faults = faults_of("Write a note to the the baker.", brief(prompt="Write a note for me."))
    assert [(fault.description, fault.is_miss) for fault in faults] == [
        ("echoes the prompt", False),
        ("repeats the", False),
    ]


def test_filling_leaves_the_rest_as_it_was_typed():
    assert fill.filled(r"late | \1 back", "It  came ___,\nso ____") == "It  came late,\nso \\1 back"
    assert misses(fill.filled("late", "It came ___, so ___"), fill="It came ___, so ___") == ["a filling for each gap"]


@pytest.mark.parametrize(
    ("controls", "message"),
    [
        ({"length": 500}, "nearest valid length is 82"),
        ({"attributes": {"Size": "S", "size": "M"}}, "two values"),
        ({"attributes": {"size": "S"}, "avoid": {"size": "s"}}, "both set and avoided"),
        ({"weights": {"size": 2}}, "no value"),
        ({"prompt": "word " * 201}, "over 200 words"),
    ],
)
def test_a_request_that_cannot_work_is_refused_before_writing(controls, message):
    with pytest.raises(PromptDiffusionError, match=message):
        OpenCatalogue(CLASSES).resolve(Request(**controls))


@pytest.mark.parametrize(
    ("facts", "text", "is_met"),
    [
        ({"gluten-free": "yes"}, "The bread contains gluten.", False),
        ({"gluten-free": "yes"}, "The bread is gluten-free.", True),
        ({"gluten free": "no"}, "The bread is not gluten free.", True),
        ({"contains nuts": "no"}, "The bread is nut-free.", True),
        ({"contains soya": "no"}, "The bread is free from soya.", True),
        ({"gluten free": "yes", "nut free": "yes"}, "It is gluten-free and contains nuts.", False),
        ({"dishwasher safe": "yes", "microwave safe": "yes"}, "It is dishwasher safe.", False),
        ({"full time": "yes"}, "She works part-time.", False),
        ({"vaccinated": "no", "neutered": "no"}, "He is neither vaccinated nor neutered.", True),
        ({"pets": "yes"}, "It is a non-smoking hotel for pets.", True),
        ({"familyFriendly": "no"}, "It is a non family-friendly pub.", True),
        ({"role": "manager", "is manager": "yes"}, "She is a manager.", True),
        ({"state": "IN"}, "She works in town.", False),
        ({"email": "ana_li@example.org"}, "Write to ana-li@example.org.", False),
        ({"temperature": "5 degrees"}, "It is -5 degrees.", False),
        ({"language": "C"}, "It is in C++.", False),
        ({"rent": "$1200"}, "The rent is $1,200.", True),
        ({"LinkedIn": "anali"}, "Her LinkedIn is anali.", True),
        ({"breed": "beagle"}, "It is a beagle with twenty toys.", False),
        ({"breed": "beagle"}, "It is a beagle. Rufus is its brother.", False),
    ],
)
def test_what_a_rule_could_easily_misjudge(facts, text, is_met):
    assert (not misses(text, attributes=facts)) == is_met


def test_only_a_value_is_respelt_and_never_a_word_like_it():
    assert respelt("The zenbook is in stock, with no case.", ["ZenBook", "IN", "NO"]) == (
        "The ZenBook is in stock, with no case."
    )


@pytest.mark.parametrize(
    ("controls", "text", "expected"),
    [
        ({"edit": "Sales fell to $340 million."}, "Sales dropped to $340.", ["keep $340 million"]),
        ({"edit": "Maria has three cats."}, "The woman has three cats.", ["keep Maria"]),
        ({"edit": "Call Ana Smith\nHR will confirm."}, "Ring Ana Smith\nHR will confirm.", []),
        ({"edit": "See you on Monday.", "prompt": "change Monday to Friday"}, "See you on Friday.", []),
        ({"keep": ["tram"]}, "Tramways run here.", ["keep tram"]),
        ({"keep": ["tram"]}, "Hurry! Tram doors close.", []),
        ({"avoid": {"parking": "yes"}}, "It has parking.", ["not parking=yes"]),
        ({"avoid": {"wifi": "no"}}, "There is no fee.", []),
    ],
)
def test_what_must_stay_and_what_must_not(controls, text, expected):
    assert misses(text, **controls) == expected


@pytest.mark.parametrize(
    ("template", "text"),
    [
        ("It came ___, so I left.", "It came too late, so I left."),
        ("It came ___ and I left.", "It came too late and I left."),
        ("It came ___", "It came too late."),
        ("It came ___ I left.", "It came too late. I left."),
    ],
)
def test_a_filling_does_not_double_the_punctuation(template, text):
    assert fill.filled("too late.", template) == text


@pytest.mark.parametrize(
    ("text", "repeats"),
    [("He was rude and rude.", 1), ("Bring a rug and a rug.", 1), ("It got colder and colder, again and again.", 0)],
)
def test_a_word_that_is_joined_to_itself_is_a_repeat(text, repeats):
    assert len(faults_of(text, brief(prompt="Say something."))) == repeats


@pytest.mark.parametrize(
    ("text", "found"),
    [("Oak Inn is an Oak Inn in Cork.", ["repeats Oak Inn"]), ("Oak Inn is open. Find Oak Inn in Cork.", [])],
)
def test_a_subject_may_be_named_again_only_in_another_sentence(text, found):
    faults = faults_of(text, brief(attributes={"name": "Oak Inn", "city": "Cork"}))
    assert [fault.description for fault in faults] == found


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("A crowded train has crowded seats.", ["says crowded twice"]),
        ("The train is crowded. A later train is not.", []),
        ("Bring your coat and your hat.", []),
    ],
)
def test_a_word_twice_in_a_sentence_makes_another_draft_preferable(text, found):
    faults = faults_of(text, brief(prompt="Say something."))
    assert [(fault.description, fault.is_miss) for fault in faults] == [(own, False) for own in found]


@pytest.mark.parametrize(
    ("prompt", "changed"),
    [
        ("Tell your vet that you are late.", "Tell my vet that I am late."),
        ("Thank Al for lending you his van.", "Thank Al for lending me his van."),
        ('Tell your fans "your tickets are here".', 'Tell my fans "your tickets are here".'),
        ("Can you write a thank you note?", None),
        ("Explain why you should floss.", None),
        ("Tell my client: your order is ready.", None),
    ],
)
def test_a_prompts_you_becomes_i_only_where_it_is_the_writer(prompt, changed):
    assert in_first_person(prompt) == (changed or prompt)
