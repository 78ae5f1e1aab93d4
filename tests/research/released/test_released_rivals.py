"""Rivals that the released code wrote must go on working. See README.md."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from promptdiffusion import Request
from promptdiffusion.model.runtime import Runtime
from promptdiffusion.research.baselines.folder import RivalFolder
from promptdiffusion.research.baselines.job import RivalJob
from promptdiffusion.research.baselines.systems import SYSTEMS
from promptdiffusion.research.baselines.training import RivalTraining, StageObjective
from promptdiffusion.training.budget import Budget
from promptdiffusion.training.run import Run

HERE = Path(__file__).resolve().parent
INPUTS = HERE.parents[1] / "released"
RUNTIME = Runtime.choose("cpu", "fp32")
NAMES = ["bart", "diffusion-lm", "fudge", "pplm"]


@pytest.mark.parametrize("name", NAMES)
def test_a_released_rival_writes_the_same_texts(name):
    lines = [json.loads(line) for line in (HERE / "texts.jsonl").read_text(encoding="utf-8").splitlines()]
    requests, seeds, texts = zip(
        *((n["request"], n["seed"], n["text"]) for n in lines if n["system"] == name), strict=True
    )
    rival = RivalFolder.open(HERE / name).load(RUNTIME, str(INPUTS / "bart") if name == "bart" else None)
    assert rival.write([*map(Request.parse, requests)], seeds) == [*texts]


@pytest.mark.parametrize("name", NAMES)
def test_a_released_config_loses_only_its_null_settings(name):
    stored = json.loads((HERE / name / "config.json").read_text(encoding="utf-8"))
    del stored["format_version"], stored["weights_sha256"]
    for kind, settings in stored["steering"].items():
        stored["steering"][kind] = {setting: value for setting, value in settings.items() if value is not None}
    assert RivalFolder.open(HERE / name).config.model_dump(mode="json") == stored


def test_a_released_rival_takes_its_own_flags_and_no_others(cli):
    flags = ["generate", "--model", HERE / "fudge", "--set", "food=Thai", "-n", 4, "--seed", 0]
    free, usual, strong = (cli(*flags, "--guidance", strength) for strength in (0, 8, 40))
    assert strong[0] == 0  # docs/comparison.md tells users to give 40
    assert cli(*flags)[1] == usual[1] != free[1]
    assert "has no setting --steps; it has --guidance." in cli(*flags, "--steps", 3)[2]
    assert "pos: {'guidance': 20.0}" in cli("info", "--model", HERE / "fudge")[1]


def test_a_released_run_resumes_to_the_released_weights(tmp_path, tagger_folder, monkeypatch):
    shutil.copytree(HERE / "stopped.run", tmp_path / "stopped.run")
    forward, steps = StageObjective.forward, []
    monkeypatch.setattr(StageObjective, "forward", lambda own, step: steps.append(step) or forward(own, step))
    shape = RivalFolder.open(HERE / "pplm").config.shape
    job = RivalJob.of(SYSTEMS["pplm"], "e2e", INPUTS / "e2e", None, tagger_folder, 0, shape, resumes_format_2=True)
    run = Run(tmp_path / "stopped", Budget(None, 20), RUNTIME, 0, resume=True, force=False)
    run.train(RivalTraining(job, run))
    assert steps[0] == 3
    resumed, unbroken = (load_file(folder / "model.safetensors") for folder in (run.out, HERE / "pplm"))
    for name in (name for name in unbroken if name.startswith("language_model")):
        torch.testing.assert_close(resumed[name], unbroken[name], atol=2e-3, rtol=0)  # some CPUs run Muon in bf16
