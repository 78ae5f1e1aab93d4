"""Sharing a command's work among the processes that `torchrun` or `accelerate launch` started.

The first process reads, decides, writes and speaks. The others work on what it hands them, and end when it does.
"""

import os
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from promptdiffusion.errors import PromptDiffusionError, first_line

T = TypeVar("T")
R = TypeVar("R")

MEETING = timedelta(minutes=2)
_ALONE = "start the same command in each, or unset WORLD_SIZE to run this one alone"
PATIENCE = timedelta(days=1)  # a slow batch is no failure, and a process that dies is noticed at once


@dataclass
class _Launch:
    rank: int = 0
    size: int = 1
    group: Any = None
    is_in_step: bool = False  # every process will take part in the next exchange


class _Leaving(NamedTuple):
    error: Exception | None


_launch = _Launch()


def is_first() -> bool:
    return _launch.rank == 0


def is_shared() -> bool:
    return _launch.size > 1


@contextmanager
def joined() -> Iterator[None]:
    """Only in this block is work shared, so a user's own program can write other texts in each of its processes."""
    if int(os.environ.get("WORLD_SIZE", 1)) < 2 or "LOCAL_RANK" not in os.environ:
        yield
        return
    from torch import distributed

    from promptdiffusion.progress import console

    try:
        distributed.init_process_group("gloo", timeout=MEETING)
        _launch.group = distributed.new_group(timeout=PATIENCE)
    except (ValueError, RuntimeError) as error:
        raise PromptDiffusionError(
            f"WORLD_SIZE asks for several processes, but they did not meet ({first_line(error)}); {_ALONE}."
        ) from None
    _launch.rank, _launch.size, _launch.is_in_step = distributed.get_rank(), distributed.get_world_size(), True
    console.quiet, failure = not is_first(), None
    try:
        yield
    except Exception as error:
        # The first process reports it. If another failed too, the launcher might kill the first before it spoke.
        if is_first() or not _launch.is_in_step:
            raise
        is_plain = isinstance(error, PromptDiffusionError | MemoryError | OSError)
        failure = error if is_plain else RuntimeError(traceback.format_exc())
    finally:
        if _launch.is_in_step:
            with suppress(RuntimeError):  # the others may have been killed
                distributed.all_gather_object([None] * _launch.size, _Leaving(failure), _launch.group)
        distributed.destroy_process_group()


def own_device(asked: str) -> str:
    """The processes on a machine take its GPUs in turn, unless a device is named."""
    import torch

    if not (is_shared() and asked.lower() in ("auto", "cuda") and torch.cuda.is_available()):
        return asked
    number = int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count()
    torch.cuda.set_device(number)
    return f"cuda:{number}"


def agree(what: str, own: object) -> None:
    if len({*_exchange(repr(own))}) > 1:
        raise PromptDiffusionError(f"The processes of this launch have different {what}; {_ALONE}.")


def wait_for_all() -> None:
    _exchange(None)


def share(work: Callable[[T], R]) -> Callable[[Iterable[T]], Iterator[R]]:
    """A lazy `map` of `work`. Every process calls this once it is ready, and only the first returns from it."""

    def step(items: list[T]) -> list[R]:
        own = _exchange(items)[0][_launch.rank :][:1]
        return [result for results in _exchange([*map(work, own)]) for result in results]

    def mapped(items: Iterable[T]) -> Iterator[R]:
        remaining = iter(items)
        while some := [*islice(remaining, _launch.size)]:
            yield from step(some)

    wait_for_all()
    while not is_first():
        step([])
    return mapped


def _exchange(own: T) -> list[T]:
    """What each process sent. There is one kind of exchange, so one that leaves is heard wherever the others wait."""
    if not is_shared():
        return [own]
    from torch import distributed

    sent: list[Any] = [None] * _launch.size
    _launch.is_in_step = False
    distributed.all_gather_object(sent, own, _launch.group)
    for leaving in (message for message in sent if isinstance(message, _Leaving)):
        if not is_first():
            sys.exit()
        raise leaving.error or PromptDiffusionError("Another process was stopped; run the command again with --resume.")
    _launch.is_in_step = True
    return sent
