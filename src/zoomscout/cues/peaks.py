"""Look closer where a scout sees something, and where the detector then wants to."""

from collections.abc import Sequence
from functools import partial
from itertools import compress, islice, takewhile

import numpy as np

from zoomscout import boxes
from zoomscout.cues.covering import covering, first_window, needed_scale
from zoomscout.cues.hints import CONTEXT, Plan, scale_for, with_what_was_cut
from zoomscout.cues.tiles import divide_full, tiles_meeting
from zoomscout.detections import Detections, concatenate
from zoomscout.search.looks import FULL_SCORE, Look, shown_whole
from zoomscout.search.scan import Place, Scan
from zoomscout.search.sheets import pack
from zoomscout.search.windows import CLOSER, Layout, Window

CROWDED = 0.2  # of the detector's capacity
DOUBTFUL, CRAMPED = 0.3, 1 / 3  # a box from this score that fills this much of its patch
FOLLOWED = 0.5  # the score from which a cut or distant box earns another look


def search_peaks(scan: Scan, first: list[Place], packed: bool) -> None:
    """From the `first_looks`. `packed` puts small windows on sheets."""
    scan.run(first, partial(_follow, packed))


def first_looks(peaks: Detections, threshold: float, layout: Layout, packed: bool) -> list[Place]:
    """On a scout's `peaks`, best first; or the overview and the tiles, if that is cheaper."""
    windows = [*takewhile(lambda x: x.priority >= threshold, covering(peaks, layout, packed))]
    places: list[Place] = [first_window(layout, packed), *windows]
    if packed:  # a sheet is looked at anyway, so the best peak rides along however weak it is
        windows = windows or [*islice(covering(peaks, layout, packed), 1)]
        places = [*pack(windows, layout)]
    if layout.cost(*places) < layout.tiling_cost:
        return places
    return [first_window(layout, packed=False), *layout.tiles]


def _follow(packed: bool, scan: Scan, looks: list[Look]) -> list[Place]:
    layout = scan.layout
    if scan.looked_everywhere:
        return [*divide_full(scan, looks)]
    complete = [look for look in looks if not look.full]
    unsettled = _unsettled(scan, complete)
    if packed:
        windows = _second_looks(scan, complete, unsettled)
    else:
        windows = [*covering(unsettled, layout, packed)]
    as_tiles = [look for look in looks if look.window.scale == layout.tile_scale]
    # A full sheet does not say which of its windows is crowded. The glance is all of the image,
    # so it counts only if it holds a good part of the boxes.
    first, many = first_window(layout, packed), CROWDED * layout.optics.capacity
    crowded = [
        look.window.region
        for look in looks
        if look.full
        and look.window.scale != layout.tile_scale
        and (look.window != first or not packed or (look.found.scores >= FULL_SCORE).sum() > many)
    ]
    closer = *tiles_meeting(boxes.as_boxes(crowded), layout), *divide_full(scan, as_tiles)
    return [*windows, *closer]


def _second_looks(scan: Scan, looks: Sequence[Look], unsettled: Detections) -> list[Window]:
    """Windows with context, as hints get, also on what had too little of it on a sheet."""
    layout, plan, parts = scan.layout, Plan(scan.layout, CONTEXT), [unsettled]
    for look in looks:
        if look.packed and look.window.region != layout.whole.region:
            filled = (boxes.sides(look.found.boxes) / look.window.size).max(axis=1)
            parts.append(look.found[(look.found.scores >= DOUBTFUL) & (filled > CRAMPED)])
    found = concatenate(parts).best()
    scales, alone = scale_for(found.boxes, layout), [*compress(scan.planned, scan.planned.values())]
    for row in np.flatnonzero(~shown_whole(found.boxes, scales / CLOSER, alone, layout.size)):
        plan.add(found.boxes[row], float(scales[row]), float(found.scores[row]))
        if plan.cost > layout.tiling_cost:
            return [layout.overview, *layout.tiles]
    return plan.windows


def _unsettled(scan: Scan, looks: Sequence[Look]) -> Detections:
    """The strong boxes that no window shows whole and clear: the detector's own hints."""
    layout, parts = scan.layout, []
    for look in looks:
        strong = look.found[look.found.scores >= FOLLOWED]
        whole = with_what_was_cut(strong.boxes, look.window, layout)
        parts.append(Detections(whole, strong.scores, strong.labels))
    found = concatenate(parts).best()
    needed = needed_scale(found.boxes, layout)
    return found[~shown_whole(found.boxes, needed, list(scan.planned), layout.size)]
