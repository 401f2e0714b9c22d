"""Everything for the person goes to standard error; standard output is for results."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from typer import Exit


class Notices(logging.Handler):
    """Looks up the stream each time, as the progress bar swaps it."""

    def emit(self, record: logging.LogRecord) -> None:
        tell(record.getMessage())


def tell(message: object) -> None:
    # A file name may hold a line break or a terminal's control codes.
    text = "".join(char if char.isprintable() else repr(char)[1:-1] for char in str(message))
    print(text, file=sys.stderr, flush=True)


def complain(problem: object) -> None:
    tell(f"zoomscout: {problem}")


class Skips:
    """Names each input that cannot be read, and makes the run end with status 1."""

    def __init__(self, verb: str):
        self._verb, self._any = verb, False

    def __call__(self, error: Exception) -> None:
        self._any = True
        complain(f"{self._verb} {error}".lstrip())

    def exit(self) -> None:
        if self._any:
            raise Exit(1)


@contextmanager
def progress_bar(total: int) -> Iterator[Callable[..., None]]:
    """Gives the function to call after each image. It takes the keywords of rich's `update`."""
    from rich.progress import MofNCompleteColumn

    with _bar(MofNCompleteColumn()) as bar:
        task = bar.add_task("", total=total)
        yield partial(bar.update, task, advance=1)


@contextmanager
def phase_bar() -> Iterator[Callable[[str, float], None]]:
    """Gives the function to call with what is being done, and the share of it that is."""
    with _bar("{task.percentage:3.0f}%") as bar:
        task = bar.add_task("Starting", total=1)

        def report(phase: str, done: float) -> None:
            if phase != bar.tasks[0].description:
                bar.reset(task, description=phase)
            bar.update(task, completed=done)

        yield report


def _bar(count: Any) -> Any:
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True, soft_wrap=True)
    return progress.Progress(
        "{task.description}",
        progress.BarColumn(),
        count,
        progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        refresh_per_second=2,
        redirect_stdout=sys.stdout.isatty(),
        disable=not console.is_terminal,
    )
