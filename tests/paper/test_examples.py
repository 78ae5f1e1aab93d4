"""Control by examples, on a tiny model that has learnt three made-up corpora."""

import json

import pytest

from promptdiffusion import PromptDiffusionError, Settings
from promptdiffusion.writing import retrieval

GLAD = "The baker made a slow film with lovely music. It is lovely."
SAD = "The nurse made a long film with awful acting. It is awful."
MATCH, COMET = "A striker won the match in Oslo on Monday.", "A robot found a comet in Lima on Friday."


def share(results, word):
    return sum(word in result.text for result in results) / len(results)


@pytest.mark.parametrize(("field", "value", "word"), [("sentiment", "negative", "awful"), ("topic", "sports", "match")])
def test_one_model_serves_every_corpus_and_only_through_the_prompt(multitask, field, value, word):
    request = {"attributes": {field: value}}
    assert share(multitask.generate(request, n=20, seed=0), word) >= 0.85
    assert share(multitask.generate(request, n=20, seed=0, settings=Settings(guidance=0)), word) <= 0.5


@pytest.mark.parametrize("key", ["examples", "like"])
@pytest.mark.parametrize(("text", "word"), [(GLAD, "lovely"), (SAD, "awful"), (MATCH, "match"), (COMET, "comet")])
def test_a_text_alone_carries_its_class(multitask, key, text, word):
    assert share(multitask.generate({key: text}, n=20, seed=0), word) >= 0.8


def test_closeness_needs_a_text_and_does_not_depend_on_the_batch(multitask):
    requests = [{"like": GLAD}, {"like": MATCH}]
    together, apart = (
        multitask.generate(requests, n=2, seed=0, settings=Settings(closeness=0.7, batch_size=size)) for size in (4, 1)
    )
    assert together == apart
    with pytest.raises(PromptDiffusionError, match="give one with --like"):
        multitask.generate({}, settings=Settings(closeness=0.7))


def test_a_new_name_goes_through_its_placeholder(multitask):
    assert "Zed" not in multitask.fields["name"]
    name = r"Luigi's \1 Zed"
    results = multitask.generate({"attributes": {"name": name}}, n=10, seed=0, settings=Settings(allow_unknown=True))
    assert share(results, name) >= 0.8
    # At the recipe's temperature of 1 a random BART's flat logits give stray words, whatever the plan says.
    results = multitask.generate({"attributes": {"food": "Thai"}}, n=20, seed=0, settings=Settings(temperature=0.3))
    assert share(results, "Zed") <= 0.1


def test_retrieval_finds_the_text_that_fits_the_request(multitask):
    wanted = {GLAD: {"sentiment": "positive"}, SAD: {"sentiment": "negative"}, COMET: {"topic": "science"}}
    requests, own = [{"attributes": attributes} for attributes in wanted.values()], [MATCH, *wanted]
    results = multitask.generate(requests, seed=0, retrieve_from=own)
    assert [result.request.like for result in results] == list(wanted)
    assert results == multitask.generate(requests, seed=0, retrieve_from=reversed(own))
    (result,) = multitask.generate({"like": "A striker won the match in Perth."}, seed=0, retrieve_from=own)
    assert result.request.examples == (MATCH,)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("own.txt", f"\ufeff{GLAD}\r\n\r\n {MATCH}\r\n{GLAD}"),
        ("own.CSV", f"My texts\nid;Text\n1;{GLAD}\n;\n2;{MATCH}\n"),
        ("own.jsonl", json.dumps({"Text": GLAD}) + "\n\n" + json.dumps({"text": MATCH, "id": 2})),
    ],
)
def test_a_file_to_retrieve_from_is_read_as_people_save_it(tmp_path, name, content):
    (tmp_path / name).write_text(content, encoding="utf-8", newline="")
    assert retrieval.check_texts(tmp_path / name) == [GLAD, MATCH]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("own.txt", " \n", "holds no texts"),
        ("own.txt", "a\nb\nc\nd", "more than 3 texts"),
        ("own.txt", "a\n" + "a" * 10_001, "line 2 is not a text of up to 10,000 characters"),
        ("own.csv", "review,stars\nFine.,3\n", "text"),
        ("own.jsonl", '{"review": "Fine."}', "no column 'text'"),
    ],
)
def test_a_bad_file_to_retrieve_from_is_named(cli, multitask_folder, tmp_path, monkeypatch, name, content, message):
    monkeypatch.setattr(retrieval, "MAX_TEXTS", 3)
    (tmp_path / name).write_text(content)
    status, output, error = cli("generate", "--model", multitask_folder, "--retrieve-from", tmp_path / name)
    assert (status, output, error.count("\n")) == (1, "", 1)
    assert message in error


def test_the_command_line_shows_what_it_retrieved(cli, multitask_folder, tmp_path):
    (tmp_path / "own.txt").write_text(f"{GLAD}\n{MATCH}\n")
    flags = ["--model", multitask_folder, "--retrieve-from", tmp_path / "own.txt", "--set", "topic=sports"]
    assert json.loads(cli("generate", *flags, "--format", "jsonl")[1])["request"]["like"] == MATCH
    assert "to retrieve from itself" in cli("generate", *flags, "--out", tmp_path / "own.txt", "--force")[2]
    assert "empty" in cli("generate", "--model", multitask_folder, "--like", "")[2]


def test_retrieval_keeps_to_the_limit_on_examples(multitask):
    with pytest.raises(PromptDiffusionError, match="one example too many"):
        multitask.generate({"like": GLAD, "examples": [SAD] * 8}, retrieve_from=[MATCH])


def test_a_short_text_to_resemble_gets_a_notice(cli, multitask_folder):
    notices = [cli("generate", "--model", multitask_folder, "--like", text)[2] for text in (MATCH, f"{MATCH} {COMET}")]
    assert ["A short text" in notice for notice in notices] == [True, False]


def test_the_card_warns_of_invented_news(multitask_folder, model_folder):
    assert "news is invented" in (multitask_folder / "README.md").read_text(encoding="utf-8")
    assert "news" not in (model_folder / "README.md").read_text(encoding="utf-8")
