"""One training run, from a job's texts to a model folder."""

import hashlib
import json
import shutil
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch

from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.files import sole_writer
from promptdiffusion.model import Model
from promptdiffusion.progress import notify
from promptdiffusion.runtime import Runtime
from promptdiffusion.storage import save_model
from promptdiffusion.training.budget import Budget
from promptdiffusion.training.card import write_card
from promptdiffusion.training.encoded_corpus import encode_corpus, token_layout
from promptdiffusion.training.job import Job
from promptdiffusion.training.loop import run_stage, seconds_per_step
from promptdiffusion.training.run_folder import RunFolder, RunPlan
from promptdiffusion.training.stages import Trainee
from promptdiffusion.training.team import Team

TIMING_TEXTS = 2000
ROUGH_SHARE = 0.1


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
        self.out, self._budget, self._seed = Path(out).resolve(), budget, seed
        if not self.out.name:
            raise PromptDiffusionError(f"{self.out} cannot be a model's folder; give --out a folder inside it.")
        self.team = Team(runtime, log_with, self.out.with_name(self.out.name + ".logs"))
        self._batches = self.team.size if batches_per_step is None else batches_per_step
        if self._batches < 1 or self._batches % self.team.size:
            raise PromptDiffusionError(
                f"--batches-per-step is {self._batches}; give a multiple of the {self.team.size} processes."
            )
        self._folder = RunFolder(self.out, resume=resume, force=force)
        self.team.wait()  # no process may see the folder after the first has begun to change it

    def train(self, job: Job) -> Model | None:
        """The model, which is also saved. None if this very run had finished before."""
        team, settings = self.team, self._settings(job)
        run_id = hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:16]
        if self._folder.is_finished(run_id):
            notify(f"{self.out} is already trained.")
            return None
        self.out.parent.mkdir(parents=True, exist_ok=True)
        with sole_writer(self.out) if team.is_first else nullcontext(), team.tracking(settings):
            plan = team.agree(lambda: self._plan_texts(job, self._folder.begin(settings)))
            used, cache = job.texts[: plan.texts], self._folder.cache
            encoded = [encode_corpus(some, job.backbone, job.tagger, cache, team) for some in (used, job.validation)]
            trainee = Trainee.of(job, encoded[0], encoded[1], self._seed)
            plan = team.agree(lambda: self._plan_steps(job, plan, trainee))
            stages = dict(job.donor.config.training.get("stages", {})) if job.donor and not job.adapts else {}
            for name, steps in (plan.steps or {}).items():
                stages[name] = self._run_stage(job, trainee, name, steps)
            runtime, model = team.runtime, trainee.model
            record = job.record(used) | {
                "seed": self._seed,
                "hardware": runtime.hardware + (f", processes: {team.size}" if team.size > 1 else ""),
                "stages": stages,
                "run": run_id,
            }
            model.config = model.config.model_copy(update={"training": record})
            model.card = write_card(model.config)
            team.wait()
            team.agree(lambda: self._save(model, plan))
        return model

    def _settings(self, job: Job) -> dict[str, Any]:
        return {
            "data": job.digest,
            "recipe": job.recipe.model_dump(mode="json", exclude={"defaults"}),
            "budget": self._budget.given,
            "seed": self._seed,
            "starting model": job.donor and job.donor.weights_sha256,
            "backbone": job.backbone.name,
            "tagger": job.tagger and job.tagger.name,
            "precision": self.team.runtime.precision,
            "batches per step": self._batches,
        }

    def _plan_texts(self, job: Job, plan: RunPlan) -> RunPlan:
        cache = self._folder.cache
        if plan.texts is None:
            # A user's rows are all used unless time is short, however few the steps.
            per_step = self._batches * job.recipe.stages.denoiser.batch_tokens // job.recipe.codec.plan_vectors
            plan.texts = self._budget.texts(
                len(job.texts),
                per_step if job.tagger else len(job.texts),
                lambda count: encode_corpus(job.texts[:count], job.backbone, job.tagger, cache),
                self.team.size,
            )
            self._folder.save(plan)
        size = sum(job.tokens[: plan.texts]) * token_layout(job.backbone).itemsize
        free = shutil.disk_usage(self._folder.path).free + sum(file.stat().st_size for file in cache.glob("*"))
        if size > free:
            raise PromptDiffusionError(
                f"The encoded texts need {as_size(size)} in {cache}, and {as_size(free)} is free; "
                "make room and add --resume, or give --out on a larger disk."
            )
        notify(f"Encoding {plan.texts:,} of {len(job.texts):,} texts into {cache}, which will take {as_size(size)}.")
        return plan

    def _plan_steps(self, job: Job, plan: RunPlan, trainee: Trainee) -> RunPlan:
        full, turns = job.stage_steps(self._batches, plan.texts), self._batches // self.team.size
        if plan.steps is None:
            plan.steps = self._budget.steps(
                full,
                lambda stage: (
                    turns
                    * seconds_per_step(
                        trainee.objective(stage, texts=TIMING_TEXTS), self.team.runtime, clock=self._budget.clock
                    )
                ),
            )
            self._folder.save(plan)
        notify("Steps: " + ", ".join(f"{stage} {count:,}" for stage, count in plan.steps.items()) + ".")
        if any(count < ROUGH_SHARE * full[stage] for stage, count in plan.steps.items()):
            notify("That is under a tenth of the recipe: expect a rough model, or give a larger budget.")
        return plan

    def _run_stage(self, job: Job, trainee: Trainee, name: str, steps: int) -> dict[str, Any]:
        recipe = getattr(job.recipe.stages, name)
        objective = trainee.objective(name, steps=steps * self._batches)
        checkpoint = self._folder.checkpoint(name)
        state = run_stage(
            objective,
            steps,
            checkpoint,
            self.team,
            batches=self._batches,
            patience=recipe.patience,
            clock=self._budget.clock,
        )
        record = recipe.model_dump(exclude_defaults=True) | {
            "steps": state.step,
            "batch_tokens": recipe.batch_tokens * self._batches,
            "minutes": round(state.seconds / 60, 1),
        }
        return record | ({"best_step": state.best_step} if recipe.patience else {})

    def _save(self, model: Model, plan: RunPlan) -> None:
        plan.may_replace = True  # a run that is killed now leaves its own files in the way
        self._folder.save(plan)
        save_model(model, self.out)
        self._folder.remove()


def as_size(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{max(size / 1e6, 1):.0f} MB"
