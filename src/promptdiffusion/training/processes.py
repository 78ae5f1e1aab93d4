"""The processes of one run: a single one, or those that `accelerate launch` or `torchrun` started."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from accelerate import Accelerator, DistributedDataParallelKwargs
from accelerate.state import GradientState, is_initialized
from accelerate.tracking import get_available_trackers
from accelerate.utils import GradientAccumulationPlugin, broadcast_object_list

from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.model.runtime import Runtime
from promptdiffusion.progress import console

T = TypeVar("T")


class Processes:
    """The first process decides, writes and speaks for all."""

    def __init__(self, runtime: Runtime, log_with: Sequence[str] = (), logs: Path | None = None) -> None:
        names = [name.lower() for name in log_with]
        for name in set(names) - {str(tracker) for tracker in get_available_trackers()}:
            raise PromptDiffusionError(
                f"{name!r} is no installed tracker; pip install one of Accelerate's, such as tensorboard or wandb."
            )
        # All of a process's Accelerators share their settings, so those of an earlier one must stand.
        is_own = not is_initialized()
        self.accelerator = Accelerator(
            cpu=is_own and runtime.device.type == "cpu",
            device_placement=False,
            mixed_precision="no" if is_own else None,
            gradient_accumulation_plugin=None
            if is_own
            else GradientAccumulationPlugin(**GradientState().plugin_kwargs),
            log_with=names or None,
            project_dir=logs,
            # A step uses only the parts that its batch has controls for.
            kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True)],
        )
        self.accelerator.native_amp = False  # the runtime has its own autocast
        self.size: int = self.accelerator.num_processes
        self.index: int = self.accelerator.process_index
        self.is_first = self.index == 0
        self.runtime = replace(runtime, device=self.accelerator.device) if self.size > 1 else runtime
        console.quiet = not self.is_first

    def agree(self, decide: Callable[[], T]) -> T:
        """Only the first process runs it, and all get its answer."""
        answer = [decide() if self.is_first else None]
        return (broadcast_object_list(answer) if self.size > 1 else answer)[0]  # type: ignore[return-value]

    def wait(self) -> None:
        self.accelerator.wait_for_everyone()

    @contextmanager
    def tracking(self, settings: Mapping[str, object]) -> Iterator[None]:
        self.accelerator.init_trackers("promptdiffusion", {name: str(value) for name, value in settings.items()})
        try:
            yield
        finally:
            for tracker in self.accelerator.trackers:
                tracker.finish()

    def log(self, values: Mapping[str, float], step: int) -> None:
        self.accelerator.log(dict(values), step=step)
