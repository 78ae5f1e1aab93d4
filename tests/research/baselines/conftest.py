import re
import shutil
from functools import cache

import pytest
from safetensors.torch import load_file, save_file

from promptdiffusion import Request, Settings
from promptdiffusion.model.runtime import Runtime
from promptdiffusion.research.baselines.config import Shape
from promptdiffusion.research.baselines.folder import RivalFolder
from promptdiffusion.research.baselines.job import RivalJob
from promptdiffusion.research.baselines.systems import SYSTEMS
from promptdiffusion.research.baselines.training import RivalTraining
from promptdiffusion.training.budget import Budget
from promptdiffusion.training.run import Run

RUNTIME = Runtime.choose("cpu", "fp32")
SHAPE = Shape(width=64, layers=1, vector_width=16, positions=16, batch_tokens=192)


@pytest.fixture(scope="session")
def job(corpus_folder, tagger_folder, gpt2_folder, bart_folder, bert_folder, tmp_path_factory):
    def with_larger_embeddings(folder):
        """They stay frozen, and at a random model's size they allow no confident prediction."""
        copy = shutil.copytree(folder, tmp_path_factory.mktemp("pretrained") / "model")
        tensors = load_file(f"{folder}/model.safetensors")
        tables = {n: t * 0.4 / t.std() for n, t in tensors.items() if re.search("wte|wpe|shared|embed_", n)}
        save_file(tensors | tables, copy / "model.safetensors")
        return str(copy)

    kinds = {
        "gpt2": with_larger_embeddings(gpt2_folder),
        "bart": with_larger_embeddings(bart_folder),
        "bert": bert_folder,
    }

    @cache
    def make(name):
        pretrained = next((folder for kind, folder in kinds.items() if kind in name), None)
        return RivalJob.of(SYSTEMS[name], "e2e", corpus_folder, pretrained, tagger_folder, 0, SHAPE)

    return make


@pytest.fixture(scope="session")
def train_rival(job):
    def train(name, out, steps, donor=None):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(
                "promptdiffusion.research.baselines.training.StageObjective.review", lambda _: ""
            )  # sampling is slow
            run = Run(out, Budget(None, steps), RUNTIME, 0, resume=True, force=False)
            run.train(RivalTraining(job(name), run, donor))
        return out

    return train


@pytest.fixture(scope="session")
def rival_folder(train_rival, tmp_path_factory):
    return cache(lambda name, steps=6: train_rival(name, tmp_path_factory.mktemp("rival") / name, steps))


@pytest.fixture(scope="session")
def rival(rival_folder):
    def load(name, training_steps=6, **settings):
        loaded = RivalFolder.open(rival_folder(SYSTEMS[name].trained_as, training_steps), name).load(RUNTIME)
        loaded.config = loaded.config.under(Settings(**settings))
        return loaded

    return load


@pytest.fixture(scope="session")
def share_stated():
    """How often a system writes the cuisine asked for, and how often another text's. Chance is about a quarter."""

    def measure(system):
        foods = ["Thai", "Irish", "Greek"] * 30
        texts = system.write([Request(attributes={"food": food}) for food in foods], range(len(foods)))
        return [
            sum(food in text for food, text in zip(wanted, texts, strict=True)) / len(foods)
            for wanted in (foods, foods[1:] + foods[:1])
        ]

    return measure
