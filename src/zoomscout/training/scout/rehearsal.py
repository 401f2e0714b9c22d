"""Search some held-out images by a new scout, to see what the detector makes of its windows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from zoomscout import boxes
from zoomscout.auto.scout import ScoutCard
from zoomscout.boxes import Floats, Indices
from zoomscout.cues.peaks import first_looks, search_peaks
from zoomscout.detections import Detections
from zoomscout.detectors.base import Detector
from zoomscout.detectors.eight_bit import Gauge, Ranges, exported_of, faster
from zoomscout.search.scan import Scan
from zoomscout.sources.photo import Photo
from zoomscout.training.scout.lessons import DOUBTFUL, Lesson

MOST_IMAGES, FEWEST_PAIRS = 20, 8
FEWER, OTHER = 0.04, 0.1  # about one borderline object; a share of the boxes
SAME_PLACE = 0.2  # IoU: the boxes are not yet corrected


@dataclass(frozen=True)
class Rehearsal:
    """As shares of the objects: those found `again`, however weakly, and strong boxes `in_all`.

    `offset` is the usual error of a box on a sheet, in input pixels. On an input so unlike a photo
    it can be several, which is much for a small object.
    """

    again: float
    in_all: float
    offset: tuple[float, float]
    ranges: Ranges = field(default_factory=dict)  # with which the detector ran in 8 bits


def in_fewest_bits(
    rehearsal: Callable[[Detector], Rehearsal], detector: Detector
) -> tuple[Rehearsal, Detector]:
    """In 8 bits if the detector then finds as many of the objects, and about as many boxes."""
    if not (exported := exported_of(detector)):
        return rehearsal(detector), detector
    gauge = Gauge(exported.runtime)
    usual = rehearsal(replace(detector, predict=exported.on_runtime(gauge)))
    coarse = rehearsal(candidate := faster(detector, gauge.ranges))
    if (
        coarse.again >= usual.again - FEWER
        and abs(coarse.in_all - usual.in_all) <= OTHER * usual.in_all
    ):
        return replace(coarse, ranges=gauge.ranges), candidate
    return usual, detector


def rehearse(
    card: ScoutCard,
    held_out: Sequence[Lesson],
    peaks: Sequence[Detections],
    scan_of: Callable[[Photo], Scan],
    detector: Detector,
) -> Rehearsal:
    again = strong = total = 0
    errors: list[Floats] = []
    pairs = [pair for pair in zip(held_out, peaks, strict=True) if pair[0].sure.any()]
    for lesson, its_peaks in pairs[:: -(-len(pairs) // MOST_IMAGES)]:
        with (scan := scan_of(lesson.photo())).seeing_by(detector):
            search_peaks(
                scan, first_looks(its_peaks, card.threshold, scan.layout, card.packed), card.packed
            )
        found, objects = scan.merged(min(DOUBTFUL, card.min_score)), lesson.objects.boxes
        again, total = again + len(_matched(objects, found)[0]), total + len(objects)
        strong += int((found.scores >= card.min_score).sum())
        for look in (each for each in list(scan.looks.values())[1:] if each.packed):
            rows, theirs = _matched(objects, look.found[look.found.scores >= DOUBTFUL])
            errors.extend(
                (boxes.centres(theirs) - boxes.centres(objects[rows])) * look.window.scale
            )
    across, down = (
        np.median(errors, axis=0).round(1).tolist() if len(errors) >= FEWEST_PAIRS else (0, 0)
    )
    return Rehearsal(again / total, strong / total, (across, down))


def _matched(objects: Floats, found: Detections) -> tuple[Indices, Floats]:
    """The objects that have a box, and the box that overlaps each most."""
    rows, columns = boxes.touching_pairs(objects, found.boxes)
    overlap = boxes.iou(objects[rows], found.boxes[columns])
    order = np.argsort(-overlap, kind="stable")[: (overlap >= SAME_PLACE).sum()]
    matched, first = np.unique(rows[order], return_index=True)
    return matched, found.boxes[columns[order[first]]]
