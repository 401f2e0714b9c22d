"""A results file that loses neither finished work nor what was there before."""

import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, Self

from zoomscout.errors import ZoomscoutError
from zoomscout.results import Result
from zoomscout.safe_files import drafted, naming, set_aside, uninterrupted
from zoomscout.writers.formats import FORMATS, json_lines
from zoomscout.writers.geojson import geojson, require_georeference
from zoomscout.writers.records import Record, to_record


class ResultsFile:
    """Each result is on disk at once, as a JSON line. Closing writes the format of the suffix.

    For the other formats the lines wait in `NAME.partial.jsonl`, which is what a killed run leaves.
    An existing file is renamed to `NAME.1.SUFFIX` when the first result arrives. With `resume`,
    lines that a stopped run left are carried on instead, as long as the same results are written.
    """

    def __init__(self, path: str | Path, resume: bool = False):
        self.path, self.resume = Path(path), resume
        suffix = self.path.suffix.lower()
        if suffix not in FORMATS:
            raise ZoomscoutError(f"{path}: a results file must end in {', '.join(FORMATS)}")
        if self.path.exists() and not self.path.is_file():
            raise ZoomscoutError(f"{path}: exists, and is not a file")
        self._format = FORMATS[suffix]
        self._journal_path = self.path if suffix == ".jsonl" else Path(f"{path}.partial.jsonl")
        self._journal: BinaryIO | None = None
        self._offsets: dict[str | None, int] = {}  # not of frames, which may never end
        self._superseded = self._retracing = False
        self.path.parent.mkdir(parents=True, exist_ok=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def needs_georeference(self) -> bool:
        return self._format is geojson

    def holds(self, result: Result) -> bool:
        """Whether this is the next result that a stopped run has written."""
        if not self.resume:
            return False
        journal, line = self._opened(), _line(result)
        offset, held = journal.tell(), journal.read(len(line))
        journal.seek(offset)
        return held == line

    def write(self, result: Result) -> None:
        """A later result for a photo or a raster replaces the earlier one."""
        if result.image is None:
            raise ZoomscoutError("this result has no file name: set its `image` before writing it")
        if self.needs_georeference:
            require_georeference(result.image, result.georeference)
        with uninterrupted(), naming(self._journal_path):
            if self._opened() and self._retracing and not self.holds(result):
                self._part_ways()
            journal, line = self._opened(), _line(result)
            offset = journal.tell()
            if journal.write(line) < len(line):
                journal.truncate(offset)
                raise ZoomscoutError(f"{self._journal_path}: the disk is full")
            if result.frame is None:
                self._superseded |= result.image in self._offsets
                self._offsets[result.image] = offset

    def close(self) -> None:
        journal, self._journal = self._journal, None
        if not journal:
            return
        with uninterrupted(), journal:
            if self._retracing and journal.read(1):  # stopped again, before it had caught up
                return
            if self._journal_path == self.path and not self._superseded:
                return
            with drafted(self.path) as draft:
                with draft.open(
                    "w", encoding="utf-8", errors="backslashreplace", newline=""
                ) as out:
                    out.writelines(self._format(self._latest(journal)))
                # Another run may have set this journal aside and started its own.
                still_ours = self._journal_path.exists() and os.path.samestat(
                    os.fstat(journal.fileno()), self._journal_path.stat()
                )
                journal.close()
                if self._journal_path != self.path or not still_ours:
                    set_aside(self.path)
            if self._journal_path != self.path and still_ours:
                self._journal_path.unlink()

    def _opened(self) -> BinaryIO:
        if not self._journal:
            self._retracing = self.resume and self._journal_path.exists()
            if not self._retracing:
                set_aside(self._journal_path)
            self._journal = self._journal_path.open("r+b" if self._retracing else "x+b", 0)
        return self._journal

    def _part_ways(self) -> None:
        """Drop a line that a kill cut short. Whole ones are someone's results, and are kept."""
        journal = self._opened()
        offset, self._retracing = journal.tell(), False
        with open(journal.fileno(), "rb", closefd=False) as rest:
            foreign = rest.readline().endswith(b"\n") or not offset
        if foreign and (kept := set_aside(self._journal_path)):
            journal.close()
            shutil.copyfile(kept, self._journal_path)
            journal = self._journal = self._journal_path.open("r+b", 0)
        journal.truncate(journal.seek(offset))

    def _latest(self, journal: BinaryIO) -> Iterator[Record]:
        """In the order in which they first came."""
        with open(journal.fileno(), "rb", closefd=False) as lines:
            lines.seek(0)
            while line := lines.readline():
                record, onward = json.loads(line), lines.tell()
                if "frame" in record:
                    yield record
                elif (offset := self._offsets.pop(record["image"], None)) is not None:
                    if offset >= onward:
                        lines.seek(offset)
                        record = json.loads(lines.readline())
                        lines.seek(onward)
                    yield record


def _line(result: Result) -> bytes:
    return "".join(json_lines([to_record(result)])).encode()
