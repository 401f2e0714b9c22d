"""How a region is divided when the search zooms in."""

import math

import torch
from torch import Tensor

from zoomscout.networks.regions import MIN_SIDE, Extent, large_enough, sides, within

SAME_WITHIN = 10.0  # regions whose corners round to the same multiple of this are one


def most_levels(size: Extent) -> int:
    return max(1, math.floor(math.log2(min(size) / MIN_SIDE)) + 1)


def divide(regions: Tensor, five: bool = False) -> Tensor:
    """A 2 by n grid of near squares, and n - 1 more on its inner corners, less any too small.

    With `five`, n is always 2: the quadrants and the centre.
    """
    extent = sides(regions)
    along = (2 * extent.amax(1) / extent.amin(1) + 1e-6).floor().long()
    along = torch.full_like(along, 2) if five else along
    counts = 3 * along - 1
    parent = torch.repeat_interleave(counts)
    child = torch.arange(len(parent), device=regions.device) - (counts.cumsum(0) - counts)[parent]
    n = along[parent]
    inner = (child >= 2 * n) / 2
    long_start, short_start = (child % n + inner) / n, (child // n % 2 + inner) / 2
    wide = torch.stack([long_start, short_start, long_start + 1 / n, short_start + 0.5], 1)
    is_wide = (extent[:, :1] >= extent[:, 1:])[parent]
    children = within(regions[parent], torch.where(is_wide, wide, wide[:, [1, 0, 3, 2]]))
    return children[large_enough(children)]


def distinct(regions: Tensor) -> Tensor:
    """The first of each set of duplicates, in the order given."""
    # The nudge settles corners that lie on a half, whichever parent's arithmetic gave them.
    x1, y1, x2, y2 = (regions / SAME_WITHIN + 1e-3).round().long().unbind(1)
    keys, order = (x1 << 45 | y1 << 30 | x2 << 15 | y2).sort(stable=True)
    first = keys.diff(prepend=keys[:1] - 1) != 0
    return regions[order[first].sort().values]
