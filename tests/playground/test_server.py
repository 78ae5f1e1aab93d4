import json
import os
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import ANY, Mock
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest
from gradio_client import Client

from promptdiffusion import PromptDiffusionError, augment
from promptdiffusion.playground.server import MAX_BODY_BYTES, start
from promptdiffusion.playground.service import Service

THAI = {"attributes": {"food": "Thai"}}
OTHER_APPS_SETTINGS = {
    "GRADIO_ANALYTICS_ENABLED": "True",
    "GRADIO_ALLOWED_PATHS": str(Path(__file__).parent),
    "GRADIO_ROOT_PATH": "/other",
    "GRADIO_VIBE_MODE": "1",
}


@pytest.fixture(scope="module")
def server(pipeline):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in OTHER_APPS_SETTINGS.items():
            patch.setenv(name, value)
        blocks = start(Service(pipeline, augment), "127.0.0.1", None, share=False)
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


def test_it_is_private_by_default_and_sends_no_analytics(server, cli, model_folder, monkeypatch):
    monkeypatch.setattr("promptdiffusion.playground.server.start", started := Mock())
    assert cli("serve", "--model", model_folder, "--fast")[0] == 0
    assert started.call_args == ((ANY, "127.0.0.1", 7860), {"share": False})
    served = started.call_args.args[0]
    assert served.augment.keywords["model"] is served._model
    assert served._model._folder == model_folder
    assert not server.analytics_enabled


def test_gradios_variables_change_nothing(server, cli, model_folder, monkeypatch):
    assert (server.root_path, server.vibe_mode) == ("", False)
    assert server.allowed_paths == []
    monkeypatch.setenv("GRADIO_WATCH_DIRS", ".")  # which it reads as it is imported
    monkeypatch.setattr("promptdiffusion.cli.serve.extra", lambda *_: sys.exit("GRADIO_WATCH_DIRS" in os.environ))
    assert cli("serve", "--model", model_folder)[0] is False


def test_it_listens_on_the_ipv6_loopback_or_says_that_it_cannot(pipeline):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        with pytest.raises(PromptDiffusionError, match="Cannot listen on ::1"):
            start(Service(pipeline, augment), "::1", None, share=False)
        return
    blocks = start(Service(pipeline, augment), "::1", None, share=False)
    try:
        assert blocks.local_url.startswith("http://[::1]:")
        assert json.load(urlopen(f"{blocks.local_url}config"))["title"] == "promptdiffusion"
    finally:
        blocks.close()


def test_notices_reach_the_caller(call):
    _, (answer,) = call("generate", {"examples": ["Quince serves good food."]}, 1, 0, True)
    assert "Not verified, for want of a judge: examples." in answer["notices"]


def test_a_taken_port_is_named(pipeline):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(PromptDiffusionError, match="free --port"):
        start(Service(pipeline, augment), *taken.getsockname(), share=False)


def test_twenty_calls_at_once_each_get_their_own_texts(call, pipeline):
    with ThreadPoolExecutor(20) as pool:
        answers = list(pool.map(lambda seed: call("generate", THAI, 1, seed, False), range(20)))
    for seed, (kind, (answer,)) in enumerate(answers):
        (result,) = pipeline.generate(THAI, seed=seed)
        expected = [{"text": result.text, "seed": result.seed, "request": THAI, "run_seed": seed, "index": 0}]
        assert (kind, answer) == ("complete", {"results": expected, "notices": []})


def test_watching_runs_from_noise_to_the_generated_text(call, pipeline):
    _, (steps,) = call("watch", THAI, 5)
    noise = [step["noise"] for step in steps]
    assert noise == sorted(noise, reverse=True)
    assert (round(noise[0], 2), noise[-1]) == (1, 0)
    assert steps[-1]["text"] == pipeline.generate(THAI, seed=5)[0].text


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


def test_gradios_client_gets_the_fields(server, pipeline):
    fields = Client(server.local_url, verbose=False, analytics_enabled=False).predict(api_name="/fields")
    assert fields == {field: [*values] for field, values in pipeline.fields.items()}


def test_it_neither_stores_nor_hands_out_files(server, tmp_path, monkeypatch):
    monkeypatch.setattr(server.app, "uploaded_file_dir", str(tmp_path))
    (cached := tmp_path / "another-visitors.csv").write_text("private")
    for request in (
        f"{server.local_url}gradio_api/file={cached}",
        Request(f"{server.local_url}gradio_api/upload", b""),
    ):
        with pytest.raises(HTTPError, match="403"):
            urlopen(request)
