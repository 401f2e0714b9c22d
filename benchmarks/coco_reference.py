"""Scoring by pycocotools, the reference for COCO's figures."""

import contextlib
import io
from collections.abc import Sequence
from typing import Any

from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from zoomscout import Detections, boxes
from zoomscout.datasets.dataset import Sample
from zoomscout.evaluation.coco_metrics import USUAL_CAP


def coco_scorer(
    samples: Sequence[Sample], results: Sequence[Detections], classes: Sequence[str], cap: int
) -> Any:
    """A finished COCOeval, whose ids are places in `samples` and `classes`."""
    ids = {name: number for number, name in enumerate(classes)}
    truth, predicted = [], []
    for image, (sample, found) in enumerate(zip(samples, results, strict=True)):
        for label, box in zip(sample.labels, boxes.to_xywh(sample.boxes).tolist(), strict=True):
            # pycocotools ignores a label whose area is outside every size range.
            area = -1 if label.difficult else label.area
            truth.append(_entry(image, ids[label.name], box, area) | {"iscrowd": label.crowd})
        columns = found.labels.tolist(), boxes.to_xywh(found.boxes).tolist(), found.scores.tolist()
        for name, box, score in zip(*columns, strict=True):
            predicted.append(_entry(image, ids[name], box, None) | {"score": score})

    with contextlib.redirect_stdout(io.StringIO()):
        indexes = (_index(entries, len(samples), len(ids)) for entries in (truth, predicted))
        scorer = COCOeval(*indexes, "bbox")
        scorer.params.maxDets = sorted({1, 10, USUAL_CAP, cap})
        scorer.evaluate()
        scorer.accumulate()
    return scorer


def _entry(image: int, category: int, box: list[float], area: float | None) -> dict[str, Any]:
    area = box[2] * box[3] if area is None else area
    return {"image_id": image, "category_id": category, "bbox": box, "area": area, "iscrowd": 0}


def _index(entries: list[dict[str, Any]], images: int, classes: int) -> Any:
    index = COCO()
    index.dataset = {
        "images": [{"id": number} for number in range(images)],
        "categories": [{"id": number} for number in range(classes)],
        # From 1, as pycocotools takes a match with id 0 for no match.
        "annotations": [entry | {"id": number} for number, entry in enumerate(entries, 1)],
    }
    index.createIndex()
    return index
