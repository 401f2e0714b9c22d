"""The windows that show a scout's peaks: patches for a sheet, or windows of their own."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
from scipy.special import expit

from zoomscout import boxes
from zoomscout.boxes import Floats, Mask
from zoomscout.detections import Detections
from zoomscout.search.looks import CLEAR_SIDE
from zoomscout.search.sheets import DENSE, WIDE, glance, is_slight, patch_side
from zoomscout.search.windows import CLOSER, Layout, Window

# Over a tile's, for the small context; and more, until the object is SMALLEST input pixels across.
PATCH_SCALES, SMALLEST = (1.6, 3.2), 32
MOST_FILLED = 0.45  # of a window's side, by its object
SLIGHT_SCALE, SLIGHT_FILLED = 1.4, 0.58
MARGIN = 0.1  # of that side: a scout's box is rough, and one peak may stand for neighbours
MOSTLY = 0.7  # of an object, which the detector needs to see it and have the rest looked at
SHIFTS = np.stack(np.meshgrid(*[[0, -1, 1, -0.5, 0.5]] * 2), -1).reshape(-1, 2)
WORTH_GROWING = 0.6  # likely objects, which a small window would leave for others


def first_window(layout: Layout, packed: bool) -> Window:
    """The whole image, for large objects."""
    return glance(layout) if packed else replace(layout.overview, priority=np.inf)


def covering(peaks: Detections, layout: Layout, packed: bool) -> Iterator[Window]:
    """A window for each peak that none shows yet, with its score as priority, best first.

    They end once they would cost as much as the tiles.
    """
    targets = boxes.intersection(peaks.boxes, layout.whole.box)
    needed, likely = needed_scale(targets, layout), expit(peaks.scores)
    side = patch_side(layout) if packed else _tile_side(layout)
    margin = boxes.OUTWARD * MARGIN * side / (PATCH_SCALES[0] if packed else layout.tile_scale)
    padded = boxes.intersection(targets + margin, layout.whole.box)
    waiting: Mask = needed > first_window(layout, packed).scale
    left, reach = layout.tiling_cost, boxes.OUTWARD * side / layout.tile_scale
    among, rank = boxes.finder_of(padded), 0
    for row in range(len(peaks)):
        if left <= 0:
            return
        if not waiting[row]:
            continue
        if packed and is_slight(peaks.scores[row], rank, layout):
            window = _about(targets[row], side * WIDE // DENSE, SLIGHT_SCALE, layout, SLIGHT_FILLED)
        elif packed:
            # Clutter that is enlarged so much starts to look like an object.
            scale = (likely[row] > 0.5) * SMALLEST / np.sqrt(boxes.area(targets[row]) + 1)
            window = _about(targets[row], side, np.clip(scale, *PATCH_SCALES), layout)
        else:
            near = among(padded[row] + reach)
            near = near[waiting[near]]
            window = _fullest(padded[row], padded[near], likely[near], layout)
        yield replace(window, priority=float(peaks.scores[row]))
        left -= max(window.size) ** 2 * window.scale**2 if packed else layout.cost(window)
        rank += 1
        met = among(window.box)
        cut = (boxes.clearance(padded[met], window.box) < 0).any(1)
        waiting[met] &= cut | (window.scale < needed[met])


def led_to(targets: Floats, windows: Sequence[Window], layout: Layout) -> Mask:
    """(targets, windows): whether the window shows most of the target, and closely enough."""
    regions = boxes.as_boxes([window.region for window in windows])
    shared = boxes.shared_area(targets[:, None], regions)
    close = np.array([window.scale for window in windows]) >= needed_scale(targets, layout)[:, None]
    return np.asarray(close & (shared >= MOSTLY * boxes.area(targets)[:, None]))


def levels(targets: Floats, peaks: Detections, layout: Layout, packed: bool) -> Floats:
    """For each target, a threshold from which down the search is led to it."""
    heights = np.full(len(targets), -np.inf)
    for window in chain([first_window(layout, packed)], covering(peaks, layout, packed)):
        if not len(left := np.flatnonzero(heights == -np.inf)):
            break
        heights[left[led_to(targets[left], [window], layout)[:, 0]]] = window.priority
    return heights


def needed_scale(targets: Floats, layout: Layout) -> Floats:
    clear = min(CLEAR_SIDE, MOST_FILLED * patch_side(layout) / CLOSER)
    longest = boxes.sides(targets).max(axis=-1).clip(min=1)
    return np.asarray(np.minimum(layout.tile_scale / CLOSER, clear / longest), np.float64)


def _tile_side(layout: Layout) -> float:
    return layout.optics.side * (layout.tile_scale if layout.optics.flexible else 1)


def _about(
    target: Floats, side: float, scale: float, layout: Layout, filled: float = MOST_FILLED
) -> Window:
    """`side` is in input pixels. A large target is seen from further away."""
    scale = float(min(scale, filled * side / max(boxes.sides(target).max(), 1)))
    return Window(layout.region_about(boxes.centres(target), np.full(2, side / scale)), scale)


def _fullest(target: Floats, others: Floats, likely: Floats, layout: Layout) -> Window:
    """Of the windows that hold `target`, the one with most of the others."""
    optics, side = layout.optics, _tile_side(layout)

    def best_placed(window: Window) -> tuple[Window, float]:
        extent = boxes.sides(window.box)
        free = (extent - boxes.sides(target)).clip(min=0) / 2 - 1
        regions = [layout.region_about(x, extent) for x in boxes.centres(target) + SHIFTS * free]
        inside = (boxes.clearance(others, boxes.as_boxes(regions)[:, None]) >= 0).all(2)
        held = inside @ likely
        return Window(regions[int(held.argmax())], window.scale), float(held.max())

    large, in_large = best_placed(_about(target, side, layout.tile_scale, layout))
    small = _about(target, side / 2, layout.tile_scale, layout)
    # Only a model that has learnt on windows is known to do as well in a small one.
    if optics.tile_scale and optics.flexible and small.scale == layout.tile_scale:
        small, in_small = best_placed(small)
        if in_large - in_small < WORTH_GROWING:
            return small
    return large
