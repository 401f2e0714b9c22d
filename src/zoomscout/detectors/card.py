"""What is needed to run a network as a detector, without the library that it came from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from zoomscout import boxes
from zoomscout.boxes import Floats, Pixels
from zoomscout.detections import Detections, concatenate
from zoomscout.detectors.base import Detector, match_classes
from zoomscout.detectors.framing import Framing
from zoomscout.search.looks import FULL_SCORE
from zoomscout.search.windows import Optics

# (candidates, classes) probabilities, and (candidates, 4) centre and size in 0..1 of the input.
Table = tuple[np.ndarray, np.ndarray]
Runtime = Callable[[list[Pixels]], list[Table]]

NO_CLASS = "N/A"  # gaps in COCO's numbering, and the background
# Scores trained by focal loss have a far higher noise level than a softmax with background.
SOFTMAX_FLOOR, FOCAL_FLOOR, YOLO_FLOOR = 0.001, 0.02, 0.001
YOLO_NMS, YOLO_CAPACITY = 0.7, 300  # Ultralytics' defaults
NMS_CANDIDATES = 5000  # bounds its time, which grows as the square


@dataclass(frozen=True)
class ModelCard:
    """`nms` is the IoU above which boxes of a class are one, for a network that repeats them."""

    names: Sequence[str]
    optics: Optics
    framing: Framing
    nms: float | None = None


def as_detector(card: ModelCard, runtime: Runtime, classes: Sequence[str] | None) -> Detector:
    names = np.array(card.names)
    real = tuple(name for name in card.names if name != NO_CLASS)
    columns = np.flatnonzero(np.isin(names, match_classes(classes, real) if classes else real))
    floor = card.optics.hint_floor

    def decode(probabilities: np.ndarray, shapes: Floats, crop: Pixels) -> Detections:
        live = ~(probabilities.max(axis=1) < floor)  # NaN stays, to be reported
        probabilities, shapes = probabilities[live], shapes[live]
        corners = card.framing.in_crop(boxes.around(shapes[:, :2], shapes[:, 2:].clip(min=0)), crop)
        # The best of the wanted classes: a boat that looks more like a bird is still a hint.
        wanted = probabilities[:, columns]
        found = Detections(corners, wanted.max(axis=1), names[columns[wanted.argmax(axis=1)]])
        # Other classes fill a look as well, so the search is shown the clear ones.
        best = Detections(corners, probabilities.max(axis=1), names[probabilities.argmax(axis=1)])
        others = best[(best.scores >= FULL_SCORE) & (best.scores > found.scores)]
        found = concatenate([found[~(found.scores < floor)], others[others.labels != NO_CLASS]])
        return _suppressed(found, card.nms, card.optics.capacity) if card.nms else found

    def predict(crops: list[Pixels]) -> list[Detections]:
        tables = runtime(list(map(card.framing, crops)))
        return [decode(*table, crop) for table, crop in zip(tables, crops, strict=True)]

    return Detector(predict, card.optics, real)


def table_of(corners: np.ndarray, scores: np.ndarray, classes: np.ndarray, count: int) -> Table:
    """From boxes in 0..1 that the network has already named, each as one of `count` classes."""
    probabilities = np.zeros((len(scores), count))
    probabilities[np.arange(len(scores)), classes.astype(int)] = scores
    return probabilities, np.hstack([boxes.centres(corners), boxes.sides(corners)])


def _suppressed(found: Detections, iou: float, most: int) -> Detections:
    if not np.isfinite(found.scores.sum() + found.boxes.sum()):
        return found  # to be reported
    found = found.best(NMS_CANDIDATES)
    _, classes = np.unique(found.labels, return_inverse=True)
    # OpenCV parts the classes by moving them along the axes, which needs boxes above zero.
    shapes = boxes.to_xywh(found.boxes - found.boxes.min(initial=0))
    kept = cv2.dnn.NMSBoxesBatched(shapes.tolist(), found.scores.tolist(), classes.tolist(), 0, iou)
    return found[np.asarray(kept, np.intp)[:most]]
