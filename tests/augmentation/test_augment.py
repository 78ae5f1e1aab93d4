"""The whole command, on a tiny model of the paper's form. What it keeps and drops is tested beside this."""

import csv
import itertools
import sys
from dataclasses import replace

import pandas
import pytest
from open_screen import open_screen

from promptdiffusion import PromptDiffusion, PromptDiffusionError, augment
from promptdiffusion.augmentation import api, destination, screening
from promptdiffusion.paper.writer import PaperWriter
from promptdiffusion.training import run
from promptdiffusion.training.paper import run as paper_run

REAL_SCREENS = {name: getattr(screening.Screen, name) for name in ("judge", "_is_broken")}


@pytest.fixture(scope="module", autouse=True)
def any_label_passes():
    with pytest.MonkeyPatch.context() as patch:
        open_screen(patch)
        patch.setattr(api, "DRAFTING", replace(api.DRAFTING, batch_size=16))
        yield


@pytest.fixture(scope="module")
def options(table_options, roberta_folder):
    return table_options | {"embedder": roberta_folder, "steps": 10}


@pytest.fixture(scope="module")
def grown(tmp_path_factory, table_file, options):
    return augment(table_file, out=tmp_path_factory.mktemp("grown") / "more.csv", per_label=3, **options)


@pytest.fixture
def with_model(grown, roberta_folder):
    return [f"--model={grown.model}", f"--embedder={roberta_folder}", "--precision=fp32"]


def rows_of(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def test_it_adds_marked_rows_and_keeps_the_model(grown, table_file):
    before, after = rows_of(table_file), rows_of(grown.out)
    assert [row[:-3] for row in after[: len(before)]] == before
    assert [row[-1] for row in after] == ["generated"] + ["False"] * 64 + ["True"] * 12
    assert [(row[0], row[2]) for row in after[65:]] == [("", n) for n in ("-1", "1", "Foreign", "NA") for _ in range(3)]
    assert all(before[int(row[3])][2] == row[2] for row in after[65:])
    assert (grown.added, grown.shortfall) == (dict.fromkeys(("-1", "1", "Foreign", "NA"), 3), {})
    assert sorted(path.name for path in grown.out.parent.iterdir()) == ["more.csv", "more.csv.model"]
    assert "label" in PromptDiffusion.from_pretrained(grown.model).fields


def test_a_given_model_is_not_trained_and_balance_fills_the_small_labels(cli, tmp_path, table_file, with_model):
    frame = pandas.read_csv(table_file, keep_default_na=False, dtype=str)
    frame.drop(frame.index[frame.label == "NA"][2:]).to_excel(tmp_path / "t.xlsx", index=False)
    status, _, log = cli("augment", tmp_path / "t.xlsx", "--balance", "--out", tmp_path / "o.parquet", *with_model)
    assert status == 0
    assert "50 rows as they were and 14 new ones" in log
    result = pandas.read_parquet(tmp_path / "o.parquet")
    assert set(result.label.value_counts()) == {16}
    assert result.id[0] == "000"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["o.parquet", "t.xlsx"]


def test_it_reports_a_shortfall(cli, tmp_path, table_file, with_model, monkeypatch):
    monkeypatch.setattr(PaperWriter, "write", lambda _, requests, seeds: ["Always the same."] * len(seeds))
    status, _, log = cli("augment", table_file, "--per-label=2", "--out", tmp_path / "o.csv", *with_model)
    assert status == 0
    assert "Shortfall of 7 rows" in log
    assert len(rows_of(tmp_path / "o.csv")) == 66


def test_the_real_screens_let_only_fit_drafts_into_the_file(cli, tmp_path, table_file, grown, monkeypatch):
    fit = {
        "Foreign": "Both governments agreed on a peace treaty.",
        "-1": "Their striker scored to win a match in Turin.",
        "1": "Profit rose at the largest bank in Oslo.",
        "NA": "Astronomers spotted a new comet last night.",
    }

    def write(_, requests, seeds):
        for request, seed in zip(requests, seeds, strict=True):
            label = request.attributes["label"]
            garbled, others = fit[label].replace(" ", " the the ", 1), [fit[other] for other in fit if other != label]
            yield [fit[label], garbled, request.like, *others][seed % 6]

    for name, real in REAL_SCREENS.items():
        monkeypatch.setattr(screening.Screen, name, real)
    monkeypatch.setattr(PaperWriter, "write", lambda *given: [*write(*given)])
    # With the real sentence encoder, which is downloaded on first use.
    status, _, log = cli("augment", table_file, "--per-label=2", "--out", tmp_path / "o.csv", "--model", grown.model)
    assert status == 0
    assert sorted((label, text) for _, text, label, *_ in rows_of(tmp_path / "o.csv")[65:]) == sorted(fit.items())
    assert all(reason in log for reason in (screening.BROKEN, screening.COPY, screening.OTHER_LABEL))


def test_held_out_rows_reach_neither_training_nor_prompts(tmp_path, table_file, options, monkeypatch):
    seen, encode, write = set(), paper_run.encode_corpus, PaperWriter.write
    monkeypatch.setattr(
        paper_run, "encode_corpus", lambda texts, *rest: seen.update(t.text for t in texts) or encode(texts, *rest)
    )
    monkeypatch.setattr(
        PaperWriter,
        "write",
        lambda own, given, seeds: seen.update(r.like for r in given) or write(own, given, seeds),
    )
    result = augment(table_file, out=tmp_path / "o.csv", per_label=2, holdout=0.25, **options)
    assert len({row[1] for row in rows_of(table_file)[1:]} - seen) == result.gains[0].test_rows == 16
    assert len(rows_of(result.out)) == 1 + 64 + 8


def test_a_test_table_may_spell_labels_differently(cli, tmp_path, table_file, with_model):
    frame = pandas.read_csv(table_file, keep_default_na=False)
    new = frame.assign(text=frame.text.str.replace("day", "night"), label=frame.label.str.lower())
    pandas.concat([new, frame[:3]]).rename(columns=str.upper).to_json(
        tmp_path / "t.jsonl", orient="records", lines=True
    )
    given = ["--per-label=1", "--test", tmp_path / "t.jsonl", "--out", tmp_path / "o.csv"]
    _, _, log = cli("augment", table_file, *given, *with_model)
    assert "so left out: 3" in log
    assert "on 64 test rows" in log
    assert "TF-IDF            100.0 (100.0)" in log


@pytest.mark.parametrize(
    ("owner", "name", "calls", "redrafted"),
    [
        pytest.param(run, "save_model", 0, True, marks=pytest.mark.slow),
        (PaperWriter, "_write_batch", 5, True),
        (destination, "write_grown", 1, False),
    ],
)
def test_a_killed_run_resumes_to_the_same_file(
    owner, name, calls, redrafted, grown, tmp_path, table_file, options, monkeypatch
):
    given = {"out": tmp_path / "more.csv", "per_label": 3} | options
    original, count = getattr(owner, name), itertools.count()
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(owner, name, lambda *each: sys.exit() if next(count) == calls else original(*each))
        augment(table_file, **given)
    assert not given["out"].exists()
    with pytest.raises(PromptDiffusionError, match="--resume"):
        augment(table_file, **given)
    if not redrafted:
        monkeypatch.delattr(PaperWriter, "write")
    assert augment(table_file, resume=True, **given).out.read_bytes() == grown.out.read_bytes()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["more.csv", "more.csv.model"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("--out=o.csv", "one of --per-label N and --balance"),
        ("--out=o.csv --per-label=1 --balance", "one of --per-label N and --balance"),
        ("--out=o.csv --per-label=0", "at least 1"),
        ("--out=o.csv --per-label=1 --label=7", "no rows and no words"),
        ("--out=o.csv --per-label=60000", "at most 200,000"),
        ("--out=o.csv --balance", "no label with fewer rows"),
        ("--out=o.txt --per-label=1", "follows the extension"),
        ("--out=nowhere/o.csv --per-label=1", "a folder that exists"),
        ("--out=kept.csv --per-label=1", "already exists"),
        ("--out=t.csv --per-label=1 --force", "also an input"),
        ("--out=o.csv --per-label=1 --holdout=1", "between 0 and 1"),
        ("--out=o.csv --per-label=1 --holdout=0.001", "No row is left"),
        ("--out=o.csv --per-label=1 --test=t.csv --holdout=0.2", "keep one"),
        ("--out=o.csv --per-label=1 --test=kept.csv", "kept.csv"),
        ("--out=o.csv --per-label=1 --holdout=0.2 --no-labels", "needs labels"),
        ("--out=o.csv --per-label=1 --holdout=0.2 --model=MODEL", "already trained"),
        ("--out=o.csv --per-label=1 --model=MODEL", "does not know label=-1"),
    ],
)
def test_bad_input_gets_one_line_before_any_work(given, message, cli, tmp_path, table_file, model_folder, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {"t.csv": table_file.read_bytes(), "kept.csv": b"mine"}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    status, _, log = cli("augment", "t.csv", *(part.replace("MODEL", str(model_folder)) for part in given.split()))
    assert (status, log.count("\n")) == (1, 1)
    assert message in log
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == files
