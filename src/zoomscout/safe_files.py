"""Write without losing what was there, or leaving half a file."""

import itertools
import logging
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from zoomscout.errors import ZoomscoutError

log = logging.getLogger(__name__)


def set_aside(path: Path) -> Path | None:
    """Rename any file there to NAME.1.SUFFIX, or the next free number."""
    if not path.exists():
        return None
    names = (path.with_suffix(f".{number}{path.suffix}") for number in itertools.count(1))
    kept = path.rename(next(name for name in names if not name.exists()))
    log.warning("%s existed, and is kept as %s", path, kept)
    return kept


@contextmanager
def drafted(path: Path) -> Iterator[Path]:
    """A hidden file to fill, which then takes the place of `path`."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with naming(path):
            yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """A failed write, as on a full disk, does not say which file it was."""
    try:
        yield
    except OSError as error:
        raise ZoomscoutError(f"{path}: {error.strerror or error}") from error


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold back Ctrl-C until the file is whole."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    pending = []
    previous = signal.signal(signal.SIGINT, lambda number, _: pending.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
    if pending:
        signal.raise_signal(signal.SIGINT)
