"""Training a rival for a given time, in the same kind of run as our own models."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from torch import Tensor
from torch.optim import Optimizer

from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.request import Request
from promptdiffusion.research.baselines.config import RivalConfig
from promptdiffusion.research.baselines.folder import RivalFolder, build
from promptdiffusion.research.baselines.job import RivalJob
from promptdiffusion.research.baselines.rival import Rival, Stage
from promptdiffusion.research.baselines.systems import find_system
from promptdiffusion.research.baselines.texts import TaggedText
from promptdiffusion.seeds import seeded_generator
from promptdiffusion.training.budget import ENCODING_SHARE, PROBE_TEXTS
from promptdiffusion.training.loop import Objective, run_stage, seconds_per_step
from promptdiffusion.training.run import Run
from promptdiffusion.training.run_folder import RunPlan

DEFAULT_MINUTES = 30.0
TIMED_STEPS = 20
SHARED_STAGE = "language_model"  # PPLM's and FUDGE's is the same, so one can take it from the other


class TrainedRival(NamedTuple):
    rival: Rival
    config: RivalConfig
    card: str

    def own_state(self) -> Mapping[str, Tensor]:
        return self.rival.own_tensors()


class RivalTraining:
    """A job for a `Run`. Its minutes are processor time, so that other work on the machine costs it no steps."""

    def __init__(self, job: RivalJob, run: Run, donor: RivalFolder | None = None) -> None:
        if run.processes.size > 1:
            raise PromptDiffusionError("A rival trains in one process; start it that way.")
        self.job, self.donor, self._rival = job, donor, build(job.config, run.processes.runtime, run.seed)
        self._borrowed = {} if donor is None else {SHARED_STAGE: _borrow(donor, self._rival)}

    def settings(self, run: Run) -> dict[str, Any]:
        return {
            "system": self.job.config.system,
            "data": self.job.digest,
            "shape": self.job.config.shape.model_dump(),
            "budget": [*_budget(run)],
            "seed": run.seed,
            "starting model": self.donor and self.donor.weights_sha256,
            "backbone": self.job.config.pretrained,
            "precision": run.processes.runtime.precision,
        }

    def train(self, run: Run, plan: RunPlan, record: dict[str, Any]) -> TrainedRival:
        job, rival, runtime, stages = self.job, self._rival, run.processes.runtime, dict(self._borrowed)
        texts, started = job.texts[: _plan_texts(run, plan, rival, job.texts)], runtime.busy_seconds()
        rival.fit(texts)
        if rival.encodes_texts:
            stages["encoding"] = {"minutes": round((runtime.busy_seconds() - started) / 60, 1)}
        example = next(text for text in texts if text.source.stated or text.original)
        for stage in rival.stages(texts, run.seed):
            if stage.name not in stages:
                stages[stage.name] = _run_stage(run, plan, rival, stage, example)
        record = record | {"texts": len(texts), "stages": stages, "checks": rival.checks(texts)}
        return TrainedRival(rival, job.config.model_copy(update={"training": record}), _card(job, record))


def _budget(run: Run) -> tuple[float, float | None]:
    return run.budget.given["minutes"] or DEFAULT_MINUTES, run.budget.given["steps"]


def _plan_texts(run: Run, plan: RunPlan, rival: Rival, texts: Sequence[TaggedText]) -> int:
    (minutes, steps), clock = _budget(run), rival.runtime.busy_seconds
    if plan.texts is None:
        plan.texts = len(texts)
        if rival.encodes_texts and steps:
            plan.texts = min(len(texts), max(int(steps), PROBE_TEXTS))
        elif rival.encodes_texts:
            started = clock()
            rival.fit(texts[:PROBE_TEXTS])
            affordable = PROBE_TEXTS * ENCODING_SHARE * 60 * minutes / (clock() - started)
            plan.texts = min(len(texts), max(int(affordable), PROBE_TEXTS))
        run.folder.save(plan)
    return plan.texts


def _run_stage(run: Run, plan: RunPlan, rival: Rival, stage: Stage, example: TaggedText) -> dict[str, float]:
    (minutes, steps), clock = _budget(run), rival.runtime.busy_seconds
    objective, plan.steps = StageObjective(rival, stage, example, run.seed), plan.steps or {}
    if stage.name not in plan.steps:
        seconds = 60 * minutes * (1 - ENCODING_SHARE * rival.encodes_texts)
        steps = steps or seconds / seconds_per_step(objective, rival.runtime, TIMED_STEPS, clock)
        plan.steps[stage.name] = max(round(stage.share * steps), 1)
        run.folder.save(plan)
    state = run_stage(objective, plan.steps[stage.name], run.folder.checkpoint(stage.name), run.processes, clock=clock)
    return {"steps": state.step, "minutes": round(state.seconds / 60, 1)}


class StageObjective(Objective):
    def __init__(self, rival: Rival, stage: Stage, example: TaggedText, seed: int) -> None:
        super().__init__()
        self.name, self.trained = stage.name, rival.get_submodule(stage.name)
        self._stage, self._seed, self._write = stage, seed, rival.write
        self._request = Request(
            attributes=dict([*example.source.stated.items()][:1]), edit="".join(example.original) or None
        )

    def forward(self, step: int) -> Tensor:
        return self._stage.loss(self._stage.order[step][1], seeded_generator(self._seed, self.name, step))

    def optimizers(self) -> list[Optimizer]:
        return self._stage.optimizers(self.trained)

    def review(self) -> str:
        return (
            f"{self._request.edit or self._request.attributes} gives {self._write([self._request], [self._seed])[0]!r}"
        )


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
