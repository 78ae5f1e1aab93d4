"""`edit` and `generate --steer`, with a writer that only ever turns "big" into "large"."""

import csv
import json

import pytest

from promptdiffusion.model.outside_models import EntailmentModel
from promptdiffusion.writing.writer import Writer


@pytest.fixture
def edit(cli, tiny_folder, monkeypatch):
    def alternatives(self, orders):
        return [[order.brief.request.edit.replace("big", "large")] for order in orders]

    monkeypatch.setattr(Writer, "alternatives", alternatives)
    monkeypatch.setattr(EntailmentModel, "odds", lambda self, premises, *_: [1.0] * len(premises))
    return lambda *flags: cli("edit", "--model", tiny_folder, "--seed", 0, *flags)


def test_a_source_that_comes_back_is_marked_unless_a_copy_was_asked_for(edit):
    assert edit("The box is red.")[:2] == (0, "The box is red.\tUNCHANGED\n")
    assert json.loads(edit("The box is red.", "--format=jsonl")[1])["unchanged"] is True
    assert edit("The box is big.", "--strength=0") == (0, "The box is big.\n", "")


def test_fewer_versions_than_were_asked_for_are_reported(edit):
    status, out, err = edit("The box is big.", "-n", 3)
    assert (status, out) == (0, "The box is large.\n")
    assert "2 of 3" in err


@pytest.mark.parametrize("title", ["", "Our stock\n\n"])
def test_a_column_is_rewritten_and_every_row_is_kept(edit, tmp_path, title):
    table, out = tmp_path / "stock.csv", tmp_path / "out.csv"
    table.write_text(f'{title}sku;Blurb\n007;"A big mug.\n- A big lid."\n;\n008;\n009;=A red cup.\n', encoding="utf-8")
    assert edit("--records", table, "--column", "blurb", "--keep", "mug", "--out", out, "-n", 2)[0] == 0
    with out.open(encoding="utf-8", newline="") as file:
        assert [*csv.reader(file, delimiter=";")] == [
            ["sku", "Blurb", "edited", "note"],
            ["007", "A big mug.\n- A big lid.", "A large mug.\n- A large lid.", ""],
            ["008", "", "", ""],
            ["009", "=A red cup.", "'=A red cup.", "UNCHANGED"],
        ]


def test_a_table_is_never_written_over_itself(edit, tmp_path):
    table = tmp_path / "stock.csv"
    table.write_text("text\nA big mug.\n")
    status, _, err = edit("--records", table, "--out", table, "--force")
    assert (status, "itself" in err, table.read_text()) == (1, True, "text\nA big mug.\n")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], "one thing to edit"),
        (["A mug.", "--records", "x.csv"], "one thing to edit"),
        (["A mug.", "--column", "text"], "--records"),
        (["A mug.", "--resume"], "--out"),
    ],
)
def test_flags_that_do_not_fit_get_one_line(edit, flags, cause):
    status, out, err = edit(*flags)
    assert (status, out, cause in err, err.count("\n")) == (1, "", True, 1)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--steer", "mood=sad"], "no column 'mood'"),
        (["--steer", "kind=bird"], "closest"),
        (["--steer", "kind=cat", "--weight", "kind=much"], "no number"),
        (["--steer", "kind=cat", "--weight", "kind=9"], "use 0 to 5"),
        ([], "--steer COLUMN=LABEL"),
    ],
)
def test_steering_that_cannot_work_writes_nothing(cli, tiny_folder, tmp_path, flags, cause):
    table, out = tmp_path / "pets.csv", tmp_path / "out.txt"
    table.write_text("text,kind\nIt purrs.,cat\nIt mews.,cat\nIt barks.,dog\nIt digs.,dog\n")
    status, _, err = cli("generate", "--model", tiny_folder, "--steer-from", table, "--out", out, *flags)
    assert (status, cause in err, out.exists()) == (1, True, False)
