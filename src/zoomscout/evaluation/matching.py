"""VOC's matching of detections to labels, and the AP, precision and recall that follow from it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from zoomscout.boxes import Floats, Mask
from zoomscout.datasets.dataset import Sample
from zoomscout.detections import Detections, concatenate
from zoomscout.evaluation.pairs import Pairs, is_first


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
        return average_precision(correct, self.totals[name], points)


def average_precision(correct: Mask, objects: int, points: int | None) -> float:
    hits = np.cumsum(correct)
    precision = np.append(hits / np.arange(1, len(hits) + 1), 0)
    best: Floats = np.maximum.accumulate(precision[::-1])[::-1]
    if points is None:
        return float(best[:-1][correct].sum() / objects)
    return float(best[np.searchsorted(hits / objects, np.linspace(0, 1, points))].mean())


def match(samples: Sequence[Sample], results: Sequence[Detections], iou: float = 0.5) -> Outcomes:
    """A detection claims the label it overlaps most, and is wrong if a better one got there."""
    pairs = Pairs(samples, results, iou)
    order = np.lexsort((pairs.label, -pairs.overlap, pairs.crowd[pairs.label], pairs.row))
    claims = order[is_first(pairs.row[order])]
    claimants, claimed = pairs.row[claims], pairs.label[claims]
    correct, counted = np.zeros(len(pairs.found), bool), np.ones(len(pairs.found), bool)
    correct[claimants[is_first(claimed)]] = True
    counted[claimants[pairs.ignored[claimed]]] = False
    totals = Counter(pairs.names[~pairs.ignored].tolist())
    return Outcomes(pairs.found[counted], correct[counted], totals)


def pool(parts: Sequence[Outcomes]) -> Outcomes:
    """Equal scores keep the order of the images and of their boxes."""
    found = concatenate(part.found for part in parts)
    order = np.argsort(-found.scores, kind="stable")
    totals: Counter[str] = Counter()
    for part in parts:
        totals.update(part.totals)
    return Outcomes(found[order], np.concatenate([part.correct for part in parts])[order], totals)
