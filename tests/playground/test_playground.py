import json
import os
import re
import shutil
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import ANY, Mock
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest
from playwright.sync_api import expect, sync_playwright

from promptdiffusion import PromptDiffusionError
from promptdiffusion.playground.server import MAX_BODY_BYTES, start
from promptdiffusion.playground.service import marked_changes

THAI = {"attributes": {"food": "Thai"}}
MARKUP = "<img src=x onerror=alert(1)>"
OTHER_APPS_SETTINGS = {
    "GRADIO_ANALYTICS_ENABLED": "True",
    "GRADIO_ALLOWED_PATHS": str(Path(__file__).parent),
    "GRADIO_ROOT_PATH": "/other",
    "GRADIO_VIBE_MODE": "1",
}


@pytest.fixture(scope="module")
def server(multitask):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in OTHER_APPS_SETTINGS.items():
            patch.setenv(name, value)
        blocks = start(multitask, "127.0.0.1", None, share=False)
    yield blocks
    blocks.close()


@pytest.fixture
def call(server):
    """As the docs do it: post the arguments, then read the answer's stream."""

    def answer(name, *arguments):
        address, body = f"{server.local_url}gradio_api/call/{name}", json.dumps({"data": arguments}).encode()
        event = json.load(urlopen(Request(address, body, {"Content-Type": "application/json"})))["event_id"]
        kind, data = urlopen(f"{address}/{event}").read().decode().strip().splitlines()[-2:]
        return kind.removeprefix("event: "), json.loads(data.removeprefix("data: "))

    return answer


@pytest.fixture
def page(server):
    """It fails a test in which the page runs a user's markup, or asks for anything from another host."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH")
    strays = []

    def only_ours(route):
        if route.request.url.startswith(server.local_url):
            return route.continue_()
        strays.append(route.request.url)
        return route.abort()

    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.route("**/*", only_ours)
        page.on("dialog", lambda dialog: (strays.append(dialog.message), dialog.dismiss()))
        page.goto(server.local_url, timeout=120_000)
        yield page
        assert page.locator("img[src=x]").count() == 0
    assert strays == []


def test_it_is_private_by_default_and_sends_no_analytics(server, cli, model_folder, monkeypatch):
    monkeypatch.setattr("promptdiffusion.playground.server.start", started := Mock())
    assert cli("serve", "--model", model_folder, "--fast")[0] == 0
    assert started.call_args == ((ANY, "127.0.0.1", 7860), {"share": False, "checker": None})
    assert started.call_args.args[0]._model.is_fast
    assert not server.analytics_enabled


def test_gradios_variables_change_nothing(server, cli, model_folder, monkeypatch):
    assert (server.root_path, server.vibe_mode) == ("", False)
    with pytest.raises(HTTPError, match="403"):
        urlopen(f"{server.local_url}gradio_api/file={__file__}")
    monkeypatch.setenv("GRADIO_WATCH_DIRS", ".")  # which it reads as it is imported
    monkeypatch.setattr("promptdiffusion.cli.serve.extra", lambda *_: sys.exit("GRADIO_WATCH_DIRS" in os.environ))
    assert cli("serve", "--model", model_folder)[0] is False


def test_it_listens_on_the_ipv6_loopback_or_says_that_it_cannot(multitask):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        with pytest.raises(PromptDiffusionError, match="Cannot listen on ::1"):
            start(multitask, "::1", None, share=False)
        return
    blocks = start(multitask, "::1", None, share=False)
    try:
        assert blocks.local_url.startswith("http://[::1]:")
        assert json.load(urlopen(f"{blocks.local_url}config"))["title"] == "promptdiffusion"
    finally:
        blocks.close()


def test_notices_reach_the_caller(call):
    _, (answer,) = call("generate", {"attributes": {"sentiment": "positive"}}, 1, 0, True)
    assert answer["notices"] == ["Not verified, for want of a judge: sentiment."]


def test_a_taken_port_is_named(multitask):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(PromptDiffusionError, match="free --port"):
        start(multitask, *taken.getsockname(), share=False)


def test_twenty_calls_at_once_each_get_their_own_texts(call, multitask):
    with ThreadPoolExecutor(20) as pool:
        answers = list(pool.map(lambda seed: call("generate", THAI, 1, seed, False), range(20)))
    for seed, (kind, (answer,)) in enumerate(answers):
        (result,) = multitask.generate(THAI, seed=seed)
        expected = [{"text": result.text, "seed": result.seed, "request": THAI, "run_seed": seed, "index": 0}]
        assert (kind, answer) == ("complete", {"results": expected, "notices": []})


def test_watching_runs_from_noise_to_the_generated_text(call, multitask):
    _, (steps,) = call("watch", THAI, 5)
    noise = [step["noise"] for step in steps]
    assert noise == sorted(noise, reverse=True)
    assert (round(noise[0], 2), noise[-1]) == (1, 0)
    assert steps[-1]["text"] == multitask.generate(THAI, seed=5)[0].text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((THAI, 17, 0, False), "1 to 16 texts"),
        ((THAI, "2", 0, False), "n: Input should be a valid integer"),
        ((["Thai"], 1, 0, False), "must be a prompt, or an object"),
        (("Thai", 1, 0, False), "reads no prompt"),
        (({"edit": "a" * 10_001}, 1, 0, False), "too long"),
    ],
)
def test_a_bad_call_is_told_why(call, arguments, message):
    kind, data = call("generate", *arguments)
    assert kind == "error"
    assert message in json.dumps(data)


def test_a_large_body_is_refused(call):
    with pytest.raises(HTTPError, match="413"):
        call("generate", {"edit": "a" * MAX_BODY_BYTES}, 1, 0, False)


def test_marked_changes_hold_both_texts():
    assert marked_changes("A cheap pub.", "A French pub!") == [
        (" A", None),
        (" cheap", "removed"),
        (" French", "added"),
        (" pub", None),
        (".", "removed"),
        ("!", "added"),
    ]


def test_a_user_generates_edits_and_watches_in_a_browser(page, multitask):
    def choose(label, value):
        page.get_by_label(label, exact=True).click()
        page.get_by_role("option", name=value).click()

    page.get_by_label("restaurants").check()
    choose("food", "Thai")
    page.get_by_role("button", name="Write", exact=True).click()
    expected = [result.text for result in multitask.generate(THAI, n=3, seed=1)]
    expect(page.get_by_label("Texts")).to_have_value("\n\n".join(expected))
    expect(page.get_by_label("The prompt as built")).to_have_value("food: Thai\n<mask>")

    page.get_by_role("tab", name="Watch").click()
    page.get_by_role("button", name="Denoise").click()
    expect(page.get_by_label("Noise in the latent")).to_have_value("100%")
    page.get_by_label("range slider for Step").press("End")
    expect(page.get_by_label("Noise in the latent")).to_have_value("0%")
    expect(page.get_by_label("What the decoder makes of it")).to_have_value(expected[0])

    page.get_by_role("tab", name="Blend").click()
    page.get_by_label("First text", exact=True).fill("Quince is a pub.")
    page.get_by_label("Second text").fill("Marlow serves good food.")
    page.get_by_role("button", name="Write the steps between").click()
    expect(page.get_by_label("From the first to the second")).to_have_value(re.compile(r"^(.+\n\n){4}.+$"))

    page.get_by_role("tab", name="Edit").click()
    page.get_by_label("Your text").fill(f"Quince serves Greek food. {MARKUP}")
    page.get_by_role("button", name="Rewrite").click()
    expect(page.get_by_text("onerror=alert(1)").first).to_be_visible()

    page.get_by_label("Keep this phrase").fill(f"{MARKUP}\x01")
    page.get_by_role("button", name="Rewrite").click()
    expect(page.get_by_label("Notice")).to_have_value(f"keep: '{MARKUP}\\x01' holds a control character; remove it.")
