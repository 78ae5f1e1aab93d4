import csv
import json

import pytest
import torch
from torch.nn.functional import normalize

from promptdiffusion.data.ag_news import AGNews
from promptdiffusion.model.outside_models import BertScorer, LanguageModel
from promptdiffusion.model.runtime import Runtime
from promptdiffusion.research.tasks.prose import tasks

RUNTIME = Runtime.choose("cpu", "fp32")
TEXTS = ["Marlow serves Thai food by the park.", "Quince is a pub."]


@pytest.fixture
def evaluate(cli, data_folder, judge_flags, tmp_path):
    """Returns each score's value, by task, system and measure."""

    def run(*flags, command="evaluate"):
        status, _, log = cli(
            command, "--data-dir", data_folder, "--out", tmp_path / "out", "--force", *judge_flags, *flags
        )
        assert status == 0, log
        scores = json.loads((tmp_path / "out" / "scores.json").read_text(encoding="utf-8"))["scores"]
        return {
            task: {system: {name: score[0] for name, score in row.items()} for system, row in rows.items()}
            for task, rows in scores.items()
        }

    return run


@torch.no_grad()
def test_perplexity_and_features_are_what_transformers_gives_each_text_alone(gpt2_folder):
    judge = LanguageModel(gpt2_folder, RUNTIME)
    ids = torch.tensor(judge._tokenize(TEXTS[1:]))
    expected = judge.loaded[0](ids, labels=ids, output_hidden_states=True)
    assert judge.losses(TEXTS)[1] == pytest.approx(expected.loss.item(), rel=1e-5)
    torch.testing.assert_close(judge.features(TEXTS)[1], expected.hidden_states[-1][0, -1])


@torch.no_grad()
def test_bertscore_matches_tokens_greedily_and_takes_the_best_reference(roberta_folder):
    scorer = BertScorer(roberta_folder, RUNTIME)
    one, other = (normalize(scorer.loaded[0](torch.tensor([ids]))[0][0]) for ids in scorer._tokenize(TEXTS))
    precision, recall = (one[1:-1] @ other.T).amax(1).mean(), (other[1:-1] @ one.T).amax(1).mean()
    expected = [float(2 * precision * recall / (precision + recall)), 1]
    assert scorer.best_f1s(TEXTS, [TEXTS[1:], TEXTS]) == pytest.approx(expected, rel=1e-4)


def test_table_2_has_both_readings_with_rows_for_people_and_for_copying(
    evaluate, multitask_folder, data_folder, tmp_path, monkeypatch
):
    monkeypatch.setattr(tasks, "FEWEST_FOR_MAUVE", 8)
    scores = evaluate("--model", multitask_folder, "--corpus", "AG-News", "--outputs", 16)
    assert list(scores) == list(tasks.TITLES)
    label, like = scores["label"], scores["like"]
    assert list(label) == ["promptdiffusion", "prompt-withheld", "human", "copy-the-example"]
    assert label["promptdiffusion"]["Label right %"] >= 85 > 60 >= label["prompt-withheld"]["Label right %"]
    assert label["human"]["ROUGE-L"] < 100
    assert 0 < label["human"]["MAUVE"] <= 1.001
    for measure in ("Copied %", "BLEU-4", "ROUGE-L", "BERTScore", "Rescaled", "Nearer its source %"):
        assert like["copy-the-example"][measure] == pytest.approx(100, abs=0.01)
    assert like["human"]["BLEU-4"] < 90
    assert list(scores["round-trip"]) == ["plan-and-wording", "plan-alone", "human"]
    assert "itself right on 100.0 %" in (tmp_path / "out" / "report.md").read_text(encoding="utf-8")

    for task in ("label", "like", "mauve"):
        path = tmp_path / "out" / "samples" / "promptdiffusion" / f"{task}.jsonl"
        requests = str([json.loads(line)["request"] for line in path.read_text(encoding="utf-8").splitlines()])
        assert not any(row.text in requests for row in AGNews(data_folder).test)
        assert evaluate("--samples", path, *["--task", task] * (task == "mauve"))[task][path.name] == pytest.approx(
            scores[task]["promptdiffusion"]
        )


@pytest.mark.parametrize("corpus", ["imdb", "banking77"])
def test_a_round_trip_needs_no_training_on_the_corpus(evaluate, model_folder, corpus):
    rows = evaluate("--model", model_folder, "--corpus", corpus, "--task", "round-trip", "--outputs", 4)["round-trip"]
    assert rows["human"]["ROUGE-L"] == 100 > rows["plan-and-wording"]["ROUGE-L"]


def write_table(path, rows, **dialect):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, **dialect).writerows(rows)
    return path


@pytest.fixture
def own_table(tmp_path):
    rows = [
        (f"My {thing} broke on day {day} of May", thing.title()) for thing in ("card", "phone") for day in range(10)
    ]
    return write_table(tmp_path / "own.csv", [("Question", "Kind"), *rows], delimiter=";")


def test_anyones_samples_are_scored_against_the_users_table(evaluate, own_table, tmp_path):
    rows = [
        ("My card broke on day 3 of May", "CARD "),
        ("A phone", "phone"),
        ("A card", "phone"),
        ("go a b go a b", "card"),
    ]
    samples = write_table(tmp_path / "<b>.csv", [("question", "kind"), *rows])
    flags = ["--samples", samples, "--reference", own_table, "--text-column", "question", "--label-column", "Kind"]
    scores = evaluate(*flags)["label"]["<b>.csv"]
    assert (scores["Copied %"], scores["Repeats a trigram %"]) == (25, 25)
    assert scores["Label right %"] in (50, 75)  # the last text has no word of either class
    assert "<b>" not in (tmp_path / "out" / "report.md").read_text(encoding="utf-8")


def test_the_json_file_that_generate_writes_is_scored(evaluate, cli, multitask_folder, tmp_path):
    records = write_table(tmp_path / "topics.csv", [("topic",), ("sports",), ("world",), ("business",)])
    flags = ["--model", multitask_folder, "--records", records, "--seed=0", "--out", tmp_path / "texts.json"]
    assert cli("generate", *flags)[0] == 0
    scores = evaluate("--samples", tmp_path / "texts.json", "--label-column=topic")["label"]["texts.json"]
    assert scores["Label right %"] == 100


def test_a_json_array_holds_requests_as_lines_do(evaluate, tmp_path):
    samples = [{"text": text, "request": {"attributes": {"topic": "sports"}}} for text in TEXTS]
    (tmp_path / "s.json").write_text(json.dumps(samples, indent=1))
    (tmp_path / "s.jsonl").write_text("\n".join(map(json.dumps, samples)))
    array, lines = (evaluate("--samples", tmp_path / name)["label"][name] for name in ("s.json", "s.jsonl"))
    assert array == lines


def test_variety_is_counted_on_no_more_texts_than_people_wrote(evaluate, own_table, tmp_path):
    samples = write_table(tmp_path / "s.csv", [("question", "kind"), *((f"word{n}", "card") for n in range(9))])
    flags = ["--samples", samples, "--reference", own_table, "--text-column", "question", "--label-column", "kind"]
    assert evaluate(*flags)["label"]["s.csv"]["Distinct words"] == 1
    assert "only 1 human texts differ" in (tmp_path / "out" / "report.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("lines", "flags", "message"),
    [
        ([{"text": "A.", "label": "weather"}] * 2, ["--corpus=ag_news"], "line 1: ag_news has no label 'weather'"),
        ([{"text": "A.", "label": "world"}, {"text": "B."}], [], "line 2 does not say which topic"),
        ([{"text": "A.", "label": "world"}, {"text": " "}], [], "line 2: the text is empty"),
        ([{"text": "A.", "label": "world"}], [], "holds 1 samples"),
        ([{"text": ["A.", "B."]}] * 2, [], "line 1 holds a list"),
        ([{"text": "\ud83d"}] * 2, [], "broken character"),
        ([{"text": "A.", "label": "world"}] * 2, ["--task=like"], "needs the source"),
        ([{"text": "A.", "label": "world"}] * 2, ["--task=mauve"], "MAUVE needs 20"),
        ([{"output": "A."}] * 2, [], "line 1 has no key 'text'"),
        ([{"text": "A.", "label": 1}] * 2, [], "the label '1', which no corpus knows"),
        (["A text."] * 2, [], "line 1 is not an object"),
        ([{"text": "A.", "label": "world", "request": {"like": f"<imdb text {'0' * 12}>"}}] * 2, [], "--split"),
        ([], ["--guidance=2"], "already written"),
        ([], ["--reference=own.csv", "--corpus=imdb"], "takes the place of --corpus"),
    ],
)
def test_bad_samples_get_one_line(cli, data_folder, tmp_path, lines, flags, message):
    (tmp_path / "s.jsonl").write_text("\n".join(map(json.dumps, lines)))
    status, _, error = cli(
        "evaluate", "--samples", tmp_path / "s.jsonl", "--data-dir", data_folder, "--out", tmp_path, *flags
    )
    assert (status, error.count("\n")) == (1, 1)
    assert message in error


def test_a_model_is_not_scored_on_a_corpus_it_lacks(cli, model_folder, tmp_path):
    assert "not trained on imdb" in cli("evaluate", "--model", model_folder, "--corpus=imdb", "--out", tmp_path)[2]


@pytest.mark.slow
def test_ablations_are_one_table_and_one_plot(evaluate, multitask_folder, tmp_path):
    flags = ["--model", multitask_folder, "--outputs", 8, "--minutes", 0.01]
    table = evaluate(*flags, command="ablate")["ablations"]
    rows = {"label-and-example", "no-example", "no-label", "no-prompt", "fixed-latent", "paper-recipe", "human"}
    assert {f"{corpus}: {row}" for corpus in ("imdb", "ag_news") for row in rows} <= table.keys()
    assert table["ag_news: no-label"]["Label right %"] > table["ag_news: no-prompt"]["Label right %"]
    assert (tmp_path / "out" / "guidance.png").read_bytes().startswith(b"\x89PNG")
