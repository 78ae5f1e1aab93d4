"""One training run, from a job to a model folder."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, Protocol

import torch

from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.files import sole_writer
from promptdiffusion.progress import notify
from promptdiffusion.runtime import Runtime
from promptdiffusion.storage import AnyModel, save_model
from promptdiffusion.training.budget import Budget
from promptdiffusion.training.run_folder import RunFolder, RunPlan
from promptdiffusion.training.team import Team


class Job(Protocol):
    @property
    def settings(self) -> dict[str, Any]:
        """What must not change if a run is to be resumed."""

    def train(self, run: "Run", plan: RunPlan, record: dict[str, Any]) -> AnyModel:
        """The trained model, with `record` among what its config says of its making."""


class Run:
    """Making one checks the settings and the destination, and writes nothing."""

    def __init__(
        self,
        out: str | Path,
        budget: Budget,
        runtime: Runtime,
        seed: int,
        *,
        resume: bool,
        force: bool,
        batches_per_step: int | None = None,
        log_with: Sequence[str] = (),
    ) -> None:
        if runtime.dtype == torch.float16:
            raise PromptDiffusionError("Training in fp16 loses small gradients; use bf16 or fp32.")
        self.out, self.budget, self.seed = Path(out).resolve(), budget, seed
        if not self.out.name:
            raise PromptDiffusionError(f"{self.out} cannot be a model's folder; give --out a folder inside it.")
        self.team = Team(runtime, log_with, self.out.with_name(self.out.name + ".logs"))
        self.batches = self.team.size if batches_per_step is None else batches_per_step
        if self.batches < 1 or self.batches % self.team.size:
            raise PromptDiffusionError(
                f"--batches-per-step is {self.batches}; give a multiple of the {self.team.size} processes."
            )
        self.folder = RunFolder(self.out, resume=resume, force=force)
        self.team.wait()  # no process may see the folder after the first has begun to change it

    def train(self, job: Job) -> AnyModel | None:
        """The model, which is also saved. None if this very run had finished before."""
        team, runtime = self.team, self.team.runtime
        settings = job.settings | {
            "budget": self.budget.given,
            "seed": self.seed,
            "precision": runtime.precision,
            "batches per step": self.batches,
        }
        run_id = hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:16]
        if self.folder.is_finished(run_id):
            notify(f"{self.out} is already trained.")
            return None
        self.out.parent.mkdir(parents=True, exist_ok=True)
        with sole_writer(self.out) if team.is_first else nullcontext(), team.tracking(settings):
            plan = team.agree(lambda: self.folder.begin(settings))
            hardware = runtime.hardware + (f", processes: {team.size}" if team.size > 1 else "")
            model = job.train(self, plan, {"seed": self.seed, "hardware": hardware, "run": run_id})
            team.wait()
            team.agree(lambda: self._save(model, plan))
        return model

    def _save(self, model: AnyModel, plan: RunPlan) -> None:
        plan.may_replace = True  # a run that is killed now leaves its own files in the way
        self.folder.save(plan)
        save_model(model, self.out)
        self.folder.remove()
