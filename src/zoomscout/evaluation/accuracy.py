"""The KDRP paper's measure, TP / (TP + FP + FN), and the choice of boxes that it scores."""

from collections.abc import Sequence

import numpy as np

from zoomscout import boxes
from zoomscout.boxes import Floats
from zoomscout.datasets.dataset import Sample
from zoomscout.detections import Detections
from zoomscout.evaluation.matching import overlap_with

THRESHOLDS = np.arange(1, 100) / 100


def tally(sample: Sample, found: Detections, cuts: Floats, iou: float = 0.5) -> Floats:
    """(cuts, 3): TP, FP and FN among the boxes that score each cut or more.

    From the best down, a box takes the free object of its class that it overlaps most, by more
    than `iou`. One that only a difficult object or a crowd explains counts neither way.
    """
    found = found[found.scores >= cuts.min()].best()
    crowd = np.array([label.crowd for label in sample.labels], dtype=bool)
    ignored = crowd | np.array([label.difficult for label in sample.labels], dtype=bool)
    names = np.array([label.name for label in sample.labels], dtype=np.str_)
    rows, labels = boxes.touching_pairs(found.boxes, sample.boxes)
    overlap = overlap_with(found.boxes[rows], sample.boxes[labels], crowd[labels])
    close = np.flatnonzero((overlap > iou) & (found.labels[rows] == names[labels]))
    right, excused = np.zeros((2, len(found)), dtype=bool)
    taken = ignored.copy()
    for pair in close[np.lexsort((-overlap[close], rows[close]))]:
        row, label = rows[pair], labels[pair]
        excused[row] |= ignored[label]
        if not (right[row] or taken[label]):
            right[row] = taken[label] = True
    kept = found.scores >= cuts[:, None]
    hits, wrong = (kept & right).sum(1), (kept & ~right & ~excused).sum(1)
    return np.stack([hits, wrong, (~ignored).sum() - hits], 1).astype(np.float64)


def tallies(
    samples: Sequence[Sample], results: Sequence[Detections], min_score: float, iou: float = 0.5
) -> Floats:
    """(images, 3)."""
    cut = np.array([min_score])
    return np.concatenate([tally(*pair, cut, iou) for pair in zip(samples, results, strict=True)])


def accuracy_of(counts: Floats) -> Floats:
    """Over the last axis. Nothing found where there was nothing is right."""
    total = counts.sum(-1)
    return np.where(total > 0, counts[..., 0] / np.maximum(total, 1), 1.0)
