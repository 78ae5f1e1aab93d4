import json
import shutil

import numpy
import pytest
import torch

from promptdiffusion import PromptDiffusion, PromptDiffusionError, Request, Settings
from promptdiffusion.model.runtime import Runtime

THAI = {"attributes": {"food": "thai"}}
MIXED = [THAI, {"length": 7}, {"pos": "NOUN VERB NOUN NOUN ADP DET NOUN PUNCT"}, THAI | {"examples": ["<mask> </s>"]}]


def texts(results):
    return [result.text for result in results]


def test_results_come_in_the_order_asked(pipeline):
    results = pipeline.generate([THAI, Request(length=7)], n=2, seed=0)
    assert [result.request for result in results] == [Request(attributes={"food": "Thai"})] * 2 + [
        Request(length=7)
    ] * 2
    assert pipeline.generate([]) == []


def test_a_seed_repeats_a_run_and_its_neighbour_shares_nothing(pipeline):
    first, again, neighbour = (pipeline.generate(THAI, n=6, seed=seed) for seed in (1, 1, 2))
    assert first == again
    assert len({result.seed for result in first + neighbour}) == 12
    assert not set(texts(first)) & set(texts(neighbour))


@pytest.mark.parametrize("sampler", ["ancestral", "ddim", "dpm2m"])
def test_batch_size_does_not_change_a_text(pipeline, sampler):
    runs = [
        pipeline.generate(MIXED, n=2, seed=0, settings=Settings(sampler=sampler, batch_size=size)) for size in (1, 8)
    ]
    assert runs[0] == runs[1]


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
@pytest.mark.parametrize("fast", [False, True])
def test_reduced_precision_runs_every_kind_of_request(multitask_folder, precision, fast):
    model = PromptDiffusion.from_pretrained(multitask_folder, precision=precision, fast=fast)
    requests = [request | THAI for request in MIXED]
    results = model.generate(requests, n=3, seed=0, settings=Settings(temperature=0))
    assert len(results) == 12
    assert sum("Thai" in text for text in texts(results)) >= 9


def test_the_prompt_reaches_the_text_only_through_the_latent(pipeline):
    def fixed_latent(denoiser, levels, noise):
        return torch.ones_like(noise())

    other = {"attributes": {"name": "Quince"}, "examples": ["A pub."]}
    first, second = (pipeline.generate(r, seed=0, settings=Settings(sampler=fixed_latent)) for r in (THAI, other))
    assert texts(first) == texts(second)


def test_a_researcher_can_pass_a_denoiser(pipeline):
    class Negated:
        def bind(self, prompts, latent_mask):
            trained = pipeline.denoiser.bind(prompts, latent_mask)
            return lambda z_t, log_snr: -trained(z_t, log_snr)

    own = pipeline.generate(THAI, n=4, seed=0, settings=Settings(denoiser=Negated()))
    assert texts(own) != texts(pipeline.generate(THAI, n=4, seed=0))


def test_unique_redraws_duplicates_and_reports_a_shortfall(pipeline, monkeypatch, capfd):
    monkeypatch.setattr(
        "promptdiffusion.paper.writer.PaperWriter.write", lambda _, __, seeds: [str(s % 6) for s in seeds]
    )
    assert len(set(texts(pipeline.generate(THAI, n=4, seed=0)))) < 4
    assert len(set(texts(pipeline.generate(THAI, n=4, seed=0, settings=Settings(unique=True))))) == 4
    assert "Only" not in capfd.readouterr().err
    assert sorted(texts(pipeline.generate(THAI, n=9, seed=0, settings=Settings(unique=True)))) == list("012345")
    assert "Only 6 of 9" in capfd.readouterr().err


def test_a_long_example_is_cut_with_a_notice(pipeline, capfd):
    pipeline.generate({"examples": ["pub " * 30]}, seed=0)
    assert "by 6 tokens" in capfd.readouterr().err


def test_a_bad_request_is_named_by_its_number(pipeline):
    with pytest.raises(PromptDiffusionError, match="Request 2: Unknown field"):
        pipeline.generate([THAI, {"attributes": {"colour": "red"}}])


@pytest.mark.parametrize(
    "given", [None, float("nan"), numpy.float32("nan"), numpy.array(1.5), numpy.zeros(2), [numpy.array(["A pub."])]]
)
def test_what_is_no_text_is_refused(pipeline, given):
    calls = [
        lambda: pipeline.generate(given),
        lambda: pipeline.edit(given),
        lambda: pipeline.blend(given, "A pub."),
        lambda: pipeline.blend("A pub.", given),
        lambda: pipeline.encode(given),
        lambda: pipeline.generate(THAI, retrieve_from=["A pub.", given]),
        lambda: pipeline.generate(THAI, retrieve_from=numpy.array(0) if given is None else given),
    ]
    for call in calls:
        with pytest.raises(PromptDiffusionError):
            call()


def test_a_card_that_cuda_cannot_start_is_not_chosen(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert Runtime.choose().device.type != "cuda"
    with pytest.raises(PromptDiffusionError, match="not available"):
        Runtime.choose("cuda")


def test_saving_a_loaded_model_writes_the_same_files(pipeline, model_folder, tmp_path):
    pipeline.save_pretrained(tmp_path)
    assert {f.name: f.read_bytes() for f in tmp_path.iterdir()} == {
        f.name: f.read_bytes() for f in model_folder.iterdir()
    }
    with pytest.raises(PromptDiffusionError, match="already holds"):
        pipeline.save_pretrained(tmp_path)


def with_config(**changes):
    return lambda content: json.dumps(json.loads(content) | changes).encode()


@pytest.mark.parametrize(
    ("file", "spoil", "message"),
    [
        ("model.safetensors", lambda content: content[:-9], "checksum"),
        ("config.json", lambda content: content[:40], "not JSON"),
        ("config.json", lambda content: b"[]", "no promptdiffusion format version"),
        ("config.json", with_config(format_version=4, novelty=1), "format version 4.*upgrade"),
        ("config.json", with_config(format_version=1), "format version 1.*train it again"),
        ("config.json", with_config(catalogue=None), "catalogue"),
        ("config.json", with_config(denoiser={"width": 64}), "do not fit"),
    ],
)
def test_a_damaged_folder_names_its_cause(model_folder, tmp_path, file, spoil, message):
    folder = shutil.copytree(model_folder, tmp_path / "model")
    (folder / file).write_bytes(spoil((folder / file).read_bytes()))
    with pytest.raises(PromptDiffusionError, match=message):
        PromptDiffusion.from_pretrained(folder)
