"""A video's picture is swept tile by tile, so that no part of it goes unseen for long."""

import math
from collections.abc import Iterable
from dataclasses import replace

import cv2
import numpy as np

from zoomscout.boxes import Floats
from zoomscout.search.windows import Layout, Window

CELL = 4  # pixels
SWEPT, OVERDUE = 0.5, 3  # priorities, about those of windows on objects and changes
NEW_GROUND = 0.25  # of a tile: what a moving camera may bring into view before it is looked at


class Rounds:
    """`period` is the most seconds between two looks at a place."""

    def __init__(self, layout: Layout, period: float, time: float):
        self._tiles, self.period, self._time, self._step = layout.tiles, period, time, 0.0
        shape = [-(-side // CELL) for side in layout.size[::-1]]
        self._origin, self._debt = time, 0.0
        # For each cell: when it was last seen or came into view, and when it is due.
        self._seen: np.ndarray = np.zeros(shape)
        self._due: np.ndarray = np.zeros(shape)

    def advance(self, time: float, camera: Floats | None) -> None:
        self._time, self._step = time, time - self._time
        if camera is not None:
            size = self._seen.shape[::-1]
            speed = np.abs(camera - np.eye(2, 3)) @ [size[0] * CELL, size[1] * CELL, 1]
            wait = NEW_GROUND * min(self._tiles[0].size) / speed.max() * self._step
            now, warp = time - self._origin, camera / [1, 1, CELL]
            self._seen, self._due = (
                np.asarray(cv2.warpAffine(times, warp, size, None, cv2.INTER_NEAREST, 0, [border]))
                for times, border in ((self._seen, now), (self._due, now + min(wait, self.period)))
            )

    def tiles(self, haste: float) -> list[Window]:
        """This frame's share at `haste` times the usual pace, and any that cannot wait."""
        self._debt = min(self._debt + haste * self._step / self.period, 1)
        due = self._due.copy()
        chosen: list[Window] = []
        # Those that the next frame would be too late for.
        limit = self._time - self._origin + self._step - 1e-6
        while len(chosen) < len(self._tiles):
            # Of tiles that share the most urgent cell, the one that is most urgent on the whole.
            urgency = [(due[x].min(), due[x].mean()) for x in map(_cells, self._tiles)]
            tile, late = self._tiles[urgency.index(first := min(urgency))], first[0] < limit
            if not late and self._debt * len(self._tiles) < 1 - 1e-6:
                break
            chosen.append(replace(tile, priority=OVERDUE if late else SWEPT))
            due[_cells(tile)] = limit + self.period
            self._debt = max(0, self._debt - 1 / len(self._tiles))
        return chosen

    def record(self, seen: Iterable[Window]) -> float:
        """Gives the longest that any part had gone unseen."""
        now = self._time - self._origin
        oldest = min((self._seen[_cells(tile)].min() for tile in self._tiles), default=math.inf)
        for cells in map(_cells, seen):
            self._seen[cells], self._due[cells] = now, now + self.period
        return float(max(now - oldest, 0))


def _cells(window: Window) -> tuple[slice, slice]:
    x1, y1, x2, y2 = window.region
    return np.s_[y1 // CELL : -(-y2 // CELL), x1 // CELL : -(-x2 // CELL)]
