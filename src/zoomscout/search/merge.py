"""Turn many overlapping looks, at several scales, into one box an object."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from zoomscout import boxes
from zoomscout.boxes import Floats, Indices, Mask, Size
from zoomscout.detections import Detections, concatenate
from zoomscout.search.looks import CLEAR_SIDE, EDGE, Look, interiors, shown_whole
from zoomscout.search.windows import CLOSER

SAME_OBJECT = 0.5  # IoU between looks
SAME_IN_ONE_LOOK = 0.65  # stricter, as the detector itself told the two apart
SAME_UNDER_TWO_NAMES = 0.8
PART_OF = 0.6  # share of the smaller box
OVERRULED = 0.3  # the score that a box keeps when a better view of its place disagrees
OVERRULED_CERTAIN = 0.9  # what a score of 1 keeps, if the box was whole
SECOND_HAND, STILL_CUT = 0.9, 0.5  # handicaps in rank: a box seen whole and well goes first
GATHERED = 0.05  # a piece too weak to report can still complete a strong one


@dataclass
class _Sightings:
    """Every box of every look. `cut` (N, 4) marks the edges that a window cut off."""

    found: Detections
    look: Indices
    cut: Mask
    overruled: Mask
    stitched: Mask


def merge(looks: Sequence[Look], size: Size, min_score: float) -> Detections:
    """The objects that score `min_score` or more, best first."""
    sightings = _gather(looks, size, min(min_score, GATHERED))
    _stitch(sightings, boxes.as_boxes([look.window.region for look in looks]))
    found, is_cut = sightings.found, sightings.cut.any(axis=1)
    # A closer look can lack the context that a coarser one had, so near-certainty survives it.
    doubt = np.maximum(OVERRULED, OVERRULED_CERTAIN * found.scores.clip(0, 1) ** 6 * ~is_cut)
    found.scores *= np.where(sightings.overruled, doubt, 1.0)
    kept = _suppress(sightings)
    kept = kept[found.scores[kept] >= min_score]
    return found[kept[np.argsort(-found.scores[kept], kind="stable")]]


def _gather(looks: Sequence[Look], size: Size, min_score: float) -> _Sightings:
    found, windows = concatenate(look.found for look in looks), [look.window for look in looks]
    source = np.repeat(np.arange(len(looks)), [len(look.found) for look in looks])
    found, source = found[strong := found.scores >= min_score], source[strong]
    scale = np.array([window.scale for window in windows])[source]
    cut = boxes.clearance(found.boxes, interiors(windows, size)[source]) < 0
    is_cut = cut.any(axis=1)
    small = (longest := boxes.sides(found.boxes).max(axis=1)) * scale < CLEAR_SIDE

    # A piece yields to any like view that sees past the cut; a small box only to a closer one.
    past_cut = found.boxes + cut * boxes.OUTWARD * (EDGE / scale[:, None])
    better = np.where(is_cut, scale / CLOSER, np.where(small, scale * CLOSER, np.inf))
    witnesses = [look.window for look in looks if not look.full]
    overruled = shown_whole(past_cut, better, witnesses, size)
    if (packed := np.array([look.packed for look in looks], bool)[source]).any():
        # A box on a sheet also yields to a look with context, unless it overrules that look itself.
        alone = [look.window for look in looks if not (look.full or look.packed)]
        enough = np.minimum(1.001 * scale / CLOSER, CLEAR_SIDE / longest.clip(min=1))
        overruled |= shown_whole(past_cut, np.where(packed, enough, np.inf), alone, size)
    return _Sightings(found, source, cut, overruled, np.zeros(len(found), dtype=bool))


def _stitch(sightings: _Sightings, regions: Floats) -> None:
    """Grow each piece to the whole object, joining pieces that agree where their looks overlap."""
    found = sightings.found
    pieces = np.flatnonzero(sightings.cut.any(axis=1) & ~sightings.overruled)
    if len(pieces) < 2:
        return
    first, second = boxes.touching_pairs(found.boxes[pieces], found.boxes[pieces])
    a, b = pieces[first], pieces[second]
    shared = boxes.intersection(regions[sightings.look[a]], regions[sightings.look[b]])
    agreement = boxes.iou(
        boxes.intersection(found.boxes[a], shared), boxes.intersection(found.boxes[b], shared)
    )
    needed = np.where(found.labels[a] == found.labels[b], SAME_OBJECT, SAME_UNDER_TWO_NAMES)
    joined = (agreement >= needed) & (sightings.look[a] != sightings.look[b])
    if not joined.any():
        return
    group = _connected(len(pieces), first[joined], second[joined])
    reach, cut = found.boxes[pieces] * boxes.OUTWARD, sightings.cut[pieces]
    furthest = np.full((len(pieces), 4), -np.inf)
    np.maximum.at(furthest, group, reach)
    cut_at_end = np.ones((len(pieces), 4), dtype=bool)
    np.logical_and.at(cut_at_end, group, cut | (reach < furthest[group] - EDGE))
    found.boxes[pieces] = furthest[group] * boxes.OUTWARD
    sightings.cut[pieces] = cut_at_end[group]
    sightings.stitched[a[joined]] = True


def _connected(count: int, first: Indices, second: Indices) -> Indices:
    """Each node's lowest connected node, given every edge in both directions."""
    group = np.arange(count)
    while (group[first] != group[second]).any():
        np.minimum.at(group, first, group[second])
        group = group[group]
    return group


def _suppress(sightings: _Sightings) -> Indices:
    """Greedy suppression: the rows that no better, kept row duplicates."""
    found = sightings.found
    second_hand = sightings.stitched | sightings.overruled
    handicap = np.select([sightings.cut.any(axis=1), second_hand], [STILL_CUT, SECOND_HAND], 1)
    order = np.argsort(-found.scores * handicap, kind="stable")
    ranked, kept = found.boxes[order], bytearray([True]) * len(order)
    areas, is_kept = boxes.area(ranked), np.frombuffer(kept, bool)
    for better, worse in _rivals(ranked, is_kept):
        # Every rule needs half of the smaller box to be shared, which rules out most neighbours.
        shared = boxes.shared_area(ranked[better], ranked[worse])
        close = shared >= SAME_OBJECT * np.minimum(areas[better], areas[worse])
        if close.any():
            better, worse = better[close], worse[close]
            same = _same_object(sightings, order[better], order[worse])
            for winner, loser in zip(better[same].tolist(), worse[same].tolist(), strict=True):
                if kept[winner]:
                    kept[loser] = False
    return np.compress(is_kept, order)


def _rivals(ranked: Floats, kept: Mask) -> Iterator[tuple[Indices, Indices]]:
    """Touching (better, worse) rows, by the better, in rounds that double.

    A row that is no longer `kept` seeks no rivals, so a pile on one object is not quadratic.
    """
    start, end = 0, boxes.FEW_PAIRS // max(len(ranked), 1) + 1
    at_once = end >= len(ranked)
    touching = partial(boxes.touching_pairs, b=ranked) if at_once else boxes.pairs_with(ranked)
    while start < len(ranked):
        rows = start + np.flatnonzero(kept[start:end])
        asked, worse = touching(ranked[rows])
        forward = rows[asked] < worse
        yield rows[asked[forward]], worse[forward]
        start, end = end, 2 * end


def _same_object(sightings: _Sightings, better: Indices, worse: Indices) -> Mask:
    found, look = sightings.found, sightings.look
    a, b = found.boxes[better], found.boxes[worse]
    overlap = boxes.iou(a, b)
    one_class = found.labels[better] == found.labels[worse]
    one_look = look[better] == look[worse]

    # Of another look's boxes only the nearest is this object: the rest are its neighbours.
    _, pairing = np.unique(better * (look.max(initial=0) + 1) + look[worse], return_inverse=True)
    nearest = np.zeros(len(better))
    np.maximum.at(nearest, pairing, overlap * one_class)
    twin = (overlap >= SAME_OBJECT) & (overlap >= nearest[pairing]) & ~one_look

    shared = boxes.shared_area(a, b)
    sewn_alike = sightings.stitched[worse] & (4 * boxes.area(b) >= boxes.area(a))
    piece = sightings.cut[worse].any(axis=1) | sewn_alike
    fragment = piece & (shared >= PART_OF * boxes.area(b))
    blur = sightings.overruled[worse] & (shared >= PART_OF * boxes.area(a).clip(max=boxes.area(b)))
    repeated = (overlap >= SAME_IN_ONE_LOOK) | twin | ((fragment | blur) & ~one_look)
    same: Mask = np.where(one_class, repeated, (overlap >= SAME_UNDER_TWO_NAMES) & ~one_look)
    return same
