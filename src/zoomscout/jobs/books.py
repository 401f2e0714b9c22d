"""From outcomes to results: a job's totals, its unfinished rasters, and what an audit reopens."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace

from zoomscout.auto.account import Account, Entry
from zoomscout.auto.evidence import CLEAN_RUN, RECENT
from zoomscout.detections import Detections
from zoomscout.jobs.mosaic import Mosaic
from zoomscout.jobs.outcome import Outcome
from zoomscout.results import Coverage, Result
from zoomscout.sources.pieces import Block, Piece

MOST_UNCLEARED = 100_000

Place = tuple[str | None, Block | None]


class Books:
    """Frames are never reopened: the sweep has since looked at all that they skipped."""

    def __init__(self, min_score: float, floor: float, top: int | None):
        self._selection, self.account, self._catches = (min_score, floor, top), Account(), 0
        self._uncleared: deque[tuple[int, Place, Entry]] = deque(maxlen=MOST_UNCLEARED)
        self._reopened: dict[Place, None] = {}
        self._mosaics: dict[str | None, Mosaic] = {}
        self._replaceable: dict[str | None, Entry] = {}

    @property
    def unaudited(self) -> int:
        return len({place[0] or index for index, (_, place, _) in enumerate(self._uncleared)})

    def reopened(self) -> list[Piece]:
        """They stay until their new outcome is added, or they are given up."""
        return [Piece(str(path), block, revised=True) for path, block in self._reopened]

    def add(self, outcome: Outcome) -> Iterator[Result]:
        """The result that it completes, if any."""
        result, block = outcome.result, outcome.block
        self._reopened.pop((result.image, block), None)
        self._audit(outcome)
        if block:
            mosaic = self._mosaic_for(result, block)
            mosaic.add(block.region, outcome)
            if (whole := mosaic.result(*self._selection)) is None:
                return
            result = whole
        if result.coverage.revised and (entry := self._replaceable.pop(result.image, None)):
            self.account.book(entry, -1)
        self.account.add(result)
        if block:
            self._replaceable[result.image] = Entry.of(result)
        yield result

    def give_up(self, piece: Piece) -> Iterator[Result]:
        """On what cannot be read. The rest of a raster still has its result."""
        path = piece.image if isinstance(piece.image, str) else None
        self._reopened.pop((path, piece.block), None)
        if piece.block:
            x1, y1, x2, y2 = piece.block.region
            unread = Result(Detections(), path, (x2 - x1, y2 - y1), Coverage(revised=piece.revised))
            yield from self.add(Outcome(unread, piece.block, unread.width * unread.height))

    def _mosaic_for(self, part: Result, block: Block) -> Mosaic:
        mosaic = self._mosaics.get(part.image)
        if not mosaic or (mosaic.given and not part.coverage.revised):  # it is searched anew
            mosaic = self._mosaics[part.image] = Mosaic(block.size, block.count)
        return mosaic

    def _audit(self, outcome: Outcome) -> None:
        result, uncleared = outcome.result, self._uncleared
        self._catches += outcome.catches
        while uncleared and (outcome.failed or self._catches >= uncleared[0][0]):
            _, place, entry = uncleared.popleft()
            if outcome.failed:
                self._reopen(place, entry)
        if result.coverage.recall and result.frame is None:
            # A raster's audit fails on its recent trials together, so it takes as many to clear.
            due = self._catches + (RECENT if outcome.block else CLEAN_RUN)
            uncleared.append((due, (result.image, outcome.block), Entry.of(result)))

    def _reopen(self, place: Place, entry: Entry) -> None:
        """Its estimate no longer holds, and stays unknown unless the file is searched again."""
        path, block = place
        if path:
            self._reopened[place] = None
        if block:
            self._mosaics[path].reopen(block.region)
            return
        self.account.book(entry, -1)
        self.account.book(doubted := replace(entry, estimate=None), 1)
        if path:
            self._replaceable[path] = doubted
