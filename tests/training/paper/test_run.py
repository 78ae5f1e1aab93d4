import json
import shutil
import subprocess
import sys
import time

import pytest
import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState, GradientState
from safetensors.torch import load_file

from promptdiffusion import PromptDiffusion, PromptDiffusionError, Settings, train
from promptdiffusion.training import loop
from promptdiffusion.training.budget import Budget
from promptdiffusion.training.paper.codec_objective import DecoderObjective, LatentObjective
from promptdiffusion.training.paper.denoiser_objective import DenoiserObjective
from promptdiffusion.training.paper.recipes import PRESETS, load_recipe


def weights(folder):
    return (folder / "model.safetensors").read_bytes()


def config(folder):
    return json.loads((folder / "config.json").read_text(encoding="utf-8"))


@pytest.fixture
def spoil_step(monkeypatch):
    """Checkpoint at every step, and pass one step's loss through a function."""

    def spoil(objective, at, change):
        forward = objective.forward
        monkeypatch.setattr(loop, "SECONDS_BETWEEN_CHECKPOINTS", -1)
        monkeypatch.setattr(
            objective, "forward", lambda self, step: (change if step == at else torch.clone)(forward(self, step))
        )

    return spoil


@pytest.fixture
def interrupted(tmp_path, training_options, spoil_step, monkeypatch):
    def run(objective):
        spoil_step(objective, 4, sys.exit)
        with pytest.raises(SystemExit):
            train(out=tmp_path / "model", **training_options)
        monkeypatch.undo()
        return tmp_path / "model"

    return run


@pytest.mark.parametrize("objective", [LatentObjective, DecoderObjective, DenoiserObjective])
def test_a_resumed_run_matches_an_unbroken_one(objective, interrupted, training_options, model_folder):
    out = interrupted(objective)
    assert not out.exists()
    assert load_file(out.with_name("model.run") / f"{objective.name}.safetensors")["step"] == 3
    train(out=out, resume=True, **training_options)
    assert weights(out) == weights(model_folder)
    assert [path.name for path in out.parent.iterdir()] == ["model"]


def test_a_killed_process_resumes(tmp_path, training_options, cli):
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in training_options.items()] + ["--steps=120"]
    command = [sys.executable, "-m", "promptdiffusion", "train", f"--out={tmp_path / 'killed'}", *flags]
    with subprocess.Popen(command) as process:
        while not (tmp_path / "killed.run" / "latent.safetensors").exists():
            assert process.poll() is None
            time.sleep(0.01)
        process.kill()
    status, _, log = cli("train", f"--out={tmp_path / 'killed'}", "--resume", *flags)
    assert status == 0
    assert "denoiser step 40: loss" in log
    assert "validation loss" in log
    assert "latent step" not in log


def test_resume_refuses_changed_data_or_settings(interrupted, training_options, corpus_folder, tmp_path):
    out = interrupted(LatentObjective)
    changed = shutil.copytree(corpus_folder, tmp_path / "changed")
    (changed / "trainset.csv").write_bytes((changed / "trainset.csv").read_bytes().replace(b"good", b"fine"))
    for change, message in [({"data_dir": changed}, "data"), ({"seed": 1}, "seed"), ({"steps": 9}, "budget")]:
        with pytest.raises(PromptDiffusionError, match=f"Cannot resume: the {message} changed"):
            train(out=out, resume=True, **training_options | change)
    with pytest.raises(PromptDiffusionError, match="unfinished run"):
        train(out=out, **training_options)


def test_a_loss_that_is_not_finite_keeps_the_last_good_checkpoint(tmp_path, training_options, spoil_step):
    spoil_step(DecoderObjective, 3, lambda loss: loss * torch.nan)
    with pytest.raises(PromptDiffusionError, match="decoder loss is not finite at step 4"):
        train(out=tmp_path / "model", **training_options)
    kept = load_file(tmp_path / "model.run" / "decoder.safetensors")
    assert kept["step"] == 2
    assert all(tensor.isfinite().all() for name, tensor in kept.items() if name != "best_loss")


def test_a_last_update_that_is_not_finite_saves_no_model(tmp_path, training_options, monkeypatch):
    factor = loop.rate_factor
    monkeypatch.setattr(loop, "rate_factor", lambda step, steps: torch.inf if step == 5 else factor(step, steps))
    with pytest.raises(PromptDiffusionError, match="latent loss is not finite at step 6"):
        train(out=tmp_path / "model", **training_options)
    assert not list(tmp_path.glob("*/*.safetensors"))


def test_a_backbone_given_by_a_relative_path_is_found_from_elsewhere(tmp_path, training_options, monkeypatch):
    shutil.copytree(training_options["backbone"], tmp_path / "bart")
    monkeypatch.chdir(tmp_path)
    out = train(out="model", steps=3, **training_options | {"backbone": "bart"})
    expected = PromptDiffusion.from_pretrained(out, backbone="bart").generate({}, seed=0)
    monkeypatch.chdir(out)
    assert PromptDiffusion.from_pretrained(".").generate({}, seed=0) == expected


def test_the_callers_accelerator_and_the_run_leave_each_other_alone(tmp_path, training_options, model_folder, request):
    def forget():
        AcceleratorState._reset_state(reset_partial_state=True)
        GradientState._reset_state()

    forget()
    request.addfinalizer(forget)
    theirs = Accelerator(mixed_precision="bf16", gradient_accumulation_steps=4)
    assert weights(train(out=tmp_path / "model", **training_options)) == weights(model_folder)
    assert (theirs.mixed_precision, theirs.gradient_accumulation_steps) == ("bf16", 4)


def test_replacing_a_model_takes_force(tmp_path, training_options, model_folder):
    out = shutil.copytree(model_folder, tmp_path / "model")
    (out / "notes.txt").write_text("mine")
    with pytest.raises(PromptDiffusionError, match="--force"):
        train(out=out, seed=1, **training_options)
    assert weights(out) == weights(model_folder)
    train(out=out, seed=1, force=True, **training_options)
    assert weights(out) != weights(model_folder)
    assert (out / "notes.txt").read_text() == "mine"


def test_timing_the_steps_does_not_change_what_they_learn(tmp_path, training_options, model_folder, monkeypatch):
    timed = Budget.steps
    monkeypatch.setattr(Budget, "steps", lambda self, steps, timer: timed(self, steps, timer) and steps)
    assert weights(train(out=tmp_path / "model", minutes=5, **training_options)) == weights(model_folder)


def test_minutes_become_steps_in_the_recipes_proportions(monkeypatch):
    monkeypatch.setattr(time, "monotonic", lambda: 0.0)
    steps = Budget(minutes=10, steps=None).steps({"slow": 100, "fast": 400}, {"slow": 1.0, "fast": 0.2}.get)
    assert steps == {"slow": 300, "fast": 1200}


@pytest.mark.slow
def test_the_paper_preset_trains_on_another_models_codec(tmp_path, training_options, model_folder):
    recipe = tmp_path / "paper.toml"
    paper = (PRESETS / "paper.toml").read_text()
    recipe.write_text(f'corpora = ["e2e"]\n{paper}[stages]\ndenoiser = {{ batch_tokens = 32 }}\n')
    out = train(out=tmp_path / "paper", steps=4, codec=model_folder, **training_options | {"recipe": recipe})
    ours, theirs = load_file(out / "model.safetensors"), load_file(model_folder / "model.safetensors")
    assert all(torch.equal(ours[name], theirs[name]) for name in theirs if name.startswith("codec."))
    assert config(out)["denoiser"]["prediction"] == "noise"
    sampling = load_recipe("paper").defaults.plain
    assert (sampling.sampler, sampling.steps, sampling.guidance) == ("ancestral", 1000, 1)
    request = {"attributes": {"food": "Thai"}, "examples": ["Thai food."]}
    model = PromptDiffusion.from_pretrained(out)
    usual, ancestral, ddim = (
        model.generate(request, n=4, seed=0, settings=Settings(steps=20, sampler=sampler))
        for sampler in (None, "ancestral", "ddim")
    )
    assert usual == ancestral != ddim


def test_training_teaches_control(tmp_path, training_options):
    recipe = tmp_path / "longer.toml"
    tiny = training_options["recipe"].read_text().replace("temperature = 1.0", "temperature = 0.0")
    recipe.write_text(tiny.replace("steps = 6,", "steps = 250, learning_rate = 0.01,"))
    model = PromptDiffusion.from_pretrained(train(out=tmp_path / "model", **training_options | {"recipe": recipe}))
    requests = [{"attributes": {"name": name}} for name in model.fields["name"]]

    def hits(guidance):
        results = model.generate(requests, n=10, seed=0, settings=Settings(guidance=guidance))
        return sum(result.request.attributes["name"] in result.text for result in results)

    assert hits(guidance=2) >= 36
    assert hits(guidance=0) <= 20
