"""Look everywhere, and again in parts wherever the detector ran out of room."""

import math
from collections.abc import Sequence

from zoomscout import boxes
from zoomscout.search.looks import Look
from zoomscout.search.scan import Scan
from zoomscout.search.windows import OVERLAP, Layout, Window, grid

SMALLEST_DIVIDED = 48


def search_tiles(scan: Scan, ranked: Sequence[Window] = ()) -> None:
    """`ranked` are the layout's tiles with priorities, for a search that may not finish."""
    scan.run([*(ranked or scan.layout.tiles), *divide_full(scan, [scan.overview()])], divide_full)


def divide_full(scan: Scan, looks: list[Look]) -> list[Window]:
    return [part for look in looks if look.full for part in parts_of(look.window, scan.layout)]


def tiles_meeting(regions: boxes.Floats, layout: Layout) -> list[Window]:
    tiles = boxes.as_boxes([tile.region for tile in layout.tiles])
    tile, region = boxes.touching_pairs(tiles, regions)
    meets = boxes.shared_area(tiles[tile], regions[region]) > 0
    return [layout.tiles[index] for index in sorted(set(tile[meets].tolist()))]


def parts_of(window: Window, layout: Layout) -> list[Window]:
    """The tiles that meet a coarser window; else its overlapping quarters."""
    if layout.tiles and window.scale < layout.tile_scale:
        return tiles_meeting(window.box[None], layout)
    side = math.ceil(max(window.size) / (2 - OVERLAP))
    if side < SMALLEST_DIVIDED:
        return []
    return [Window(part, window.scale, window.priority) for part in grid(window.region, side)]
