"""The output layouts of exported detectors. Each is told by its exact shape or names."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from zoomscout import boxes
from zoomscout.boxes import Size
from zoomscout.detectors.card import (
    FOCAL_FLOOR,
    SOFTMAX_FLOOR,
    YOLO_CAPACITY,
    YOLO_FLOOR,
    YOLO_NMS,
    Table,
    table_of,
)
from zoomscout.options import DEFAULT_MIN_SCORE

Outputs = Mapping[str, np.ndarray]  # of one image, without the batch's axis

STRIDES = 4, 8, 16, 32, 64
V5_ANCHORS, V5_NMS = 3, 0.45
ROUNDING = 0.01


class UnknownLayout(Exception):
    """The outputs are not of a known layout, or their values belie the one that they seem."""


@dataclass(frozen=True)
class OutputLayout:
    """`read` takes the outputs, the input's size and the number of classes."""

    read: Callable[[Outputs, Size, int], Table]
    capacity: int
    hint_floor: float
    letterboxed: bool = False
    nms: float | None = None


def recognise(outputs: Outputs, size: Size, classes: int, notes: Mapping[str, Any]) -> OutputLayout:
    """`notes` are the file's metadata."""
    if {"labels", "boxes", "scores"} == set(outputs):
        return OutputLayout(_named, len(outputs["scores"]), FOCAL_FLOOR)
    if {"logits", "pred_boxes"} <= set(outputs):
        queries, columns = outputs["logits"].shape
        if columns not in (classes, classes + 1):
            raise UnknownLayout
        return OutputLayout(_logits, queries, SOFTMAX_FLOOR if columns > classes else FOCAL_FLOOR)
    task = notes.get("task", "detect")
    more = task in ("segment", "pose")  # masks or keypoints follow each box's columns
    if _first(outputs).ndim != 2 or not (more or (task == "detect" and len(outputs) == 1)):
        raise UnknownLayout
    rows, columns = _first(outputs).shape
    if notes.get("head") == "RTDETRDecoder" and columns == 6:
        return OutputLayout(_ranked_queries, rows, FOCAL_FLOOR)
    if notes.get("author") == "Ultralytics" and columns == 4 + classes != 6:
        return OutputLayout(_queries, rows, FOCAL_FLOOR)  # its RT-DETR, before that was ranked
    if columns in _cells(size) and (rows == 4 + classes or (more and rows > 4 + classes)):
        return OutputLayout(_v8, YOLO_CAPACITY, YOLO_FLOOR, True, YOLO_NMS)
    if rows / V5_ANCHORS in _cells(size) and columns == 5 + classes:
        return OutputLayout(_v5, YOLO_CAPACITY, YOLO_FLOOR, True, V5_NMS)
    if rows not in _cells(size) and (columns == 6 or (more and columns > 6)):
        return OutputLayout(_end_to_end, rows, YOLO_FLOOR, True)
    raise UnknownLayout


def _v8(outputs: Outputs, size: Size, classes: int) -> Table:
    """(4 + classes, cells): centre and size in pixels, and each class's probability."""
    rows = _first(outputs).T
    return _probabilities(rows[:, 4 : 4 + classes]), _from_pixels(rows[:, :4], size)


def _v5(outputs: Outputs, size: Size, classes: int) -> Table:
    """(anchors, 5 + classes): the same, with the probability of any object in between."""
    rows = _first(outputs)
    scores = _probabilities(rows[:, 4:])
    return scores[:, :1] * scores[:, 1:], _from_pixels(rows[:, :4], size)


def _end_to_end(outputs: Outputs, size: Size, classes: int) -> Table:
    """(boxes, 6): corners in pixels, score and class."""
    rows = _first(outputs)
    return _listed(_from_pixels(rows[:, :4], size), rows[:, 4], rows[:, 5], classes)


def _queries(outputs: Outputs, size: Size, classes: int) -> Table:
    """(queries, 4 + classes): centre and size in 0..1, and each class's probability."""
    rows = _probabilities(_first(outputs))
    return rows[:, 4:], rows[:, :4]


def _ranked_queries(outputs: Outputs, size: Size, classes: int) -> Table:
    """(queries, 6): centre and size in 0..1, score and class."""
    rows = _first(outputs)
    return _listed(boxes.around(rows[:, :2], rows[:, 2:4]), rows[:, 4], rows[:, 5], classes)


def _named(outputs: Outputs, size: Size, classes: int) -> Table:
    corners = _from_pixels(outputs["boxes"], size)
    return _listed(corners, outputs["scores"], outputs["labels"], classes)


def _logits(outputs: Outputs, size: Size, classes: int) -> Table:
    logits = outputs["logits"].astype(np.float64)
    softmax = logits.shape[1] > classes  # the last is the background
    total = np.logaddexp.reduce(logits, 1, keepdims=True) if softmax else np.logaddexp(0, logits)
    return np.exp(logits - total)[:, :classes], outputs["pred_boxes"]


def _listed(corners: np.ndarray, scores: np.ndarray, labels: np.ndarray, classes: int) -> Table:
    if corners.shape != (*scores.shape, 4) or not np.isin(labels, range(classes)).all():
        raise UnknownLayout
    if (corners[:, 2:] < corners[:, :2])[scores >= DEFAULT_MIN_SCORE].any():
        raise UnknownLayout
    return table_of(corners, _probabilities(scores), labels, classes)


def _probabilities(scores: np.ndarray) -> np.ndarray:
    if scores.min(initial=0) < -ROUNDING or scores.max(initial=0) > 1 + ROUNDING:
        raise UnknownLayout
    return scores


def _from_pixels(values: np.ndarray, size: Size) -> np.ndarray:
    if values.shape[1:] != (4,) or 0 < values.max(initial=0) < 2:  # they are shares, not pixels
        raise UnknownLayout
    return np.asarray(values / np.tile(size, 2))


def _first(outputs: Outputs) -> np.ndarray:
    return next(iter(outputs.values()))


def _cells(size: Size) -> set[int]:
    """How many cells a YOLO can have on such an input, by the strides of its heads."""
    counts = [math.prod(math.ceil(side / stride) for side in size) for stride in STRIDES]
    return {sum(counts[first : last + 1]) for first, last in combinations(range(len(counts)), 2)}
