"""VOC's matching of detections to labels, and the AP, precision and recall that follow from it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from zoomscout import boxes
from zoomscout.boxes import Floats, Mask
from zoomscout.datasets.dataset import Sample
from zoomscout.detections import Detections, concatenate


@dataclass(frozen=True)
class Outcomes:
    """The detections that count, best first; which are `correct`; and the labels of each class."""

    found: Detections
    correct: Mask
    totals: Counter[str]

    def precision_recall(self, min_score: float) -> tuple[float, float]:
        reported = self.found.scores >= min_score
        correct = int(self.correct[reported].sum())
        return correct / max(int(reported.sum()), 1), correct / max(self.totals.total(), 1)

    def average_precision(self, name: str, points: int | None = None) -> float:
        """The mean of the best precision at each of `points` recalls, or else at every recall."""
        correct = self.correct[self.found.labels == name]
        hits = np.cumsum(correct)
        precision = np.append(hits / np.arange(1, len(hits) + 1), 0)
        best = np.maximum.accumulate(precision[::-1])[::-1]
        if points is None:
            return float(best[:-1][correct].sum() / self.totals[name])
        recall = hits / self.totals[name]
        return float(best[np.searchsorted(recall, np.linspace(0, 1, points))].mean())


def match(samples: Sequence[Sample], results: Sequence[Detections], iou: float = 0.5) -> Outcomes:
    return pool([match_image(*pair, iou) for pair in zip(samples, results, strict=True)])


def pool(parts: Sequence[Outcomes]) -> Outcomes:
    """Equal scores keep the order of the images and of their boxes."""
    found = concatenate(part.found for part in parts)
    order = np.argsort(-found.scores, kind="stable")
    totals: Counter[str] = Counter()
    for part in parts:
        totals.update(part.totals)
    return Outcomes(found[order], np.concatenate([part.correct for part in parts])[order], totals)


def match_image(sample: Sample, found: Detections, iou: float = 0.5) -> Outcomes:
    """A detection claims the label it overlaps most, and is wrong if a better one got there."""
    found = found.best()
    names = np.array([label.name for label in sample.labels], dtype=np.str_)
    crowd = np.array([label.crowd for label in sample.labels], dtype=bool)
    ignored = crowd | np.array([label.difficult for label in sample.labels], dtype=bool)
    truth = sample.boxes
    row, label = boxes.touching_pairs(found.boxes, truth)
    overlap = overlap_with(found.boxes[row], truth[label], crowd[label])
    close = (overlap >= iou) & (found.labels[row] == names[label])
    row, label, overlap = row[close], label[close], overlap[close]

    order = np.lexsort((label, -overlap, crowd[label], row))
    claimants, first = np.unique(row[order], return_index=True)
    claimed = label[order][first]
    correct, counted = np.zeros(len(found), dtype=bool), np.ones(len(found), dtype=bool)
    correct[claimants[np.unique(claimed, return_index=True)[1]]] = True
    counted[claimants[ignored[claimed]]] = False
    return Outcomes(found[counted], correct[counted], Counter(names[~ignored].tolist()))


def overlap_with(found: Floats, truth: Floats, crowd: Mask) -> Floats:
    inside = boxes.area(boxes.intersection(found, truth)) / np.maximum(boxes.area(found), 1e-12)
    return np.where(crowd, inside, boxes.iou(found, truth))
