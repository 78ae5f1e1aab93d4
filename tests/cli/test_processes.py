"""Two local processes against one. Most are forked with a launcher's variables, which saves their start-up."""

import json
import multiprocessing
import os
import socket
import subprocess
import sys

import pytest
import torch
from open_screen import open_screen

from promptdiffusion import PromptDiffusionError, Settings
from promptdiffusion.augmentation import growing
from promptdiffusion.augmentation.drafting import RegionDrafter
from promptdiffusion.cli.main import main
from promptdiffusion.cli.sources import OurSource
from promptdiffusion.writing import sharing
from promptdiffusion.writing.writer import Writer

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks, and names the loopback interface")

LOOPBACK = {"MASTER_ADDR": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo", "TOKENIZERS_PARALLELISM": "false"}


def as_process(rank, port, arguments):
    os.environ.update(LOOPBACK, MASTER_PORT=str(port), WORLD_SIZE="2", RANK=str(rank), LOCAL_RANK=str(rank))
    main([str(own).replace("RANK", str(rank)) for own in arguments])


@pytest.fixture
def two(capfd):
    """As `cli`."""

    def run(*arguments):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        capfd.readouterr()
        fork = multiprocessing.get_context("fork").Process
        processes = [fork(target=as_process, args=(rank, port, arguments), daemon=True) for rank in range(2)]
        for process in processes:
            process.start()
        for process in processes:
            process.join(300)
        assert processes[1].exitcode == 0
        return processes[0].exitcode, *capfd.readouterr()

    return run


@pytest.fixture
def tiny_flags(tiny_folder):
    return ["--model", tiny_folder, "--device=cpu", "--precision=fp32"]


@pytest.fixture
def few_texts(monkeypatch):
    """So few that many are duplicates."""
    monkeypatch.setattr(Writer, "alternatives", lambda _, orders: [[f"Text {own.seed % 12}."] for own in orders])


def fail_when(monkeypatch, owner, name, is_due):
    real = getattr(owner, name)

    def failing(*given):
        if is_due():
            raise PromptDiffusionError("It broke.")
        return real(*given)

    monkeypatch.setattr(owner, name, failing)


def test_torchrun_writes_what_one_process_does(cli, tiny_flags, tmp_path):
    requests = tmp_path / "requests.jsonl"
    asked = [{"prompt": "Say hello."}, {"edit": "The box is big. It came late today."}, {"keep": ["tram"]}]
    requests.write_text("".join(json.dumps(request) + "\n" for request in asked))
    given = ["generate", "--requests", requests, "-n3", "--batch-size=2", "--no-verify", "--format=jsonl", *tiny_flags]
    launch = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"]
    command = [sys.executable, *launch, "-m", "promptdiffusion", *given]
    ran = subprocess.run(command, check=True, capture_output=True, encoding="utf-8", env=os.environ | LOOPBACK)
    (seed,) = (line.split()[1] for line in ran.stderr.splitlines() if line.startswith("Seed "))
    assert cli(*given, "--seed", seed)[:2] == (0, ran.stdout)
    assert {json.loads(line)["index"] // 3 for line in ran.stdout.splitlines()} == {0, 1, 2}


def test_the_processes_take_batches_in_turn(two, tiny_flags, monkeypatch):
    monkeypatch.setattr(Writer, "alternatives", lambda _, orders: [[os.environ["RANK"]]] * len(orders))
    ran = two("generate", "-n5", "--batch-size=2", "--no-verify", "--seed=0", *tiny_flags)
    assert ran == (0, "0\n0\n1\n1\n0\n", "")


def test_retrieval_is_as_in_one_process(cli, two, tiny_flags, tmp_path, monkeypatch):
    monkeypatch.setattr("promptdiffusion.writing.retrieval.TIE", 2)
    (own := tmp_path / "own.txt").write_text("the box was big\nthe tram was late\nit rained all day\n")
    given = ["generate", "--retrieve-from", own, "-n6", "--batch-size=2", "--no-verify", "--seed=0", "--format=jsonl"]
    monkeypatch.setattr("promptdiffusion.writing.retrieval.Anonymiser.__init__", lambda *_: None)
    monkeypatch.setattr("promptdiffusion.writing.retrieval.Anonymiser.swap", lambda _, row, seed: row)
    one = cli(*given, *tiny_flags)
    assert two(*given, *tiny_flags) == one
    assert len({json.loads(line)["request"]["like"] for line in one[1].splitlines()}) > 1


def test_an_edited_table_is_as_in_one_process(cli, two, tiny_flags, few_texts, tmp_path):
    (table := tmp_path / "stock.csv").write_text("text\n" + "".join(f"Box {row} is big.\n" for row in range(30)))
    given = ["edit", "--records", table, "-n3", "--no-verify", "--seed=0", *tiny_flags]
    one = cli(*given)
    assert two(*given) == one
    assert one[1].count("\n") > 60


@pytest.mark.parametrize("order", [("two", "cli"), ("cli", "two")])
def test_a_unique_run_resumes_on_another_number_of_processes(order, request, cli, tiny_flags, few_texts, tmp_path):
    start, finish = map(request.getfixturevalue, order)
    broken, whole = tmp_path / "broken.jsonl", tmp_path / "whole.jsonl"
    given = ["generate", "-n14", "--batch-size=2", "--unique", "--no-verify", *tiny_flags]
    with pytest.MonkeyPatch.context() as patch:
        fail_when(patch, Writer, "alternatives", lambda: broken.read_bytes().count(b"\n") >= 4)
        assert start(*given, "--seed=3", "--out", broken) == (1, "", "error: It broke.\n")
    assert finish(*given, "--resume", "--out", broken)[0] == cli(*given, "--seed=3", "--out", whole)[0] == 0
    assert broken.read_bytes() == whole.read_bytes()
    assert set(tmp_path.iterdir()) == {broken, whole}


@pytest.mark.parametrize(
    ("flag", "status", "message"),
    [("--length=700", 1, "outside"), ("--lenght=7", 2, "--length"), ("--length=7", 1, "It broke")],
)
def test_a_failure_in_any_process_gets_one_line(two, tiny_flags, tmp_path, monkeypatch, flag, status, message):
    fail_when(monkeypatch, OurSource, "load", lambda: os.environ["RANK"] == "1")
    found, out, err = two("generate", flag, "--seed=0", "--out", tmp_path / "texts.txt", *tiny_flags)
    assert (found, out, err.count("\n"), message in err, [*tmp_path.iterdir()]) == (status, "", 1, True, [])


def test_augment_resumes_and_writes_what_one_process_does(
    cli, two, tiny_flags, table_file, roberta_folder, tmp_path, monkeypatch
):
    open_screen(monkeypatch, faults_too=True)
    monkeypatch.setattr(growing, "DRAFTING", Settings(batch_size=2))
    shared, alone, drafts = tmp_path / "two.csv", tmp_path / "one.csv", tmp_path / "two.csv.drafts"
    given = ["augment", table_file, "--per-label=2", "--keep-names", "--embedder", roberta_folder, *tiny_flags]
    with pytest.MonkeyPatch.context() as patch:
        fail_when(patch, RegionDrafter, "draft", lambda: os.environ["RANK"] == "1" and any(drafts.glob("*")))
        status, _, err = two(*given, "--out", shared)
    assert (status, err.splitlines()[-1]) == (1, "error: It broke.")
    assert len([*drafts.iterdir()]) == 2
    assert two(*given, "--out", shared, "--resume")[0] == cli(*given, "--out", alone)[0] == 0
    assert shared.read_bytes() == alone.read_bytes()
    assert alone.read_text(encoding="utf-8").count(",True") > 4
    assert set(tmp_path.iterdir()) == {shared, alone}


def test_augment_does_not_train_on_many_processes(two, table_file, tmp_path):
    status, _, err = two("augment", table_file, "--per-label=2", "--steps=5", "--out", tmp_path / "more.csv")
    assert (status, err.count("\n"), "launch train" in err, [*tmp_path.iterdir()]) == (1, 1, True, [])


@pytest.mark.parametrize(("asked", "taken"), [("auto", "cuda:1"), ("cuda", "cuda:1"), ("cuda:0", "cuda:0")])
def test_a_process_takes_its_own_gpu_unless_one_is_named(monkeypatch, asked, taken):
    monkeypatch.setattr(sharing._launch, "size", 4)
    monkeypatch.setenv("LOCAL_RANK", "3")
    for name, answer in {"is_available": True, "device_count": 2, "set_device": None}.items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)
    assert sharing.own_device(asked) == taken


def test_processes_with_different_commands_write_nothing(two, tiny_flags, tmp_path):
    status, _, errors = two("generate", "Hello.", *tiny_flags, "--out", tmp_path / "RANK.txt")
    assert (status, errors.count("different commands"), [*tmp_path.iterdir()]) == (1, 1, [])


def test_a_launch_that_cannot_meet_is_one_line_and_help_needs_none(cli, monkeypatch):
    for name, value in {"WORLD_SIZE": "2", "RANK": "0", "LOCAL_RANK": "0"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("MASTER_ADDR", raising=False)
    status, _, errors = cli("generate", "Hello.")
    assert (status, errors.count("\n"), "unset WORLD_SIZE" in errors) == (1, 1, True)
    assert cli("generate", "--help")[0] == 0
