"""Each job on a GPU, with tiny models. Without one, these are skipped."""

import pandas
import pytest
import torch
from open_screen import open_screen

from promptdiffusion import PromptDiffusion, Request, Settings, augment, train
from promptdiffusion.model.runtime import Runtime
from promptdiffusion.research.baselines.folder import RivalFolder
from promptdiffusion.research.baselines.job import RivalJob
from promptdiffusion.research.baselines.systems import SYSTEMS
from promptdiffusion.research.baselines.training import RivalTraining
from promptdiffusion.research.comparison.trained_systems import QUICK_SHAPE
from promptdiffusion.storage import open_model
from promptdiffusion.training.budget import Budget
from promptdiffusion.training.run import Run

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")

UNCHECKED = Settings(verify=False)
ASKED = {
    "tiny_folder": [
        {"prompt": "Say hello."},
        {"attributes": {"item": "kettle", "price": "$12"}},
        {"examples": ["My boiler bangs.", "No hot water."]},
        {"keep": ["tram"], "length": 6},
        {"pos": ["DET", "NOUN", "VERB"]},
        {"edit": "The box is big. It came late today."},
        {"like": "A robot found a comet.", "towards": "A pub by the park."},
    ],
    "multitask_folder": [
        {"attributes": {"food": "Thai"}},
        {"attributes": {"topic": "sports"}},
        {"attributes": {"domain": "restaurants"}, "length": 6},
    ],
}


def texts(folder, requests, device, precision, settings=UNCHECKED):
    model = PromptDiffusion.from_pretrained(folder, device=device, precision=precision)
    return [result.text for result in model.stream(requests, n=2, seed=0, settings=settings)]


@pytest.fixture
def on_gpu():
    """Fails a test whose work never reached the GPU."""
    before = torch.cuda.memory_stats().get("allocation.all.allocated", 0)
    yield {"device": "cuda", "precision": "auto"}
    assert torch.cuda.memory_stats()["allocation.all.allocated"] > before


@pytest.mark.parametrize("name", ASKED)
def test_in_fp32_a_gpu_writes_what_the_cpu_does(name, request, on_gpu):
    folder = request.getfixturevalue(name)
    assert texts(folder, ASKED[name], "cuda", "fp32") == texts(folder, ASKED[name], "cpu", "fp32")


@pytest.mark.parametrize("precision", ["auto", "fp16"])
def test_reduced_precision_follows_a_control(multitask_folder, precision, on_gpu):
    foods = ["Thai", "Irish", "Greek"]
    written = texts(multitask_folder, [{"attributes": {"food": f}} for f in foods], "cuda", precision, Settings())
    assert all(food in text for food, text in zip(foods, written[::2], strict=True))


def test_the_default_precision_repeats_its_texts(tiny_folder, on_gpu):
    first, second = (texts(tiny_folder, ASKED["tiny_folder"], "cuda", "auto") for _ in range(2))
    assert first == second
    assert any(first)


def test_plans_and_guides_cross_between_the_devices(tiny, tiny_folder, on_gpu):
    model = PromptDiffusion.from_pretrained(tiny_folder, device="cuda", precision="fp32")
    rows, labels = [f"The {thing} is {size}." for size in ("big", "red") for thing in "ABCDEF"], [0] * 6 + [1] * 6
    torch.testing.assert_close(model.encode(rows), tiny.encode(rows), atol=1e-3, rtol=0)
    assert model.decode(tiny.encode(rows)) == tiny.decode(tiny.encode(rows))
    guided = [
        own.generate(
            "Hi.", seed=0, settings=Settings(verify=False, guides=[own.fit_classifier(rows, labels).towards(1)])
        )
        for own in (model, tiny)
    ]
    assert guided[0] == guided[1]


@pytest.mark.parametrize("options", ["tiny_options", "training_options"])
def test_a_model_from_a_gpu_writes_on_a_cpu(options, request, tmp_path, on_gpu):
    folder = train(out=tmp_path / "model", **request.getfixturevalue(options) | on_gpu)
    assert open_model(folder).config.training["hardware"].startswith("cuda")
    assert any(texts(folder, [{"attributes": {"food": "Thai"}}], "cpu", "fp32"))


@pytest.mark.parametrize("start", ["tiny_folder", "multitask_folder"])
def test_a_table_is_learned(start, request, table_file, tmp_path, on_gpu):
    folder = train(table_file, out=tmp_path / "model", start_from=request.getfixturevalue(start), steps=5, **on_gpu)
    assert "Foreign" in PromptDiffusion.from_pretrained(folder).fields["label"]


def test_a_table_grows(tiny_folder, table_file, roberta_folder, tmp_path, monkeypatch, on_gpu):
    open_screen(monkeypatch, faults_too=True)
    given = {"model": tiny_folder, "embedder": roberta_folder, "keep_names": True}
    grown = augment(table_file, out=tmp_path / "more.csv", per_label=2, **given, **on_gpu)
    assert pandas.read_csv(grown.out).generated.sum() > 4


@pytest.mark.parametrize("name", [name for name, system in SYSTEMS.items() if system.trained_as == name])
def test_a_rival_trains_and_writes(name, corpus_folder, tagger_folder, request, tmp_path, on_gpu):
    pretrained = next((request.getfixturevalue(f"{k}_folder") for k in ("gpt2", "bart", "bert") if k in name), None)
    job = RivalJob.of(SYSTEMS[name], "e2e", corpus_folder, pretrained, tagger_folder, 0, QUICK_SHAPE)
    run = Run(tmp_path / "rival", Budget(None, 6), Runtime.choose("cuda"), 0, resume=False, force=False)
    run.train(RivalTraining(job, run))
    rival = RivalFolder.open(run.out).load(Runtime.choose("cuda"))
    # So short a training can write nothing at all, unless it is given a length.
    asked = [Request(attributes={"food": "Thai"})] * 4 + [Request(length=6)] * ("length" in rival.config.steering)
    assert any(rival.write(asked, range(len(asked))))
