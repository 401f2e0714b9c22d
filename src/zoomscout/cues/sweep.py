"""Under a time budget: the most promising windows first, and the rest in turn across images."""

from collections import defaultdict
from dataclasses import replace

from zoomscout import boxes
from zoomscout.boxes import Size
from zoomscout.search.scan import Scan
from zoomscout.search.windows import Window

SURVEY_PRIORITY = 1.5  # a window on a hint has 1 plus the hint's score


class Sweep:
    """Counts, for each image size, the images since each tile and survey window was last seen."""

    def __init__(self) -> None:
        self._ages: dict[Size, dict[Window, int]] = defaultdict(dict)
        self.longest_unseen = 0

    def tiles(self, scan: Scan) -> list[Window]:
        """A tile unseen for two images a tile goes before any hint."""
        return self._ranked(scan, scan.layout.tiles, 0, 1)

    def survey(self, scan: Scan) -> list[Window]:
        return self._ranked(scan, scan.layout.survey, SURVEY_PRIORITY, 0.2)

    def record(self, scan: Scan) -> None:
        layout = scan.layout
        ages = self._ages[layout.size]
        for window in [*layout.tiles, *layout.survey]:
            ages[window] = 0 if window in scan.looks else ages.get(window, 0) + 1
        self.longest_unseen = max([self.longest_unseen, *(ages[tile] for tile in layout.tiles)])

    def _ranked(self, scan: Scan, windows: list[Window], base: float, span: float) -> list[Window]:
        hints, ages = scan.overview().found, self._ages[scan.layout.size]
        ranked = []
        for window in windows:
            inside = (boxes.clearance(hints.boxes, window.box) >= 0).all(axis=1)
            promise = hints.scores[inside].max(initial=0) + ages.get(window, 0) / len(windows)
            ranked.append(replace(window, priority=base + span * promise))
        return ranked
