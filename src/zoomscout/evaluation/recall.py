"""How well proposals cover the labelled objects, whatever their class."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from zoomscout import boxes
from zoomscout.boxes import Floats
from zoomscout.datasets.dataset import Sample

HIT = 0.5
SIZES = {"small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, math.inf)}


@dataclass(frozen=True)
class Covered:
    """For each object: its area, its best IoU, and how many proposals it takes to reach IoU 0.5."""

    areas: Floats
    best: Floats
    needed: Floats

    def recall(self, iou: float = HIT, size: str | None = None) -> float | None:
        low, high = SIZES[size] if size else (0, math.inf)
        chosen = self.best[(low <= self.areas) & (self.areas < high)]
        return float((chosen >= iou).mean()) if len(chosen) else None

    def recall_within(self, count: int) -> float:
        return float((self.needed <= count).sum() / max(len(self.needed), 1))


def coverage_of(samples: Sequence[Sample], proposals: Sequence[Floats]) -> Covered:
    """Difficult objects and crowds do not count."""
    columns = []
    for sample, proposed in zip(samples, proposals, strict=True):
        counted = [not (label.difficult or label.crowd) for label in sample.labels]
        objects = sample.boxes[np.array(counted, dtype=bool)]
        overlaps = boxes.iou(objects[:, None], proposed)
        ranks = np.where(overlaps >= HIT, np.arange(1, len(proposed) + 1), np.inf)
        columns.append(
            [boxes.area(objects), overlaps.max(1, initial=0), ranks.min(1, initial=np.inf)]
        )
    return Covered(*map(np.concatenate, zip(*columns, strict=True)))
