"""COCO's twelve figures, computed by pycocotools."""

import contextlib
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from zoomscout import boxes
from zoomscout.datasets.dataset import Sample
from zoomscout.detections import Detections

USUAL_CAP = 100


def detection_cap(results: Sequence[Detections]) -> int:
    """COCO's 100 boxes a class and image, lifted where that would drop any."""
    counts = (np.unique(found.labels, return_counts=True)[1].max(initial=0) for found in results)
    return max(USUAL_CAP, *map(int, counts))


def coco_figures(
    samples: Sequence[Sample], results: Sequence[Detections], classes: Sequence[str], cap: int
) -> tuple[dict[str, float | None], dict[str, float]]:
    """The summary, with None for a size that has no labels, and each labelled class's AP."""
    # Equal scores are ranked by image, which for COCO means by id.
    order = sorted(range(len(samples)), key=lambda index: (samples[index].id or "").zfill(20))
    scorer = coco_scorer([samples[i] for i in order], [results[i] for i in order], classes, cap)
    precision = scorer.eval["precision"][..., -1]  # (IoU, recall, class, size)
    recall = scorer.eval["recall"]  # (IoU, class, size, cap)
    sizes = list(enumerate("sml", 1))
    parts = {"AP": precision[..., 0], "AP50": precision[0, ..., 0], "AP75": precision[5, ..., 0]}
    parts |= {f"AP{size}": precision[..., index] for index, size in sizes}
    parts |= {f"AR{most}": recall[..., 0, index] for index, most in enumerate((1, 10, USUAL_CAP))}
    parts |= {f"AR{size}": recall[..., index, -1] for index, size in sizes}
    by_class = {name: _mean(precision[:, :, index, 0]) for index, name in enumerate(classes)}
    return (
        {name: _mean(values) for name, values in parts.items()},
        {name: value for name, value in by_class.items() if value is not None},
    )


def coco_scorer(
    samples: Sequence[Sample], results: Sequence[Detections], classes: Sequence[str], cap: int
) -> Any:
    """A finished COCOeval, whose image and category ids are places in `samples` and `classes`."""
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


def _mean(values: np.ndarray) -> float | None:
    defined = values[values > -1]
    return float(defined.mean()) if defined.size else None
