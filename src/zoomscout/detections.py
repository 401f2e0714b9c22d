"""The one shape that every detector's output takes."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from zoomscout.boxes import Floats, Indices, Mask, as_boxes
from zoomscout.errors import ZoomscoutError


class Detections:
    """Equally long columns: `boxes` (N, 4) as x1, y1, x2, y2; `scores` (N,); `labels` (N,) names.

    A detector gives boxes in its crop's pixels; everywhere else they are in the image's.
    """

    def __init__(self, boxes: ArrayLike = (), scores: ArrayLike = (), labels: ArrayLike = ()):
        self.boxes: Floats = as_boxes(boxes)
        self.scores: Floats = np.asarray(scores, dtype=np.float64).reshape(-1)
        self.labels: NDArray[np.str_] = np.asarray(labels, dtype=np.str_).reshape(-1)
        if not len(self.boxes) == len(self.scores) == len(self.labels):
            raise ValueError(
                f"{len(self.boxes)} boxes, {len(self.scores)} scores and {len(self.labels)} "
                "labels: Detections needs as many of each"
            )

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: int | slice | Indices | Mask) -> "Detections":
        return Detections(self.boxes[rows], self.scores[rows], self.labels[rows])

    def best(self, count: int | None = None) -> "Detections":
        """By falling score. Equal scores keep their order."""
        return self[np.argsort(-self.scores, kind="stable")[:count]]

    def fault(self) -> str | None:
        """Why these cannot be anything's boxes, if they cannot."""
        if not (np.isfinite(self.boxes).all() and np.isfinite(self.scores).all()):
            return "NaN or infinite boxes or scores"
        if (self.boxes[:, 2:] < self.boxes[:, :2]).any():
            return "inverted boxes: use x1, y1, x2, y2"
        return None

    def __repr__(self) -> str:
        names, counts = np.unique(self.labels, return_counts=True)
        listed = ", ".join(f"{count} {name}" for name, count in zip(names, counts, strict=True))
        return f"{type(self).__name__}({listed})"


def concatenate(parts: Iterable[Detections]) -> Detections:
    parts = [Detections(), *parts]
    return Detections(
        np.concatenate([part.boxes for part in parts]),
        np.concatenate([part.scores for part in parts]),
        np.concatenate([part.labels for part in parts]),
    )


def class_ids(labels: NDArray[np.str_], names: Sequence[str]) -> Indices:
    """Each label's first place in `names`."""
    places = {name: place for place, name in reversed(list(enumerate(names)))}
    try:
        return np.array([places[label] for label in labels.tolist()], np.intp)
    except KeyError as error:
        raise ZoomscoutError(f"the class {error} is not among the {len(names)} names") from error
