import json
from types import SimpleNamespace

import pyarrow.parquet
import pytest

from promptdiffusion import PromptDiffusionError, Request
from promptdiffusion.data.sources import qqp
from promptdiffusion.research.report import HUMAN
from promptdiffusion.research.samples import Sample
from promptdiffusion.research.tasks.qqp import TASK, Paraphrases


def test_the_download_trains_on_no_held_out_question(tmp_path):
    files = [tmp_path / name for name in ("dev", "test", "train")]
    files[0].write_text(json.dumps({"src": "Do newts sing?", "trg": "Can a newt sing?"}))
    files[1].write_text(json.dumps({"src": "Why fly kites?", "trg": "What is a kite for?"}))
    table = {
        "question1": ["Is ice cold?", "Is ice hot?", "do newts sing", "Are kites of use?"],
        "question2": ["How cold is ice?", "Is fire hot?", "Are newts singers?", "What is a kite for?"],
        "label": [1, 0, 1, 1],
    }
    pyarrow.parquet.write_table(pyarrow.table(table), files[2])
    found = {split: [row["source"] for row in qqp.rows(files, split)] for split in qqp.SOURCES}
    assert found == {"train": ["Is ice cold?"], "dev": ["Do newts sing?"], "test": ["Why fly kites?"]}


def test_samples_name_their_questions_and_are_scored_against_those_references(qqp_folder):
    judge = SimpleNamespace(name="a judge")
    suite = Paraphrases(qqp_folder, "test", SimpleNamespace(fluency=judge, bertscore=judge))
    task = suite.task(TASK, 2)
    samples = [Sample("", "", task.shareable(request), "") for request in reversed(task.requests)]
    assert all(sample.request.edit.startswith("<qqp text ") for sample in samples)
    again, texts = suite.task_of(TASK, samples), ["can one fix the test3?", "can one fix the test0?"]
    assert again.beside[HUMAN] == ["how do i mend a test3?", "how do i mend a test0?"]
    assert [own.control("", texts)["ROUGE-L"].value for own in (again, task)] == pytest.approx([100, 80])
    with pytest.raises(PromptDiffusionError, match="no question of this split"):
        suite.task_of(TASK, [Sample("", "", Request(edit="what is this?"), "")])
