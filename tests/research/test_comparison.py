import json
import re
import shutil
from pathlib import Path

import pytest

from promptdiffusion.cli.main import main
from promptdiffusion.model.runtime import Runtime
from promptdiffusion.research.comparison.entries import entries
from promptdiffusion.research.comparison.page import MARKER
from promptdiffusion.research.comparison.quoted import QUOTED, is_far_below
from promptdiffusion.research.comparison.scoring import Comparison, Row
from promptdiffusion.research.comparison.trained_systems import TrainedSystems
from promptdiffusion.research.comparison.tuning import best_strength, search
from promptdiffusion.research.comparison.verdict import where_we_lose
from promptdiffusion.research.intervals import Score
from promptdiffusion.research.run import Evaluation

# One of each sort: fine-tuned, searched, tuned on dev, rewording, and both of ours. A slow test runs them all.
SOME = ["gpt2", "gpt2-beam", "diffusion-lef", "diffuseq", "promptdiffusion", "promptdiffusion-default"]
CHOSEN = [f"--system={system}" for system in SOME]


@pytest.fixture(scope="module")
def corpora(data_folder, qqp_folder, tmp_path_factory):
    folder = shutil.copytree(data_folder, tmp_path_factory.mktemp("corpora"), dirs_exist_ok=True)
    shutil.copytree(qqp_folder, folder / "qqp")
    return folder


@pytest.fixture(scope="module")
def flags(corpora, multitask_folder, tagger_folder, gpt2_folder, bart_folder, bert_folder, tiny_folder, judge_flags):
    models = {
        "distilbert/distilgpt2": gpt2_folder,
        "facebook/bart-base": bart_folder,
        "google-bert/bert-base-cased": bert_folder,
    }
    folders = {"data-dir": corpora, "model": multitask_folder, "tagger": tagger_folder, "teacher": gpt2_folder}
    folders["default-model"] = tiny_folder
    given = [f"--pretrained={name}={folder}" for name, folder in models.items()]
    return ["reproduce", "--quick", *given, *(f"--{name}={folder}" for name, folder in folders.items()), *judge_flags]


@pytest.fixture(scope="module")
def finished(flags, tmp_path_factory):
    """The quick mode of `make reproduce`, on tiny models."""
    out = tmp_path_factory.mktemp("comparison")
    with pytest.raises(SystemExit) as stopped:
        main([*flags, *CHOSEN, f"--out={out}"])
    assert stopped.value.code == 0
    return out


@pytest.fixture
def out(finished, tmp_path):
    """As in a clone: samples and scores, and no weights."""
    return shutil.copytree(finished, tmp_path / "out", ignore=shutil.ignore_patterns("runs"))


def scores(out):
    rows = json.loads((out / "comparison" / "scores.json").read_text(encoding="utf-8"))["rows"]
    return {name: {"Texts": row["texts"]} | {m: s[0] for m, s in row["scores"].items()} for name, row in rows.items()}


@pytest.mark.slow
def test_every_figure_of_the_paper_has_a_measured_row(cli, flags, out):
    assert cli(*flags, "--out", out)[0] == 0
    assert QUOTED.keys() <= {entry.name for entry in entries()} <= scores(out).keys()
    assert "not run" not in (out / "comparison.md").read_text(encoding="utf-8")


def test_each_chosen_system_gets_its_rows_and_plots(finished):
    assert {name for name in scores(finished) if "human/" not in name} == {entry.name for entry in entries(SOME)}
    page = (finished / "comparison.md").read_text(encoding="utf-8")
    assert "quick run" in page
    assert (page.count("| Diffusion-LEF † "), page.count("| Our default model |")) == (4, 7)
    assert all((finished / "comparison" / f"{name}.png").stat().st_size for name in ("fluency", "diversity"))


def test_a_large_rival_is_trained_in_its_own_folder(corpora, tagger_folder, tmp_path):
    evaluation = Evaluation(corpora, "test", Runtime.choose("cpu", "fp32"), {}, tagger_folder, "", 1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("promptdiffusion.research.baselines.training.seconds_per_step", lambda *_: 60)
        patch.setattr("promptdiffusion.research.baselines.training.StageObjective.review", lambda _: "")
        patch.setattr("promptdiffusion.research.baselines.rival.LARGE_BATCHES", 1)
        shape = TrainedSystems(evaluation, tmp_path, 1, is_quick=False, is_large=True).rival("d3pm", "e2e").config.shape
    assert (shape.width, shape.layers, [path.name for path in tmp_path.iterdir()]) == (256, 6, ["1-minutes-large"])


def test_samples_hold_no_text_of_a_corpus(finished):
    for system, examples in {"promptdiffusion": "<imdb text ", "gpt2": ""}.items():
        line = json.loads((finished / "samples" / system / "sentiment.jsonl").read_text("utf-8").split("\n")[0])
        assert "".join(line["request"].get("examples", []))[:11] == examples


def test_an_example_that_this_machines_split_lacks_does_not_stop_the_scoring(cli, flags, finished, out):
    path = out / "samples" / "promptdiffusion" / "sentiment.jsonl"
    path.write_text(re.sub(r"text \w{12}>", f"text {'0' * 12}>", path.read_text("utf-8"), count=1), "utf-8")
    status, _, log = cli(*flags, *CHOSEN, "--out", out)
    assert status == 0
    assert "Scoring promptdiffusion/sentiment" in log
    assert scores(out) == scores(finished)


def test_a_second_run_makes_only_what_is_missing(cli, flags, finished, out):
    (out / "samples" / "gpt2-beam" / "pos.jsonl").unlink()
    status, _, log = cli(*flags, *CHOSEN, "--out", out)
    assert status == 0
    assert [path.name for path in out.glob("runs/*/*/*")] == ["gpt2"]
    assert "Scoring" not in log
    assert scores(out) == scores(finished)


def test_rescoring_follows_the_samples_and_keeps_the_pages_own_words(cli, flags, out):
    for folder in (out / "samples").iterdir():
        if folder.name not in ("gpt2", "gpt2-beam"):
            shutil.rmtree(folder)
    foods = ["Thai", "Irish", "Greek"] * 20
    lines = [{"text": f"It is {food} food.", "request": {"attributes": {"food": food}}} for food in foods]
    for system in ("gpt2", "gpt2-beam"):
        (out / "samples" / system / "semantic.jsonl").write_text("\n".join(map(json.dumps, lines)))
    record = out / "samples" / "gpt2" / "length.run.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"sampling_hardware": "an abacus"}))
    (out / "comparison.md").write_text(f"# Mine\n\nKept.\n\n{MARKER}\n\nStale.\n")
    assert cli(*flags, "--out", out, "--rescore")[0] == 0
    sampled, searched = (scores(out)[f"{system}/semantic"] for system in ("gpt2", "gpt2-beam"))
    assert (sampled["Whole words %"], sampled["Texts"], searched["Texts"]) == (100, 60, 3)
    assert sampled["Shuffled %"] == pytest.approx(100 / 3, abs=12)
    assert sampled["Diversity %"] == searched["Diversity %"] == pytest.approx(100 * 6 / 120)
    page = (out / "comparison.md").read_text(encoding="utf-8")
    assert page.startswith("# Mine\n\nKept.\n")
    assert "Stale" not in page
    assert "| PPLM | not run |" in page
    assert "DiffuSeq" not in page
    assert "; an abacus |" in page
    assert not (out / "runs").exists()


def test_rescoring_a_clone_keeps_the_scores_of_samples_that_are_not_shared(cli, flags, finished, out):
    for path in out.glob("samples/*/*.jsonl"):
        if path.parts[-2:] != ("gpt2", "length.jsonl"):
            path.unlink()
    assert cli(*flags, "--out", out, "--rescore")[0] == 0
    kept = ("gpt2/length", "human/length", "diffuseq/paraphrase", "human/paraphrase")
    assert scores(out).keys() == set(kept)
    assert scores(out)["diffuseq/paraphrase"] == scores(finished)["diffuseq/paraphrase"]
    assert "| DiffuSeq | qqp |" in (out / "comparison.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("", "Quick and full runs would be mixed"),
        ("--rescore", "Quick and full runs would be mixed"),
        ("--quick", "holds the samples of another model"),
        ("--quick --judge taste=here", "Unknown judge"),
        ("--system gtp2", "did you mean 'gpt2'"),
        ("--system diffusion-lef --table prose", "have none of these systems"),
        ("--core-minutes 0", "above 0"),
        ("--pretrained gpt3=here", "No system starts from"),
        ("--page nowhere/page.md", "a folder that exists"),
    ],
)
def test_wrong_flags_are_refused(given, message, cli, finished):
    status, _, log = cli("reproduce", "--out", finished, *given.split())
    assert (status, log.count("\n")) == (1, 1)
    assert message in log


def test_the_committed_samples_cover_every_row_and_stand_once():
    out = Path(__file__).parents[2] / "benchmarks"
    assert [entry for entry in entries(tables=["e2e", "prose"]) if not entry.is_done(out)] == []
    ours = [entry.samples(out).relative_to(out).parts[0] for entry in entries(["promptdiffusion"])]
    assert ours == ["e2e", "e2e", "e2e", "imdb", "ag_news"]


def test_tuning_takes_the_best_control_that_is_still_fluent():
    assert best_strength([(1, 50, 10), (2, 80, 15), (4, 100, 21)]) == 2
    assert best_strength([(1, 50, 10), (2, 99.5, 12), (4, 100, 19)]) == 2
    assert best_strength([(1, 50, 10), (2, 90, 12), (4, 100, 19)]) == 4


def test_tuning_goes_on_past_the_end_of_its_list():
    for peak, tried in {8: [1, 2, 4, 8, 16], 2: [1, 2, 4], 0.5: [0.25, 0.5, 1, 2, 4]}.items():
        trials = search([1, 2, 4], lambda strength, peak=peak: (strength, 100 - 10 * abs(strength - peak), 5))
        assert ([trial[0] for trial in trials], best_strength(trials)) == (tried, peak)


@pytest.mark.parametrize(
    ("name", "found", "is_marked"),
    [
        ("gpt2/length", {"Within ±2 %": 88.0, "Perplexity": 5}, True),  # quoted: 98.1, and 1.92 times our perplexity
        ("gpt2/length", {"Within ±2 %": 88.2, "Perplexity": 19}, False),
        ("gpt2/length", {"Within ±2 %": 100, "Perplexity": 20}, True),
        ("bart/length", {"Within ±2 %": 0, "Perplexity": 99}, False),  # nothing is quoted
        ("diffusion-lm/sentiment", {"BERTScore": 81.9}, True),  # quoted: 3 points behind us
        ("diffusion-lm/sentiment", {"BERTScore": 82.1}, False),
        ("diffuseq/paraphrase", {"ROUGE-L": 48}, True),
        ("diffuseq/paraphrase", {"ROUGE-L": 49}, False),
    ],
)
def test_a_row_far_below_its_quoted_figure_is_marked(name, found, is_marked):
    figures = {"promptdiffusion/length": {"Perplexity": 5}, "promptdiffusion/sentiment": {"BERTScore": 87}, name: found}
    rows = {
        row: Row(source="", texts=2, scores={measure: Score.exact(value) for measure, value in own.items()})
        for row, own in figures.items()
    }
    assert is_far_below(Comparison(rows=rows), name) is is_marked


def test_the_verdict_names_who_is_ahead():
    figures = {"promptdiffusion": (90, 5, 50), "bart": (95, 4, 60), "fudge": (40, 4, 20), "human": (99, 1, 99)}
    measures = ("Tags right %", "Perplexity", "Diversity %")
    rows = {
        f"{system}/pos": Row(source="", texts=2, scores=dict(zip(measures, map(Score.exact, own), strict=True)))
        for system, own in figures.items()
    }
    assert where_we_lose(Comparison(judges={"pos": []}, rows=rows)) == [
        "- **pos.** Better control: BART, no diffusion. Lower perplexity: BART, no diffusion; FUDGE †. "
        "More diversity: BART, no diffusion. All three at once: BART, no diffusion."
    ]
