"""Search pieces on the workers of a Dask cluster. Each loads the model once."""

import itertools
import logging
import os
import threading
import uuid
import weakref
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from zoomscout.auto.evidence import Evidence, Trial
from zoomscout.auto.policy import Auto
from zoomscout.errors import ImageError, ZoomscoutError, first_line
from zoomscout.jobs.outcome import Failure, Outcome
from zoomscout.jobs.searcher import Searcher
from zoomscout.jobs.settings import Settings
from zoomscout.sources.addresses import is_address, redacted
from zoomscout.sources.pieces import TO_THE_END, Piece

CONNECT_SECONDS = 5
QUEUED = 4  # tasks a worker
# Frames a task. Each span begins with a search of the whole frame, unless all are such.
SPAN, TILED_SPAN = 240, 16

Reply = tuple[list[Outcome | Failure], Evidence, set[Trial]]  # with the trials gained and dropped

log = logging.getLogger(__name__)
_searchers: dict[str, Searcher] = {}  # on a worker: the latest jobs'
_turn = threading.Lock()  # a search uses all of a worker's cores


class Cluster:
    def __init__(self, address: str, settings: Settings):
        try:
            from distributed import Client
        except ModuleNotFoundError as error:
            raise ZoomscoutError(
                "a scheduler needs Dask: pip install 'zoomscout[cluster]'"
            ) from error
        connect: Any = partial(Client, timeout=CONNECT_SECONDS, set_as_default=False)
        try:
            self._client = connect(address)
        except (OSError, ValueError, TypeError, RuntimeError):
            raise ZoomscoutError(f"{redacted(address)}: no Dask scheduler answers there") from None
        weakref.finalize(self, self._client.close)
        model, scout = _absolute(settings.model), _absolute(settings.scout)
        self._settings = replace(
            settings, model=model, scout=scout, teach=False, reader=replace(settings.reader)
        )
        self._job = uuid.uuid4().hex

    def outcomes(self, pieces: Iterable[Piece], auto: Auto) -> Iterator[Outcome | Failure]:
        """In the order of `pieces`. Each task takes the evidence so far, and adds to it."""
        tasks: deque[tuple[Piece, Any]] = deque()
        spans, most = itertools.chain.from_iterable(map(self._spans, pieces)), self._room()
        for sent in itertools.count(1):
            for piece in itertools.islice(spans, max(0, most - len(tasks))):
                there = replace(piece, image=_absolute(piece.image))
                # As one object, which Dask does not search for keys of other tasks.
                work = partial(_search, self._job, self._settings, there, auto.evidence)
                tasks.append(
                    (piece, self._client.submit(work, key=f"zoomscout-{uuid.uuid4().hex}"))
                )
            if not tasks:
                return
            most = most if sent % most else self._room()
            piece, task = tasks.popleft()
            outcomes, gained, dropped = self._reply(piece, task)
            auto.evidence = auto.evidence.without(dropped).merge(gained)
            for outcome in outcomes:
                if isinstance(outcome, Failure):
                    outcome = replace(outcome, piece=piece)
                elif piece.is_stored:
                    outcome.result.image = str(piece.image)
                yield outcome

    def _room(self) -> int:
        if not (workers := len(self._client.nthreads())):
            log.warning("The scheduler has no workers yet; waiting for one.")
        return QUEUED * max(workers, 1)

    def _spans(self, piece: Piece) -> list[Piece]:
        if is_address(piece.image):
            raise ZoomscoutError(
                "a live stream is searched on one machine: leave out the scheduler"
            )
        if not (frames := piece.frames):
            return [piece]
        try:
            count = len(replace(self._settings.reader).video(str(piece.image)))
        except ImageError:  # a worker will report it in its turn
            return [piece]
        length = frames.step * (TILED_SPAN if self._settings.zoom in ("tiles", "none") else SPAN)
        edges = [frames.start, *range(frames.start + length, count, length), TO_THE_END]
        return [replace(piece, frames=range(*x, frames.step)) for x in itertools.pairwise(edges)]

    def _reply(self, piece: Piece, task: Any) -> Reply:
        from distributed import KilledWorker

        try:
            reply: Reply = task.result()
        except KilledWorker:
            error = ImageError(f"{piece.image}: every worker that tried it died")
            return [Failure(piece, error)], Evidence(), set()
        except ZoomscoutError:
            raise
        except Exception as error:  # of the connection, or of a worker that is set up otherwise
            raise ZoomscoutError(f"the cluster failed: {first_line(error)}") from error
        return reply


def _absolute(given: Any) -> Any:
    """A worker has another working folder."""
    is_file = isinstance(given, str | os.PathLike) and Path(given).exists()
    return str(Path(given).absolute()) if is_file else given


def _search(job: str, settings: Settings, piece: Piece, evidence: Evidence) -> Reply:
    with _turn:
        if job not in _searchers:
            for old in list(_searchers)[:-1]:
                del _searchers[old]
            _searchers[job] = Searcher(settings)
        searcher = _searchers[job]
        searcher.auto.evidence = evidence
        outcomes = list(searcher.outcomes([piece], keep_open=True))
        after = searcher.auto.evidence
        return outcomes, after.without(evidence.trials), {*evidence.trials} - {*after.trials}
