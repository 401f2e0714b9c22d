"""Both papers' analysis of models and proposers that were run on the same images."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from zoomscout.boxes import Floats
from zoomscout.datasets.dataset import Dataset, Sample
from zoomscout.detections import Detections
from zoomscout.evaluation.accuracy import accuracy_of, tallies
from zoomscout.evaluation.recall import SIZES, Covered, coverage_of, joined
from zoomscout.evaluation.scores import evaluate, in_dataset_terms
from zoomscout.evaluation.significance import Difference, paired, pooled_interval
from zoomscout.options import Metric

IOUS = [step / 20 for step in range(10, 20)]
COUNTS = 1, 2, 3, 5, 10, 20, 30, 50, 100, 200, 300, 500, 1000, 2000


@dataclass(frozen=True)
class Observation:
    """One image's outcome. A proposer has no detections, and a one-stage detector no proposals.

    `found` has the weak boxes too. `chosen` is the model's answer, and `by_count` its answers
    from fewer regions. `covered` and `proposed` are all that is kept of the proposals.
    """

    ms: float
    found: Detections | None = None
    chosen: Detections | None = None
    proposals: Floats | None = None
    anchors: int = 0
    proposer_ms: float | None = None
    by_count: dict[int, Detections] = field(default_factory=dict)
    covered: Covered | None = None
    proposed: int = 0

    def reduced(self, sample: Sample, count: int) -> "Observation":
        """With what the first `count` proposals cover, in place of thousands of boxes."""
        if self.proposals is None:
            return self
        covered = coverage_of([sample], [self.proposals[:count]])
        return replace(self, proposals=None, covered=covered, proposed=len(self.proposals))


@dataclass(frozen=True)
class Figures:
    """Times and counts are means over the images. Scores and recalls run from 0 to 1.

    The tests are of the first contender against this one: is it faster, and is it as accurate an
    image? `accuracy_interval` is that of the difference in pooled accuracy.
    """

    images: int
    ms: float
    time_test: Difference | None = None
    ap: float | None = None
    ap_by_class: dict[str, float] = field(default_factory=dict)
    accuracy: float | None = None
    accuracy_per_image: float | None = None
    accuracy_test: Difference | None = None
    accuracy_interval: tuple[float, float] | None = None
    accuracy_by_count: dict[int, float] = field(default_factory=dict)
    proposer_ms: float | None = None
    proposals: float | None = None
    anchors: float | None = None
    images_by_anchors: dict[int, int] = field(default_factory=dict)
    recall_by_iou: dict[float, float | None] = field(default_factory=dict)
    recall_by_count: dict[int, float] = field(default_factory=dict)
    recall_by_size: dict[str, float | None] = field(default_factory=dict)


def analyse(
    dataset: Dataset, seen: dict[str, list[Observation]], metric: Metric, count: int
) -> dict[str, Figures]:
    """The observations are reduced to the first `count` proposals of each image."""
    first, figures = next(iter(seen.values())), {}
    first_counts = _tallies(dataset, [each.chosen for each in first])
    for name, own in seen.items():
        fields: dict[str, Any] = {"images": len(own), "ms": _mean(each.ms for each in own)}
        if own is not first:
            times = (np.array([each.ms for each in run]) for run in (first, own))
            fields["time_test"] = paired(next(times), next(times), "less")
        if found := [each.found for each in own if each.found is not None]:
            scores = evaluate(dataset, found, "voc07" if metric == "accuracy" else metric)
            fields |= {"ap": scores["AP"], "ap_by_class": scores["per_class"]}
        if (counts := _tallies(dataset, [each.chosen for each in own])) is not None:
            fields |= _accuracy(dataset, own, counts)
            if own is not first and first_counts is not None:
                fields["accuracy_test"] = paired(accuracy_of(first_counts), accuracy_of(counts))
                fields["accuracy_interval"] = pooled_interval(first_counts, counts)
        figures[name] = Figures(**fields, **_proposals(own, count))
    return figures


def _tallies(dataset: Dataset, answers: Sequence[Detections | None]) -> Floats | None:
    """None unless there is an answer for every image."""
    given = [each for each in answers if each is not None]
    if len(given) < len(answers):
        return None
    return tallies(dataset.samples, in_dataset_terms(given, dataset.classes, warn=False), 0)


def _accuracy(dataset: Dataset, seen: list[Observation], counts: Floats) -> dict[str, Any]:
    fewer = {
        n: _tallies(dataset, [each.by_count.get(n) for each in seen]) for n in seen[0].by_count
    }
    return {
        "accuracy": float(accuracy_of(counts.sum(0))),
        "accuracy_per_image": float(accuracy_of(counts).mean()),
        "accuracy_by_count": {
            n: float(accuracy_of(each.sum(0))) for n, each in fewer.items() if each is not None
        },
    }


def _proposals(seen: list[Observation], count: int) -> dict[str, Any]:
    if not (parts := [each.covered for each in seen if each.covered]):
        return {}
    covered = joined(parts)
    counts = [*(each for each in COUNTS if each < count), count]
    anchors = [each.anchors for each in seen if each.anchors]
    return {
        "proposer_ms": _mean(each.proposer_ms or 0 for each in seen),
        "proposals": _mean(each.proposed for each in seen),
        "anchors": _mean(anchors) if anchors else None,
        "images_by_anchors": dict(sorted(Counter(anchors).items())),
        "recall_by_iou": {iou: covered.recall(iou) for iou in IOUS},
        "recall_by_count": {each: covered.recall_within(each) for each in counts},
        "recall_by_size": {size: covered.recall(size=size) for size in SIZES},
    }


def _mean(values: Iterable[float]) -> float:
    return float(np.mean(list(values)))
