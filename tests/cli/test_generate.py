import errno
import json
import shutil
import tracemalloc
from unittest.mock import Mock

import pytest
import torch

from promptdiffusion.cli.sources import OurSource
from promptdiffusion.files import sole_writer
from promptdiffusion.paper.writer import PaperWriter


@pytest.fixture
def generate(cli, model_folder):
    return lambda *flags: cli("generate", "--model", model_folder, "--device=cpu", "--precision=fp32", *flags)


@pytest.fixture
def interrupt(generate, monkeypatch):
    """Stop a run in its third batch, and leave half a line at the end of its file."""

    def run(out, *flags):
        write = PaperWriter.write

        def write_until_third_batch(self, requests, seeds):
            if len(out.read_bytes().splitlines()) >= 4:
                raise KeyboardInterrupt
            return write(self, requests, seeds)

        with monkeypatch.context() as patch:
            patch.setattr(PaperWriter, "write", write_until_third_batch)
            assert generate("--out", out, *flags)[0] == 130
        with out.open("ab") as file:
            file.write(b'{"text": "Caf\xc3')

    return run


def test_the_command_line_writes_what_the_api_returns(generate, pipeline):
    status, out, err = generate("--set", "FOOD=thai", "--length", 7, "-n", 3, "--seed", 4, "--format", "jsonl")
    request = {"attributes": {"food": "Thai"}, "length": 7}
    expected = [
        {"text": result.text, "seed": result.seed, "request": request, "run_seed": 4, "index": index}
        for index, result in enumerate(pipeline.generate(request, n=3, seed=4))
    ]
    assert (status, [json.loads(line) for line in out.splitlines()], err) == (0, expected, "")


def test_a_run_without_a_seed_prints_the_one_that_repeats_it(generate):
    _, out, err = generate("-n", 2)
    assert generate("-n", 2, "--seed", err.split()[-1])[1] == out


@pytest.mark.parametrize("name", ["texts.txt", "texts.jsonl"])
@pytest.mark.parametrize("unique", [[], ["--unique"]])
def test_a_resumed_file_has_no_gap_or_repeat(generate, interrupt, tmp_path, name, unique, monkeypatch):
    monkeypatch.setattr(PaperWriter, "write", lambda _, __, seeds: [f"Café {seed % 12}" for seed in seeds])
    flags, broken, whole = ["-n", 9, "--batch-size", 2, *unique], tmp_path / name, tmp_path / f"whole-{name}"
    interrupt(broken, *flags, "--seed", 3)
    assert generate("--out", broken, "--resume", *flags)[0] == generate("--out", whole, "--seed", 3, *flags)[0] == 0
    assert broken.read_bytes() == whole.read_bytes()
    assert set(tmp_path.iterdir()) == {broken, whole}


def test_a_file_is_not_lost_to_another_command(generate, interrupt, tmp_path):
    out, flags = tmp_path / "texts.txt", ["-n", 9, "--batch-size", 2]
    interrupt(out, *flags)
    before = out.read_bytes()
    assert "--resume" in generate("--out", out, *flags)[2]
    assert "requests changed" in generate("--out", out, *flags, "--resume", "--length", 7)[2]
    assert "guidance changed" in generate("--out", out, *flags, "--resume", "--guidance", 3)[2]
    with sole_writer(out):
        assert "Another run" in generate("--out", out, *flags, "--resume")[2]
    assert out.read_bytes() == before
    assert generate("--out", out, "--force")[0] == 0
    assert len(out.read_bytes().splitlines()) == 1


def test_an_edited_file_is_not_resumed(generate, interrupt, tmp_path):
    out, flags = tmp_path / "texts.txt", ["-n", 9, "--batch-size", 2]
    interrupt(out, *flags)
    edited = out.read_bytes().replace(b"\n", b"\r\n")
    out.write_bytes(edited)
    assert "was edited" in generate("--out", out, *flags, "--resume")[2]
    assert out.read_bytes() == edited


@pytest.mark.parametrize("line", ['{"length": 7', '{"length": 700}', "[1]"])
def test_every_line_is_checked_before_anything_is_written(generate, tmp_path, line):
    requests = tmp_path / "requests.jsonl"
    requests.write_text(f'\ufeff{{"length": 7}}\r\n\r\n{line}\r\n', encoding="utf-8", newline="")
    status, _, err = generate("--requests", requests, "--out", tmp_path / "texts.txt")
    assert (status, list(tmp_path.iterdir())) == (1, [requests])
    assert "line 3" in err


def test_requests_are_not_held_in_memory(generate, pipeline, tmp_path, monkeypatch):
    monkeypatch.setattr("promptdiffusion.writing.spool.BYTES_IN_MEMORY", 1)
    monkeypatch.setattr(OurSource, "load", lambda self, *_: setattr(self, "_pipeline", pipeline))
    monkeypatch.setattr(PaperWriter, "write", lambda _, requests, seeds: [own.keep[0] for own in requests])

    def peak(count):
        requests = tmp_path / "requests.jsonl"
        requests.write_text("".join(json.dumps({"keep": f"{number:0200}"}) + "\n" for number in range(count)))
        tracemalloc.start()
        status, *_ = generate("--requests", requests, "--out", tmp_path / f"{count}.jsonl", "--seed=0")
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert status == 0
        return most

    _, few, many = map(peak, (1, 100, 2100))
    assert (many - few) / 2000 < 100  # bytes a request, each of which has over 200


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--set", "fod=Thai"], "did you mean 'food'"),
        (["--set", "food=Tai"], "'Thai'"),
        (["--set", "food"], "NAME=VALUE"),
        (["--set", "food=Thai", "--set", "food=Greek"], "two values"),
        (["--length", "many"], "--length"),
        (["--lenght", "7"], "--length"),
        (["-n", "0"], "at least 1"),
        (["-n", "99999999999"], "at most"),
        (["--guidance", "nan"], "guidance"),
        (["--sampler", "dim"], "'ddim'"),
        (["--beams", "99"], "beams"),
        (["--batch-size", "0"], "1 to 1024"),
        (["--device", "tpu"], "cpu"),
        (["--format", "xml"], "text or jsonl"),
        (["--model", "nowhere"], "no model folder"),
        (["--model", "."], "has no config.json"),
        (["--requests", "nowhere.jsonl"], "Cannot read"),
        (["--out", "nowhere/texts.txt"], "folder that exists"),
        (["--resume"], "--out"),
    ],
)
def test_bad_input_gets_one_line(generate, flags, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, out, err = generate(*flags)
    assert status != 0
    assert (out, err.count("\n")) == ("", 1)
    assert message in err


def test_info_lists_fields_limits_and_card(cli, model_folder):
    status, out, _ = cli("info", "--model", model_folder)
    assert status == 0
    assert all(part in out for part in ("food: Greek, Irish, Thai", "length, restaurants: 5 to", "## Terms"))


def allocate_too_much(*_, **__):
    torch.empty(2**60, dtype=torch.uint8)


@pytest.mark.parametrize(
    "failure",
    [
        allocate_too_much,
        MemoryError(),
        OSError(errno.ENOMEM, "No memory"),
        torch.OutOfMemoryError(),
        RuntimeError("MPS backend out of memory"),
    ],
)
@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("transformers.BartModel.from_pretrained", "Out of memory while loading"),
        ("promptdiffusion.paper.writer.PaperWriter.write", "Out of memory; close"),
    ],
)
def test_running_out_of_memory_is_called_that(generate, failure, target, message, monkeypatch):
    monkeypatch.setattr(target, Mock(side_effect=failure))
    status, _, err = generate("--seed=0")
    assert (status, err.count("\n")) == (1, 1)
    assert message in err


def test_another_runtime_error_is_not_blamed_on_memory(generate, monkeypatch):
    monkeypatch.setattr(PaperWriter, "write", Mock(side_effect=RuntimeError("shapes differ")))
    with pytest.raises(RuntimeError, match="shapes differ"):
        generate()


@pytest.mark.parametrize("is_cached", [False, True])
def test_a_backbone_with_no_tokenizer_gets_one_line(generate, bart_folder, tmp_path, is_cached, monkeypatch):
    cached = tmp_path / "models--tests--bart"
    folder = shutil.copytree(bart_folder, cached / "snapshots" / ("0" * 40), ignore=shutil.ignore_patterns("tok*"))
    (cached / "refs").mkdir()
    (cached / "refs" / "main").write_text(folder.name)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    status, out, err = generate("--seed=0", "--backbone", "tests/bart" if is_cached else folder)
    assert (status, out, err.count("error:")) == (1, "", 1)
    assert "no tokenizer files" in err.splitlines()[-1]


@pytest.mark.parametrize("flag", ["--model", "--backbone"])
def test_a_deeply_nested_config_gets_one_line(generate, flag, model_folder, bart_folder, tmp_path):
    folder = shutil.copytree(model_folder if flag == "--model" else bart_folder, tmp_path / "deep")
    config = (folder / "config.json").read_text(encoding="utf-8")
    deep = '{"deep": ' + "[" * 100_000 + "]" * 100_000 + ","
    (folder / "config.json").write_text(config.replace("{", deep, 1), encoding="utf-8")
    status, _, err = generate(flag, folder)
    assert (status, err.count("\n")) == (1, 1)
    assert str(folder) in err
