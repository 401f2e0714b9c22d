"""Which pictures a page carries. They share a budget, so that a larger job gets smaller ones."""

import io
import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from PIL import Image

from zoomscout import boxes
from zoomscout.boxes import Floats, Indices, Region, Size
from zoomscout.sources.reopening import Picture

# Pixels a page, and the least and most side of a square with the pixels of one picture.
EMPTY_BUDGET, WITH_FINDS_BUDGET, WINDOW_BUDGET = 40e6, 60e6, 160e6
OVERVIEW_SIDES, WINDOW_SIDES = (64, 2048), (112, 640)
CROP_SPAN, LEAST_CROP = 1.8, 56  # of the box's longer side; image pixels
SHARP_CROP = 128  # pixels a side, beyond which a crop needs no more
LONGEST, QUALITY = 8192, 70


@dataclass(frozen=True)
class Allowance:
    """The side for an image without finds, for one with some, and for a window about a find."""

    empty: int
    with_finds: int
    window: int

    @classmethod
    def of(cls, find_counts: list[int]) -> Self:
        empty = find_counts.count(0)
        return cls(
            _side(EMPTY_BUDGET, empty, OVERVIEW_SIDES),
            _side(WITH_FINDS_BUDGET, len(find_counts) - empty, OVERVIEW_SIDES),
            _side(WINDOW_BUDGET, sum(find_counts), WINDOW_SIDES),
        )


def crops_of(found: Floats, size: Size) -> Floats:
    """What each box's card shows."""
    return _squares(found, np.maximum(CROP_SPAN * boxes.sides(found).max(axis=1), LEAST_CROP), size)


def windows_of(crops: Floats, size: Size, side: int) -> tuple[list[Region], Indices]:
    """Regions of context, and which of them holds each crop. Neighbours share one."""
    spans = boxes.sides(crops).max(axis=1)
    own = _squares(crops, np.maximum(spans, side), size)
    touching = boxes.finder_of(crops)
    windows: list[Region] = []
    holder = np.full(len(crops), -1, np.intp)
    for row, window in enumerate(own):
        if holder[row] < 0:
            near = touching(window)
            scale = side / max(spans[row], side)
            sharp = spans[near] * scale >= np.minimum(spans[near], SHARP_CROP)
            inside = (boxes.clearance(crops[near], window) >= 0).all(axis=1)
            holder[[row, *near[sharp & inside & (holder[near] < 0)]]] = len(windows)
            windows.append(tuple(window.astype(int).tolist()))
    return windows, holder


def webp(source: Picture, region: Region, side: int) -> bytes:
    """The region in at most the pixels of that square, with none of the photo's metadata."""
    width, height = region[2] - region[0], region[3] - region[1]
    scale = min(1, side / math.sqrt(width * height), LONGEST / max(width, height))
    size = max(1, round(width * scale)), max(1, round(height * scale))
    file = io.BytesIO()
    Image.fromarray(source.read(region, size)).save(file, "WEBP", quality=QUALITY, method=2)
    return file.getvalue()


def _side(budget: float, count: int, limits: tuple[int, int]) -> int:
    return int(np.clip(math.sqrt(budget / max(count, 1)), *limits))


def _squares(about: Floats, spans: Floats, size: Size) -> Floats:
    """In whole pixels, moved inside the image, and cut to it if it is smaller."""
    extents = np.minimum(np.ceil(spans)[:, None], size)
    corners = np.clip(boxes.centres(about) - extents / 2, 0, size - extents).round()
    return np.hstack([corners, corners + extents])
