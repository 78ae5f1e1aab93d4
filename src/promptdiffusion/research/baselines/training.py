"""Training a rival for a given time, with our own loop and checkpoints."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.files import sole_writer
from promptdiffusion.progress import notify
from promptdiffusion.request import Request
from promptdiffusion.research.baselines.folder import RivalFolder, build
from promptdiffusion.research.baselines.job import RivalJob
from promptdiffusion.research.baselines.rival import Rival, Stage
from promptdiffusion.research.baselines.systems import find_system
from promptdiffusion.research.baselines.texts import TaggedText
from promptdiffusion.runtime import Runtime
from promptdiffusion.seeds import seeded_generator
from promptdiffusion.storage import save_folder
from promptdiffusion.training.budget import ENCODING_SHARE, PROBE_TEXTS, Budget
from promptdiffusion.training.loop import Objective, run_stage, seconds_per_step
from promptdiffusion.training.run_folder import RunFolder, RunPlan
from promptdiffusion.training.team import Team

DEFAULT_MINUTES = 30.0
TIMED_STEPS = 20
SHARED_STAGE = "language_model"  # PPLM's and FUDGE's is the same, so one can take it from the other


class RivalRun:
    """Making one checks the settings and the destination, and writes nothing."""

    def __init__(self, out: Path, budget: Budget, runtime: Runtime, seed: int, *, resume: bool, force: bool) -> None:
        self._out, self._seed, self._team = out.resolve(), seed, Team(runtime)
        self._clock = runtime.busy_seconds
        self._steps, self._minutes = budget.given["steps"], budget.given["minutes"] or DEFAULT_MINUTES
        if runtime.dtype == torch.float16 or self._team.size > 1:
            raise PromptDiffusionError("A rival trains in one process, in bf16 or fp32; start it that way.")
        if not self._out.name:
            raise PromptDiffusionError(f"{self._out} cannot be a model's folder; give --out a folder inside it.")
        self._folder = RunFolder(self._out, resume=resume, force=force)

    def train(self, job: RivalJob, donor: RivalFolder | None = None) -> None:
        settings = self._settings(job, donor)
        run_id = hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:16]
        if self._folder.is_finished(run_id):
            notify(f"{self._out} is already trained.")
            return
        rival = build(job.config, self._team.runtime, self._seed)
        stages = {} if donor is None else {SHARED_STAGE: _borrow(donor, rival)}
        self._out.parent.mkdir(parents=True, exist_ok=True)
        with sole_writer(self._out):
            plan = self._folder.begin(settings)
            texts, started = job.texts[: self._plan_texts(plan, rival, job.texts)], self._clock()
            rival.fit(texts)
            if rival.encodes_texts:
                stages["encoding"] = {"minutes": round((self._clock() - started) / 60, 1)}
            for stage in rival.stages(texts, self._seed):
                if stage.name not in stages:
                    stages[stage.name] = self._run_stage(plan, rival, stage, next(t for t in texts if t.source.stated))
            record = {
                "texts": len(texts),
                "seed": self._seed,
                "hardware": rival.runtime.hardware,
                "stages": stages,
                "checks": rival.checks(texts),
                "run": run_id,
            }
            plan.may_replace = True  # a run that is killed now leaves its own files in the way
            self._folder.save(plan)
            config = job.config.model_copy(update={"training": record})
            save_folder(rival.own_tensors(), config, _card(job, record), self._out)
            self._folder.remove()

    def _settings(self, job: RivalJob, donor: RivalFolder | None) -> dict[str, Any]:
        return {
            "system": job.config.system,
            "data": job.digest,
            "shape": job.config.shape.model_dump(),
            "budget": [self._minutes, self._steps],
            "seed": self._seed,
            "starting model": donor and donor.weights_sha256,
            "backbone": job.config.pretrained,
            "precision": self._team.runtime.precision,
        }

    def _plan_texts(self, plan: RunPlan, rival: Rival, texts: Sequence[TaggedText]) -> int:
        if plan.texts is None:
            plan.texts = len(texts)
            if rival.encodes_texts and self._steps:
                plan.texts = min(len(texts), max(int(self._steps), PROBE_TEXTS))
            elif rival.encodes_texts:
                started = self._clock()
                rival.fit(texts[:PROBE_TEXTS])
                affordable = PROBE_TEXTS * ENCODING_SHARE * 60 * self._minutes / (self._clock() - started)
                plan.texts = min(len(texts), max(int(affordable), PROBE_TEXTS))
            self._folder.save(plan)
        return plan.texts

    def _run_stage(self, plan: RunPlan, rival: Rival, stage: Stage, example: TaggedText) -> dict[str, float]:
        objective, plan.steps = _Lesson(rival, stage, example, self._seed), plan.steps or {}
        if stage.name not in plan.steps:
            seconds = 60 * self._minutes * (1 - ENCODING_SHARE * rival.encodes_texts)
            steps = self._steps or seconds / seconds_per_step(objective, rival.runtime, TIMED_STEPS, self._clock)
            plan.steps[stage.name] = max(round(stage.share * steps), 1)
            self._folder.save(plan)
        checkpoint = self._folder.checkpoint(stage.name)
        state = run_stage(objective, plan.steps[stage.name], checkpoint, self._team, clock=self._clock)
        return {"steps": state.step, "minutes": round(state.seconds / 60, 1)}


class _Lesson(Objective):
    def __init__(self, rival: Rival, stage: Stage, example: TaggedText, seed: int) -> None:
        super().__init__()
        self.name, self.trained = stage.name, rival.get_submodule(stage.name)
        self._stage, self._seed, self._write = stage, seed, rival.write
        self._request = Request(attributes=dict([*example.source.stated.items()][:1]))

    def forward(self, step: int) -> Tensor:
        return self._stage.loss(self._stage.order[step][1], seeded_generator(self._seed, self.name, step))

    def optimizers(self) -> list[Optimizer]:
        return self._stage.optimizers(self.trained)

    def review(self) -> str:
        return f"{self._request.attributes} gives {self._write([self._request], [self._seed])[0]!r}"


def _borrow(donor: RivalFolder, rival: Rival) -> dict[str, float]:
    theirs, ours = donor.config, rival.config
    stage = theirs.training.get("stages", {}).get(SHARED_STAGE)
    if not (stage and hasattr(rival, SHARED_STAGE) and (theirs.words, theirs.shape) == (ours.words, ours.shape)):
        raise PromptDiffusionError(
            f"{ours.system} can take nothing from {donor.path}; --start-from is for pplm and fudge on the same texts."
        )
    donor.restore(rival, SHARED_STAGE)
    return stage


def _card(job: RivalJob, record: dict[str, Any]) -> str:
    system = find_system(job.config.system)
    lines = [
        f"# {system.title}\n",
        "A rival for promptdiffusion's comparison"
        + (", reconstructed from an incomplete description." if system.is_reconstruction else "."),
        f"Trained on {record['texts']:,} texts. Hardware: {record['hardware']}.\n",
        *(f"- {credit}" for credit in job.credits),
        *(f"- Stage `{name}`: {stage['minutes']} minutes." for name, stage in record["stages"].items()),
    ]
    return "\n".join(lines) + "\n"
