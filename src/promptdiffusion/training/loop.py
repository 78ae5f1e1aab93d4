"""The one training loop."""

import time
from pathlib import Path

import torch
from accelerate import Accelerator
from torch import Tensor, nn
from torch.optim import Optimizer

from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.progress import notify, progress
from promptdiffusion.runtime import Runtime
from promptdiffusion.training.checkpoints import load_checkpoint, save_checkpoint

SECONDS_BETWEEN_CHECKPOINTS = 60.0
WARM_UP_SHARE, DECAY_SHARE = 0.02, 0.7


class Objective(nn.Module):
    """What a stage trains. Its batch and its noise must follow from the step number alone."""

    name: str

    def forward(self, step: int) -> Tensor:
        """The loss of one step."""
        raise NotImplementedError

    def optimizers(self) -> list[Optimizer]:
        raise NotImplementedError

    def review(self) -> str:
        """Validation loss and samples, for the person watching."""
        raise NotImplementedError


def run_stage(objective: Objective, steps: int, checkpoint: Path, runtime: Runtime, reviews: int = 10) -> float:
    """Train up to `steps`, from the checkpoint if there is one. Returns the seconds that all steps took."""
    accelerator = Accelerator(cpu=runtime.device.type == "cpu", device_placement=False)
    optimizers = objective.optimizers()
    done, seconds = load_checkpoint(checkpoint, objective, optimizers) if checkpoint.exists() else (0, 0.0)
    peak_rates = [(group, group["lr"]) for optimizer in optimizers for group in optimizer.param_groups]
    model, *prepared = accelerator.prepare(objective, *optimizers)
    saved, losses = time.monotonic(), []
    started = saved - seconds
    with progress(objective.name, steps, done) as advance:
        for step in range(done, steps):
            for group, peak in peak_rates:
                group["lr"] = peak * rate_factor(step, steps)
            with runtime.autocast():
                loss = model(step)
            accelerator.backward(loss)
            gradient_norm = accelerator.clip_grad_norm_(model.parameters(), 1.0)
            if not (loss.isfinite() and gradient_norm.isfinite()):
                raise _not_finite(objective, step + 1, checkpoint)
            # Saved only now: this loss has shown that the last update left good weights.
            if time.monotonic() - saved > SECONDS_BETWEEN_CHECKPOINTS:
                save_checkpoint(checkpoint, step, time.monotonic() - started, objective, optimizers)
                saved = time.monotonic()
            for optimizer in prepared:
                optimizer.step()
                optimizer.zero_grad()
            losses.append(loss.item())
            advance(1)
            if reviews and (step + 1 == steps or (step + 1) % max(steps // reviews, 50) == 0):
                with torch.no_grad(), runtime.autocast():
                    review = objective.review()
                notify(f"{objective.name} step {step + 1}: loss {sum(losses) / len(losses):.3f}, {review}")
                losses.clear()
    if done < steps:
        if not all(weight.isfinite().all() for weight in objective.parameters()):
            raise _not_finite(objective, steps, checkpoint)
        seconds = time.monotonic() - started
        save_checkpoint(checkpoint, steps, seconds, objective, optimizers)
    return seconds


def _not_finite(objective: Objective, step: int, checkpoint: Path) -> PromptDiffusionError:
    kept = (
        f"the last good checkpoint is kept as {checkpoint}. " if checkpoint.exists() else "no checkpoint was due yet. "
    )
    return PromptDiffusionError(
        f"The {objective.name} loss is not finite at step {step}; {kept}"
        "Lower the recipe's learning rate and start again with --force."
    )


def seconds_per_step(objective: Objective, runtime: Runtime, steps: int = 6) -> float:
    """Time a few steps at a learning rate of zero, which leaves the weights as they are."""
    optimizers, ticks = objective.optimizers(), []
    for step in range(steps + 1):
        with runtime.autocast():
            loss = objective(step)
        loss.backward()
        for optimizer in optimizers:
            for group in optimizer.param_groups:
                group["lr"] = 0.0
            optimizer.step()
            optimizer.zero_grad()
        loss.item()  # waits for a GPU
        ticks.append(time.monotonic())
    return (ticks[-1] - ticks[0]) / steps


def rate_factor(step: int, steps: int) -> float:
    """Warm up, hold, then fall to zero."""
    return min((step + 1) / (WARM_UP_SHARE * steps + 1), 1.0, (steps - step) / (DECAY_SHARE * steps))
