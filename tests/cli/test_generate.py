import json

import pytest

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
