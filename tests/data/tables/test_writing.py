import csv
import json
from datetime import date, datetime

import numpy
import openpyxl
import pandas
import pyarrow.parquet
import pytest

from promptdiffusion import PromptDiffusionError
from promptdiffusion.data.own_table import OwnTable, Reading
from promptdiffusion.data.tables.headers import Wanted
from promptdiffusion.data.tables.reading import open_table
from promptdiffusion.data.tables.writing import SUFFIXES, NewRow, write_grown

CSV = '\ufeffid;text;label;when\r\n007;" Two\r\nlines; ""quoted"" ";-1;01/02/2024\r\n010;=own;NA;\r\n'
FORMULAS = ["=1+1", "+ more", "- less", "@SUM(A1)"]


def grow(source, out, texts=("New.",)):
    write_grown(out, open_table(source, Wanted()), [NewRow({1: text, 2: "-1"}, 1, 0.5) for text in texts], 1)
    return open_table(out, Wanted())


@pytest.fixture
def source(tmp_path):
    (tmp_path / "in.csv").write_bytes(CSV.encode())
    return tmp_path / "in.csv"


def test_csv_keeps_its_cells_its_separator_and_its_mark(source, tmp_path):
    grow(source, tmp_path / "out.csv")
    expected = CSV.replace("when", "when;source_row;score;generated")
    expected = expected.replace("2024", "2024;;;False").replace("NA;", "NA;;;;False")
    assert (tmp_path / "out.csv").read_bytes().decode() == expected + ";New.;-1;;1;0.5;True\r\n"


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_leading_zeros_and_dates_survive_in_every_format(suffix, source, tmp_path):
    table = grow(source, tmp_path / f"out{suffix}")
    assert table.columns == ["id", "text", "label", "when", "source_row", "score", "generated"]
    assert [table.cells(column) for column in (0, 2, 3, 6)] == [
        ["007", "010", ""],
        ["-1", "NA", "-1"],
        ["01/02/2024", "", ""],
        ["False", "False", "True"],
    ]


def test_generated_text_is_never_a_formula(source, tmp_path):
    grow(source, tmp_path / "out.xlsx", FORMULAS)
    cells = [row[1] for row in openpyxl.load_workbook(tmp_path / "out.xlsx").active.iter_rows(min_row=3)]
    assert [(cell.value, cell.data_type) for cell in cells] == [(text, "s") for text in ("=own", *FORMULAS)]
    for name in ("out.csv", "out.tsv"):
        assert grow(source, tmp_path / name, FORMULAS).cells(1)[1:] == ["=own", *(f"'{text}" for text in FORMULAS)]
    assert grow(tmp_path / "out.xlsx", tmp_path / "again.csv").cells(1)[1] == "'=own"


def test_a_workbooks_codes_and_dates_stay_as_shown(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["zip", "text", "label", "when"])
    book.active.append([501, "Hello.", 1, date(2024, 2, 1)])
    book.active["A2"].number_format = "00000"
    book.save(tmp_path / "in.xlsx")
    assert grow(tmp_path / "in.xlsx", tmp_path / "out.xlsx").rows[0][:4] == ["00501", "Hello.", 1, date(2024, 2, 1)]
    grow(tmp_path / "in.xlsx", tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="") as file:
        assert list(csv.reader(file))[1] == ["00501", "Hello.", "1", "2024-02-01", "", "", "False"]


def test_parquet_keeps_its_types_and_json_its_objects(tmp_path):
    columns = {"n": pyarrow.array([3], pyarrow.int8()), "text": ["Hi."], "label": ["x"], "tags": [["a"]]}
    pyarrow.parquet.write_table(pyarrow.table(columns), tmp_path / "in.parquet")
    assert (
        grow(tmp_path / "in.parquet", tmp_path / "out.parquet").schema.types[:4] == pyarrow.table(columns).schema.types
    )
    lines = [{"n": {"deep": [1]}, "text": "Hi.", "label": "x", "generated": 0}, {"text": "Ho."}]
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, lines)))
    grow(tmp_path / "in.jsonl", tmp_path / "out.jsonl")
    written = list(map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines()))
    assert written[:2] == [line | {"source_row": None, "score": None, "generated_2": False} for line in lines]


def test_a_failed_write_leaves_the_old_file(source, tmp_path):
    (tmp_path / "out.xlsx").write_text("mine")
    with pytest.raises(PromptDiffusionError, match="xlsx cannot hold row 4"):
        grow(source, tmp_path / "out.xlsx", ["a" * 40_000])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.csv", "out.xlsx"]
    assert (tmp_path / "out.xlsx").read_text() == "mine"


def test_parquet_keeps_odd_columns_as_text_and_a_named_index_as_a_column(tmp_path):
    columns = {"when": [datetime(2024, 1, 3, 14, 30), 7], "meta": [{}, {}], "vector": [numpy.ones(2), numpy.zeros(2)]}
    frame = pandas.DataFrame({"ticket": ["01", "02"], "text": ["a", "b"], "label": "x"} | columns).set_index("ticket")
    write_grown(tmp_path / "t.parquet", OwnTable.read(frame, Reading()).table, [], 1)
    written = pyarrow.parquet.read_table(tmp_path / "t.parquet").to_pydict()
    assert written["ticket"] == ["01", "02"]
    assert (written["when"], written["meta"]) == (["2024-01-03 14:30:00", "7"], ["{}", "{}"])
    assert written["vector"] == [[1, 1], [0, 0]]


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet"])
def test_a_broken_character_in_another_column_is_named(tmp_path, suffix):
    (tmp_path / "t.jsonl").write_text('{"text": "a", "label": "x", "note": "\\ud83d"}\n' * 2)
    with pytest.raises(PromptDiffusionError, match="broken character"):
        write_grown(tmp_path / f"out{suffix}", OwnTable.read(tmp_path / "t.jsonl", Reading()).table, [], 0)
    assert [path.name for path in tmp_path.iterdir()] == ["t.jsonl"]
