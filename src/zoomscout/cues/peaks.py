"""Look closer where a scout sees something, and where the detector then wants to."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from zoomscout import boxes
from zoomscout.boxes import Floats, Mask
from zoomscout.cues.hints import with_what_was_cut
from zoomscout.cues.tiles import divide_full, search_tiles, tiles_meeting
from zoomscout.detections import Detections, concatenate
from zoomscout.search.looks import CLEAR_SIDE, Look, shown_whole
from zoomscout.search.scan import Place, Scan
from zoomscout.search.sheets import glance, pack, patch_side, sized
from zoomscout.search.windows import CLOSER, Layout, Window

PATCH_SCALE = 1.6  # over a tile's, for the small context; under CLOSER times it, to overrule none
MOST_FILLED = 0.55  # of a patch's side, by its object
MARGIN = 20  # input pixels: a scout's box is rough, and one peak may stand for neighbours
FOLLOWED = 0.5  # the score from which a cut or distant box earns another look
MOSTLY = 0.7  # of an object, which the detector needs to see it and have the rest looked at


def search_peaks(scan: Scan, peaks: Detections, threshold: float, packed: bool) -> None:
    """`peaks` are a scout's, best first. `packed` puts patches on sheets; else tiles are chosen."""
    if (places := first_looks(peaks, threshold, scan.layout, packed)) is None:
        search_tiles(scan)
    else:
        scan.run(places, _follow_with_patches if packed else _follow_with_tiles)


def first_looks(
    peaks: Detections, threshold: float, layout: Layout, packed: bool
) -> list[Place] | None:
    """None if they would cost as much as the tiles."""
    # A sheet is looked at anyway, so the best peak rides along however weak it is.
    windows = plan(
        peaks[: max(int(packed), int((peaks.scores >= threshold).sum()))], layout, packed
    )
    if not packed:
        return [replace(layout.overview, priority=np.inf), *windows]
    return (
        [*pack(windows, layout, with_glance=True)] if len(windows) < most_patches(layout) else None
    )


def led_to(targets: Floats, windows: Sequence[Window], layout: Layout) -> Mask:
    """(targets, windows): whether the window shows most of the target, and closely enough."""
    regions = boxes.as_boxes([window.region for window in windows])
    shared = boxes.area(boxes.intersection(targets[:, None], regions))
    close = (
        np.array([window.scale for window in windows]) >= _needed_scale(targets, layout)[:, None]
    )
    return np.asarray(close & (shared >= MOSTLY * boxes.area(targets)[:, None]))


def levels(targets: Floats, peaks: Detections, layout: Layout, packed: bool) -> Floats:
    """For each target, a threshold from which down the search is led to it."""
    windows = [glance(layout) if packed else layout.overview, *plan(peaks, layout, packed)]
    heights = [np.inf, *(window.priority for window in windows[1:])]
    return np.asarray(np.where(led_to(targets, windows, layout), heights, -np.inf).max(1), float)


def plan(peaks: Detections, layout: Layout, packed: bool) -> list[Window]:
    """Each has the score of its peak as priority. Fewer peaks give a prefix of the same plan."""
    if packed:
        return list(islice(_covering(peaks, layout, packed), most_patches(layout)))
    return list(dict.fromkeys(_covering(peaks, layout, packed)))


def most_patches(layout: Layout) -> int:
    """More would cost as much as the tiles."""
    return int(layout.tiling_cost / patch_side(layout) ** 2)


def _covering(peaks: Detections, layout: Layout, packed: bool) -> Iterator[Window]:
    targets = boxes.intersection(peaks.boxes, layout.whole.box)
    needed = _needed_scale(targets, layout)
    padded = boxes.intersection(
        targets + boxes.OUTWARD * MARGIN / layout.tile_scale, layout.whole.box
    )
    tiles = boxes.as_boxes([tile.region for tile in layout.tiles])
    waiting: Mask = needed > (glance(layout) if packed else layout.overview).scale
    while waiting.any():
        row = int(waiting.argmax())
        if packed:
            window = _patch(targets[row], layout)
        else:
            window = layout.tiles[int(boxes.clearance(targets[row], tiles).min(1).argmax())]
        yield replace(window, priority=float(peaks.scores[row]))
        waiting &= (boxes.clearance(padded, window.box) < 0).any(1) | (window.scale < needed)
        waiting[row] = False


def _patch(target: Floats, layout: Layout) -> Window:
    side = patch_side(layout)
    scale = min(PATCH_SCALE, MOST_FILLED * side / max(boxes.sides(target).max(), 1))
    x1, y1, x2, y2 = target.round().astype(int).tolist()
    return sized(Window((x1, y1, x2, y2), float(scale)), (side, side), layout)


def _needed_scale(targets: Floats, layout: Layout) -> Floats:
    clear = min(CLEAR_SIDE, MOST_FILLED * patch_side(layout) / CLOSER)
    longest = boxes.sides(targets).max(axis=-1).clip(min=1)
    return np.asarray(np.minimum(layout.tile_scale / CLOSER, clear / longest), np.float64)


def _unsettled(scan: Scan, looks: Sequence[Look]) -> Detections:
    """The strong boxes that no window shows whole and clear: the detector's own hints."""
    layout, parts = scan.layout, []
    for look in looks:
        strong = look.found[look.found.scores >= FOLLOWED]
        cut_or_not = with_what_was_cut(strong.boxes, look.window, layout)
        parts.append(Detections(cut_or_not, strong.scores, strong.labels))
    found = concatenate(parts).best()
    needed = _needed_scale(found.boxes, layout)
    return found[~shown_whole(found.boxes, needed, list(scan.planned), layout.size)]


def _follow_with_tiles(scan: Scan, looks: list[Look]) -> list[Place]:
    return [*tiles_meeting(_unsettled(scan, looks).boxes, scan.layout), *divide_full(scan, looks)]


def _follow_with_patches(scan: Scan, looks: list[Look]) -> list[Place]:
    layout = scan.layout
    tiled = [look for look in looks if look.window.scale == layout.tile_scale]
    packed = [look for look in looks if look.window.scale != layout.tile_scale]
    # A full sheet does not say which of its windows is crowded, and the glance is all of them.
    crowded = [each.window.region for each in packed if each.full and each.window != glance(layout)]
    patches = plan(_unsettled(scan, [look for look in packed if not look.full]), layout, True)
    tiles = *tiles_meeting(boxes.as_boxes(crowded), layout), *_follow_with_tiles(scan, tiled)
    return [*pack(patches, layout), *tiles]
