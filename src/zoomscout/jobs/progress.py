"""What an unfinished job has done, so that a stopped or killed run can go on."""

import json
import os
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import astuple
from os import PathLike
from pathlib import Path
from typing import Self

from zoomscout.auto.evidence import Evidence
from zoomscout.auto.scout import Scout
from zoomscout.errors import ZoomscoutError
from zoomscout.jobs.outcome import Outcome
from zoomscout.sources.addresses import is_address
from zoomscout.sources.pieces import Block
from zoomscout.writers.records import from_record, to_record

# The lock keeps out a second run, and lets the log work on a network drive.
SCHEMA = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
BEGIN EXCLUSIVE;
CREATE TABLE IF NOT EXISTS outcomes (job TEXT, path BLOB, stamp TEXT, outcome TEXT);
CREATE INDEX IF NOT EXISTS by_path ON outcomes (job, path);
CREATE TABLE IF NOT EXISTS evidence (job TEXT PRIMARY KEY, trials TEXT);
COMMIT;
"""


class Progress:
    """A folder for `Finder.stream`. A `with` block that ends well clears the job's part.

    A job is a set of options. Another job's work in the same folder is left as it is, and so is a
    live stream's evidence, as a stream is never finished. `afresh` drops what is stored.
    """

    def __init__(self, folder: str | PathLike[str], afresh: bool = False):
        self.folder, self._afresh, self.resumed = Path(folder), afresh, 0
        self._job, self._live = "", False
        self._stamps: dict[str, str] = {}
        self._evidence: Evidence | None = None
        self._database: sqlite3.Connection | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if not self._database:
            return
        try:
            with self._transaction() as database:
                if not (kind or self._live):
                    self._clear(database)
                left = "SELECT 1 FROM outcomes UNION ALL SELECT 1 FROM evidence LIMIT 1"
                empty = not database.execute(left).fetchone()
        finally:
            self._database.close()
            self._database = None
        if empty:
            (self.folder / "progress.db").unlink()
            with suppress(OSError):  # it holds something else
                self.folder.rmdir()

    @property
    def scout(self) -> Path:
        """Where the job keeps one that it has taught itself."""
        return self.folder / f"{self._job}.safetensors"

    def begin(self, job: str, paths: Collection[str]) -> Iterator[Outcome]:
        """The stored outcomes of those files that have not changed since, in their order."""
        self._job, self._live = job, any(map(is_address, paths))
        self._stamps = {path: _stamp(path) for path in paths if not is_address(path)}
        with self._transaction() as database:
            if self._afresh:
                self._clear(database)
            rows = "SELECT path, stamp, outcome FROM outcomes WHERE job = ? ORDER BY rowid"
            stored = database.execute(rows, [job])
        for path, stamp, text in stored:
            if self._stamps.get(os.fsdecode(path)) == stamp:
                record, block, *rest = json.loads(text)
                self.resumed += 1
                block = block and Block(tuple(block[0]), tuple(block[1]), block[2])
                yield Outcome(from_record(record), block, *rest)

    def evidence(self) -> Evidence | None:
        """If the stopped run was on these inputs."""
        with self._transaction() as database:
            row = database.execute(
                "SELECT trials FROM evidence WHERE job = ?", [self._job]
            ).fetchone()
        return Evidence.from_json(row[0]) if row and (self.resumed or self._live) else None

    def add(self, outcome: Outcome, evidence: Evidence) -> None:
        path, block = str(outcome.result.image), outcome.block and astuple(outcome.block)
        with self._transaction() as database:
            if path in self._stamps:
                audit = outcome.ground, outcome.failed, outcome.catches
                text = json.dumps([to_record(outcome.result), block, *audit])
                row = self._job, os.fsencode(path), self._stamps[path], text
                database.execute("INSERT INTO outcomes VALUES (?, ?, ?, ?)", row)
            if evidence != self._evidence:
                kept = self._job, evidence.to_json()
                database.execute("INSERT OR REPLACE INTO evidence VALUES (?, ?)", kept)
        self._evidence = evidence

    def keep(self, scout: Scout) -> None:
        if not self.scout.exists():
            scout.save(self.scout)

    def _clear(self, database: sqlite3.Connection) -> None:
        paths = ((self._job, os.fsencode(path)) for path in self._stamps)
        database.executemany("DELETE FROM outcomes WHERE job = ? AND path = ?", paths)
        database.execute("DELETE FROM evidence WHERE job = ?", [self._job])
        self.scout.unlink(missing_ok=True)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            if not self._database:
                self.folder.mkdir(parents=True, exist_ok=True)
                database = sqlite3.connect(self.folder / "progress.db", timeout=1)
                database.executescript(SCHEMA)
                self._database = database
            with self._database:
                yield self._database
        except sqlite3.Error as error:
            causes = {"SQLITE_BUSY": "another run is using it", "SQLITE_FULL": "the disk is full"}
            cause = causes.get(error.sqlite_errorname, f"cannot keep the run's progress ({error})")
            raise ZoomscoutError(f"{self.folder}: {cause}") from error


def _stamp(path: str) -> str:
    try:
        status = Path(path).stat()
    except OSError:  # reading it will say why
        return ""
    return f"{status.st_size} {status.st_mtime_ns}"
