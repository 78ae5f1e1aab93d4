import json
from pathlib import Path

import pytest

from promptdiffusion.data.corpora import written
from promptdiffusion.files import read_text
from promptdiffusion.metrics.overlap import CopyFinder
from promptdiffusion.research.tasks.defaults import tasks
from promptdiffusion.research.tasks.defaults.curves import Point, advantage
from promptdiffusion.writing.writer import Writer


def test_triples_become_one_row_of_a_table():
    triples = [
        ["Ada_Finn", "birthPlace", "Cork"],
        ["Tide_(film)", "director", "Ada_Finn"],
        ["Tide_(film)", "year", '"1990"'],
    ]
    assert tasks.record_of(triples) == {
        "name": "Tide",
        "director": "Ada Finn",
        "director birth place": "Cork",
        "year": "1990",
    }


def test_a_plan_is_compared_with_the_most_varied_temperature_that_is_as_good():
    temperatures = [Point(100, 10, 10), Point(90, 20, 30), Point(50, 40, 50)]
    assert advantage(Point(95, 30, 40), temperatures) == pytest.approx(2)  # held back by correctness
    assert advantage(Point(50, 20, 15), temperatures) == pytest.approx(0.5)  # and here by fluency
    assert advantage(Point(100, 5, 40), temperatures) is None


def test_no_benchmark_prompt_is_a_near_copy_of_a_training_prompt():
    trained = CopyFinder(group.controls.get("prompt", "") for group in written.material(None).answers)
    prompts = read_text(Path(tasks.__file__).with_name("prompts-test.txt")).splitlines()
    assert len(set(prompts)) == 100
    assert [prompt for prompt in prompts if trained.has(prompt)] == []


def test_the_benchmark_scores_kept_samples_again_without_writing(
    cli, tiny_folder, data_folder, judge_flags, tmp_path, monkeypatch
):
    flags = ["evaluate", "--corpus=defaults", "--task=prompts", "--task=sentiment", "--outputs=4", "--force"]
    flags += ["--model", tiny_folder, "--data-dir", data_folder, "--out", tmp_path]
    flags += [flag for flag in judge_flags if "bertscore" not in flag]
    status, tables, _ = cli(*flags)
    scores = json.loads((tmp_path / "scores.json").read_text())["scores"]
    assert (status, [*scores["sentiment"]]) == (0, ["promptdiffusion", "checking off", "untuned backbone", "human"])
    monkeypatch.delattr(Writer, "alternatives")
    assert cli(*flags)[1] == tables
