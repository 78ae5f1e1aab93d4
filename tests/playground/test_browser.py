"""Each job in Chromium, on a phone and on a laptop."""

import csv
import json
import re
import shutil
from contextlib import contextmanager
from unittest.mock import Mock

import pytest
from playwright.sync_api import expect, sync_playwright

from promptdiffusion import Request, Result, augment
from promptdiffusion.playground.growing import MAX_UPLOAD_BYTES
from promptdiffusion.playground.server import start
from promptdiffusion.playground.service import Service

SCREENS = {"phone": {"width": 390, "height": 664}, "laptop": {"width": 1280, "height": 720}}
MARKUP = "=1+1 <img src=x onerror=alert(1)> ${alert(2)} {{value}} `é` **b**"
BUTTONS = {
    "Write": "Write",
    "Describe a record": "Describe",
    "More like these": "Write more",
    "Rewrite": "Rewrite",
    "Fill a gap": "Fill",
    "Grow a table": "Grow",
    "Blend": "Blend",
    "Watch": "Watch",
}


class Visitor:
    def __init__(self, page):
        self.page, self.tab = page, page.get_by_role("tabpanel")
        self.texts, self.error = self.tab.locator(".text:visible"), self.tab.locator(".answer").get_by_role("alert")

    def open(self, job):
        self.page.get_by_role("tab", name=job, exact=True).click()
        self.button = self.page.get_by_role("tabpanel").get_by_role("button", name=BUTTONS[job], exact=True)
        expect(self.button).to_be_visible()

    def box(self, label):
        return self.tab.get_by_role("textbox", name=label)

    def run(self):
        with self.page.expect_request("**/queue/join*"):
            self.button.click()
        expect(self.tab.locator(".answer").locator(".seed, [role=alert]")).to_be_visible()

    def download(self, name):
        with self.page.expect_download() as started:
            self.tab.get_by_text(name).click()
        return started.value.path().read_text(encoding="utf-8-sig").splitlines()

    @contextmanager
    def typing(self, label, text):
        """The page is shared by the tests, so the box gets its own text back."""
        box = self.box(label).first
        before = box.input_value()
        box.fill(text)
        yield box
        box.fill(before)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@contextmanager
def visiting(browser, service):
    """It fails if the page runs a user's markup, or asks for anything from another host."""
    server, strays = start(service, "127.0.0.1", None, share=False), []
    page = browser.new_page(permissions=["clipboard-read"], reduced_motion="reduce")
    page.route(re.compile(f"^(?!{server.local_url})"), lambda route: (strays.append(route.request.url), route.abort()))
    page.on("dialog", lambda dialog: (strays.append(dialog.message), dialog.dismiss()))
    page.goto(server.local_url, timeout=120_000)
    yield Visitor(page)
    page.close()
    server.close()
    assert strays == []


@pytest.fixture(scope="module")
def visitor(browser, service):
    with visiting(browser, service) as visitor:
        yield visitor


@pytest.fixture
def phone(visitor):
    visitor.page.set_viewport_size(SCREENS["phone"])
    return visitor


@pytest.mark.parametrize("job", BUTTONS)
@pytest.mark.parametrize("screen", SCREENS)
def test_each_example_works_on_one_click_with_no_scrolling(visitor, screen, job):
    visitor.page.set_viewport_size(SCREENS[screen])
    visitor.open(job)
    visitor.page.evaluate("scrollTo(0, 0)")
    expect(visitor.button).to_be_in_viewport(ratio=1)
    visitor.run()
    assert visitor.error.all_inner_texts() == []
    expect(visitor.texts.first).to_be_in_viewport()
    assert visitor.page.evaluate("document.documentElement.scrollWidth") <= SCREENS[screen]["width"]


def test_facts_are_free_rows_that_show_all_that_was_typed(phone):
    long = "slow-cooked lentils with injera and a spiced butter from the highlands"
    phone.open("Describe a record")
    phone.tab.get_by_role("button", name="Remove this row").last.click()
    phone.tab.get_by_role("button", name="Add a row").click()
    phone.page.keyboard.insert_text("dish")
    phone.page.keyboard.press("Tab")
    phone.page.keyboard.insert_text(long)
    phone.run()
    line = json.loads(phone.download("Download JSON lines")[0])
    assert line["request"] == {"attributes": {"name": "The Olive", "food": "Ethiopian", "dish": long}}
    assert phone.box("Value").last.evaluate("box => [box.value, box.scrollHeight <= box.clientHeight]") == [long, True]


def test_each_click_draws_a_seed_that_is_shown_and_repeats_the_texts(phone):
    def shown():
        phone.run()
        return phone.tab.locator(".seed").inner_text(), phone.texts.all_inner_texts()

    phone.open("Write")
    first, second = shown(), shown()
    assert first[0] != second[0]
    phone.tab.get_by_role("button", name="Options").click()
    with phone.typing("Seed", first[0]):
        assert shown() == first


def test_a_text_stays_text_when_it_is_shown_copied_and_downloaded(phone, service, monkeypatch):
    monkeypatch.setattr(service, "generate", Mock(return_value=[Result(MARKUP, 1, Request(edit="<b>Old</b>"))]))
    phone.open("Rewrite")
    phone.run()
    expect(phone.texts).to_have_text([MARKUP])
    assert phone.tab.locator(".texts").locator("img, b").count() == 0
    phone.tab.get_by_role("button", name="Copy", exact=True).click()
    assert phone.page.evaluate("navigator.clipboard.readText()") == MARKUP
    assert [row["text"] for row in csv.DictReader(phone.download("Download CSV"))] == [f"'{MARKUP}"]


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("", "“Last text” is empty"),
        ("é" * 60_000, "“Last text” has over 10,000 characters"),
        ("<img src=x onerror=alert(1)>\x01", "“Last text”: '<img src=x onerror=alert(1)>\\x01' holds a control"),
    ],
    ids=["empty", "long paste", "markup"],
)
def test_an_error_replaces_the_texts_in_view_and_names_the_box(phone, typed, message):
    phone.open("Blend")
    phone.run()
    with phone.typing("Last text", typed):
        phone.run()
        expect(phone.error).to_contain_text(message)
        expect(phone.error).to_be_in_viewport()
        assert phone.texts.count() == 0


def test_a_call_that_is_refused_is_explained_with_no_pop_up(phone):
    phone.open("Blend")
    with phone.typing("First text", "\x01" * 10_000), phone.typing("Last text", "\x01" * 10_000):  # six bytes each
        phone.run()
    expect(phone.error).to_contain_text("too much text together")
    assert not phone.page.get_by_text("Could not parse").is_visible()
    phone.error.click(trial=True)  # nothing covers it


def test_a_table_is_uploaded_reviewed_and_downloaded(phone):
    def choose(content):
        phone.tab.get_by_label("Your table").set_input_files({"name": "own.csv", "mimeType": "", "buffer": content})

    phone.open("Grow a table")
    choose(b"x" * (MAX_UPLOAD_BYTES + 1))
    expect(phone.tab.get_by_role("alert")).to_have_text("The table is over 70 kB; choose a smaller one.")
    rows = ["The soup is cold,<b>food</b>,", "The bread is dry,<b>food</b>,", "The bus is late,travel,"]
    choose("\n".join(["text,label,note", *rows]).encode().ljust(MAX_UPLOAD_BYTES, b"x"))
    phone.run()
    _, *others = phone.texts.all_text_contents()
    expect(phone.tab.locator("li").first).to_contain_text("<b>food</b>")
    phone.tab.locator("li").first.get_by_role("checkbox").uncheck()
    grown = [*csv.DictReader(phone.download("Download your table"))]
    assert [row["text"] for row in grown[:3]] == [row.split(",")[0] for row in rows]
    assert [(row["text"].removeprefix("'"), row["generated"]) for row in grown[3:]] == [(own, "True") for own in others]
    assert others


def test_watch_plays_to_the_finished_text_and_draws_the_path(phone):
    phone.open("Watch")
    phone.run()
    expect(phone.tab.get_by_text("The finished text")).to_be_visible()
    places = [step.get_attribute("data-place") for step in phone.tab.locator("[data-place]").all()]
    expect(phone.tab.locator("polyline")).to_have_attribute("points", " ".join(places))
    assert len(places) > 2
    assert len(set(places)) > 1  # the seed is random, and two steps may fall on one place
    phone.tab.get_by_role("slider", name="Step").press("Home")
    expect(phone.tab.get_by_text("Step 1: the plan is 100 % noise")).to_be_visible()


def test_the_papers_form_gets_the_jobs_that_it_can_do(browser, pipeline):
    with visiting(browser, Service(pipeline, augment)) as paper:
        titles = ["Describe a record", "More like these", "Rewrite", "Blend", "Watch"]
        expect(paper.page.get_by_role("tab")).to_have_text(titles)
        paper.open("Describe a record")
        paper.run()
        expect(paper.texts.first).to_be_visible()
