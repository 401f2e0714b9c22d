"""One image's search: a source, a detector, and the looks taken so far."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from zoomscout import boxes
from zoomscout.boxes import Pixels, Region, Size
from zoomscout.detections import Detections
from zoomscout.search.budget import Pace, affordable
from zoomscout.search.frontier import search
from zoomscout.search.looks import FULL_SCORE, FULL_SHARE, Look
from zoomscout.search.merge import merge
from zoomscout.search.windows import Layout, Window

CROPS_AT_ONCE = 16  # bounds memory however large the image

Expand = Callable[["Scan", list[Look]], Iterable[Window]]


class Source(Protocol):
    def read(self, region: Region, size: Size) -> Pixels: ...


@dataclass
class Observer:
    """What stays the same from image to image. `classes` are in folded case; empty means all."""

    see: Callable[[list[Pixels]], Sequence[Detections]]
    classes: frozenset[str] = frozenset()
    pace: Pace = field(default_factory=Pace)


class Scan:
    """`deadline` is on the `time.perf_counter` clock. The first look is always taken."""

    def __init__(
        self, source: Source, layout: Layout, observer: Observer, deadline: float = math.inf
    ):
        self.source, self.layout, self.deadline = source, layout, deadline
        self._observer = observer
        self.looks: dict[Window, Look] = {}
        self.planned: dict[Window, None] = {}
        self.cut_short = False

    def run(self, roots: Iterable[Window], expand: Expand | None = None) -> None:
        """Search from `roots`. No window is looked at twice."""
        _, left = search(
            self._plan(roots),
            self._look,
            lambda seen: self._plan(expand(self, seen) if expand else []),
            self._stop,
        )
        self.cut_short |= bool(left)

    def overview(self) -> Look:
        self.run([self.layout.overview])
        return self.looks[self.layout.overview]

    def merged(self, min_score: float) -> Detections:
        return merge(list(self.looks.values()), self.layout.size, min_score)

    def pixels_left(self) -> float:
        """The cost that there is still time for."""
        if self.deadline == math.inf or not self.looks:
            return math.inf
        return self._observer.pace.pixels_before(self.deadline)

    def _plan(self, windows: Iterable[Window]) -> list[Window]:
        fresh = dict.fromkeys(window for window in windows if window not in self.planned)
        self.planned.update(fresh)
        return list(fresh)

    def _stop(self, frontier: list[Window]) -> int:
        return affordable(map(self.layout.cost, frontier), self.pixels_left())

    def _look(self, windows: list[Window]) -> list[Look]:
        start = time.perf_counter()
        looks: list[Look] = []
        for first in range(0, len(windows), CROPS_AT_ONCE):
            batch = windows[first : first + CROPS_AT_ONCE]
            crops = [self.source.read(each.region, self.layout.crop_size(each)) for each in batch]
            looks += map(self._place, batch, self._observer.see(crops))
        self.looks.update((look.window, look) for look in looks)
        self._observer.pace.record(self.layout.cost(*windows), time.perf_counter() - start)
        return looks

    def _place(self, window: Window, found: Detections) -> Look:
        """Keep a crop's wanted boxes, moved to the image's pixels."""
        full = (found.scores >= FULL_SCORE).sum() >= FULL_SHARE * self.layout.optics.capacity
        stretch = np.tile(np.divide(window.size, self.layout.crop_size(window)), 2)
        moved = boxes.intersection(found.boxes * stretch + np.tile(window.box[:2], 2), window.box)
        keep = boxes.area(moved) > 0
        if classes := self._observer.classes:
            keep &= np.array([name.casefold() in classes for name in found.labels.tolist()], bool)
        return Look(window, Detections(moved, found.scores, found.labels)[keep], bool(full))
