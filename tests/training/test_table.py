import json
import shutil
import subprocess
import sys

import pandas
import pytest
import torch
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from promptdiffusion import PromptDiffusion, PromptDiffusionError, train
from promptdiffusion.data.corpus import LabelledText
from promptdiffusion.training import loop, run, run_folder
from promptdiffusion.training.long_texts import fit_texts
from promptdiffusion.training.paper import run as paper_run
from promptdiffusion.training.paper.codec_objective import DecoderObjective
from promptdiffusion.training.paper.denoiser_objective import DenoiserObjective

SUBJECTS = {"Foreign": "treaty", "-1": "match", "1": "profit", "NA": "comet"}


def weights(folder):
    return (folder / "model.safetensors").read_bytes()


def record(folder):
    return json.loads((folder / "config.json").read_text())["training"]


def flags(options):
    return [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]


@pytest.fixture(scope="module")
def adapted(tmp_path_factory, table_file, table_options):
    return train(table_file, out=tmp_path_factory.mktemp("adapted") / "model", steps=60, **table_options)


def test_it_learns_new_labels_and_reports_on_them(cli, tmp_path, table_file, table_options):
    recipe = tmp_path / "longer.toml"
    recipe.write_text(
        "[stages]\ndenoiser = { passes = 300, learning_rate = 0.01, patience = 0 }\n"
        "[defaults]\nprose = { repeat_penalty = 0.0, temperature = 0.0 }\n"
    )
    status, _, log = cli("train", table_file, "--out", tmp_path / "model", "--recipe", recipe, *flags(table_options))
    assert status == 0
    assert all(f"\n  label={label}\n    " in log for label in SUBJECTS)
    assert "which will take 1 MB" in log
    assert "Label accuracy for label: " in log
    assert "mostly recites" in log  # every story of this pattern is in the table
    assert "undertrained" not in log
    model = PromptDiffusion.from_pretrained(tmp_path / "model")
    results = model.generate([{"attributes": {"LABEL": label.lower()}} for label in SUBJECTS], n=5, seed=0)
    assert sum(SUBJECTS[result.request.attributes["label"]] in result.text for result in results) >= 17
    with pytest.raises(PromptDiffusionError, match="without POS tags"):
        model.generate({"pos": "DET NOUN VERB DET NOUN ADP NOUN ADP NOUN PUNCT"})


def test_it_warns_of_an_undertrained_model(cli, tmp_path, table_file, table_options):
    _, _, log = cli("train", table_file, "--out", tmp_path / "model", "--steps=2", *flags(table_options))
    assert "undertrained" in log


def test_adapting_keeps_the_latent_and_passes_on_the_terms(adapted, multitask_folder):
    ours, theirs = (load_file(folder / "model.safetensors") for folder in (adapted, multitask_folder))
    changed = {".".join(name.split(".")[:2]) for name in ours if not torch.equal(ours[name], theirs[name])}
    assert {"codec.decoder", "denoiser.blocks"} <= changed
    assert "codec.encoder" not in changed
    assert "non-commercial" in (adapted / "README.md").read_text()
    assert "minister" not in (adapted / "README.md").read_text() + (adapted / "config.json").read_text()


def test_a_dataframe_trains_as_its_file_does(adapted, tmp_path, table_file, table_options):
    frame = pandas.read_csv(table_file, keep_default_na=False)
    assert weights(train(frame, out=tmp_path / "model", steps=60, **table_options)) == weights(adapted)


@pytest.mark.parametrize("columns", [[], ["domain"], ["domain", "name"]])
def test_any_label_columns_will_do(columns, tmp_path, table_file, table_options):
    frame = pandas.read_csv(table_file, keep_default_na=False).rename(columns={"label": "domain"})
    frame["name"] = ["Zed", None] * (len(frame) // 2)
    out = train(frame, out=tmp_path / "model", label_columns=columns, steps=4, **table_options)
    model = PromptDiffusion.from_pretrained(out)
    values = {"domain": tuple(sorted(SUBJECTS)), "name": ("Zed",)}
    assert model.fields == {column: values[column] for column in columns}
    asked = {column: values[column][0] for column in columns}
    assert model.generate({"attributes": asked}, seed=0)[0].request.attributes == asked


def test_another_backbone_is_trained_from_nothing(tmp_path, table_file, bart_folder, training_options, capfd):
    out = train(table_file, out=tmp_path / "model", backbone=bart_folder, recipe=training_options["recipe"])
    assert "starts from nothing" in capfd.readouterr().err
    assert list(record(out)["stages"]) == ["latent", "decoder", "denoiser"]
    assert record(out)["started_from"] is None
    model = PromptDiffusion.from_pretrained(out)
    assert model.fields == {"label": tuple(sorted(SUBJECTS))}
    assert len({result.text for result in model.generate({"attributes": {"label": "NA"}}, n=4, seed=0)}) > 1


def test_a_copy_of_the_backbone_is_known_for_one(adapted, tmp_path, table_file, table_options, bart_folder):
    copy = shutil.copytree(bart_folder, tmp_path / "bart")
    assert weights(train(table_file, out=tmp_path / "model", steps=60, backbone=copy, **table_options)) == weights(
        adapted
    )


def rig_held_out_loss(monkeypatch):
    """Makes the second check the best. Returns the weights as they were at each check, by step."""
    seen = {}
    note = loop.StageState.note

    def noted(state, _, module):
        if isinstance(module, DenoiserObjective):
            seen[state.step] = module.denoiser.write_latent.weight.detach().half()
        note(state, abs(state.step - 10), module)

    monkeypatch.setattr(loop.StageState, "note", noted)
    return seen


@pytest.fixture(scope="module")
def stopped_early(tmp_path_factory, table_file, table_options):
    with pytest.MonkeyPatch.context() as patch:
        seen = rig_held_out_loss(patch)
        return train(table_file, out=tmp_path_factory.mktemp("stopped") / "model", steps=60, **table_options), seen


def test_it_stops_early_and_keeps_the_best_weights(stopped_early):
    out, seen = stopped_early
    assert list(seen) == [5, 10, 15, 20, 25]
    assert {"steps": 25, "best_step": 10}.items() <= record(out)["stages"]["denoiser"].items()
    kept = load_file(out / "model.safetensors")["denoiser.write_latent.weight"]
    assert [step for step, weight in seen.items() if torch.equal(weight, kept)] == [10]


@pytest.mark.parametrize(
    ("owner", "name", "calls"),
    [
        (run_folder.RunFolder, "save", 0),
        pytest.param(paper_run, "encode_corpus", 1, marks=pytest.mark.slow),
        pytest.param(DecoderObjective, "forward", 7, marks=pytest.mark.slow),
        pytest.param(DenoiserObjective, "forward", 0, marks=pytest.mark.slow),
        (DenoiserObjective, "forward", 17),
        (run, "save_model", 0),
        (run_folder.RunFolder, "remove", 1),
        pytest.param(run.Processes, "wait", 99, marks=pytest.mark.slow),  # never: the run finishes
    ],
)
def test_killed_at_any_moment_it_resumes_to_the_same_weights(
    owner, name, calls, stopped_early, tmp_path, table_file, table_options, monkeypatch
):
    options, (unbroken, _) = {"steps": 60} | table_options, stopped_early
    rig_held_out_loss(monkeypatch)
    original, left = getattr(owner, name), iter(range(calls))
    with monkeypatch.context() as patch:
        patch.setattr(loop, "SECONDS_BETWEEN_CHECKPOINTS", -1)
        patch.setattr(owner, name, lambda *given: sys.exit() if next(left, None) is None else original(*given))
        try:
            train(table_file, out=tmp_path / "model", **options)
        except SystemExit:
            assert calls < 99
        else:
            assert calls == 99
    assert weights(train(table_file, out=tmp_path / "model", resume=True, **options)) == weights(unbroken)
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_resume_does_not_take_another_model_for_its_own(adapted, table_file, table_options):
    with pytest.raises(PromptDiffusionError, match="other data or settings"):
        train(table_file, out=adapted, steps=61, resume=True, **table_options)


@pytest.mark.slow
def test_two_processes_match_one_at_the_same_total_batch(tmp_path, table_file, table_options):
    frame = pandas.read_csv(table_file, keep_default_na=False)
    frame = pandas.concat([frame.assign(text=frame.text + f" It is {number}.") for number in range(10)])
    frame.to_csv(tmp_path / "two-shards.csv")
    given = ["train", tmp_path / "two-shards.csv", "--steps=30", "--log-with=tensorboard", *flags(table_options)]
    launch = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"]
    command = [sys.executable, *launch, "-m", "promptdiffusion", *given, "--out", tmp_path / "two"]
    log = subprocess.run(command, check=True, capture_output=True, text=True).stderr
    assert log.count("Samples") == 1
    assert "broadcast_buffers" not in log  # deprecated
    assert "processes: 2" in record(tmp_path / "two")["hardware"]
    two = load_file(tmp_path / "two" / "model.safetensors")
    for batches in (2, 1):
        out = tmp_path / f"one-{batches}"
        train(tmp_path / "two-shards.csv", out=out, steps=30, batches_per_step=batches, **table_options)
        one = load_file(out / "model.safetensors")
        assert all(torch.equal(one[name], two[name]) for name in one) == (batches == 2)
    events = EventAccumulator(str(tmp_path / "two.logs" / "promptdiffusion")).Reload()
    assert len(events.Scalars("decoder/loss")) == record(tmp_path / "two")["stages"]["decoder"]["steps"]
    assert events.Scalars("denoiser/held_out_loss")


def test_long_texts_are_cut_or_split_at_sentence_ends(backbone):
    sentence, endless = "A robot found a comet.", "a robot " * 40
    texts = [sentence, " ".join([sentence] * 5), endless, f"{endless}. {sentence}", " ".join([sentence.lower()] * 3)]
    rows = {row: LabelledText(text, {}, {"label": "x"}) for row, text in enumerate(texts)}
    limit = 2 * backbone.count_tokens([sentence])[0]
    cut, split = (fit_texts(rows, backbone.count_tokens, limit, split=split) for split in (False, True))
    assert (cut.rows, cut.shortened, cut.unfit) == ([0, 1, 3, 4], [1, 3, 4], [2])
    assert [text.text.count(".") for text in cut.texts] == [1, 2, 1, 2]
    assert [text.text.count(".") for text in split.texts] == [1, 2, 2, 1, 1, 2, 1]
    assert split.tokens == backbone.count_tokens([text.text for text in split.texts])


def test_inspect_says_what_it_found(cli, tmp_path, table_file, table_options):
    extra = ["1,,NA", "2,A robot found a comet in Oslo on Monday.,na", "3,Mail jo@a.example.,", f"4,{'robot ' * 50},1"]
    (tmp_path / "t.csv").write_text(table_file.read_text() + "\n".join(extra))
    status, printed, _ = cli("inspect", tmp_path / "t.csv", *flags(table_options))
    assert status == 0
    for line in [
        "Rows: 68",
        "17  NA",
        "1  (no label)",
        "Skipped, no text: 1 (line 66)",
        "Skipped, a duplicate of an earlier row: 1 (line 67)",
        "which will be replaced: 1 (line 68)",
        "Skipped, no sentence of 24 tokens or fewer: 1 (line 69)",
        "min here",
    ]:
        assert line in printed
    assert "English" not in printed
    assert [path.name for path in tmp_path.iterdir()] == ["t.csv"]


def test_it_says_when_the_text_is_not_english(cli, tmp_path, table_options):
    (tmp_path / "t.txt").write_text("Meine Karte ist noch nicht in Berlin angekommen.\nNo puedo entrar a mi cuenta.")
    assert "do not look like English" in cli("inspect", tmp_path / "t.txt", "--no-timing", *flags(table_options))[1]


def test_redacted_details_never_reach_training(tmp_path, table_options, monkeypatch):
    seen, encode = [], paper_run.encode_corpus
    monkeypatch.setattr(paper_run, "encode_corpus", lambda texts, *rest: seen.extend(texts) or encode(texts, *rest))
    frame = pandas.DataFrame({"text": [f"{number} a@b.example 555 0100 {number}" for number in "abcdefghijkl"]})
    train(frame, out=tmp_path / "model", redact=True, steps=2, **table_options)
    assert {text.text[2:-2] for text in seen} == {"[email] [number]"}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (["--log-with=nothing"], "no installed tracker"),
        (["--batches-per-step=0"], "multiple of the 1 processes"),
        (["--long-texts=drop"], "cut or split"),
        (["--recipe=paper"], "not for a table"),
        (["--data-dir=."], "leave them out with a table"),
        (["--no-labels", "--label-column=label"], "keep one"),
    ],
)
def test_bad_options_get_one_line(given, message, cli, tmp_path, table_file, table_options):
    status, _, log = cli("train", table_file, "--out", tmp_path / "model", *given, *flags(table_options))
    assert (status, log.count("\n")) == (1, 1)
    assert message in log
    assert not list(tmp_path.iterdir())
