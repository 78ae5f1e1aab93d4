"""What the jobs answer, with no browser."""

import html
import io
import re
import zipfile
from unittest.mock import Mock

import openpyxl
import pytest
import torch

from promptdiffusion import Request, Result, UnmetRequestError, augment
from promptdiffusion.data.own_table import Reading
from promptdiffusion.playground import jobs, plan_map
from promptdiffusion.playground.answers import marked_changes
from promptdiffusion.playground.boxes import Tick, Upload
from promptdiffusion.playground.growing import MAX_UNPACKED_BYTES, MAX_UPLOAD_BYTES, File, grow
from promptdiffusion.playground.page import answer_html
from promptdiffusion.playground.rendering import data_url
from promptdiffusion.playground.service import Service
from promptdiffusion.playground.wording import in_page_words


def shown(service, job, **typed):
    """The words on the page, when these boxes are changed from the example."""
    untouched = {Tick: False, Upload: ""}
    boxes = [*job.boxes, *job.options, jobs.SEED]
    markup, _ = answer_html(service, job, *(typed.get(b.key, untouched.get(type(b), b.example)) for b in boxes))
    return html.unescape(re.sub(r"<[^>]*>", "", markup))


def upload(name, content):
    return {"name": name, "base64": data_url(content).partition(",")[2]}


def zipped(size):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", " " * size)
    return content.getvalue()


@pytest.mark.parametrize(
    ("job", "typed", "message"),
    [
        (jobs.WRITE, {"count": "many"}, "“How many texts” takes a whole number"),
        (jobs.WRITE, {"count": "17"}, "1 to 16 texts"),
        (jobs.WRITE, {"keep": "a\nb\nc\nd\ne"}, "“Phrases to use”: give at most 4 phrases"),
        (jobs.DESCRIBE, {"attributes": [["", ""]]}, "“Facts” is empty"),
        (jobs.DESCRIBE, {"attributes": [["a", "b"], ["food", " "]]}, "“Facts” has no value in row 2"),
        (jobs.DESCRIBE, {"attributes": [["a", "b"], ["a", "c"]]}, "“Facts” has the field 'a' twice"),
        (jobs.DESCRIBE, {"attributes": [["a", "b" * 201]]}, "“Facts”: give 'a' a value of 1 to 200"),
        (jobs.IMITATE, {"examples": "a\n" * 9}, "“Examples”: 9 are too many"),
        (jobs.FILL, {"fill": "No gap."}, "“Text with gaps” has no gap"),
        (jobs.BLEND, {"count": "1"}, "“How many texts”: a blend has 3 to 16"),
        (jobs.GROW, {"count": "0"}, "at least 1 new row"),
        (jobs.GROW, {"count": "34"}, "That makes 102 new rows"),
        (jobs.GROW, {"table": upload("a.pdf", b"%PDF")}, "ends in .csv"),
        (jobs.GROW, {"table": upload("a.csv", b"x" * (MAX_UPLOAD_BYTES + 1))}, "over 70 kB"),
        (jobs.GROW, {"table": upload("a.xlsx", zipped(MAX_UNPACKED_BYTES + 1))}, "too large when unpacked"),
        (jobs.GROW, {"table": upload("a.csv", b"text\n" + b"Hi\n" * 2001)}, "over 2,000 rows"),
        (jobs.GROW, {"table": upload("../a.csv", b"text\ncaf\xe9")}, "../a.csv is not UTF-8 text; save it as UTF-8."),
        (jobs.GROW, {"table": upload("a.csv", b"x,y\nb,c\n")}, "Name one with “Text column”"),
        (jobs.GROW, {"table": upload("a.csv", b"text,y,z\nb,c,d\n")}, "or tick “The table has no labels”"),
    ],
)
def test_bad_input_is_explained_in_the_words_of_the_page(service, job, typed, message):
    assert message in (words := shown(service, job, **typed))
    assert "--" not in words


def test_the_papers_form_names_no_flag_and_no_raw_field(pipeline):
    service = Service(pipeline, augment)
    words = shown(service, jobs.jobs_for(service.catalogue)[0], attributes=[["food", "Ethiopian"]])
    assert re.search(r"never saw food='Ethiopian'.* Use one\.$", words)
    assert in_page_words("No eatType=inn.", {}, ["eatType"]) == "No eat type=inn."


def test_the_texts_that_were_met_are_shown_beside_the_failure(service, monkeypatch):
    unmet = UnmetRequestError("Request 1: No draft met it.", [Result("Thanks!", 1, Request())])
    monkeypatch.setattr(service, "generate", Mock(side_effect=unmet))
    assert re.search("Thanks!.*Some texts are left out. No draft met it.", shown(service, jobs.WRITE), re.DOTALL)


def test_a_workbook_comes_back_as_one_and_leaves_nothing_on_disk(service, tmp_path, monkeypatch):
    book, given = openpyxl.Workbook(), [("text", "label"), ("The soup is cold", 7), ("The bread is dry", 7)]
    for row in given:
        book.active.append(row)
    book.save(content := io.BytesIO())
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    grown = grow(service.augment, File("own.xlsx", content.getvalue()), Reading(), 2, seed=0)
    name, written = grown.file([1])
    rows = [row[:2] for row in openpyxl.load_workbook(io.BytesIO(written)).active.values]
    assert (name, rows) == ("own-grown.xlsx", [*given, (grown.new[1].cells[0], 7)])
    assert [*tmp_path.rglob("*.*")] == []


def test_a_plan_lies_at_the_example_that_it_resembles_and_noise_near_the_middle():
    plans = torch.randn(len(plan_map.EXAMPLES) + 1, 1, 384, generator=torch.Generator().manual_seed(0))
    *places, noise = plan_map.PlanMap(lambda _: plans[:-1]).places(plans)
    assert places == [pytest.approx(example, abs=0.01) for example in plan_map.EXAMPLES]
    assert noise.x**2 + noise.y**2 < 0.5**2


def test_marked_changes_hold_both_texts():
    runs = [(" A", "span"), (" cheap", "del"), (" French", "ins"), (" pub", "span"), (".", "del"), ("!", "ins")]
    assert marked_changes("A cheap pub.", "A French pub!") == runs
