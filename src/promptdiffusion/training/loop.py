"""The one training loop."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.model.runtime import Runtime
from promptdiffusion.progress import notify, progress
from promptdiffusion.training.checkpoints import StageState, load_checkpoint, save_checkpoint
from promptdiffusion.training.processes import Processes

SECONDS_BETWEEN_CHECKPOINTS = 60.0
WARM_UP_SHARE, DECAY_SHARE = 0.02, 0.7
CHECKS, FEWEST_STEPS_A_CHECK = 10, 5  # of held-out loss
STEPS_BETWEEN_REVIEWS = 50  # at least

Clock = Callable[[], float]


class Objective(nn.Module):
    """What a stage trains. A batch and its noise must follow from the batch's number alone."""

    name: str

    def forward(self, step: int) -> Tensor:
        """The loss of one batch."""
        raise NotImplementedError

    def optimizers(self) -> list[Optimizer]:
        raise NotImplementedError

    def held_out_loss(self) -> float:
        """The same draws each time, so that it can decide when to stop."""
        raise NotImplementedError

    def review(self) -> str:
        """Validation loss and samples, for the person watching."""
        raise NotImplementedError


def run_stage(
    objective: Objective,
    steps: int,
    checkpoint: Path,
    processes: Processes,
    *,
    reviews: int = 10,
    batches: int = 1,
    patience: int = 0,
    clock: Clock = time.monotonic,
) -> StageState:
    """Train up to `steps`, from the checkpoint if there is one. The processes share out the `batches` of each step.

    With `patience`, the stage stops once held-out loss has not fallen in that many checks, and keeps its best weights.
    """
    accelerator, optimizers = processes.accelerator, objective.optimizers()
    state = load_checkpoint(checkpoint, objective, optimizers) if checkpoint.exists() else StageState()
    if state.is_over:
        return state
    peak_rates = [(group, group["lr"]) for optimizer in optimizers for group in optimizer.param_groups]
    model, saved, losses = accelerator.prepare(objective), time.monotonic(), []
    started, check_steps = clock() - state.seconds, max(steps // CHECKS, FEWEST_STEPS_A_CHECK)
    with progress(objective.name, steps, state.step) as advance:
        while state.step < steps and not (patience and state.step >= state.best_step + patience * check_steps):
            for group, peak in peak_rates:
                group["lr"] = peak * rate_factor(state.step, steps)
            loss = _gradients(model, range(state.step * batches, (state.step + 1) * batches), processes)
            if not (loss.isfinite() and accelerator.clip_grad_norm_(model.parameters(), 1.0).isfinite()):
                raise _not_finite(objective, state.step + 1, checkpoint)
            # Saved only now: this loss has shown that the last update left good weights.
            if processes.is_first and time.monotonic() - saved > SECONDS_BETWEEN_CHECKPOINTS:
                state.seconds = clock() - started
                save_checkpoint(checkpoint, state, objective, optimizers)
                saved = time.monotonic()
            for optimizer in optimizers:
                optimizer.step()
                optimizer.zero_grad()
            state.step += 1
            losses.append(loss.item())
            processes.log({f"{objective.name}/loss": losses[-1]}, state.step)
            advance(1)
            with torch.no_grad(), processes.runtime.autocast():
                if patience and (state.step == steps or state.step % check_steps == 0):
                    held_out = processes.agree(objective.held_out_loss)
                    state.note(held_out, objective)
                    processes.log({f"{objective.name}/held_out_loss": held_out}, state.step)
                is_due = state.step == steps or state.step % max(steps // max(reviews, 1), STEPS_BETWEEN_REVIEWS) == 0
                if reviews and is_due and processes.is_first:
                    mean = sum(losses) / len(losses)
                    notify(f"{objective.name} step {state.step}: loss {mean:.3f}, {objective.review()}")
                    losses.clear()
    accelerator.free_memory()
    if not all(weight.isfinite().all() for weight in objective.parameters()):
        raise _not_finite(objective, state.step, checkpoint)
    if patience and state.best_step < steps:
        notify(f"{objective.name}: held-out loss was lowest at step {state.best_step}, so those weights are kept.")
    state.seconds = clock() - started
    state.finish(objective)
    processes.agree(lambda: save_checkpoint(checkpoint, state, objective, optimizers))
    return state


def _gradients(model: nn.Module, batches: range, processes: Processes) -> Tensor:
    """Leave the gradient of the batches' mean loss in the model, and return that loss."""
    own, losses = batches[processes.index :: processes.size], []
    for batch in own:
        with nullcontext() if batch == own[-1] else processes.accelerator.no_sync(model):
            with processes.runtime.autocast():
                losses.append(model(batch) / len(own))
            losses[-1].backward()
    return processes.accelerator.reduce(torch.stack(losses).detach().sum(), "mean")


def _not_finite(objective: Objective, step: int, checkpoint: Path) -> PromptDiffusionError:
    kept = (
        f"the last good checkpoint is kept as {checkpoint}. " if checkpoint.exists() else "no checkpoint was due yet. "
    )
    return PromptDiffusionError(
        f"The {objective.name} loss is not finite at step {step}; {kept}"
        "Lower the recipe's learning rate and start again with --force."
    )


def seconds_per_step(objective: Objective, runtime: Runtime, steps: int = 6, clock: Clock = time.monotonic) -> float:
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
        ticks.append(clock())
    return (ticks[-1] - ticks[0]) / steps


def rate_factor(step: int, steps: int) -> float:
    """Warm up, hold, then fall to zero."""
    return min((step + 1) / (WARM_UP_SHARE * steps + 1), 1.0, (steps - step) / (DECAY_SHARE * steps))
