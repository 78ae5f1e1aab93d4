import json
from datetime import date, datetime, time

import openpyxl
import pandas
import pytest

from promptdiffusion import PromptDiffusionError
from promptdiffusion.data.tables.records import read_records
from promptdiffusion.data.tables.writing import SUFFIXES, delimited_lines, free_column, write_table

CLEAN = "name,food,seats\nThe Mill,,064\nZizzi,Thai,\nAromi,,\n"
FACTS = [{"name": "The Mill", "seats": "064"}, {"name": "Zizzi", "food": "Thai"}, {"name": "Aromi"}]
TITLES = ["", "Places\n", "Places,,\n,,\n", "Places, Leeds\n", "Our places\nExported:,2024-01-02\n\n", "By,Ann\n\n"]


@pytest.fixture
def read(tmp_path):
    def read(content, name="records.csv", **options):
        (tmp_path / name).write_bytes(content.encode())
        return read_records(tmp_path / name, **options)

    return read


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("title", TITLES)
def test_titles_and_separators_change_nothing(read, title, separator):
    content = (title + CLEAN).replace(", ", "\0").replace(",", separator).replace("\0", ", ")
    assert read(content).facts == read(content, "records").facts == read(content, "records.TXT").facts == FACTS


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "\n" + CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",,\n", "\n").replace(",\n", "\n"),
        CLEAN.replace("Zizzi", "name,food,seats\nZizzi"),
        "sep=,\n" + CLEAN,
        f"```csv\n{CLEAN}```\n",
        ",name,food,seats\n0,The Mill,,064\n1,Zizzi,Thai,\n2,,,\n3,Aromi,,\n",
        json.dumps([*FACTS, {}], indent=2),
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(read, content):
    records = read(content, "r.json" if content[0] == "[" else "r.csv")
    assert records.facts == FACTS
    assert len(records.table.rows) == len(records.table.numbers) == 3


@pytest.mark.parametrize(
    ("content", "facts"),
    [
        ("name\nZizzi\n", [{"name": "Zizzi"}]),
        ("name\n\nA\nB\n", [{"name": "A"}, {"name": "B"}]),
        ("name\nLee, Ann\nBo\nCy\n", [{"name": "Lee, Ann"}, {"name": "Bo"}, {"name": "Cy"}]),
        ("price\n1,200\n3,400\n", [{"price": "1,200"}, {"price": "3,400"}]),
        ("Places we like best\n\nName\nA\n", [{"Name": "A"}]),
        (",name\n0,A\n", [{"name": "A"}]),
        ("Menu, March\nname;price\nA;3,50\n", [{"name": "A", "price": "3,50"}]),
        ("Menu, March\nname,food\nA,Thai\n", [{"name": "A", "food": "Thai"}]),
        ("name,kind\nfeedback,label\n", [{"name": "feedback", "kind": "label"}]),
        ("Sales\nname,2023,2024\nA,1.0,TRUE\n", [{"name": "A", "2023": "1.0", "2024": "TRUE"}]),
    ],
)
def test_one_column_or_one_row(read, content, facts):
    assert read(content).facts == facts


def test_columns_choose_the_facts_and_show_the_header(read):
    records = read(CLEAN, columns=["FOOD"])
    assert (records.facts, records.table.columns) == ([{}, {"food": "Thai"}, {}], ["name", "food", "seats"])
    assert read("Places\nName\nA\n", columns=["name"]).facts == [{"Name": "A"}]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "no rows"),
        ("name,food\n,\n", {}, "no rows"),
        ("name,Name\nA,B\n", {}, "2 columns named 'name'"),
        ("name,,food\nA,x,y\nB,z,w\n", {}, "Column 2 .* 'x', but no name"),
        ("name,food\nA,x,y\nB,z,w\n", {}, "line 2: more cells.*has a name"),
        ("Places\n\nName\nA\n", {}, "may be a title"),
        ("name\nLee, Ann\nRoe, Bo\n", {}, "may be a title"),
        (CLEAN, {"columns": ["area"]}, "no column 'area'; its columns are 'name', 'food', 'seats'"),
        (CLEAN, {"sheet": "one"}, "--sheet is for xlsx"),
        ('{"name": {"first": "A"}}', {"name": "r.jsonl"}, "line 1, column 'name', holds a list or an object"),
        ('{"name": ["A", "B"]}', {"name": "r.json"}, "as an array"),
    ],
)
def test_an_error_names_the_cause(read, content, options, message):
    with pytest.raises(PromptDiffusionError, match=message):
        read(content, **options)


def test_values_are_as_a_person_sees_them(read, tmp_path):
    cells = {"n": 64.0, "sum": 0.1 + 0.2, "day": datetime(2024, 3, 1), "at": time(9, 30), "open": True, "off": 0.145}
    seen = {"n": "64", "sum": "0.3", "day": "2024-03-01", "at": "09:30", "open": "yes"}
    book = openpyxl.Workbook()
    for row in (["Stock"], ["Exported", date(2024, 1, 2)], [], [None, *cells], [None, *cells.values()]):
        book.active.append(row)
    for number_format, shown in {"0%": "15%", "0.00%": "14.50%", '0.0"%"': "0.145"}.items():
        book.active["G5"].number_format = number_format
        book.save(tmp_path / "r.xlsx")
        assert read_records(tmp_path / "r.xlsx").facts == [seen | {"off": shown}]
    pandas.DataFrame([cells], ["x"]).astype({"off": "float32"}).to_parquet(tmp_path / "r.parquet")
    assert read_records(tmp_path / "r.parquet").facts == [seen | {"off": "0.145"}]
    line = '{"tags": ["a", 2, null, false], "none": [], "zero": 0}'
    assert read(line, "r.jsonl").facts == [{"tags": "a, 2, no", "zero": "0"}]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_records_are_written_back_with_a_column_of_ours(read, tmp_path, suffix):
    table = read(CLEAN).table
    write_table(tmp_path / f"out{suffix}", [*table.columns, "text"], [[*row, "Hi."] for row in table.rows], table)
    assert read_records(tmp_path / f"out{suffix}").facts == [facts | {"text": "Hi."} for facts in FACTS]


def test_our_cells_are_never_formulas(read, tmp_path):
    table = read("Text;n\n=own;-1\n").table
    columns, rows = [*table.columns, free_column(table, "text")], [[*table.rows[0], "=1+1"]]
    write_table(tmp_path / "out.csv", columns, rows, table)
    expected = "Text;n;text_2\n=own;-1;'=1+1\n"
    assert (tmp_path / "out.csv").read_text() == delimited_lines(columns, rows, table) == expected
    assert delimited_lines(["=a"], [["@b"], ["c\r=d"]], None) == "'=a\n'@b\n\"c\r=d\"\n"


def test_marks_for_no_value_are_left_out_and_y_and_n_are_yes_and_no(tmp_path):
    (tmp_path / "staff.csv").write_text("name,remote,wing,desk\nAna,Y,N,N/A\nBo,N,N,-\n")
    assert read_records(tmp_path / "staff.csv").facts == [
        {"name": "Ana", "remote": "yes", "wing": "N"},
        {"name": "Bo", "remote": "no", "wing": "N"},
    ]
