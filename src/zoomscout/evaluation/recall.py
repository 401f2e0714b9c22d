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
    parts = []
    for sample, proposed in zip(samples, proposals, strict=True):
        counted = [not (label.difficult or label.crowd) for label in sample.labels]
        objects = sample.boxes[np.array(counted, dtype=bool)]
        rows, ranks = boxes.touching_pairs(objects, proposed)
        overlaps = boxes.iou(objects[rows], proposed[ranks])
        best, needed = np.zeros(len(objects)), np.full(len(objects), np.inf)
        np.maximum.at(best, rows, overlaps)
        np.minimum.at(needed, rows[overlaps >= HIT], ranks[overlaps >= HIT] + 1.0)
        parts.append(Covered(boxes.area(objects), best, needed))
    return joined(parts)


def joined(parts: Sequence[Covered]) -> Covered:
    columns = zip(*((part.areas, part.best, part.needed) for part in parts), strict=True)
    return Covered(*map(np.concatenate, columns))
