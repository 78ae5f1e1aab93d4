import json

import pytest
import torch
from safetensors.torch import load_file

from promptdiffusion import PromptDiffusion, PromptDiffusionError, Request
from promptdiffusion.research.baselines import training
from promptdiffusion.research.baselines.folder import RivalFolder
from promptdiffusion.research.baselines.systems import SYSTEMS
from promptdiffusion.training import loop


def weights(folder):
    return (folder / "model.safetensors").read_bytes()


@pytest.mark.parametrize("name", SYSTEMS)
def test_a_text_follows_from_its_own_request_and_seed(name, rival):
    # A denoiser that has barely trained ignores its noise.
    system = rival(name, 60, steps=3) if "diffusion" in name else rival(name)
    requests = [Request(attributes={"food": "Thai"}), Request(attributes={"name": "The Heron"})]
    requests += [] if name == "pplm" else [Request(length=6), Request(pos="NOUN VERB NOUN PUNCT"), Request(pos="NOUN")]
    together = system.write(requests, range(len(requests)))
    assert together == [system.write([request], [seed])[0] for seed, request in enumerate(requests)]
    assert (system.write(requests, range(9, 9 + len(requests))) == together) == (name == "gpt2-beam")


@pytest.mark.parametrize(
    ("name", "stage"),
    [("gpt2", "model"), ("bart", "model"), ("fudge", "classifier"), ("diffusion-lef-bert", "denoiser")],
)
def test_a_resumed_run_matches_an_unbroken_one(name, stage, train_rival, tmp_path, monkeypatch):
    forward, steps = training.StageObjective.forward, []

    def interrupted(objective, step):
        if (objective.name, step) == (stage, 3):
            raise KeyboardInterrupt
        return forward(objective, step)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "SECONDS_BETWEEN_CHECKPOINTS", -1)
        patch.setattr(training.StageObjective, "forward", interrupted)
        train_rival(name, tmp_path / "broken", 20)
    train_rival(name, tmp_path / "whole", 20)
    monkeypatch.setattr(
        training.StageObjective, "forward", lambda objective, step: steps.append(step) or forward(objective, step)
    )
    assert weights(train_rival(name, tmp_path / "broken", 20)) == weights(tmp_path / "whole")
    assert steps[0] == 2


def test_fudge_takes_pplms_language_model_and_its_minutes(rival_folder, train_rival, tmp_path):
    lender = RivalFolder.open(rival_folder("pplm", 20))
    borrower = RivalFolder.open(train_rival("fudge", tmp_path / "fudge", 6, lender))
    theirs, ours = (load_file(folder.path / "model.safetensors") for folder in (lender, borrower))
    assert torch.equal(theirs["language_model.embedding.weight"], ours["language_model.embedding.weight"])
    assert borrower.config.training["stages"]["language_model"] == lender.config.training["stages"]["language_model"]
    with pytest.raises(PromptDiffusionError, match="for pplm and fudge"):
        train_rival("diffusion-lm", tmp_path / "other", 6, lender)


def test_minutes_are_shared_among_the_stages(cli, corpus_folder, tagger_folder, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "seconds_per_step", lambda *_: 12.0)
    flags = ["--data-dir", corpus_folder, "--tagger", tagger_folder, "--out", tmp_path / "out"]
    assert cli("train", "--system", "FUDGE", "--minutes", 1, *flags)[0] == 0
    stages = RivalFolder.open(tmp_path / "out").config.training["stages"]
    assert {name: stage["steps"] for name, stage in stages.items()} == {"language_model": 4, "classifier": 1}


def test_generate_and_info_take_a_rivals_folder(cli, rival_folder, tmp_path):
    flags = ["generate", "--model", rival_folder("gpt2"), "--set", "FOOD=thai", "-n", 3, "--seed", 1]
    assert cli(*flags, "--out", tmp_path / "sampled.jsonl")[0] == 0
    lines = [json.loads(line) for line in (tmp_path / "sampled.jsonl").read_text(encoding="utf-8").splitlines()]
    assert [line["request"] for line in lines] == [{"attributes": {"food": "Thai"}}] * 3
    assert len({line["text"] for line in lines}) == 3
    searched = cli(*flags, "--system", "gpt2-beam")[1].splitlines()
    assert searched == searched[:1] * 3
    assert "food: Greek, Irish, Thai" in cli("info", "--model", rival_folder("gpt2"))[1]
    with pytest.raises(PromptDiffusionError, match="holds the rival 'gpt2'"):
        PromptDiffusion.from_pretrained(rival_folder("gpt2"))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--length 5", "exactly one control; give one --set"),
        ("--set food=Thai --set area=park", "exactly one control"),
        ("--set food=Thai --example Hello", "exactly one control"),
        ("--set food=Tha1", "never saw"),
        ("--set food=Tha1 --allow-unknown", "not for rivals"),
        ("--set food=Thai --beams 2", "has no setting --beams; it has --guidance and --steps"),
        ("--set food=Thai --system fudge", "holds pplm, not fudge"),
        ("--set food=Thai --system plm", "did you mean 'pplm'"),
    ],
)
def test_generate_refuses_what_a_rival_cannot_do(flags, message, cli, rival_folder):
    status, texts, log = cli("generate", "--model", rival_folder("pplm"), *flags.split())
    assert (status, texts, log.count("\n")) == (1, "", 1)
    assert message in log


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("generate --system gpt2", "run train --system gpt2"),
        ("train rows.csv --system gpt2", "leave out DATA"),
        ("train --system gpt2 --recipe multitask", "use --recipe e2e or prose"),
        ("train --system fudge --backbone bart", "leave out --backbone"),
    ],
)
def test_wrong_uses_of_a_system_write_nothing(command, message, cli, tmp_path):
    status, _, log = cli(*command.split(), "--out", tmp_path / "out")
    assert (status, log.count("\n"), list(tmp_path.iterdir())) == (1, 1, [])
    assert message in log
