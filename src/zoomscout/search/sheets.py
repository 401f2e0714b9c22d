"""Several small windows in one look. A detector errs on a small input, and is slow on many."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from zoomscout import boxes
from zoomscout.boxes import Region, Size
from zoomscout.search.windows import STRIDE, Layout, Sheet, Window

PATCH_SHARE = 0.24  # of the detector's side
NARROW, WIDE, DENSE = 3, 4, 6  # patches in a row
LIKELY = 0  # a logit
LEAST_HEIGHT, GLANCE_HEIGHTS = 8 / 3, (5 / 3, 7 / 3)  # in patches


def patch_side(layout: Layout) -> int:
    """In input pixels."""
    if not layout.optics.flexible:
        return layout.optics.side // WIDE
    return max(2, round(PATCH_SHARE * layout.optics.side / STRIDE)) * STRIDE


def glance(layout: Layout) -> Window:
    """The whole image, small. It shows large objects, and gives the patches their setting."""
    patch = patch_side(layout)
    room = (NARROW, GLANCE_HEIGHTS[1]) if layout.optics.flexible else (WIDE, 2)
    scale = float(np.min(np.multiply(room, patch) / layout.size))
    return Window(layout.whole.region, scale, math.inf)


def is_slight(priority: float, rank: int, layout: Layout) -> bool:
    """Whether a patch is a smaller one: most of a long list are unlikely to hold anything."""
    return priority < LIKELY and rank >= _beside_glance(layout)


def pack(patches: Sequence[Window], layout: Layout) -> list[Sheet]:
    """Best first, after the glance. Where a sheet has room to spare, its patches grow into it."""
    first = _beside_glance(layout)
    rest = patches[first:]
    count = math.ceil(sum(not is_slight(x.priority, first, layout) for x in rest) / WIDE**2)
    whole, slight = rest[: count * WIDE**2], rest[count * WIDE**2 :]
    return [
        _sheet(patches[:first], layout, WIDE, glance(layout)),
        *(_sheet(part, layout, WIDE) for part in _shared_out(whole, count)),
        *(_sheet(x, layout, DENSE) for x in _shared_out(slight, math.ceil(len(slight) / DENSE**2))),
    ]


def _beside_glance(layout: Layout) -> int:
    return NARROW**2 if layout.optics.flexible else 2 * WIDE


def _sheet(
    patches: Sequence[Window], layout: Layout, most: int, top: Window | None = None
) -> Sheet:
    """With at `most` so many in a row."""
    patch, flexible = patch_side(layout), layout.optics.flexible
    span = NARROW if flexible and len(patches) <= (NARROW * most // WIDE) ** 2 else WIDE
    columns = span * most // WIDE
    rows = _shared_out(patches, math.ceil(len(patches) / columns))
    placed, band = [], 0
    if top:
        band = round(max(top.size[1] * top.scale, GLANCE_HEIGHTS[0] * patch) / STRIDE) * STRIDE
        placed.append((top, _slot(top, (0, 0), (span * patch, band))))
    width = height = layout.optics.side
    if flexible:
        needed = math.ceil((band + len(rows) * patch * WIDE / most) / STRIDE)
        width, height = span * patch, max(needed, round(LEAST_HEIGHT * patch / STRIDE)) * STRIDE
    for down, row in enumerate(rows):
        cell = width // len(row), (height - band) // len(rows)
        for across, window in enumerate(row):
            region = layout.region_about(boxes.centres(window.box), np.divide(cell, window.scale))
            grown = replace(window, region=region)
            placed.append((grown, _slot(grown, (across * cell[0], band + down * cell[1]), cell)))
    windows, slots = zip(*placed, strict=True)
    return Sheet(windows, slots, (width, height))


def _slot(window: Window, corner: Size, cell: Size) -> Region:
    width, height = np.clip(np.multiply(window.size, window.scale).round(), 1, cell).astype(int)
    return *corner, corner[0] + int(width), corner[1] + int(height)


def _shared_out(items: Sequence[Window], parts: int) -> list[Sequence[Window]]:
    return [items[len(items) * n // parts : len(items) * (n + 1) // parts] for n in range(parts)]
