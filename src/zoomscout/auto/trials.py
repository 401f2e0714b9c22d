"""Put objects that tiles found to the cue: would it have led the search to them?"""

from collections import Counter
from collections.abc import Iterator
from functools import partial

import numpy as np

from zoomscout import boxes
from zoomscout.auto.appearance import Appearance
from zoomscout.auto.candidates import Tried
from zoomscout.auto.evidence import Evidence, Trial
from zoomscout.cues.hints import well_inside, window_around
from zoomscout.detections import Detections
from zoomscout.search.scan import Scan
from zoomscout.search.windows import Layout, Window

MOST_TRIALS = 64  # an image
FEW_TRIALS = 5  # a class
SAME_PLACE = 0.3  # IoU: two looks at a small object agree only roughly


def dearest_trial(layout: Layout) -> float:
    """About the most that one trial costs: a survey look, and a centred one."""
    centred = window_around(np.array([0, 0, 64, 64]) / layout.tile_scale, layout.tile_scale, layout)
    return layout.cost(centred, *{layout.survey[0]} - {layout.overview})


class Examiner:
    """Trials on one image. `known` is the evidence from images like it."""

    def __init__(
        self, scan: Scan, cue: Tried, appearance: Appearance, known: Evidence, min_score: float
    ):
        self.scan, self.cue, self.appearance, self.known = scan, cue, appearance, known
        self._witness = Witness(scan, min_score)
        self._tested = Counter(trial.label for trial in known.trials)
        self.untested: set[str] = set()  # classes that were found, yet have had no turn

    def examine(self, found: Detections, random: np.random.Generator, allowance: float) -> Evidence:
        """Trials of a random sample of `found`, for at most `allowance` in further looks.

        Whether to go on is settled before the next object is drawn, so stopping favours neither
        the cheap catches nor the dear misses.
        """
        scan, layout = self.scan, self.scan.layout
        trials: list[Trial] = []
        reserve = dearest_trial(layout)
        self.untested = set(found.labels) - self._tested.keys()
        for survey, target in self._drawn(found, random):
            if min(allowance, scan.pixels_left()) < reserve or len(trials) == MOST_TRIALS:
                break
            self.untested.discard(target.labels[0])
            before = scan.spent
            trial = self._try(target, survey)
            if trial and not any(map(trial.overlaps, trials)):
                trials.append(trial)
            allowance -= scan.spent - before
        return Evidence(tuple(trials))

    def _drawn(
        self, found: Detections, random: np.random.Generator
    ) -> Iterator[tuple[Window, Detections]]:
        """One of each little-tested class, lest a common class hide it; then the rest at random,
        one survey window after another, as its objects share a look."""
        survey = self.scan.layout.survey
        points = np.tile(boxes.centres(found.boxes), 2)
        rows, windows = boxes.touching_pairs(points, boxes.as_boxes([s.region for s in survey]))
        owner = np.zeros(len(found), dtype=int)
        owner[rows] = windows
        names = sorted(set(found.labels), key=lambda name: (self._tested[name], name))
        for name in names if len({*names, *self._tested}) > 1 else ():
            if self._tested[name] < FEW_TRIALS:
                row = random.choice(np.flatnonzero(found.labels == name))
                yield survey[owner[row]], found[row]
        for index in random.permutation(np.unique(owner)):
            for row in random.permutation(np.flatnonzero(owner == index)):
                yield survey[index], found[row]

    def _try(self, target: Detections, survey: Window) -> Trial | None:
        """None for an object already counted, and for one that no second look confirms."""
        reports = partial(self._witness.reports, target=target)
        reach, seen_again = self.cue.test(self.scan, target.boxes[0], survey, reports)
        box = tuple(target.boxes[0].round(1).tolist())
        trial = Trial(str(target.labels[0]), box, reach, self.appearance, self.cue.name)
        if any(map(trial.repeats, self.known.trials)):
            return None
        return trial if seen_again or self._witness.confirms(target) else None


class Witness:
    """Second looks at one image's objects."""

    def __init__(self, scan: Scan, min_score: float):
        self.scan, self.min_score = scan, min_score
        self._centred: list[Window] = []

    def reports(self, window: Window, target: Detections) -> bool:
        self.scan.run([window])
        if window not in self.scan.looks:  # the budget ran out
            return False
        found = self.scan.looks[window].found
        same = (found.labels == target.labels[0]) & (found.scores >= self.min_score)
        return bool((boxes.iou(found.boxes[same], target.boxes[0]) >= SAME_PLACE).any())

    def confirms(self, target: Detections) -> bool:
        """By a centred look. Neighbours share one, as they would share a hint's window."""
        layout, box = self.scan.layout, target.boxes[0]
        window = next((each for each in self._centred if well_inside(box, each, layout)), None)
        if not window:
            extent = boxes.sides(box).max() * layout.tile_scale
            scale = layout.tile_scale * min(1, layout.optics.side / 2 / extent)
            self._centred.append(window := window_around(box, scale, layout))
        return self.reports(window, target)
