"""Each system, trained on equal terms and ready to write."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from promptdiffusion.baselines.config import Shape
from promptdiffusion.baselines.folder import RivalFolder
from promptdiffusion.baselines.job import RivalJob
from promptdiffusion.baselines.rival import Rival
from promptdiffusion.baselines.systems import SYSTEMS
from promptdiffusion.baselines.training import RivalRun
from promptdiffusion.evaluation.benchmark import CHUNK
from promptdiffusion.evaluation.run import Evaluation
from promptdiffusion.sampling import DiffusionWriter
from promptdiffusion.settings import Settings
from promptdiffusion.storage import CONFIG, ModelFolder
from promptdiffusion.training.budget import Budget
from promptdiffusion.training.corpus_job import corpus_job
from promptdiffusion.training.run import Run

SEED = 0
QUICK_STEPS = 6
QUICK_SHAPE = Shape(width=32, layers=1, vector_width=8, batch_tokens=256)
SHARE_A_LANGUAGE_MODEL = {"fudge": "pplm"}

Training = Mapping[str, Any]  # as a config records it


@dataclass(frozen=True)
class Entrants:
    evaluation: Evaluation
    work: Path  # for weights and checkpoints
    core_minutes: float
    is_quick: bool
    shipped_folder: Path | None = None
    stand_ins: Mapping[str, str] = field(default_factory=dict)  # for pretrained models, by the usual one's name

    def rival(self, name: str, table: str) -> Rival:
        folder = RivalFolder.open(self._trained_rival(SYSTEMS[name].trained_as, table), name)
        return folder.load(self.evaluation.runtime)

    def ours_at_equal_time(self, table: str) -> tuple[DiffusionWriter, Training]:
        given, out = self.evaluation, self.work / table / "promptdiffusion"
        run = Run(out, self._budget(), given.runtime, SEED, resume=True, force=False)
        backbone = self.stand_ins.get(str(SYSTEMS["bart"].pretrained))
        run.train(corpus_job(table, given.data_dir, None, backbone, given.tagger, given.runtime, SEED))
        return self._ours(out)

    def shipped(self) -> tuple[DiffusionWriter, Training]:
        return self._ours(self.shipped_folder)

    def _ours(self, folder: Path | None) -> tuple[DiffusionWriter, Training]:
        opened = ModelFolder.open(folder)
        model = opened.load(self.evaluation.runtime, self.stand_ins.get(opened.config.backbone))
        model.codec.decoder.merge_adapters()
        return DiffusionWriter(model.eval(), Settings(batch_size=CHUNK)), model.config.training

    def _trained_rival(self, name: str, table: str) -> Path:
        given, system, out = self.evaluation, SYSTEMS[name], self.work / table / name
        run = RivalRun(out, self._budget(), given.runtime, SEED, resume=True, force=False)
        lender = self.work / table / SHARE_A_LANGUAGE_MODEL.get(name, "")
        donor = RivalFolder.open(lender) if name in SHARE_A_LANGUAGE_MODEL and (lender / CONFIG).exists() else None
        pretrained, shape = self.stand_ins.get(str(system.pretrained)), QUICK_SHAPE if self.is_quick else None
        run.train(RivalJob.of(system, table, given.data_dir, pretrained, given.tagger, SEED, shape), donor)
        return out

    def _budget(self) -> Budget:
        return Budget(None, QUICK_STEPS) if self.is_quick else Budget(self.core_minutes / torch.get_num_threads(), None)
