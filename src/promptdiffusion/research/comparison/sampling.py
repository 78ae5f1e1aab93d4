"""Writing the samples that are missing, one system at a time."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from pathlib import Path

from promptdiffusion.data.corpus import spread
from promptdiffusion.files import write_text
from promptdiffusion.progress import notify
from promptdiffusion.request import TextGenerator
from promptdiffusion.research.baselines.rival import Rival
from promptdiffusion.research.baselines.systems import SYSTEMS
from promptdiffusion.research.comparison.entries import DEFAULT, TABLES, Entry, RunRecord
from promptdiffusion.research.comparison.tasks import CONTROL, NO_TEXT, ComparedTasks
from promptdiffusion.research.comparison.trained_systems import SEED, DefaultModel, TrainedSystems, Training
from promptdiffusion.research.comparison.tuning import Trial, best_strength, search
from promptdiffusion.research.harness import Benchmark, Task
from promptdiffusion.research.report import OURS
from promptdiffusion.settings import Settings

OUTPUTS, SLOW_OUTPUTS, DEV_OUTPUTS, TIMED_OUTPUTS, QUICK_OUTPUTS = 500, 300, 79, 30, 4
QUICK_SAMPLER_STEPS = 3


class SampleWriter:
    def __init__(self, systems: TrainedSystems, tasks: ComparedTasks, out: Path) -> None:
        self._systems, self._tasks, self._out = systems, tasks, out
        self._runtime = systems.evaluation.runtime
        self._shipped_speeds: dict[str, float] = {}

    def write_missing(self, wanted: Sequence[Entry]) -> None:
        missing = [entry for entry in wanted if not entry.is_done(self._out)]
        if len(missing) < len(wanted):
            notify(f"{len(wanted) - len(missing)} rows are already in {self._out / 'samples'}, and stay as they are.")
        for (system, table), group in groupby(missing, lambda entry: (entry.system, entry.table)):
            own = list(group)
            for entry in own:  # a missing file is found before the training, not after it
                self._tasks.task(entry.task, QUICK_OUTPUTS)
            notify(f"{system} on {table}")
            writer, training = self._writer(system, table)
            for entry in own:
                self._write(entry, writer, training)

    def _writer(self, system: str, table: str) -> tuple[TextGenerator, Training]:
        if system == DEFAULT:
            return self._systems.default()
        if system not in SYSTEMS:
            return self._shipped if system == OURS else self._systems.ours_at_equal_time(table)
        rival = self._systems.rival(system, table)
        if self._systems.is_quick and any("steps" in own.model_fields_set for own in rival.config.steering.values()):
            rival.config = rival.config.under(Settings(steps=QUICK_SAMPLER_STEPS))
        return rival, rival.config.training

    def _write(self, entry: Entry, writer: TextGenerator, training: Training) -> None:
        trials, steering = [], None
        if isinstance(writer, Rival):
            trials = self._tune(entry, writer)
            steering = writer.config.steering[TABLES[entry.table][entry.task]]
        stages = training["stages"]
        record = RunRecord(
            training_minutes=round(sum(stage["minutes"] for stage in stages.values()), 1),
            training_hardware=training["hardware"],
            training_steps={name: stage["steps"] for name, stage in stages.items() if "steps" in stage},
            checks=training.get("checks", {}),
            steering=steering,
            trials=trials,
            texts_a_second=self._shipped_speed(entry) if entry.system == OURS else self._speed(entry, writer),
            shipped_texts_a_second=self._shipped_speed(entry),
            sampling_hardware=self._runtime.hardware,
            training_texts=training.get("texts") or sum(training["human_texts"].values()) + training["variants"],
            weights_sha256=self._systems.shipped_sha256.get(entry.system),
            is_quick=self._systems.is_quick,
            is_large=self._systems.is_large and entry.system in SYSTEMS,
        )
        entry.record(self._out).parent.mkdir(parents=True, exist_ok=True)
        if not (self._systems.shipped_folder is None and entry.evaluated(self._out)):
            is_slow = entry.system == DEFAULT or (steering is not None and "steps" in steering.model_fields_set)
            task, _ = self._task(entry, writer, "test", SLOW_OUTPUTS if is_slow else OUTPUTS)
            entry.record(self._out).unlink(missing_ok=True)  # an older one must never stand beside these samples
            Benchmark([], "test", 0, SEED).sample(task, entry.system, writer.write, self._out, entry.task)
        write_text(entry.record(self._out), record.model_dump_json(indent=1, exclude_defaults=True) + "\n")

    def _tune(self, entry: Entry, rival: Rival) -> list[Trial]:
        """Leaves the rival at the best strength."""
        strengths = SYSTEMS[entry.system].strengths.get(TABLES[entry.table][entry.task], ())
        if not strengths:
            return []
        task, seeds = self._task(entry, rival, "dev", DEV_OUTPUTS)

        def attempt(strength: float) -> Trial:
            rival.config = rival.config.under(Settings(guidance=strength))
            texts = [text or NO_TEXT for text in rival.write(task.requests, seeds)]
            scores = task.control(entry.system, texts) | task.quality(entry.system, texts)
            trial = strength, round(scores[CONTROL[entry.task]].value, 1), round(scores["Perplexity"].value, 2)
            notify("{} on dev: guidance {}, control {}, perplexity {}".format(entry.name, *trial))
            return trial

        trials = [attempt(strengths[0])] if self._systems.is_quick else search(strengths, attempt)
        rival.config = rival.config.under(Settings(guidance=best_strength(trials)))
        return trials

    def _task(self, entry: Entry, writer: TextGenerator, split: str, count: int) -> tuple[Task, list[int]]:
        task = self._tasks.task(entry.task, QUICK_OUTPUTS if self._systems.is_quick else count, split)
        if isinstance(writer, Rival | DefaultModel):
            task = replace(task, requests=[request.model_copy(update={"examples": ()}) for request in task.requests])
        return task, Benchmark([], split, count, SEED).seeds(task.name, len(task.requests))

    def _speed(self, entry: Entry, writer: TextGenerator) -> float:
        task, seeds = self._task(entry, writer, "dev", TIMED_OUTPUTS)
        requests, seeds = spread(task.requests, TIMED_OUTPUTS), spread(seeds, TIMED_OUTPUTS)
        writer.write(requests[:1], seeds[:1])  # the first call lays weights out
        started = self._runtime.busy_seconds()
        writer.write(requests, seeds)
        return round(len(requests) / max(self._runtime.busy_seconds() - started, 1e-3), 2)

    def _shipped_speed(self, entry: Entry) -> float:
        if entry.task not in self._shipped_speeds:
            self._shipped_speeds[entry.task] = self._speed(entry, self._shipped[0])
        return self._shipped_speeds[entry.task]

    @cached_property
    def _shipped(self) -> tuple[TextGenerator, Training]:
        return self._systems.shipped()
