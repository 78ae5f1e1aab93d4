"""Progress and notices. They go to standard error; standard output is for texts."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

SECONDS_BETWEEN_LOG_LINES = 30

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


_collected: ContextVar[list[str] | None] = ContextVar("notices", default=None)


def notify(message: str) -> None:
    if (notices := _collected.get()) is None:
        console.print(message)
    else:
        notices.append(message)


@contextmanager
def collected_notices() -> Iterator[list[str]]:
    """For a server, whose user does not see standard error."""
    notices: list[str] = []
    token = _collected.set(notices)
    try:
        yield notices
    finally:
        _collected.reset(token)


@contextmanager
def progress(title: str, total: int, done: int = 0, *, show: bool = True) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with each amount of work done. A log file gets lines in place of a bar."""
    bar = Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not (show and console.is_terminal),
    )
    task = bar.add_task(title, total=total, completed=done)
    started = logged = time.monotonic()

    def advance(amount: int) -> None:
        nonlocal logged
        bar.advance(task, amount)
        now, completed = time.monotonic(), int(bar.tasks[0].completed)
        if show and bar.disable and completed > done and now - logged > SECONDS_BETWEEN_LOG_LINES:
            left = timedelta(seconds=round((now - started) / (completed - done) * (total - completed)))
            notify(f"{title}: {completed}/{total}, {left} left")
            logged = now

    with bar:
        yield advance
