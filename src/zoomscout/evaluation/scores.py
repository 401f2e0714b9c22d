"""Every figure that `zoomscout eval` prints."""

import dataclasses
import logging
from collections.abc import Sequence
from typing import Any

import numpy as np

from zoomscout.datasets.dataset import Dataset
from zoomscout.detections import Detections
from zoomscout.detectors.selection import Selection
from zoomscout.errors import ZoomscoutError
from zoomscout.evaluation.accuracy import accuracy_of, tallies
from zoomscout.evaluation.coco_metrics import coco_figures, detection_cap
from zoomscout.evaluation.matching import match
from zoomscout.options import DEFAULT_MIN_SCORE, Metric

# VOC's spellings of COCO's classes, so that a stock detector can be scored on it.
SYNONYMS = {
    "aeroplane": "airplane",
    "diningtable": "dining table",
    "motorbike": "motorcycle",
    "pottedplant": "potted plant",
    "sofa": "couch",
    "tvmonitor": "tv",
}

log = logging.getLogger(__name__)


def evaluate(
    dataset: Dataset,
    results: Sequence[Detections],
    metric: Metric = "coco",
    iou: float = 0.5,
    min_score: float = DEFAULT_MIN_SCORE,
    top: int | None = None,
) -> dict[str, Any]:
    """Score one result a sample. Figures run from 0 to 1.

    `iou` is for VOC's AP and for accuracy, precision and recall. Those three count the boxes from
    `min_score` up, and with `top` only that many an image.
    """
    chosen = results = in_dataset_terms(given := results, dataset.classes)
    if top is not None:  # of all the model's classes
        chosen = in_dataset_terms([*map(Selection(min_score, top), given)], dataset.classes, False)
    outcomes = match(dataset.samples, results, iou)
    if not outcomes.totals:
        raise ZoomscoutError("nothing to score: every label is marked difficult or as a crowd")
    figures: dict[str, Any]
    if metric == "coco":
        figures, by_class = coco_figures(dataset.samples, results, dataset.classes)
        figures["max_detections"] = detection_cap(results)
    elif metric == "accuracy":
        counts, by_class = tallies(dataset.samples, chosen, min_score, iou), {}
        figures = dict(zip(("TP", "FP", "FN"), map(int, counts.sum(0)), strict=True))
        figures["accuracy"] = float(accuracy_of(counts.sum(0)))
        figures["accuracy_per_image"] = float(accuracy_of(counts).mean())
    else:
        points = 11 if metric == "voc07" else None
        by_class = {name: outcomes.average_precision(name, points) for name in outcomes.totals}
        figures = {"AP": float(np.mean(list(by_class.values())))}
    if top:
        outcomes, figures["top"] = match(dataset.samples, chosen, iou), top
    precision, recall = outcomes.precision_recall(min_score)
    return {
        "metric": metric,
        **figures,
        "precision": precision,
        "recall": recall,
        "min_score": min_score,
        "iou": iou,
        "images": len(dataset.samples),
        "objects": outcomes.totals.total(),
        "per_class": dict(sorted(by_class.items())),
    }


def class_key(name: str) -> str:
    folded = " ".join(name.casefold().replace("_", " ").split())
    return SYNONYMS.get(folded, folded)


def shared_classes(known: Sequence[str], labelled: Sequence[str]) -> list[str]:
    """Those of a model's classes that a data set labels."""
    keys = set(map(class_key, labelled))
    if shared := [name for name in known if class_key(name) in keys]:
        return shared
    raise ZoomscoutError(
        f"the model knows none of the data set's classes: {', '.join(labelled[:5])}"
    )


def only_classes(dataset: Dataset, classes: Sequence[str]) -> Dataset:
    wanted = set(classes)
    samples = [
        dataclasses.replace(sample, labels=[each for each in sample.labels if each.name in wanted])
        for sample in dataset.samples
    ]
    return dataclasses.replace(dataset, samples=samples, classes=list(classes))


def in_dataset_terms(
    results: Sequence[Detections], classes: Sequence[str], warn: bool = True
) -> list[Detections]:
    """Use the data set's spelling, and leave out classes that it does not label."""
    by_key = {class_key(name): name for name in classes}
    seen = {name for found in results for name in found.labels.tolist()}
    spelling = {name: name if name in classes else by_key.get(class_key(name), "") for name in seen}
    if warn and seen and not any(spelling.values()):
        log.warning(
            "No detected class (%s) is among the data set's (%s).",
            ", ".join(sorted(seen)[:5]),
            ", ".join(classes[:5]),
        )
    if all(name == spelt for name, spelt in spelling.items()):
        return list(results)
    renamed = (
        Detections(found.boxes, found.scores, [spelling[name] for name in found.labels.tolist()])
        for found in results
    )
    return [found[found.labels != ""] for found in renamed]
