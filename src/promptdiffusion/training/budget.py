"""Turning a budget of minutes or steps into a number of texts and of steps for each stage."""

import math
import time
from collections.abc import Callable

from promptdiffusion.errors import PromptDiffusionError

ENCODING_SHARE = 0.25
REVIEW_SHARE = 0.1  # kept back for validation, samples and checkpoints
PROBE_TEXTS = 200


class Budget:
    """With neither minutes nor steps, the recipe's own step counts stand."""

    def __init__(self, minutes: float | None, steps: int | None, clock: Callable[[], float] | None = None) -> None:
        if minutes is not None and steps is not None:
            raise PromptDiffusionError("Both --minutes and --steps are given; keep one.")
        if not all(0 < amount < math.inf for amount in (minutes, steps) if amount is not None):
            raise PromptDiffusionError("The budget is not a positive number; give --minutes or --steps above 0.")
        self.clock = clock or time.monotonic
        self._minutes, self._steps, self._started = minutes, steps, self.clock()
        self.given = {"minutes": minutes, "steps": steps}

    def texts(self, available: int, texts_per_step: int, encode: Callable[[int], object], processes: int = 1) -> int:
        """How many texts to encode: no more than the run has time for, or can use."""
        if self._minutes is None:
            return available if self._steps is None else min(available, max(self._steps * texts_per_step, PROBE_TEXTS))
        started = self.clock()
        encode(PROBE_TEXTS)
        affordable = processes * PROBE_TEXTS * ENCODING_SHARE * 60 * self._minutes / (self.clock() - started)
        return min(available, max(int(affordable), PROBE_TEXTS))

    def steps(self, recipe_steps: dict[str, int], seconds_per_step: Callable[[str], float]) -> dict[str, int]:
        """The recipe's step counts, scaled together to fit."""
        scale = 1.0 if self._steps is None else self._steps / sum(recipe_steps.values())
        if self._minutes is not None:
            needed = sum(steps * seconds_per_step(stage) for stage, steps in recipe_steps.items())
            scale = (1 - REVIEW_SHARE) * (60 * self._minutes - (self.clock() - self._started)) / needed
        return {stage: max(round(steps * scale), 1) for stage, steps in recipe_steps.items()}
