"""One training run, from a job to a model folder."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, Protocol, TypeVar

import torch

from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.files import sole_writer
from promptdiffusion.model.runtime import Runtime
from promptdiffusion.progress import notify
from promptdiffusion.storage import Savable, save_model
from promptdiffusion.training.budget import Budget
from promptdiffusion.training.processes import Processes
from promptdiffusion.training.run_folder import RunFolder, RunPlan

M = TypeVar("M", bound=Savable, covariant=True)


class Job(Protocol[M]):
    def settings(self, run: "Run") -> dict[str, Any]:
        """What must not change if a run is to be resumed."""

    def train(self, run: "Run", plan: RunPlan, record: dict[str, Any]) -> M:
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
        self.processes = Processes(runtime, log_with, self.out.with_name(self.out.name + ".logs"))
        self.batches = self.processes.size if batches_per_step is None else batches_per_step
        if self.batches < 1 or self.batches % self.processes.size:
            raise PromptDiffusionError(
                f"--batches-per-step is {self.batches}; give a multiple of the {self.processes.size} processes."
            )
        self.folder = RunFolder(self.out, resume=resume, force=force)
        self.processes.wait()  # no process may see the folder after the first has begun to change it

    @property
    def settings(self) -> dict[str, Any]:
        return {
            "budget": self.budget.given,
            "seed": self.seed,
            "precision": self.processes.runtime.precision,
            "batches per step": self.batches,
        }

    def train(self, job: Job[M]) -> M | None:
        """The model, which is also saved. None if this very run had finished before."""
        processes, runtime, settings = self.processes, self.processes.runtime, job.settings(self)
        run_id = hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:16]
        if self.folder.is_finished(run_id):
            notify(f"{self.out} is already trained.")
            return None
        self.out.parent.mkdir(parents=True, exist_ok=True)
        with sole_writer(self.out) if processes.is_first else nullcontext(), processes.tracking(settings):
            plan = processes.agree(lambda: self.folder.begin(settings))
            hardware = runtime.hardware + (f", processes: {processes.size}" if processes.size > 1 else "")
            model = job.train(self, plan, {"seed": self.seed, "hardware": hardware, "run": run_id})
            processes.wait()
            processes.agree(lambda: self._save(model, plan))
        return model

    def _save(self, model: Savable, plan: RunPlan) -> None:
        plan.may_replace = True  # a run that is killed now leaves its own files in the way
        self.folder.save(plan)
        save_model(model, self.out)
        self.folder.remove()
