"""The guide's commands as they are printed, with the shipped model and the real sentence encoder."""

import re
import shlex
import shutil
from pathlib import Path

import pandas
import pytest

from promptdiffusion.metrics.classifier import LabelClassifier
from promptdiffusion.metrics.overlap import COPY_ROUGE_L, best_rouge_l

CHECKOUT = Path(__file__).parents[1]


@pytest.mark.slow
def test_the_guide_grows_its_table(cli, tmp_path, monkeypatch):
    shutil.copytree(CHECKOUT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    guide = (CHECKOUT / "docs" / "grow-a-small-data-set.md").read_text(encoding="utf-8")
    runs = [cli(*shlex.split(command)) for command in re.findall(r"^promptdiffusion (.*)", guide, re.MULTILINE)]
    assert [status for status, _, _ in runs] == [0] * 3
    assert "macro-F1" in runs[1][2]

    original, grown = (pandas.read_csv(name, dtype={"ticket": str}) for name in ("examples/support.csv", "grown.csv"))
    assert grown[: len(original)][original.columns].equals(original)
    new = grown[grown.generated]
    assert 50 <= len(new) <= 60
    assert best_rouge_l(new.message.tolist(), original.message.tolist()).max() < COPY_ROUGE_L
    judge = LabelClassifier(original.message.tolist(), original.intent.tolist())
    assert (judge.predict(new.message.tolist()) == new.intent).mean() > 0.6
    assert pandas.read_excel("balanced.xlsx").intent.value_counts()["change address"] >= 12
