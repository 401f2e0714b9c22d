"""Everything for the person goes to standard error; standard output is for results."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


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


@contextmanager
def progress_bar(total: int) -> Iterator[Callable[[], None]]:
    """Gives the function to call after each image."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True, soft_wrap=True)
    columns = progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn()
    with progress.Progress(
        *columns,
        console=console,
        transient=True,
        refresh_per_second=2,
        redirect_stdout=sys.stdout.isatty(),
        disable=not console.is_terminal,
    ) as bar:
        task = bar.add_task("", total=total)
        yield lambda: bar.advance(task)
