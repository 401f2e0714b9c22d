"""Box geometry. A box is continuous (x1, y1, x2, y2); functions broadcast over leading axes."""

from collections.abc import Callable

import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
Pixels = NDArray[np.uint8]  # (height, width, 3), RGB
Region = tuple[int, int, int, int]  # a box of whole pixels
Size = tuple[int, int]  # (width, height)

OUTWARD: Floats = np.array([-1.0, -1.0, 1.0, 1.0])
FEW_PAIRS = 500_000  # to compare them all is quicker than to build a tree


def as_boxes(values: ArrayLike) -> Floats:
    """(N, 4), also when empty."""
    return np.asarray(values, dtype=np.float64).reshape(-1, 4)


def from_xywh(boxes: Floats) -> Floats:
    return np.concatenate([boxes[..., :2], boxes[..., :2] + boxes[..., 2:]], axis=-1)


def to_xywh(boxes: Floats) -> Floats:
    return np.concatenate([boxes[..., :2], sides(boxes)], axis=-1)


def around(middles: Floats, sizes: Floats) -> Floats:
    return np.concatenate([middles - sizes / 2, middles + sizes / 2], axis=-1)


def sides(boxes: Floats) -> Floats:
    """(width, height); zero where a box is inverted."""
    return np.maximum(boxes[..., 2:] - boxes[..., :2], 0)


def centres(boxes: Floats) -> Floats:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def area(boxes: Floats) -> Floats:
    return _span(boxes[..., 0], boxes[..., 2]) * _span(boxes[..., 1], boxes[..., 3])


def shared_area(a: Floats, b: Floats) -> Floats:
    """Edge by edge, which numpy does several times faster than rows of two."""
    width = _span(np.maximum(a[..., 0], b[..., 0]), np.minimum(a[..., 2], b[..., 2]))
    return width * _span(np.maximum(a[..., 1], b[..., 1]), np.minimum(a[..., 3], b[..., 3]))


def _span(start: Floats, end: Floats) -> Floats:
    return np.maximum(end - start, 0)


def intersection(a: Floats, b: Floats) -> Floats:
    """The shared box, which has no area if there is none."""
    return np.concatenate(
        [np.maximum(a[..., :2], b[..., :2]), np.minimum(a[..., 2:], b[..., 2:])], axis=-1
    )


def hull(a: Floats, b: Floats) -> Floats:
    return np.multiply(np.maximum(a * OUTWARD, b * OUTWARD), OUTWARD)


def iou(a: Floats, b: Floats) -> Floats:
    """Intersection over union; 0 for boxes without area."""
    shared = shared_area(a, b)
    return shared / np.maximum(area(a) + area(b) - shared, 1e-12)


def clearance(inner: Floats, outer: Floats) -> Floats:
    """How far each of the four edges of `inner` lies inside `outer`; negative if outside."""
    return (outer - inner) * OUTWARD


def touching_pairs(a: Floats, b: Floats) -> tuple[Indices, Indices]:
    """Every (i, j) where a[i] meets b[j], in time that follows the number of pairs."""
    if len(a) * len(b) > FEW_PAIRS:
        return pairs_with(b)(a)
    (left, top, right, bottom), (x1, y1, x2, y2) = a.T[..., None], b.T.copy()
    meet = (left <= x2) & (x1 <= right) & (top <= y2) & (y1 <= bottom)
    return np.divmod(np.flatnonzero(meet), max(len(b), 1))


def pairs_with(b: Floats) -> Callable[[Floats], tuple[Indices, Indices]]:
    """`touching_pairs` with one `b`, for asking many times."""
    tree = shapely.STRtree(_diagonals(b))
    return lambda a: tuple(tree.query(_diagonals(a)))


def _diagonals(boxes: Floats) -> NDArray[np.object_]:
    """A tree compares bounds alone, and a line is quicker to make than a rectangle."""
    return np.asarray(shapely.linestrings(boxes.reshape(-1, 2, 2)))


def finder_of(boxes: Floats) -> Callable[[Floats], Indices]:
    """Gives the rows that meet one box, for asking many times."""
    tree = shapely.STRtree(shapely.box(*boxes.T))
    return lambda box: np.sort(tree.query(shapely.box(*box)))


def covered_area(boxes: Floats) -> float:
    """The area of the union."""
    return float(shapely.union_all(shapely.box(*boxes.T)).area)
