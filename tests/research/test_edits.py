import json

import pytest

from promptdiffusion.research.tasks.edits import cases
from promptdiffusion.writing.writer import Writer


@pytest.mark.parametrize(
    ("text", "is_kept"),
    [
        ("Ana owes $5 by 4 May.", True),
        ("Ana owes $50 by 4 May.", False),
        ("Ana owes $5 by May 4.", False),
        ("Ana, says Bo, owes $5 by 4 May.", False),
        ("Ana owes $5 by 4 May 🎉", False),
    ],
)
def test_the_judge_of_exact_strings_notices_a_loss_and_an_invention(text, is_kept):
    assert cases.Marked("Ana must pay $5 by 4 May.", ["Ana", "$5", "4 May"]).is_kept_by(text) == is_kept


@pytest.mark.parametrize(
    ("text", "is_made"),
    [
        ("Cotto has Irish food and is not cheap.", True),
        ("Cotto has Irish food and is cheap.", False),
        ("Cotto has Irish and Thai food and is not cheap.", False),
        ("It has Irish food and is not cheap.", False),
    ],
)
def test_the_judge_of_a_changed_fact_wants_all_else_kept(text, is_made):
    change = cases.Change("Cotto has Thai food and is not cheap.", "food", "Thai", "Irish", ["Cotto", "cheap"])
    assert change.is_made_by(text) == is_made


def test_the_hard_texts_are_marked_and_not_those_that_settings_were_chosen_on():
    test, dev = cases.hard_texts("test"), cases.hard_texts("dev")
    assert len({own.text for own in test} - {own.text for own in dev}) == 100
    assert all(own.strings for own in test)


def test_the_benchmark_counts_a_text_that_comes_back_as_unchanged(cli, tiny_folder, judge_flags, tmp_path, monkeypatch):
    monkeypatch.setattr(Writer, "alternatives", lambda self, orders: [["It is 99."]] * len(orders))
    flags = [
        "evaluate",
        "--corpus=edits",
        "--task=exact-hard",
        "--outputs=4",
        "--model",
        tiny_folder,
        "--out",
        tmp_path,
    ]
    assert cli(*flags, *(flag for flag in judge_flags if "similarity" not in flag))[0] == 0
    rows = json.loads((tmp_path / "scores.json").read_text())["scores"]["exact-hard"]
    kept = "Exact strings kept, none invented %"
    assert [rows["promptdiffusion"][measure][0] for measure in (kept, "Unchanged %")] == [100, 100]
    assert rows["untuned backbone"][kept][0] == 0
