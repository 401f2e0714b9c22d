"""One image's search: a source, a detector, and the looks taken so far."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from zoomscout import boxes
from zoomscout.boxes import Pixels, Region, Size
from zoomscout.detections import Detections
from zoomscout.search.budget import Pace, affordable
from zoomscout.search.frontier import search
from zoomscout.search.looks import EDGE, FULL_SCORE, FULL_SHARE, Look
from zoomscout.search.merge import merge
from zoomscout.search.windows import CLOSER, Layout, Sheet, Window

CROPS_AT_ONCE = 16  # bounds memory however large the image

See = Callable[[list[Pixels]], Sequence[Detections]]
Place = Window | Sheet
Expand = Callable[["Scan", list[Look]], Iterable[Place]]


class Source(Protocol):
    def read(self, region: Region, size: Size) -> Pixels: ...


@dataclass
class Observer:
    """What stays the same from image to image. `classes` are in folded case; empty means all."""

    see: See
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
        self.planned: dict[Window, bool] = {}  # and whether each has a look to itself
        self.cut_short = False
        self.patch_offset = 0.0, 0.0  # input pixels, by which the detector errs on a sheet
        self.count, self.spent = 0, 0.0  # the detector's inputs, and their cost

    def run(self, roots: Iterable[Place], expand: Expand | None = None) -> None:
        """Search from `roots`. No window is looked at twice."""
        _, left = search(
            self._plan(roots),
            self._look,
            lambda seen: self._plan(expand(self, seen) if expand else []),
            self._stop,
        )
        self.cut_short |= bool(left)

    @contextmanager
    def seeing_by(self, see: See) -> Iterator[None]:
        """Another form of the same detector, for the looks taken meanwhile."""
        usual, self._observer = self._observer, replace(self._observer, see=see)
        try:
            yield
        finally:
            self._observer = usual

    def overview(self) -> Look:
        self.run([self.layout.overview])
        return self.looks[self.layout.overview]

    def merged(self, min_score: float) -> Detections:
        return merge(list(self.looks.values()), self.layout.size, min_score)

    @property
    def close_windows(self) -> list[Window]:
        """Those seen about as closely as a tile."""
        return [each for each in self.looks if each.scale * CLOSER > self.layout.tile_scale]

    @property
    def seen_tiles(self) -> list[Window]:
        return [tile for tile in self.layout.tiles if tile in self.looks]

    @property
    def looked_everywhere(self) -> bool:
        return all(tile in self.looks for tile in self.layout.tiles)

    def pixels_left(self) -> float:
        """The cost that there is still time for."""
        if self.deadline == math.inf or not self.looks:
            return math.inf
        return self._observer.pace.pixels_before(self.deadline)

    def _plan(self, places: Iterable[Place]) -> list[Place]:
        fresh = []
        for place in places:
            if all(window in self.planned for window in place.windows):
                continue
            if self.layout.shows(boxes.as_boxes([each.region for each in place.windows])).any():
                self.planned.update(dict.fromkeys(place.windows, len(place.windows) == 1))
                fresh.append(place)
        return fresh

    def _stop(self, frontier: list[Place]) -> int:
        count = affordable(map(self.layout.cost, frontier), self.pixels_left())
        return count if self.looks or self.deadline == math.inf else 1  # which shows the pace

    def _look(self, places: list[Place]) -> list[Look]:
        start = time.perf_counter()
        looks: list[Look] = []
        for first in range(0, len(places), CROPS_AT_ONCE):
            sheets = list(map(self._as_sheet, places[first : first + CROPS_AT_ONCE]))
            results = self._observer.see(list(map(self._draw, sheets)))
            for sheet, found in zip(sheets, results, strict=True):
                looks += self._read(sheet, found)
        self.looks.update((look.window, look) for look in looks)
        cost = self.layout.cost(*places)
        self.count, self.spent = self.count + len(places), self.spent + cost
        self._observer.pace.record(cost, time.perf_counter() - start)
        return looks

    def _as_sheet(self, place: Place) -> Sheet:
        if isinstance(place, Sheet):
            return place
        size = self.layout.crop_size(place)
        return Sheet((place,), ((0, 0, *size),), size)

    def _draw(self, sheet: Sheet) -> Pixels:
        if sheet.slots == ((0, 0, *sheet.size),):
            return self.source.read(sheet.windows[0].region, sheet.size)
        canvas = np.zeros((*sheet.size[::-1], 3), np.uint8)
        for window, (x1, y1, x2, y2) in zip(sheet.windows, sheet.slots, strict=True):
            canvas[y1:y2, x1:x2] = self.source.read(window.region, (x2 - x1, y2 - y1))
        return canvas

    def _read(self, sheet: Sheet, found: Detections) -> Iterator[Look]:
        """Each window's wanted boxes, in the image's pixels. A box goes where most of it lies."""
        full = (found.scores >= FULL_SCORE).sum() >= FULL_SHARE * self.layout.optics.capacity
        if classes := self._observer.classes:
            found = found[np.array([x.casefold() in classes for x in found.labels.tolist()], bool)]
        if len(sheet.slots) == 1:
            yield Look(sheet.windows[0], _in_image(found, *sheet.slots, *sheet.windows), bool(full))
            return
        slots = boxes.as_boxes(sheet.slots)
        homes = boxes.shared_area(found.boxes[:, None], slots).argmax(1)
        for index, (window, slot) in enumerate(zip(sheet.windows, sheet.slots, strict=True)):
            own = found[homes == index]
            if window.region != self.layout.whole.region:
                own.boxes -= np.tile(self.patch_offset, 2) * (
                    boxes.clearance(own.boxes, slots[index]) > EDGE
                )
            yield Look(window, _in_image(own, slot, window), bool(full), packed=True)


def _in_image(found: Detections, slot: Region, window: Window) -> Detections:
    """From the slot in which the detector saw `window`, and clipped to it."""
    (left, top, right, bottom), (x1, y1, x2, y2) = slot, window.region
    across, down = (x2 - x1) / (right - left), (y2 - y1) / (bottom - top)
    origin, stretch, near, far = np.array(
        [(left, top) * 2, (across, down) * 2, (x1, y1) * 2, (x2, y2) * 2]
    )
    moved = np.minimum(np.maximum((found.boxes - origin) * stretch + near, near), far)
    shown = (moved[:, 2] > moved[:, 0]) & (moved[:, 3] > moved[:, 1])
    return Detections(moved[shown], found.scores[shown], found.labels[shown])
