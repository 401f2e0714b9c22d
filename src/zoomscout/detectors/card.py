"""What is needed to run a Hugging Face detector without importing transformers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from zoomscout import boxes
from zoomscout.boxes import Floats, Pixels, Size
from zoomscout.detections import Detections, concatenate
from zoomscout.detectors.base import Detector, match_classes
from zoomscout.search.looks import FULL_SCORE
from zoomscout.search.windows import Optics

# For each crop: (queries, classes) probabilities, and (queries, 4) centre and size in 0..1.
Runtime = Callable[[list[Pixels]], list[tuple[Floats, Floats]]]

# Scores trained by focal loss have a far higher noise level than a softmax with background.
HINT_FLOORS = {True: 0.001, False: 0.02}


@dataclass(frozen=True)
class ModelCard:
    """`fixed_size` is (width, height) for a model that takes no other. See Optics for `effort`."""

    names: Sequence[str]
    softmax: bool
    queries: int
    side: int
    long_side: int
    fixed_size: Size | None
    effort: float


def as_detector(card: ModelCard, runtime: Runtime, classes: Sequence[str] | None) -> Detector:
    names = np.array(card.names)
    real = tuple(name for name in card.names if name != "N/A")  # gaps in COCO's numbering
    columns = np.flatnonzero(np.isin(names, match_classes(classes, real) if classes else real))
    floor = HINT_FLOORS[card.softmax]

    def decode(probabilities: Floats, shapes: Floats, crop: Pixels) -> Detections:
        # The best of the wanted classes: a boat that looks more like a bird is still a hint.
        wanted = probabilities[:, columns]
        shapes = shapes * np.tile(crop.shape[1::-1], 2)
        corners = boxes.around(shapes[:, :2], shapes[:, 2:].clip(min=0))
        found = Detections(corners, wanted.max(axis=1), names[columns[wanted.argmax(axis=1)]])
        # Other classes fill a look as well, so the search is shown the clear ones.
        best = Detections(corners, probabilities.max(axis=1), names[probabilities.argmax(axis=1)])
        others = best[(best.scores >= FULL_SCORE) & (best.scores > found.scores)]
        found = found[~(found.scores < floor)]  # NaN stays, to be reported
        return concatenate([found, others[others.labels != "N/A"]])

    def predict(crops: list[Pixels]) -> list[Detections]:
        inputs = crops
        if card.fixed_size:
            inputs = [np.asarray(cv2.resize(crop, card.fixed_size), np.uint8) for crop in crops]
        return [decode(*output, crop) for output, crop in zip(runtime(inputs), crops, strict=True)]

    optics = Optics(
        card.side, card.long_side, not card.fixed_size, card.queries, floor, effort=card.effort
    )
    return Detector(predict, optics, real)
