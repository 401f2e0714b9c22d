"""The KDRP paper's measure, TP / (TP + FP + FN), and the choice of boxes that it scores."""

from collections.abc import Sequence

import numpy as np

from zoomscout.boxes import Floats, Mask
from zoomscout.datasets.dataset import Sample
from zoomscout.detections import Detections
from zoomscout.evaluation.pairs import Pairs

THRESHOLDS = np.arange(1, 100) / 100


def tally(sample: Sample, found: Detections, cuts: Floats, iou: float = 0.5) -> Floats:
    """(cuts, 3): TP, FP and FN among the boxes that score each cut or more."""
    pairs = Pairs([sample], [found[found.scores >= cuts.min()]], iou)
    kept = pairs.found.scores >= cuts[:, None]
    hits, wrong = ((kept & rows).sum(1) for rows in _right_and_wrong(pairs, iou))
    return np.stack([hits, wrong, (~pairs.ignored).sum() - hits], 1).astype(np.float64)


def tallies(
    samples: Sequence[Sample], results: Sequence[Detections], min_score: float, iou: float = 0.5
) -> Floats:
    """(images, 3)."""
    pairs, count = Pairs(samples, results, iou), len(samples)
    kept = pairs.found.scores >= min_score
    hits, wrong = (
        np.bincount(pairs.found_in[kept & rows], minlength=count)
        for rows in _right_and_wrong(pairs, iou)
    )
    objects = np.bincount(pairs.labelled_in[~pairs.ignored], minlength=count)
    return np.stack([hits, wrong, objects - hits], 1).astype(np.float64)


def _right_and_wrong(pairs: Pairs, iou: float) -> tuple[Mask, Mask]:
    """From the best down, a box takes the free object of its class that it overlaps most, by more
    than `iou`. One that only a difficult object or a crowd explains counts neither way.
    """
    order = np.lexsort((pairs.label, -pairs.overlap, pairs.row))
    order = order[pairs.overlap[order] > iou]
    ignored = pairs.ignored[pairs.label[order]]
    right, excused = np.zeros((2, len(pairs.found)), dtype=bool)
    right[pairs.row[pairs.greedy(order[~ignored])]] = True
    excused[pairs.row[order[ignored]]] = True
    return right, ~right & ~excused


def accuracy_of(counts: Floats) -> Floats:
    """Over the last axis. Nothing found where there was nothing is right."""
    total = counts.sum(-1)
    return np.where(total > 0, counts[..., 0] / np.maximum(total, 1), 1.0)
