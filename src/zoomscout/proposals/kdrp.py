"""KDRP (Turner et al., arXiv 1603.00502): random regions, kept by their density of keypoints."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.special import ndtr

from zoomscout import boxes
from zoomscout.boxes import Floats, Indices, Pixels, Size
from zoomscout.proposals.base import Proposals
from zoomscout.proposals.keypoints import find_keypoints, grey_of
from zoomscout.sources.photo import Photo

COUNT = 2250
GRID, SMALLEST = 16, 16
BLOCK = 2048  # draws come in blocks of one size, so that they do not depend on the count
MOST_DRAWS = 100  # for each region wanted
# The region itself, two other scales, and two other shapes of the same area.
VARIANTS = np.array([(1, 1), (0.8, 0.8), (1.25, 1.25), (0.5**0.5, 2**0.5), (2**0.5, 0.5**0.5)])


class Density:
    """Keypoints a pixel, in any region and against the cells of a 16 by 16 grid."""

    def __init__(self, points: Iterable[Floats], size: Size):
        self.size = width, height = size
        places = np.concatenate([np.empty((0, 2)), *points]).clip(0, np.subtract(size, 1e-6))
        x, y = places.astype(np.intp).T
        counts = np.zeros((height, width), np.float32)
        np.add.at(counts, (y, x), 1)
        self._sums = cv2.integral(counts, sdepth=cv2.CV_32F)  # exact up to 16 million points
        column, row = (places * GRID / size).astype(np.intp).T
        cells = np.bincount(row * GRID + column, minlength=GRID**2) / (width * height / GRID**2)
        self.mean, self.deviation = cells.mean(), cells.std()

    def chance(self, regions: Indices) -> Floats:
        """That of keeping each region, given in whole pixels."""
        if self.deviation <= 1e-9 * self.mean:
            return np.full(len(regions), 0.5)
        (x1, y1, x2, y2), sums = regions.T, self._sums
        inside = sums[y2, x2] - sums[y1, x2] - sums[y2, x1] + sums[y1, x1]
        return np.asarray(ndtr((inside / ((x2 - x1) * (y2 - y1)) - self.mean) / self.deviation))


def draw_regions(density: Density, count: int, seed: int) -> tuple[Floats, Floats]:
    """Exactly `count` regions in the order drawn, and the chance that each had."""
    random, size = np.random.default_rng(seed), np.array(density.size)
    least = np.minimum(SMALLEST, size)
    blocks: list[tuple[Indices, Floats, np.ndarray]] = []
    accepted = 0
    while accepted < count and len(blocks) * BLOCK < MOST_DRAWS * count:
        draws = random.random((BLOCK, 5))
        extent = least + (draws[:, :2] * (size - least + 1)).astype(np.intp)
        corner = (draws[:, 2:4] * (size - extent + 1)).astype(np.intp)
        regions = np.concatenate([corner, corner + extent], 1)
        chance = density.chance(regions)
        blocks.append((regions, chance, kept := draws[:, 4] < chance))
        accepted += int(kept.sum())
    regions, chance, kept = map(np.concatenate, zip(*blocks, strict=True))
    rows = np.flatnonzero(kept)[:count]
    if len(rows) < count:  # fill up with the likeliest of the rejected
        rows = np.append(rows, np.argsort(np.where(kept, 1, -chance))[: count - len(rows)])
    return regions[rows].astype(np.float64), chance[rows]


@dataclass(frozen=True)
class KDRP:
    """Without `methods`, its regions are unfiltered random ones."""

    methods: Sequence[str]
    variants: bool = False
    seed: int = 0

    def __call__(self, pixels: Pixels, count: int | None = None) -> Proposals:
        count, grey = count or COUNT, grey_of(pixels)
        points, size = find_keypoints(grey, self.methods), Photo(grey).size
        each = len(VARIANTS) if self.variants else 1
        regions, chance = draw_regions(Density(points.values(), size), -(-count // each), self.seed)
        if self.variants:
            varied = boxes.around(
                boxes.centres(regions)[:, None], boxes.sides(regions)[:, None] * VARIANTS
            )
            regions = boxes.intersection(varied.reshape(-1, 4), np.array([0.0, 0.0, *size]))
        found = Proposals(regions[:count], chance.repeat(each)[:count], keypoints=points)
        return found.resized(size, Photo(pixels).size)
