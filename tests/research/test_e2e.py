import json
import math

import pytest
import sacrebleu
import torch

from promptdiffusion import Request
from promptdiffusion.metrics.tagger import Tagger
from promptdiffusion.model.runtime import Runtime
from promptdiffusion.research.bleu import bleu
from promptdiffusion.research.intervals import bootstrap, distinct_count, percentage
from promptdiffusion.research.tasks.e2e import control
from promptdiffusion.research.tasks.e2e.tasks import TITLES
from promptdiffusion.research.tasks.e2e.teacher import Teacher


@pytest.fixture
def output(tagger_folder):
    tagger = Tagger(tagger_folder)
    return lambda text, **request: control.Output(Request(**request), text, next(tagger.tag([text])))


def test_the_published_rule_and_whole_words_differ_as_documented(output):
    outputs = [output(text, attributes={"rating": "high"}) for text in ("Rated highly.", "Priced higher.", "High.")]
    outputs.append(output("It is not.", attributes={"familyFriendly": "no"}))
    scores = control.semantic(outputs, {"high": "high", "no": "no"})
    assert scores["Published rule %"].value == 75
    assert scores["Whole words %"].value == pytest.approx(100 / 3)


def test_missing_words_count_against_pos_and_extra_words_do_not(output):
    wanted = ("NOUN", "AUX", "DET", "NOUN")
    scores = [control.pos([output(text, pos=wanted)])["Tags right %"].value for text in ("It is", "It is a pub too")]
    assert scores == [50, 100]


def test_length_counts_punctuation(output):
    scores = control.length([output("It is a pub.", length=length) for length in (5, 7, 8, 2)])
    assert (scores["Within ±2 %"].value, scores["Exact %"].value) == (50, 25)


@pytest.mark.parametrize(("text", "right"), [("Quince by Marlow.", True), ("A pub.", False), ("Quince, Heron.", False)])
def test_a_name_is_right_only_with_no_stranger_beside_it(output, text, right):
    written = output(text, attributes={"name": "Quince", "near": "Marlow"})
    assert control.name_is_right(written, ["Quince", "Marlow", "Heron"]) is right


def test_bleu_is_sacrebleus():
    texts = ["Quince is a pub by the park.", "Marlow serves Thai food."]
    references = [["quince is a pub near the park.", "A pub by the park is Quince."], ["Marlow serves good Thai food."]]
    streams = [[references[0][0], references[1][0]], [references[0][1], None]]
    expected = sacrebleu.corpus_bleu(texts, streams, lowercase=True).score
    assert bleu(texts, references).value == pytest.approx(expected)


def test_intervals_match_known_values():
    assert percentage([True] * 8 + [False] * 2) == pytest.approx((80, 49.02, 94.33), abs=0.01)
    assert percentage([True] * 500).low == pytest.approx(99.24, abs=0.01)
    assert bootstrap([0, 1] * 200) == pytest.approx((0.5, 0.451, 0.549), abs=0.01)
    assert distinct_count(["ab", "bc"]) == (3, 3, 3)


def test_the_teacher_scores_as_transformers_does_and_is_cached(gpt2_folder, capfd):
    texts = ["Marlow serves Thai food by the park.", "Quince is a pub."]
    teacher, again = (Teacher(gpt2_folder, texts, texts, Runtime.choose("cpu", "fp32")) for _ in range(2))
    before = teacher.score(texts)
    ids = torch.tensor(teacher._tokenize(texts[1:]))
    assert before[1] == pytest.approx(teacher.model(ids, labels=ids).loss.item(), rel=1e-5)
    teacher.fit(5)
    again.fit(5)
    after = teacher.score(texts)
    assert again.score(texts) == after
    assert all(new < old for new, old in zip(after, before, strict=True))
    assert capfd.readouterr().err.count("teacher step") == 1


def test_evaluate_writes_samples_scores_and_tables(
    cli, model_folder, corpus_folder, tagger_folder, gpt2_folder, tmp_path
):
    flags = ["--model", model_folder, "--data-dir", corpus_folder, "--tagger", tagger_folder, "--out", tmp_path]
    flags += ["--teacher", gpt2_folder, "--teacher-steps", 2, "--outputs", 4]
    status, tables, _ = cli("evaluate", *flags)
    assert status == 0
    assert tables == (tmp_path / "report.md").read_text(encoding="utf-8")
    report = json.loads((tmp_path / "scores.json").read_text(encoding="utf-8"))
    scores = report["scores"]
    assert list(scores) == list(TITLES)
    assert list(scores["semantic"]) == ["promptdiffusion", "prompt-withheld", "human"]
    assert scores["semantic"]["promptdiffusion"]["Copied %"][0] == 0  # six steps of training write gibberish
    assert scores["round-trip"]["human"]["Copied %"][0] > 0  # this fixture's test rows are also training rows
    assert scores["round-trip"]["human"]["Values stated %"][0] == 100
    bound = {name: score[0] for name, score in scores["bound"]["promptdiffusion"].items()}
    assert math.isclose(sum(report["bound_steps"]["promptdiffusion"]), bound["Sum of L_t"], rel_tol=1e-4)
    # The last log SNR is -10, and a plan is 3 x 8 numbers with a mean square of 1.
    assert bound["L_T"] == pytest.approx(math.exp(-10) * 3 * 8 / 2, rel=0.05)
    # The decoder is near chance: about log(vocabulary) nats for each of a text's 6 to 16 tokens.
    assert 6 < bound["L_0"] / math.log(500) < 16
    lines = (tmp_path / "samples" / "promptdiffusion" / "semantic.jsonl").read_text(encoding="utf-8").splitlines()
    assert [set(json.loads(line)) for line in lines] == [{"text", "seed", "request"}] * 4
    assert not (tmp_path / "samples" / "human").exists()
    assert "--force" in cli("evaluate", *flags)[2]

    judges = [*flags[2:6], "--teacher", gpt2_folder, "--teacher-steps", 2, "--out", tmp_path / "again", "--force"]
    for task in ("semantic", "pos", "length", "semantic-length", "records"):
        assert cli("evaluate", "--samples", tmp_path / "samples" / "promptdiffusion" / f"{task}.jsonl", *judges)[0] == 0
        again = json.loads((tmp_path / "again" / "scores.json").read_text(encoding="utf-8"))["scores"]
        assert again[task][f"{task}.jsonl"] == scores[task]["promptdiffusion"]
