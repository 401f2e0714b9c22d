"""COCO's AP50, kept image by image so that it can be resampled."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from benchmarks.coco_reference import coco_scorer
from benchmarks.scenes import Scenes
from zoomscout import Detections
from zoomscout.evaluation.coco_metrics import detection_cap
from zoomscout.evaluation.matching import Outcomes, pool

RESAMPLES = 1000


class Score:
    def __init__(self, scenes: Scenes, results: Sequence[Detections]):
        self.scenes = scenes
        results = [found[found.labels == scenes.label] for found in results]
        scorer = coco_scorer(scenes.samples, results, [scenes.label], detection_cap(results))
        # The first entries are those for objects of every size.
        self._images = [self._outcomes(entry) for entry in scorer.evalImgs[: len(results)]]

    def ap50(self, rows: Sequence[int] | None = None) -> float:
        images = self._images if rows is None else [self._images[row] for row in rows]
        return 100 * pool(images).average_precision(self.scenes.label, points=101)

    def precision_recall(self) -> tuple[float, float]:
        return pool(self._images).precision_recall(0.5)

    def against(self, other: "Score") -> str:
        """The difference in AP50, with its paired 95% bootstrap interval."""
        if other is self:
            return ""
        groups, random = self.scenes.groups(), np.random.default_rng(0)
        draws = random.integers(len(groups), size=(RESAMPLES, len(groups)))
        resamples = ([row for index in draw for row in groups[index]] for draw in draws)
        gaps = [self.ap50(rows) - other.ap50(rows) for rows in resamples]
        low, high = np.percentile(gaps, [2.5, 97.5])
        return f"{self.ap50() - other.ap50():+.1f} ({low:+.1f} to {high:+.1f})"

    def _outcomes(self, entry: dict | None) -> Outcomes:
        if entry is None:
            return Outcomes(Detections(), np.zeros(0, dtype=bool), Counter())
        count, label = len(entry["dtScores"]), self.scenes.label
        found = Detections(np.zeros((count, 4)), entry["dtScores"], [label] * count)
        return Outcomes(found, entry["dtMatches"][0] > 0, Counter({label: len(entry["gtIds"])}))
