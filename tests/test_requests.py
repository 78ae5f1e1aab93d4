import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st

from promptdiffusion import PromptDiffusionError, Request
from promptdiffusion.paper.catalogue import Catalogue, Domain

FIELDS = {"eatType": ("coffee shop", "pub"), "near": ("Café Nord",), "familyFriendly": ("no", "yes")}
CATALOGUE = Catalogue(
    fields=FIELDS | {"domain": ("films", "pubs"), "mood": ("glad",)},
    domains={
        "pubs": Domain(fields=tuple(FIELDS), has_records=True, min_words=3, max_words=12),
        "films": Domain(fields=("mood",), has_records=False, min_words=8, max_words=20),
    },
    placeholders={"near": "Xan"},
)


def resolve(request, **options):
    return CATALOGUE.resolve(Request.parse(request), **options)


def test_spelling_is_the_models_own():
    given = {"Attributes": {"EAT_TYPE": " Coffee Shop", "near": "cafe nord", "family friendly": False}}
    assert resolve(given).attributes == {"eatType": "coffee shop", "near": "Café Nord", "familyFriendly": "no"}


def test_tags_come_as_a_list_or_a_string():
    assert resolve({"pos": "det, noun punct"}) == resolve({"pos": ["DET", "NOUN", "PUNCT"], "length": None})


def test_the_constructor_raises_our_own_one_line_error():
    with pytest.raises(PromptDiffusionError, match=r"^pos: 'NOUNS' is not a POS tag; did you mean 'NOUN'\?$"):
        Request(pos=["NOUNS"])


def test_an_unknown_value_runs_only_when_allowed():
    assert resolve({"attributes": {"eattype": "bar"}}, allow_unknown=True).attributes == {"eatType": "bar"}


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"attributes": {"eatTipe": "pub"}}, "did you mean 'eatType'"),
        ({"attributes": {"eatType": "pubs"}}, "closest known values are 'pub'"),
        ({"attributes": {"eatType": "pub", "EATTYPE": "coffee shop"}}, "two values"),
        ({"attributes": {"eatType": " "}}, "a value of 1 to"),
        ({"pos": ["DET", "NOUNS", "PUNCT"]}, "did you mean 'NOUN'"),
        ({"pos": []}, "empty"),
        ({"pos": ["X"] * 21}, "nearest valid length is 20"),
        ({"length": 0}, "nearest valid length is 3"),
        ({"length": 5, "pos": ["DET", "NOUN", "PUNCT"]}, "use length 3"),
        ({"length": "long"}, "length: .*integer"),
        ({"lenght": 5}, "did you mean 'length'"),
        ({"attributes": {"eatType": "pub"}, "length": 15}, "nearest valid length is 12"),
        ({"attributes": {"domain": "films"}, "length": 4}, "nearest valid length is 8"),
        ({"attributes": {"eatType": "pub", "mood": "glad"}}, "No domain has eatType and mood"),
        ({"attributes": {"domain": "pubs", "mood": "glad"}}, "No domain has domain and mood"),
        ({"like": " "}, "like: the text is empty"),
        ({"only": True}, "none are set"),
        ({"examples": [" "]}, "empty"),
        ({"examples": ["\ud800"]}, "examples"),
        (["a list"], "must be a prompt, or an object"),
        ("Write about a pub.", "reads no prompt"),
    ],
)
def test_a_bad_request_names_its_cause(request_, message):
    with pytest.raises(PromptDiffusionError, match=message):
        resolve(request_)


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)


@given(st.dictionaries(st.sampled_from(list(Request.model_fields)), json_values, max_size=2))
def test_any_json_is_a_request_or_our_own_error(request_):
    try:
        resolved = resolve(request_)
    except PromptDiffusionError as error:
        assert "\n" not in str(error)
    else:
        assert resolve(resolved.model_dump()) == resolved


@pytest.mark.parametrize(
    "controls", [{"examples": pandas.Series(["A pub.", float("nan")])}, {"avoid": {"a": [float("nan")]}}]
)
def test_an_empty_cell_is_never_the_word_nan(controls):
    with pytest.raises(PromptDiffusionError, match="NaN"):
        Request(**controls)
