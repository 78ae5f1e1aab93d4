"""Each system, trained on equal terms and ready to write."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from promptdiffusion.paper.backbone import DEFAULT_BACKBONE
from promptdiffusion.paper.writer import PaperWriter
from promptdiffusion.research.baselines.config import Shape
from promptdiffusion.research.baselines.folder import RivalFolder
from promptdiffusion.research.baselines.job import RivalJob
from promptdiffusion.research.baselines.rival import Rival
from promptdiffusion.research.baselines.systems import SYSTEMS
from promptdiffusion.research.baselines.training import RivalTraining
from promptdiffusion.research.harness import CHUNK
from promptdiffusion.research.run import Evaluation
from promptdiffusion.settings import Settings
from promptdiffusion.storage import PaperFolder
from promptdiffusion.training.budget import Budget
from promptdiffusion.training.paper.corpus_job import corpus_job
from promptdiffusion.training.paper.run import InStages
from promptdiffusion.training.run import Run

SEED = 0
QUICK_STEPS = 6
QUICK_SHAPE = Shape(width=32, layers=1, vector_width=8, batch_tokens=256)
LENDERS = {"fudge": "pplm"}  # of a language model

Training = Mapping[str, Any]  # as a config records it


@dataclass(frozen=True)
class TrainedSystems:
    evaluation: Evaluation
    work: Path  # for weights and checkpoints
    core_minutes: float
    is_quick: bool
    shipped_folder: Path | None = None
    stand_ins: Mapping[str, str] = field(default_factory=dict)  # for pretrained models, by the usual one's name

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
    def shipped_sha256(self) -> str:
        return PaperFolder.open(self.shipped_folder).weights_sha256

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
        pretrained, shape = self.stand_ins.get(str(system.pretrained)), QUICK_SHAPE if self.is_quick else None
        job = RivalJob.of(
            system, table, given.data_dir, pretrained, given.tagger, SEED, shape, run.folder.resumes_format_2
        )
        run.train(RivalTraining(job, run, donor))
        return out

    def _folder(self, table: str, name: str) -> Path:
        """A run with another budget has its own."""
        return self.work / ("quick" if self.is_quick else f"{self._minutes:g}-minutes") / table / name

    def _budget(self) -> Budget:
        minutes, steps = (None, QUICK_STEPS) if self.is_quick else (self._minutes, None)
        return Budget(minutes, steps, self.evaluation.runtime.busy_seconds)

    @property
    def _minutes(self) -> float:
        return self.core_minutes / torch.get_num_threads()
