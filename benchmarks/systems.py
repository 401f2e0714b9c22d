"""Our modes and supervision's slicer, each as a thing that takes a path and keeps its times."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

import cv2
import numpy as np

from benchmarks.scenes import Scenes
from benchmarks.scoring import Score
from zoomscout import Detections, Detector, Finder, Result
from zoomscout.options import EVALUATION_FLOOR
from zoomscout.search.windows import OVERLAP, Layout
from zoomscout.sources.photo import open_photo


class System:
    """`ms` runs from file to boxes. A revision's time goes to the image that caused it."""

    def __init__(self) -> None:
        self.found: dict[str, Any] = {}
        self.ms: list[float] = []

    def run(self, path: str) -> None:
        start = time.perf_counter()
        self.search(path)
        self.ms.append((time.perf_counter() - start) * 1000)

    def search(self, path: str) -> None:
        raise NotImplementedError

    def score(self, scenes: Scenes) -> Score:
        return Score(scenes, [self.found[path] for path in scenes.paths])


class Ours(System):
    def __init__(self, detector: Detector, **options: Any):
        super().__init__()
        self.finder = Finder(detector, floor=EVALUATION_FLOOR, **options)
        self.skipped: list[bool] = []  # at first, before any revision
        self._stream: Iterator[Result] | None = None

    def expect(self, paths: list[str]) -> None:
        """Search these as one stream, whose length the Finder knows."""
        self._stream = self.finder.stream(paths)

    def search(self, path: str) -> None:
        self.found[path] = next(self._stream) if self._stream else self.finder(path)
        self.skipped.append(self.found[path].coverage.share < 1)
        self.found.update((result.image, result) for result in self.finder.revisions())


class Band(System):
    """`tiles` on the rows in which the labelled objects of `known` lie, with a margin."""

    MARGIN = 64

    def __init__(self, detector: Detector, known: Scenes):
        super().__init__()
        places = np.concatenate([sample.boxes for sample in known.samples])
        self.top = max(0, int(places[:, 1].min()) - self.MARGIN)
        self.bottom = int(places[:, 3].max()) + self.MARGIN
        self.finder = Finder(detector, zoom="tiles", floor=EVALUATION_FLOOR)

    def search(self, path: str) -> None:
        self.found[path] = found = self.finder(open_photo(path).pixels[self.top : self.bottom])
        found.boxes[:, 1::2] += self.top


class Slicer(System):
    """InferenceSlicer around our tuned detector, with our tile size, enlargement and overlap."""

    def __init__(self, detector: Detector, label: str):
        import supervision

        super().__init__()
        self.detector, self.label, self.supervision = detector, label, supervision

    def search(self, path: str) -> None:
        image = cv2.imread(path, cv2.IMREAD_COLOR_RGB)
        side = self.detector.optics.side
        input_side = round(side * Layout(image.shape[1::-1], self.detector.optics).tile_scale)

        def look(crop: np.ndarray) -> Any:
            (found,) = self.detector([cv2.resize(crop, (input_side, input_side))])
            found = found[(found.scores >= EVALUATION_FLOOR) & (found.labels == self.label)]
            return self.supervision.Detections(
                xyxy=found.boxes.clip(0, input_side) * np.tile(crop.shape[1::-1], 2) / input_side,
                confidence=found.scores,
                class_id=np.zeros(len(found), dtype=int),
            )

        overlap = round(OVERLAP * side)
        merged = self.supervision.InferenceSlicer(look, slice_wh=side, overlap_wh=overlap)(image)
        self.found[path] = Detections(merged.xyxy, merged.confidence, [self.label] * len(merged))


def side_by_side(systems: Sequence[System], paths: Sequence[str]) -> None:
    """Image by image, so that a slow minute on the machine falls on all alike."""
    for path in paths:
        for system in systems:
            system.run(path)


def print_table(title: str, header: str, rows: Sequence[Sequence[object]]) -> None:
    columns = header.split("|")
    print(f"\n**{title}**\n")
    for cells in (columns, ["---"] * len(columns), *rows):
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)
