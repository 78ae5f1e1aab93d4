"""Each system, trained on equal terms and ready to write."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from promptdiffusion.data.ag_news import AGNews
from promptdiffusion.data.e2e import E2E
from promptdiffusion.data.imdb import IMDB
from promptdiffusion.paper.backbone import DEFAULT_BACKBONE
from promptdiffusion.paper.catalogue import DOMAIN_FIELD
from promptdiffusion.paper.writer import PaperWriter
from promptdiffusion.request import Request
from promptdiffusion.research.baselines.config import Shape
from promptdiffusion.research.baselines.folder import RivalFolder
from promptdiffusion.research.baselines.job import RivalJob
from promptdiffusion.research.baselines.rival import Rival
from promptdiffusion.research.baselines.systems import SYSTEMS
from promptdiffusion.research.baselines.training import RivalTraining
from promptdiffusion.research.comparison.entries import DEFAULT
from promptdiffusion.research.harness import CHUNK
from promptdiffusion.research.report import OURS
from promptdiffusion.research.run import Evaluation
from promptdiffusion.research.tasks.defaults.suite import open_default
from promptdiffusion.research.tasks.e2e.suite import as_in_the_paper
from promptdiffusion.settings import Settings
from promptdiffusion.storage import PaperFolder
from promptdiffusion.training.budget import Budget
from promptdiffusion.training.paper.corpus_job import corpus_job
from promptdiffusion.training.paper.run import InStages
from promptdiffusion.training.run import Run
from promptdiffusion.writing.writer import Writer

SEED = 0
QUICK_STEPS = 6
QUICK_SHAPE = Shape(width=32, layers=1, vector_width=8, batch_tokens=256)
LENDERS = {"fudge": "pplm"}  # of a language model

Training = Mapping[str, Any]  # as a config records it


@dataclass(frozen=True)
class DefaultModel:
    """One unchecked draft, as every other row has. It writes on any subject, so it is told the corpus's."""

    writer: Writer

    def write(self, requests: Sequence[Request], seeds: Sequence[int]) -> list[str]:
        return self.writer.write([*map(_with_domain, as_in_the_paper(requests))], seeds)


def _with_domain(request: Request) -> Request:
    for corpus in (IMDB, AGNews):
        if corpus.field in request.attributes:
            return Request(attributes={DOMAIN_FIELD: corpus.domain} | request.attributes)
    return request


@dataclass(frozen=True)
class TrainedSystems:
    evaluation: Evaluation
    work: Path  # for weights and checkpoints
    core_minutes: float
    is_quick: bool
    shipped_folder: Path | None = None
    stand_ins: Mapping[str, str] = field(default_factory=dict)  # for pretrained models, by the usual one's name
    is_large: bool = False
    default_folder: Path | None = None

    def rival(self, name: str, table: str) -> Rival:
        folder = RivalFolder.open(self._trained_rival(SYSTEMS[name].trained_as, table))
        return folder.used_as(SYSTEMS[name]).load(self.evaluation.runtime)

    def ours_at_equal_time(self, table: str) -> tuple[PaperWriter, Training]:
        given, out = self.evaluation, self._folder(table, "promptdiffusion")
        backbone = self.stand_ins.get(DEFAULT_BACKBONE)
        run = Run(out, self._budget(), given.runtime, SEED, resume=True, force=False)
        run.train(InStages(corpus_job(table, given.data_dir, None, backbone, given.tagger, run)))
        return self._ours(out)

    @cached_property
    def shipped_sha256(self) -> dict[str, str]:
        paper, default = PaperFolder.open(self.shipped_folder), open_default(self.default_folder)
        return {OURS: paper.weights_sha256, DEFAULT: default.weights_sha256}

    def default(self) -> tuple[DefaultModel, Training]:
        folder, runtime = open_default(self.default_folder), self.evaluation.runtime
        model = folder.load_to_write(replace(runtime, converts=runtime.device.type == "cpu")).for_generation()
        made = folder.config.training
        training = {"stages": {"model": made}, "hardware": made["hardware"], "texts": made["steps"] * made["rows"]}
        return DefaultModel(Writer(model, Settings(batch_size=CHUNK))), training

    def shipped(self) -> tuple[PaperWriter, Training]:
        return self._ours(self.shipped_folder)

    def _ours(self, folder: Path | None) -> tuple[PaperWriter, Training]:
        opened = PaperFolder.open(folder)
        model = opened.load(self.evaluation.runtime, self.stand_ins.get(opened.config.backbone))
        return PaperWriter(model.for_generation(), Settings(batch_size=CHUNK)), model.config.training

    def _trained_rival(self, name: str, table: str) -> Path:
        given, system, out = self.evaluation, SYSTEMS[name], self._folder(table, name)
        run = Run(out, self._budget(), given.runtime, SEED, resume=True, force=False)
        donor = RivalFolder.open(self._trained_rival(LENDERS[name], table)) if name in LENDERS else None
        large = system.large_shape_for(table == E2E.name) if self.is_large else None
        pretrained, shape = self.stand_ins.get(str(system.pretrained)), QUICK_SHAPE if self.is_quick else large
        job = RivalJob.of(
            system, table, given.data_dir, pretrained, given.tagger, SEED, shape, run.folder.resumes_format_2
        )
        run.train(RivalTraining(job, run, donor))
        return out

    def _folder(self, table: str, name: str) -> Path:
        """A run with another budget has its own."""
        budget = "quick" if self.is_quick else f"{self._minutes:g}-minutes" + "-large" * self.is_large
        return self.work / budget / table / name

    def _budget(self) -> Budget:
        minutes, steps = (None, QUICK_STEPS) if self.is_quick else (self._minutes, None)
        return Budget(minutes, steps, self.evaluation.runtime.busy_seconds)

    @property
    def _minutes(self) -> float:
        return self.core_minutes / torch.get_num_threads()
