"""A results file that loses neither finished work nor what was there before."""

import itertools
import json
import logging
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, Self

from zoomscout.errors import ZoomscoutError
from zoomscout.results import Result
from zoomscout.writers.formats import FORMATS, json_lines
from zoomscout.writers.records import Record, to_record

log = logging.getLogger(__name__)


class ResultsFile:
    """Each result is on disk at once, as a JSON line. Closing writes the format of the suffix.

    For COCO and CSV the lines wait in `NAME.partial.jsonl`, which is what a killed run leaves.
    An existing file is renamed to `NAME.1.SUFFIX` when the first result arrives.
    """

    def __init__(self, path: str | Path):
        self.path = Path(path)
        suffix = self.path.suffix.lower()
        if suffix not in FORMATS:
            raise ZoomscoutError(f"{path}: a results file must end in {', '.join(FORMATS)}")
        if self.path.exists() and not self.path.is_file():
            raise ZoomscoutError(f"{path}: exists, and is not a file")
        self._format = FORMATS[suffix]
        self._journal_path = self.path if suffix == ".jsonl" else Path(f"{path}.partial.jsonl")
        self._journal: BinaryIO | None = None
        self._offsets: dict[str | None, int] = {}
        self._superseded = False
        self.path.parent.mkdir(parents=True, exist_ok=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def write(self, result: Result) -> None:
        """A later result for an image replaces the earlier one."""
        if result.image is None:
            raise ZoomscoutError("this result has no file name: set its `image` before writing it")
        line = "".join(json_lines([to_record(result)])).encode()
        with _uninterrupted():
            if not self._journal:
                _set_aside(self._journal_path)
                self._journal = self._journal_path.open("x+b", buffering=0)
            offset = self._journal.tell()
            if self._journal.write(line) < len(line):
                self._journal.truncate(offset)
                raise ZoomscoutError(f"{self._journal_path}: the disk is full")
            self._superseded |= result.image in self._offsets
            self._offsets[result.image] = offset

    def close(self) -> None:
        journal, self._journal = self._journal, None
        if not journal:
            return
        with _uninterrupted(), journal:
            if self._journal_path == self.path and not self._superseded:
                return
            draft = self.path.with_name(f".{self.path.name}.{os.getpid()}")
            with draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
                file.writelines(self._format(self._latest(journal)))
            # Another run may have set this journal aside and started its own.
            still_ours = self._journal_path.exists() and os.path.samestat(
                os.fstat(journal.fileno()), self._journal_path.stat()
            )
            journal.close()
            if self._journal_path != self.path or not still_ours:
                _set_aside(self.path)
            draft.replace(self.path)
            if self._journal_path != self.path and still_ours:
                self._journal_path.unlink()

    def _latest(self, journal: BinaryIO) -> Iterator[Record]:
        with open(journal.fileno(), "rb", closefd=False) as buffered:
            for offset in self._offsets.values():
                buffered.seek(offset)
                yield json.loads(buffered.readline())


def _set_aside(path: Path) -> None:
    if path.exists():
        names = (path.with_suffix(f".{number}{path.suffix}") for number in itertools.count(1))
        kept = path.rename(next(name for name in names if not name.exists()))
        log.warning("%s existed, and is kept as %s", path, kept)


@contextmanager
def _uninterrupted() -> Iterator[None]:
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
