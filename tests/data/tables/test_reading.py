import csv
import io
import json
from datetime import datetime

import datasets
import openpyxl
import pandas
import pyarrow.parquet
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from promptdiffusion import PromptDiffusionError
from promptdiffusion.data.own_table import MAX_LABELS, OwnTable, Reading
from promptdiffusion.data.privacy import redact
from promptdiffusion.files import json_lines

ROWS = [
    ('My card, the "gold" one, is lost.', "Lost card"),
    ("Where is my café refund; any news?", "NA"),
    ("I left it on a bus.", "Lost card"),
    ("Nothing came back.", "NA"),
    ("Just saying hello.", "None"),
    ("No label on this one.", ""),
]
RECORDS = [{"text": text, "label": label or None} for text, label in ROWS]


def read(source, **options):
    own = OwnTable.read(source, Reading(**options))
    return [(text.text, *(text.stated.values() or [""])) for text in own.texts.values()]


def delimited(rows, header=("text", "label"), **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **{"lineterminator": "\n"} | dialect).writerows([header, *rows])
    return buffer.getvalue()


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(content.encode(encoding))
        return tmp_path / name

    return save


MESSY = {
    "clean": delimited(ROWS),
    "semicolons": delimited(ROWS, delimiter=";"),
    "tabs": delimited(ROWS, delimiter="\t"),
    "tabs with no quoting": "text\tlabel\n" + "".join(f"{text}\t{label}\n" for text, label in ROWS),
    "byte-order mark and CRLF": "\ufeff" + delimited(ROWS, lineterminator="\r\n"),
    "CR alone": delimited(ROWS, lineterminator="\r"),
    "blank rows": "\n" + delimited([ROWS[0], (), ("", ""), *ROWS[1:], (" ", "")]),
    "a title": "Tickets, March\n\n" + delimited(ROWS),
    "a title that could be a column": "Customer feedback;\n" + delimited(ROWS, delimiter=";"),
    "Excel's hint": "sep=;\n" + delimited(ROWS, delimiter=";"),
    "other names": delimited(ROWS, (" Ticket Text ", "INTENT")),
    "padded": "text, label\n" + "".join(f'"{t.replace(chr(34), 2 * chr(34))}", "{label}"\n' for t, label in ROWS),
    "line breaks in cells": delimited([(text.replace(" ", "\r\n", 1), label) for text, label in ROWS]),
    "case and spacing of labels": delimited([*ROWS[:2], (ROWS[2][0], " lost  CARD "), *ROWS[3:]]),
    "an index": delimited([(number, *row) for number, row in enumerate(ROWS)], ("", "text", "label")),
    "a repeated header": delimited([*ROWS[:2], ("text", "label"), *ROWS[2:]]),
    "a duplicate": delimited([*ROWS, (ROWS[0][0].upper(), ROWS[0][1])]),
}


@pytest.mark.parametrize("form", MESSY)
def test_a_file_as_people_save_it_reads_as_the_clean_one(form, saved):
    assert read(saved(MESSY[form])) == ROWS


def test_every_format_reads_alike(saved, tmp_path):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(RECORDS), tmp_path / "table.parquet")
    pandas.DataFrame(RECORDS).to_excel(tmp_path / "table.xlsx", startrow=2)
    (tmp_path / "dataset").mkdir()
    lines = "".join(json.dumps(record) + "\n" for record in RECORDS)
    saved(lines, "dataset/train.jsonl")
    sources = [
        tmp_path / "table.parquet",
        tmp_path / "table.xlsx",
        saved(lines, "table.JSONL"),
        saved(MESSY["tabs"], "table.txt"),
        tmp_path / "dataset",
        pandas.DataFrame(RECORDS),
        datasets.Dataset.from_list(RECORDS),
    ]
    for source in sources:
        assert read(source) == ROWS


def test_a_datasets_name_goes_to_the_hub_and_its_class_numbers_become_names(monkeypatch):
    features = datasets.Features(
        {"text": datasets.Value("string"), "label": datasets.ClassLabel(names=["bad", "good"])}
    )
    dataset = datasets.Dataset.from_dict({"text": ["A.", "B.", "C.", "D."], "label": [0, 1, 1, -1]}, features)
    monkeypatch.setattr(datasets, "load_dataset", lambda *name, split: {("someone/reviews", "small"): dataset}[name])
    assert read("someone/reviews:small") == [("A.", "bad"), ("B.", "good"), ("C.", "good"), ("D.", "")]


def test_plain_lines_and_a_single_column_have_no_labels(saved):
    expected = [("Thanks, good question", ""), ("One, two; three", "")]
    assert read(saved("Thanks, good question\n\nOne, two; three\n", "lines.txt")) == expected
    assert read(saved("text\nThanks, good question\nOne, two; three\n")) == expected


def test_several_label_columns_may_have_gaps_and_numbers(saved):
    path = saved("body,Stars,team,id\nA.,1.0,north,7\nB.,-1,,8\nC.,1,North,9\nD.,,,10\n")
    own = OwnTable.read(path, Reading(label_columns=["stars", "TEAM"]))
    north = {"stars": "1", "team": "north"}
    assert [text.stated for text in own.texts.values()] == [north, {"stars": "-1"}, north, {}]


def test_another_encoding_is_read_only_when_named(saved):
    for encoding in ("cp1252", "utf-16", "utf-16-le"):
        path = saved(MESSY["clean"], encoding=encoding)
        with pytest.raises(PromptDiffusionError, match="--encoding"):
            read(path)
        assert read(path, encoding=encoding) == ROWS


def test_the_sheet_is_found_or_asked_for(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Exported", datetime(2024, 1, 2)])
    for name in ("March", "April"):
        page = book.create_sheet(name)
        for row in [("text", "label"), *ROWS[: 6 if name == "March" else 3]]:
            page.append(row)
        book.save(tmp_path / f"{name}.xlsx")
    assert read(tmp_path / "March.xlsx") == ROWS
    assert read(tmp_path / "April.xlsx", sheet="april") == ROWS[:3]
    for sheet in (None, "May"):
        with pytest.raises(PromptDiffusionError, match="--sheet one of 'Sheet', 'March', 'April'"):
            read(tmp_path / "April.xlsx", sheet=sheet)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "no rows"),
        ("text,label\n", {}, "no rows"),
        ("Feedback\nnote;team\nA.;x\nB.;x\n", {}, "columns are 'note', 'team'.*--text-column"),
        ("A first row.,x\nA second.,x\n", {}, "add a header"),
        ("text,team,region\nA.,x,y\nB.,x,y\n", {}, "--label-column, or add --no-labels"),
        ("text,label\nA.,x\n", {"text_column": "words"}, "no column 'words'; its columns are 'text', 'label'"),
        ("text,Text,label\nA.,B.,x\n", {}, "Which column"),
        ('text,label\nA.,x\n"B.,x\nC.,y\n', {}, "line 3.*quotes"),
        ("text,label\nA.,x\nB, C.,x\n", {}, "line 3: more cells"),
        ("text,id\nA.,1\nB.,2\n", {"label_columns": ["id"]}, "labels that repeat"),
        ("text,label\n" + "".join(f"A.,{n // 2}\n" for n in range(2 * MAX_LABELS + 2)), {}, "at most 1,000"),
        ("text,label\nA.,x\n" + "a" * 100_001 + ",x\n", {}, "line 3 has a cell of over 100,000"),
        ("text,label\nA.,x\n" + "a" * 200_000 + ",x\n", {}, "line 3 has a cell of over 100,000"),
        ("text,label\nA.,x\n", {"sheet": "one"}, "--sheet is for xlsx"),
        ("text,label\nA.,x\n", {"encoding": "klingon"}, "Unknown --encoding"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_an_error_names_the_cause(content, options, message, saved):
    with pytest.raises(PromptDiffusionError, match=message):
        read(saved(content), **options)


@given(st.lists(st.text("ab ,;\"'\t|\r\n=", min_size=1).map("x{}x".format), min_size=2), st.sampled_from(",;\t|"))
def test_any_cell_survives_any_separator(tmp_path_factory, texts, separator):
    # But for one whose every line looks like a row: that is taken for two stray quotes.
    assume(not any(all(separator in line for line in text.splitlines()[:-1] or [""]) for text in texts))
    path = tmp_path_factory.mktemp("any") / "table.csv"
    rows = [[text, "one"] for text in texts]
    path.write_bytes(delimited(rows, delimiter=separator, lineterminator="\r\n").encode())
    assert OwnTable.read(path, Reading()).table.rows == rows


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("Mail jo.o'neil+x@post.example.org.", "Mail [email]."),
        ("Card 4111 1111 1111 1111, call +1 (555) 010-9999.", "Card [number], call [number]."),
        ("Paid 1,250.00 on 2024-01-15 and 15.01.2024, in 2019-2020, @home.", None),
    ],
)
def test_redact_masks_addresses_and_long_numbers_alone(text, masked):
    assert redact(text) == (masked or text)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv", "Ticket text,desk\nHi,question\nBye,sales\nWhy,question\nSo,sales\n"),
        ("t.csv", "Feedback,March 2024\nmessage,desk\nHi,question\nBye,sales\nWhy,question\nSo,sales\n"),
        ("t.txt", "text,label\nHi,question\nBye,sales\nWhy,question.\nSo,\uff53ales\n"),
    ],
)
def test_the_header_is_told_from_titles_and_labels_that_look_like_names(tmp_path, name, content):
    (tmp_path / name).write_text(content, encoding="utf-8")
    texts = OwnTable.read(tmp_path / name, Reading()).texts.values()
    assert [(text.text, *text.stated.values()) for text in texts] == [
        *[("Hi", "question"), ("Bye", "sales"), ("Why", "question"), ("So", "sales")]
    ]


def test_two_stray_quotes_do_not_merge_rows_of_a_tsv(tmp_path):
    (tmp_path / "t.tsv").write_text('text\tlabel\n"I lost it\ta\nHello\tb\nA nail of 5"\ta\n')
    assert len(OwnTable.read(tmp_path / "t.tsv", Reading()).texts) == 3


def test_a_lone_column_of_ids_is_not_taken_for_labels():
    with pytest.raises(PromptDiffusionError, match="--no-labels"):
        OwnTable.read(pandas.DataFrame({"id": [1, 2, 3, 4, 4], "text": [*"abcdd"]}), Reading())


def test_slashes_and_dashes_hide_no_long_number_and_make_no_date_one():
    assert redact("555/123/4567 or 555\u2013123\u20134567 on 12/03/2024") == "[number] or [number] on 12/03/2024"


@pytest.mark.parametrize(
    "number",
    ["0161 - 496 - 0000", "555 \u2013 0199", "(020) - 7946 0000", "555 / 010 / 9999", "06\u00a012\u00a034\u00a056"],
)
def test_spaces_around_a_dash_hide_no_long_number(number):
    assert redact(f"Ring {number} today.") == "Ring [number] today."


@pytest.mark.parametrize("span", ["2019 - 2020", "2024-01-15 - 2024-01-20", "12 / 03 / 2024", "9.00 - 17.30", "3 - 5"])
def test_a_spaced_date_or_span_is_no_long_number(span):
    assert redact(f"Open {span}.") == f"Open {span}."


def test_a_merged_cell_labels_each_of_its_rows(tmp_path):
    book = openpyxl.Workbook()
    for row in [["Tickets"], ["text", "label"], ["A.", "x"], ["B."], [], ["C."], ["D."], ["E.", "y"], ["F."]]:
        book.active.append(row)
    for cells in ("A1:B1", "B3:B6", "B8:B12", "F3:F4"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "t.xlsx")
    assert read(tmp_path / "t.xlsx") == [("A.", "x"), ("B.", "x"), ("C.", "x"), ("D.", ""), ("E.", "y"), ("F.", "y")]


@pytest.mark.parametrize("name", ["t.json", "t.jsonl"])
@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_array_reads_as_json_lines_do(saved, name, indent):
    path = saved("\ufeff\n" + json.dumps(RECORDS, indent=indent), name)
    assert read(path) == read(saved("\n".join(map(json.dumps, RECORDS)), "lines.json")) == ROWS
    assert list(json_lines(path)) == [(f"{path} item {number}", row) for number, row in enumerate(RECORDS, 1)]


def test_one_object_may_be_spread_over_lines(saved):
    path = saved(json.dumps({"attributes": {"area": "north"}}, indent=2), "t.json")
    assert list(json_lines(path)) == [(f"{path} line 1", {"attributes": {"area": "north"}})]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{}\n{"a": {"area": "north", "area": "south"}}', "line 2 has the key 'area' twice"),
        ('[{"text": "A.", "text": "B."}]', "key 'text' twice in one object, as 'A.' and as 'B.'"),
        ('[\n{"text": "A."}\n{"text": "B."}\n]', "line 3 is not JSON"),
        ('{"text": "A."}\n\n{"text": }', "line 3 is not JSON"),
        ("[" * 100_000, "too large"),
    ],
    ids=range(5),
)
def test_faulty_json_is_named(saved, content, message):
    for reader in (read, lambda path: list(json_lines(path))):
        with pytest.raises(PromptDiffusionError, match=message):
            reader(saved(content, "t.json"))


@pytest.mark.parametrize("separator", ",;|")
@pytest.mark.parametrize(
    ("content", "last"),
    [
        ('id,text,label\n1,A.,x\n2,"B.,y\n3,C.,x\n\n4,D.",y\n', 6),
        ('text,label\r\nA.,x\r\n"B.,x\r\nA nail of 5",y\r\n', 4),
        ('label,text\nx,A.\ny,"B.\nx,C."\n', 4),
    ],
)
def test_two_stray_quotes_are_named(saved, content, last, separator):
    with pytest.raises(PromptDiffusionError, match=f"line 3: a quote opens here and closes on line {last}"):
        read(saved(content.replace(",", separator)))


@pytest.mark.parametrize("text", ["Dear Jo,\nwell, yes,\nBo", "Hello, x\nthanks", "I paid 1,000\nthen 2,000\nin all"])
def test_a_text_of_several_lines_with_commas_is_one_row(saved, text):
    assert read(saved(delimited([(text, "x"), ("B.", "x")]))) == [(" ".join(text.split()), "x"), ("B.", "x")]


@pytest.mark.parametrize("name", ["Messages", "messages.txt"])
@pytest.mark.parametrize("separator", "\t,;|")
def test_labels_with_no_header_are_not_taken_for_text(saved, name, separator):
    content = "".join(f"{'ab'[number % 2]}{separator}where is parcel {number}\n" for number in range(6))
    for path in (saved(content, name), saved(content, "t.tsv")):
        with pytest.raises(PromptDiffusionError, match="add a header"):
            read(path)


@pytest.mark.parametrize("line", ["Hello, it is {}", "\tIndented {}", "It cost 1,000 on day {}", "Trailing {}\t"])
def test_lines_that_only_look_like_rows_stay_texts(saved, line):
    lines = [line.format(number) for number in range(6)]
    assert read(saved("\n".join(lines), "Messages")) == [(text.strip(), "") for text in lines]
