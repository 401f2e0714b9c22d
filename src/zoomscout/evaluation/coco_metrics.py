"""COCO's twelve figures. They equal pycocotools', which compares every box with every label."""

from collections.abc import Iterator, Sequence

import numpy as np

from zoomscout import boxes
from zoomscout.boxes import Floats, Indices, Mask
from zoomscout.datasets.dataset import Sample
from zoomscout.detections import Detections, class_ids
from zoomscout.evaluation.matching import average_precision
from zoomscout.evaluation.pairs import Pairs

USUAL_CAP = 100
IOUS = np.linspace(0.5, 0.95, 10)
AREAS = {"": (0, np.inf), "s": (0, 32**2), "m": (32**2, 96**2), "l": (96**2, np.inf)}
CAPS = 1, 10, USUAL_CAP, np.inf


def detection_cap(results: Sequence[Detections]) -> int:
    """COCO's 100 boxes a class and image, lifted where that would drop any."""
    many = (found.labels for found in results if len(found) > USUAL_CAP)
    return max([USUAL_CAP, *(int(np.unique(x, return_counts=True)[1].max()) for x in many)])


def coco_figures(
    samples: Sequence[Sample], results: Sequence[Detections], classes: Sequence[str]
) -> tuple[dict[str, float | None], dict[str, float]]:
    """The summary, with None for a size that has no labels, and each labelled class's AP."""
    # Equal scores are ranked by image, which for COCO means by id.
    order = sorted(range(len(samples)), key=lambda index: (samples[index].id or "").zfill(20))
    pairs = Pairs([samples[i] for i in order], [results[i] for i in order], IOUS[0])
    tables = dict(zip(AREAS, _tables(pairs, classes), strict=True))
    whole = tables[""]
    parts = {"AP": whole[..., 0], "AP50": whole[0, :, 0], "AP75": whole[5, :, 0]}
    parts |= {f"AP{size}": tables[size][..., 0] for size in "sml"}
    parts |= {f"AR{cap}": whole[..., column] for column, cap in enumerate(CAPS[:-1], 1)}
    parts |= {f"AR{size}": tables[size][..., -1] for size in "sml"}
    by_class = {name: _mean(whole[:, index, 0]) for index, name in enumerate(classes)}
    return (
        {name: _mean(values) for name, values in parts.items()},
        {name: value for name, value in by_class.items() if value is not None},
    )


def _tables(pairs: Pairs, classes: Sequence[str]) -> Iterator[Floats]:
    """For each range of areas, (IoU, class, AP and then recall at each cap); -1 without labels."""
    found_as, labelled_as = class_ids(pairs.found.labels, classes), class_ids(pairs.names, classes)
    ranks = _ranks(pairs.found_in * len(classes) + found_as)
    rows_of = np.split(
        np.argsort(found_as, kind="stable"), np.bincount(found_as, minlength=len(classes)).cumsum()
    )
    stated = np.array([label.area for label in pairs.labels], float)
    areas = np.where(np.isnan(stated), boxes.area(pairs.truth), stated)
    found_areas = boxes.area(pairs.found.boxes)
    for low, high in AREAS.values():
        ignored = pairs.ignored | (areas < low) | (areas > high)
        objects = np.bincount(labelled_as[~ignored], minlength=len(classes))
        in_range = (low <= found_areas) & (found_areas <= high)
        table = np.full((len(IOUS), len(classes), 1 + len(CAPS)), -1.0)
        for line, (correct, excused) in zip(table, _matches(pairs, ignored), strict=True):
            counted = correct | (in_range & ~excused)
            for index in np.flatnonzero(objects):
                rows = rows_of[index][counted[rows_of[index]]]
                line[index, 0] = average_precision(correct[rows], objects[index], 101)
                line[index, 1:] = (ranks[rows[correct[rows]], None] < CAPS).sum(0) / objects[index]
        yield table


def _matches(pairs: Pairs, ignored: Mask) -> Iterator[tuple[Mask, Mask]]:
    """At each IoU, the detections that took a label that counts, and those that took another."""
    order = np.lexsort((-pairs.label, -pairs.overlap, ignored[pairs.label], pairs.row))
    for iou in IOUS:
        chosen = pairs.greedy(order[pairs.overlap[order] >= iou])
        correct, excused = np.zeros((2, len(pairs.found)), bool)
        excused[pairs.row[chosen]] = ignored[pairs.label[chosen]]
        correct[pairs.row[chosen]] = ~ignored[pairs.label[chosen]]
        yield correct, excused


def _ranks(groups: Indices) -> Indices:
    """How many earlier rows each row's group has."""
    order = np.argsort(groups, kind="stable")
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return ranks


def _mean(values: Floats) -> float | None:
    defined = values[values > -1]
    return float(defined.mean()) if defined.size else None
