"""Find the photos that a data set holds twice, perhaps resized or saved again."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from zoomscout.boxes import Indices
from zoomscout.sources.photo import read_thumbnail

SIDE = 12
ALIKE = 0.98  # correlation between thumbnails
MOST_COPIES = 4  # more pictures alike than this are a fixed camera's frames, not copies
ROWS_AT_ONCE = 1024


def originals(paths: Sequence[Path]) -> Indices:
    """For each photo, the index of its first copy, which may be itself."""
    thumbnails = np.array([read_thumbnail(path, SIDE) for path in paths], np.float32)
    thumbnails = thumbnails.reshape(len(paths), SIDE * SIDE, 3)
    vectors = (thumbnails - thumbnails.mean(1, keepdims=True)).reshape(len(paths), SIDE * SIDE * 3)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-6)
    first = np.arange(len(paths))
    for start in range(0, len(paths), ROWS_AT_ONCE):
        alike = vectors[start : start + ROWS_AT_ONCE] @ vectors.T >= ALIKE
        counts = alike.sum(1)
        for row in np.flatnonzero((counts > 1) & (counts <= MOST_COPIES)):
            first[start + row] = first[alike[row].argmax()]
    return first
