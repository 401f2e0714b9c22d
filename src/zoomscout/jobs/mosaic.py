"""One result for a raster, from those of its blocks."""

import numpy as np

from zoomscout import boxes
from zoomscout.boxes import Region, Size
from zoomscout.detections import Detections
from zoomscout.jobs.outcome import Outcome
from zoomscout.results import Coverage, Result
from zoomscout.search.looks import Look
from zoomscout.search.merge import merge
from zoomscout.search.windows import Window
from zoomscout.writers.records import from_record, to_record

SCALE = 0.25  # about that of a block's overview, whose boxes end least exactly at an edge


class Mosaic:
    """Each block counts as one look, so boxes are joined at its edges as they are at a tile's."""

    def __init__(self, size: Size, count: int):
        self._size, self._count = size, count
        self._parts: dict[Region, tuple[Result, int]] = {}
        self._looks, self._ms, self.given = 0, 0.0, False

    def add(self, region: Region, outcome: Outcome) -> None:
        # Rounded as it is stored, so that a resumed run gives the very same boxes.
        result = from_record(to_record(outcome.result))
        self._parts[region] = result, outcome.ground
        self._looks, self._ms = self._looks + result.coverage.looks, self._ms + result.ms

    def reopen(self, region: Region) -> None:
        self._parts.pop(region, None)

    def result(self, min_score: float, floor: float, top: int | None) -> Result | None:
        """None while a block is missing."""
        if len(self._parts) < self._count:
            return None
        looks, regions = [], []
        for region, (part, ground) in sorted(self._parts.items()):
            corner, coverage = np.tile(region[:2], 2), part.coverage
            found = Detections(part.boxes + corner, part.scores, part.labels)
            looks.append(Look(Window(region, SCALE), found))
            whole = ground and coverage.share == 1
            regions.append(boxes.as_boxes(region) if whole else coverage.regions + corner)
        found = merge(looks, self._size, floor).best(top)
        parts, grounds = zip(*self._parts.values(), strict=True)
        shares = [part.coverage.share for part in parts]
        coverage = Coverage(
            self._looks,
            np.concatenate(regions),
            1 - float(np.subtract(1, shares) @ grounds) / max(sum(grounds), 1),
            any(part.coverage.cut_short for part in parts),
            revised=self.given,
            recall=_recall(parts),
            weak=int((found.scores < min_score).sum()),
        )
        result, self.given = Result(found, parts[0].image, self._size, coverage, self._ms), True
        read = next((part for part in parts if part.rendering), parts[0])
        result.georeference, result.rendering = read.georeference, read.rendering
        return result


def _recall(parts: tuple[Result, ...]) -> tuple[float, float] | None:
    """The objects found, over those that the blocks' estimates imply."""
    if any(x.coverage.share < 1 and not x.coverage.recall for x in parts):
        return None
    if not any(part.coverage.recall for part in parts):
        return None
    objects = np.array([len(part) - part.coverage.weak for part in parts])
    recalls = np.array([part.coverage.recall or (1, 1) for part in parts])
    estimate, lower = objects.sum() / (objects @ (1 / recalls)) if objects.any() else recalls.min(0)
    return float(estimate), float(lower)
