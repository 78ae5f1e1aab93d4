"""Files that the released code wrote must go on working. See README.md."""

import json
import lzma
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from promptdiffusion import PromptDiffusion, train
from promptdiffusion.training import optimizers
from promptdiffusion.training.paper import encoded_corpus
from promptdiffusion.training.paper.codec_objective import DecoderObjective, LatentObjective

HERE = Path(__file__).resolve().parent
OPTIONS = {"backbone": HERE / "bart", "device": "cpu", "precision": "fp32"}


def test_a_released_model_writes_the_same_texts():
    lines = [json.loads(line) for line in (HERE / "texts.jsonl").read_text(encoding="utf-8").splitlines()]
    results = PromptDiffusion.from_pretrained(HERE / "model", **OPTIONS).generate(
        [line["request"] for line in lines], seed=0
    )
    assert [(result.seed, result.text) for result in results] == [(line["seed"], line["text"]) for line in lines]


def test_one_requests_texts_keep_their_released_seeds():
    """The release took a text's seed from its place in the run alone."""
    lines = [json.loads(line) for line in (HERE / "texts.jsonl").read_text(encoding="utf-8").splitlines()]
    model = PromptDiffusion.from_pretrained(HERE / "model", **OPTIONS)
    results = model.generate(lines[0]["request"], n=len(lines), seed=0)
    assert [result.seed for result in results] == [line["seed"] for line in lines]


@pytest.fixture
def folder(tmp_path):
    folder = shutil.copytree(HERE / "stopped.run", tmp_path / "stopped.run")
    packed = folder / "latent.safetensors.xz"
    packed.with_suffix("").write_bytes(lzma.decompress(packed.read_bytes()))
    packed.unlink()
    plan = json.loads((folder / "run.json").read_text(encoding="utf-8"))
    plan["settings"]["backbone"] = str(HERE / "bart")  # a run knows it by its full path
    (folder / "run.json").write_text(json.dumps(plan), encoding="utf-8")
    return folder


def resume(folder, tagger):
    given = {"recipe": HERE / "recipe.toml", "data_dir": HERE / "e2e", "tagger": tagger}
    return train(out=folder.with_suffix(""), resume=True, **given, **OPTIONS)


def test_a_released_run_resumes(folder, tagger_folder, monkeypatch):
    saved = load_file(folder / "latent.safetensors")["weights/encoder.to_plan.0.weight"].clone()

    forward, seen = LatentObjective.forward, {}

    def watched(self, step):
        seen[step] = self.encoder.to_plan[0].weight.detach().clone()
        return forward(self, step)

    monkeypatch.setattr(LatentObjective, "forward", watched)
    monkeypatch.delattr(encoded_corpus, "_encode_shard")  # its encoded texts must serve too
    out = resume(folder, tagger_folder)
    assert list(seen) == [3, 4, 5]
    assert torch.equal(seen[3], saved)
    resumed, unbroken = (json.loads((f / "config.json").read_text(encoding="utf-8")) for f in (out, HERE / "model"))
    assert resumed["format_version"] == 2
    assert resumed["catalogue"] == unbroken["catalogue"]
    assert shapes(out) == shapes(HERE / "model")


def shapes(model):
    return {name: tensor.shape for name, tensor in load_file(model / "model.safetensors").items()}


def test_a_released_decoder_checkpoint_goes_on_as_it_did_in_the_release(folder, tagger_folder, monkeypatch):
    """The first loss depends on the stored adapters, and the later ones on their optimizer's state too."""
    (folder / "decoder.safetensors").write_bytes(lzma.decompress((HERE / "decoder.safetensors.xz").read_bytes()))
    forward, losses = DecoderObjective.forward, {}
    monkeypatch.setattr(DecoderObjective, "forward", lambda self, step: losses.setdefault(step, forward(self, step)))
    monkeypatch.setattr(optimizers, "has_fast_bf16", lambda device: False)
    resume(folder, tagger_folder)
    expected = {3: 5.716848, 4: 5.934061, 5: 6.079215}
    assert {step: loss.item() for step, loss in losses.items()} == pytest.approx(expected, abs=1e-4)
