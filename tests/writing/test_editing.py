"""The editor, against scripted drafts and a checker that doubts only what is about tea."""

import pytest

from promptdiffusion import Request
from promptdiffusion.controls.control import Brief
from promptdiffusion.settings import Sampling
from promptdiffusion.writing.editing import layout
from promptdiffusion.writing.editing.disguise import Disguise
from promptdiffusion.writing.editing.editor import Editor
from promptdiffusion.writing.editing.variants import in_form_of, with_value


class Scripted:
    def __init__(self, write):
        self._write = write

    def brief(self, request, seed):
        return Brief.of(request, {})

    def sampling(self, brief):
        return Sampling()

    def alternatives(self, orders):
        return [self._write(order.brief.request.edit) for order in orders]

    def surprise(self, texts):
        return [0.0] * len(texts)

    def entailed(self, premises, claims):
        return [0.1 if "tea" in premise + claim else 0.99 for premise, claim in zip(premises, claims, strict=True)]

    def odds(self, premises, claims, verdict):
        return [0.0] * len(premises)

    def forget(self):
        pass


def edited(write, n=1, *, is_checking=True, **controls):
    scripted = Scripted(write)
    return Editor(scripted, scripted, is_checking=is_checking).edit([Request(**controls)], [0], n)[0]


@pytest.mark.parametrize("is_checking", [True, False])
def test_headings_list_marks_code_and_line_breaks_stay(is_checking):
    source = "## A big list\n\n- One big box.\n2. A big bag.\n```\nthe big = code\n```"
    edit = edited(lambda text: [text.replace("big", "large")], edit=source, is_checking=is_checking)
    assert edit.versions == ["## A big list\n\n- One large box.\n2. A large bag.\n```\nthe big = code\n```"]


def test_a_strength_of_zero_is_an_exact_copy():
    source = "Loved  it 😍 thanks @film_fan22\n\tfor 2.14.7"
    assert edited(lambda text: ["Something else."], edit=source, strength=0).versions == [source]


def test_a_long_text_loses_nothing():
    source = " ".join(f"Box {number} is very big." for number in range(300))
    edit = edited(lambda text: [text.replace("very big", "huge")], edit=source)
    assert edit.versions == [source.replace("very big", "huge")]


@pytest.mark.parametrize(
    "draft",
    [
        "Profits dropped to $450 million, and it will not shed jobs.",
        "Profits dropped to $340 million, and it will shed jobs.",
        "Profits dropped to $340 million, and it will not shed 4 jobs.",
        "Profits at Acme dropped to $340 million, and it will not shed jobs.",
        "Profits dropped to $340 million, and it will not shed tea.",
    ],
)
def test_a_draft_that_changes_the_meaning_loses_to_a_later_one_or_to_the_source(draft):
    source = "Profits fell to $340 million, and it will not cut jobs."
    right = "Profits dropped to $340 million, and it will not shed jobs."
    assert edited(lambda text: [draft, right], edit=source).versions == [right]
    assert edited(lambda text: [draft], edit=source).versions == [source]


def test_versions_all_differ_and_may_be_fewer_than_asked():
    drafts = ["The box is huge.", "the box is huge", "The crate is big.", "The box is big."]
    assert edited(lambda text: drafts, 5, edit="The box is big.").versions == ["The box is huge.", "The crate is big."]


def test_an_instruction_leaves_the_other_sentences_word_for_word():
    source = "The report is late.  Send it now. I fly at 6."
    edit = edited(lambda text: [f"Please {text.lower()}"], edit=source, prompt="make it polite")
    assert (edit.versions, edit.misses) == (["The report is late.  Please send it now. I fly at 6."], [])


@pytest.mark.parametrize(
    ("source", "swapped", "kept"),
    [
        ("Send me the report.", "I'll send you the report, please.", "Could you send me the report?"),
        ("Send me the report.", "Please let me send you the report.", "Please send me the report."),
        ("Fix the gate now.", "I will fix the gate now, thank you.", "Please fix the gate now."),
        ("Pay us by noon.", "Please note that we'll pay by noon.", "Would you pay us by noon?"),
    ],
)
def test_a_change_of_tone_keeps_who_is_to_do_what(source, swapped, kept):
    assert edited(lambda text: [swapped, kept], 2, edit=source, prompt="make it polite").versions == [kept]


def test_an_insult_is_not_just_struck_out_where_that_breaks_the_sentence():
    drafts = ["We are watching your.", "We are watching you all."]
    assert edited(lambda text: drafts, edit="We are watching your ass.", prompt="non-toxic").versions == drafts[1:]


def test_a_sentence_that_could_not_be_changed_is_named():
    edit = edited(lambda text: ["This is damn slow."], edit="It is damn slow.", prompt="make it non-toxic")
    assert (edit.versions, edit.misses) == (["It is damn slow."], ["could not change 'It is damn slow.'"])


def test_unspellable_strings_come_back_as_typed():
    text = "Zoë sent {order_id} to ana@x.org and `make init` to Zoë."
    disguise = Disguise.of(text)
    assert disguise.put_on(text).isascii() and not set(disguise.put_on(text)) & set("{`")
    assert disguise.taken_off(disguise.put_on(text)) == text


def test_a_wrapped_sentence_is_one_sentence_and_stays_wrapped():
    text = "This sentence runs on over the end of\nits first line."
    assert layout.sentences(text) == [(0, len(text))]
    assert layout.replaced(text, {(0, len(text)): "This one goes past the end of line one."}).count("\n") == 1


def test_a_draft_is_typed_as_its_source_is():
    assert in_form_of("i need a cab #late", "I want a taxi.") == "i want a taxi #late"
    assert with_value("It is a Thai pub.", (8, 12), "Irish", "food") == "It is an Irish pub."
    assert with_value("It has 3 bedrooms.", (7, 8), "1", "bedrooms") == "It has 1 bedroom."


def test_what_is_not_prose_is_not_edited_and_short_lines_stay_apart():
    text = "A title\n====\nkettle | boils fast\n\n    x = run(a)\na) Buy milk at the shop\nwalk the dog in the park"
    assert [text[slice(*span)] for span in layout.sentences(text)] == [
        "Buy milk at the shop",
        "walk the dog in the park",
    ]


@pytest.mark.parametrize(
    ("source", "prompt", "draft"),
    [
        ("Take two tablets twice a day.", None, "Swallow two tablets a day."),
        ("Please wait 5 minutes.", None, "Kindly hold on for 5 hours."),
        ("I need it on the 13th of this month.", None, "I want it on the 13th this month."),
        ("Get a cab at 6 in the evening.", None, "Call a taxi at 6 tonight."),
        ("Book the flat from 6 June.", None, "Reserve the flat on 6 June."),
        ("It costs € 40.", None, "The price is £ 40."),
        ("It is **vital** to lock up.", None, "Locking up is vital."),
        ("You may return shoes if they are unworn and boxed.", "shorter", "You may return shoes if boxed."),
        ("Add shitake and a jerk chicken thigh.", "non-toxic", None),
    ],
)
def test_an_amount_a_condition_markup_or_a_harmless_word_is_never_lost(source, prompt, draft):
    drafts = [draft] if draft else [source, "Add a chicken thigh."]
    assert edited(lambda text: drafts, edit=source, prompt=prompt).versions == [source]
