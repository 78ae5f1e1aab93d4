"""A run of the paper's form: encoding the texts, then each stage in turn."""

import shutil
from dataclasses import dataclass
from typing import Any

from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.paper.model import PaperModel
from promptdiffusion.progress import notify
from promptdiffusion.training.loop import run_stage, seconds_per_step
from promptdiffusion.training.paper.card import write_card
from promptdiffusion.training.paper.encoded_corpus import encode_corpus, token_layout
from promptdiffusion.training.paper.job import Job
from promptdiffusion.training.paper.stages import StagedModel
from promptdiffusion.training.run import Run
from promptdiffusion.training.run_folder import RunPlan

TIMING_TEXTS = 2000
ROUGH_SHARE = 0.1


@dataclass(frozen=True)
class InStages:
    job: Job

    def settings(self, run: Run) -> dict[str, Any]:
        job = self.job
        return {
            "data": job.digest,
            "recipe": job.recipe.model_dump(mode="json", exclude={"defaults"}),
            "starting model": job.donor and job.donor.weights_sha256,
            "backbone": job.backbone.name,
            "tagger": job.tagger and job.tagger.name,
        } | run.settings

    def train(self, run: Run, plan: RunPlan, record: dict[str, Any]) -> PaperModel:
        job, processes = self.job, run.processes
        plan = processes.agree(lambda: _plan_texts(run, job, plan))
        used, cache = job.texts[: plan.texts], run.folder.cache
        encoded = [encode_corpus(some, job.backbone, job.tagger, cache, processes) for some in (used, job.validation)]
        staged = StagedModel.of(job, encoded[0], encoded[1], run.seed)
        plan = processes.agree(lambda: _plan_steps(run, job, plan, staged))
        stages = dict(job.donor.config.training.get("stages", {})) if job.donor and not job.adapts else {}
        for name, steps in (plan.steps or {}).items():
            stages[name] = _run_stage(run, job, staged, name, steps)
        model = staged.model
        model.config = model.config.model_copy(update={"training": job.record(used) | record | {"stages": stages}})
        model.card = write_card(model.config)
        return model


def _plan_texts(run: Run, job: Job, plan: RunPlan) -> RunPlan:
    cache = run.folder.cache
    if plan.texts is None:
        # A user's rows are all used unless time is short, however few the steps.
        per_step = run.batches * job.recipe.stages.denoiser.batch_tokens // job.recipe.codec.plan_vectors
        plan.texts = run.budget.texts(
            len(job.texts),
            per_step if job.tagger else len(job.texts),
            lambda count: encode_corpus(job.texts[:count], job.backbone, job.tagger, cache),
            run.processes.size,
        )
        run.folder.save(plan)
    size = sum(job.tokens[: plan.texts]) * token_layout(job.backbone).itemsize
    free = shutil.disk_usage(run.folder.path).free + sum(file.stat().st_size for file in cache.glob("*"))
    if size > free:
        raise PromptDiffusionError(
            f"The encoded texts need {as_size(size)} in {cache}, and {as_size(free)} is free; "
            "make room and add --resume, or give --out on a larger disk."
        )
    notify(f"Encoding {plan.texts:,} of {len(job.texts):,} texts into {cache}, which will take {as_size(size)}.")
    return plan


def _plan_steps(run: Run, job: Job, plan: RunPlan, staged: StagedModel) -> RunPlan:
    full, turns = job.stage_steps(run.batches, plan.texts), run.batches // run.processes.size
    if plan.steps is None:
        plan.steps = run.budget.steps(
            full,
            lambda stage: (
                turns
                * seconds_per_step(
                    staged.objective(stage, texts=TIMING_TEXTS), run.processes.runtime, clock=run.budget.clock
                )
            ),
        )
        run.folder.save(plan)
    notify("Steps: " + ", ".join(f"{stage} {count:,}" for stage, count in plan.steps.items()) + ".")
    if any(count < ROUGH_SHARE * full[stage] for stage, count in plan.steps.items()):
        notify("That is under a tenth of the recipe: expect a rough model, or give a larger budget.")
    return plan


def _run_stage(run: Run, job: Job, staged: StagedModel, name: str, steps: int) -> dict[str, Any]:
    recipe = getattr(job.recipe.stages, name)
    objective = staged.objective(name, steps=steps * run.batches)
    checkpoint = run.folder.checkpoint(name)
    state = run_stage(
        objective,
        steps,
        checkpoint,
        run.processes,
        batches=run.batches,
        patience=recipe.patience,
        clock=run.budget.clock,
    )
    record = recipe.model_dump(exclude_defaults=True) | {
        "steps": state.step,
        "batch_tokens": recipe.batch_tokens * run.batches,
        "minutes": round(state.seconds / 60, 1),
    }
    return record | ({"best_step": state.best_step} if recipe.patience else {})


def as_size(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{max(size / 1e6, 1):.0f} MB"
