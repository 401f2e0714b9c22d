"""Find the photos that a data set holds twice, perhaps resized or saved again."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from zoomscout.boxes import Indices
from zoomscout.sources.photo import read_thumbnail

SIDE = 12
ALIKE = 0.98  # correlation between thumbnails
MOST_COPIES = 4  # more pictures alike than this are a fixed camera's frames, not copies
RUN, SORTINGS, BITS = 512, 16, 24


def originals(paths: Sequence[Path]) -> Indices:
    """For each photo, the index of its first copy, which may be itself."""
    thumbnails = np.array([read_thumbnail(path, SIDE) for path in paths], np.float32)
    return first_alike(thumbnails.reshape(len(paths), SIDE * SIDE, 3))


def first_alike(thumbnails: np.ndarray) -> Indices:
    """Of (photos, pixels, colours)."""
    count, pixels, colours = thumbnails.shape
    vectors = (thumbnails - thumbnails.mean(1, keepdims=True)).reshape(count, pixels * colours)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-6)
    copies: dict[int, set[int]] = defaultdict(set)
    sizes = np.zeros(count, int)
    for rows in _neighbourhoods(vectors):
        alike = vectors[rows] @ vectors[rows].T >= ALIKE
        for at in np.flatnonzero((alike.sum(1) > 1) & (sizes[rows] <= MOST_COPIES)):
            copies[rows[at]].update(rows[alike[at]][: MOST_COPIES + 1].tolist())
            sizes[rows[at]] = len(copies[rows[at]])
    first = np.arange(count)
    for row in np.flatnonzero((sizes > 1) & (sizes <= MOST_COPIES)).tolist():
        first[row] = first[min(copies[row])]
    return first


def _neighbourhoods(vectors: np.ndarray) -> Iterator[Indices]:
    """Runs of an order in which like vectors lie close, as all pairs would be too many.

    The order is by the side of some random planes on which each lies. Another is drawn each time.
    """
    random = np.random.default_rng(0)
    for _ in range(SORTINGS):
        planes = random.standard_normal((vectors.shape[1], BITS), np.float32)
        order = np.lexsort((vectors @ planes > 0).T)
        yield from (order[start : start + RUN] for start in range(0, len(order), RUN))
