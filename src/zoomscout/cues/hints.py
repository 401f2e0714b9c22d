"""Look closer where the detector saw something small, however weakly."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from zoomscout import boxes
from zoomscout.boxes import Floats
from zoomscout.cues.tiles import parts_of
from zoomscout.search.looks import CLEAR_SIDE, Look, interiors, shown_whole
from zoomscout.search.scan import Scan
from zoomscout.search.windows import CLOSER, Layout, Window

CONTEXT, WIDE_CONTEXT = 0.2, 0.32  # on each side of a hint, as a share of the detector's side
CLOSEST = 1.5  # more than a tile is enlarged, which makes up for the smaller context
STRONG, STRONG_OVER_NOISE = 0.3, 200  # a hint that passes either is always followed


@dataclass(frozen=True)
class Reach:
    """How far down the weak hints a search goes.

    It stops at `noise` times the detector's noise level, or once the windows on a look cost
    `share` of what tiling that look would.
    """

    noise: float
    share: float


# Each holds the one before, so that one trial scores them all.
REACHES = (Reach(5, 0.04), Reach(5, 0.25), Reach(2, 0.4))


def search_hints(scan: Scan, reach: Reach = REACHES[0], also: Sequence[Window] = ()) -> None:
    """Survey the image and follow the hints. `also` joins the same frontier."""

    def expand(scan: Scan, looks: list[Look]) -> list[Window]:
        windows: list[Window] = []
        for look in looks:
            # A survey look is planned alone, so that its recall can be measured alone.
            planned = [] if look.window in scan.layout.survey else [*scan.planned, *windows]
            windows += hint_windows(look, scan.layout, reach, planned)
        return windows

    overview = scan.overview()
    if overview.window not in scan.layout.survey:
        scan.run([*also, *scan.layout.survey], expand)
    scan.run([*expand(scan, [overview]), *also], expand)


def hint_windows(
    look: Look, layout: Layout, reach: Reach, planned: Sequence[Window] = ()
) -> list[Window]:
    """Windows on the small or cut boxes of one look that `planned` does not show well enough."""
    surveying = look.window in layout.survey
    if look.full and (surveying or look.window != layout.overview):
        return parts_of(look.window, layout)
    if not layout.tiles:
        return []
    strong = min(STRONG, STRONG_OVER_NOISE * layout.optics.hint_floor)
    floor = min(reach.noise * layout.optics.hint_floor, strong) if surveying else strong
    found = look.found[look.found.scores >= floor]
    targets = with_what_was_cut(found.boxes, look.window, layout)
    scales = scale_for(targets, layout)
    wanted = scales >= CLOSER * layout.survey[0].scale
    wanted &= ~shown_whole(targets, scales / CLOSER, [look.window, *planned], layout.size)

    tiling = layout.tiling_cost * math.prod(look.window.size) / math.prod(layout.size)
    plan = Plan(layout)
    for row in sorted(np.flatnonzero(wanted), key=lambda row: -found.scores[row]):
        if found.scores[row] < strong and plan.cost >= reach.share * tiling:
            break
        plan.add(targets[row], float(scales[row]), float(found.scores[row]))
    if surveying and plan.cost > tiling:
        tiles = parts_of(look.window, layout)
        if layout.cost(*tiles) < plan.cost:
            return [replace(tile, priority=1) for tile in tiles]
    return plan.windows


def with_what_was_cut(seen: Floats, window: Window, layout: Layout) -> Floats:
    cut = boxes.clearance(seen, interiors([window], layout.size)) < 0
    beyond = cut * boxes.OUTWARD * np.tile(boxes.sides(seen), 2)  # it may be as long again
    return boxes.intersection(seen + beyond, layout.whole.box)


def scale_for(targets: Floats, layout: Layout) -> Floats:
    """The closest scale if an object is small; else the tiles', halved while it stays clear."""
    longest = boxes.sides(targets).max(axis=-1).clip(min=1)
    halvings: Floats = np.floor(np.log2(longest * layout.tile_scale / CLEAR_SIDE)).clip(min=0)
    free = layout.optics.flexible and not layout.optics.tile_scale
    return np.where(
        halvings, layout.tile_scale / 2**halvings, CLOSEST if free else layout.tile_scale
    )


def window_around(
    target: Floats, scale: float, layout: Layout, context: float | None = None
) -> Window:
    return layout.window_on(target + boxes.OUTWARD * _context(layout, context) / scale, scale)


def well_inside(
    target: Floats, window: Window, layout: Layout, context: float | None = None
) -> bool:
    padded = target + boxes.OUTWARD * _context(layout, context) / 3 / window.scale
    in_image = boxes.intersection(padded, layout.whole.box)
    return bool((boxes.clearance(in_image, window.box) >= 0).all())


def _context(layout: Layout, share: float | None) -> float:
    """In input pixels. More helps the detector, and is affordable when the survey is one look."""
    return layout.optics.side * (share or (WIDE_CONTEXT if len(layout.survey) == 1 else CONTEXT))


class Plan:
    """Windows under construction: a hint joins one if that costs less than a window of its own."""

    def __init__(self, layout: Layout, context: float | None = None):
        self.layout, self._context = layout, context
        self.windows: list[Window] = []
        self._cores: list[Floats] = []  # the hull of each window's hints
        self.cost = 0.0

    def add(self, target: Floats, scale: float, score: float) -> None:
        layout, context = self.layout, self._context
        close = (each for each in self.windows if each.scale >= scale)
        if any(well_inside(target, each, layout, context) for each in close):
            return
        own = replace(window_around(target, scale, layout, context), priority=1 + score)
        options = [(layout.cost(own), len(self.windows), own, target)]
        room = layout.optics.side - 2 * _context(layout, context)
        for index, (window, core) in enumerate(zip(self.windows, self._cores, strict=True)):
            joint = boxes.hull(core, target)
            if boxes.sides(joint).max() * scale <= room and math.isclose(window.scale, scale):
                grown = window_around(joint, scale, layout, context)
                grown = replace(grown, priority=window.priority)
                options.append((layout.cost(grown) - layout.cost(window), index, grown, joint))
        extra, index, window, core = min(options, key=lambda option: option[:2])
        self.windows[index : index + 1], self._cores[index : index + 1] = [window], [core]
        self.cost += extra
