"""Video: each frame is searched from the one before, and the sweep is the audit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from zoomscout import boxes
from zoomscout.auto.appearance import Appearance
from zoomscout.auto.evidence import RECENT, Evidence
from zoomscout.auto.policy import REST, Auto, Verdict
from zoomscout.auto.trials import Examiner, dearest_trial
from zoomscout.boxes import Floats
from zoomscout.cues.last_frame import TRACKED, LastFrame
from zoomscout.cues.motion import Motion
from zoomscout.cues.rounds import Rounds
from zoomscout.cues.tiles import search_tiles
from zoomscout.cues.tracks import Track
from zoomscout.detections import Detections
from zoomscout.search.merge import merge
from zoomscout.search.scan import Scan
from zoomscout.search.windows import Window
from zoomscout.sources.photo import Photo

MOTION_SCALE = 0.5  # or less, for a detector that shrinks its tiles
CROWDED = 0.6  # of the cost of tiling, from which a frame is simply tiled
HASTE = 3  # times the sweep's pace, while the recent trials show too low a recall
ANY_APPEARANCE: Appearance = 0.0, 0.0, 0.0


@dataclass
class Leads:
    """The cue on trial: the objects that were followed, and the changes."""

    places: Floats
    name: str = "video"

    def test(
        self, scan: Scan, box: Floats, survey: Window, reports: Callable[[Window], bool]
    ) -> tuple[int | None, bool]:
        led = bool(boxes.shared_area(self.places, box).any())
        return 0 if led else None, led


class Watch:
    """One camera's frames, in order. `afresh` searches a frame as if it were a photo."""

    def __init__(self, auto: Auto, period: float, afresh: Callable[[Scan], Verdict]):
        self._auto, self._period, self._afresh = auto, period, afresh
        self._last: tuple[object, float] | None = None  # what was watched, and its time
        self._tracks: list[Track] = []
        self._resting = 0
        self._random = np.random.default_rng(0)

    def forget(self) -> None:
        self._last = None

    def search(self, scan: Scan, photo: Photo) -> Verdict:
        time, layout, auto = photo.time or 0.0, scan.layout, self._auto
        last, self._last = self._last, ((photo.path, photo.size, layout.tiles), time)
        if not layout.tiles:
            return self._afresh(scan)
        if not (last and last[0] == self._last[0] and time > last[1]):
            self._motion = Motion(photo, MOTION_SCALE * min(1, layout.tile_scale))
            self._rounds = Rounds(layout, self._period, time)
            return self._start_over(scan, photo)
        movement = self._motion.advance(photo)
        self._rounds.advance(time, movement.camera)
        if movement.cut or time - last[1] >= self._period:
            return self._start_over(scan, photo)

        known = auto.evidence.like(ANY_APPEARANCE, Leads.name)
        failing = Evidence(known.trials[-RECENT:]).refutes(0, auto.recall)
        swept = self._rounds.tiles(HASTE if failing else 1)
        before = LastFrame(self._tracks, photo, movement.camera, self._period)
        changes = self._motion.changes(before.explained)
        windows = [*dict.fromkeys([*swept, *before.windows(changes, layout, swept)])]
        crowded = self._resting or layout.cost(*windows) > CROWDED * layout.tiling_cost
        self._resting = max(0, self._resting - 1)
        if crowded and scan.deadline == np.inf:
            search_tiles(scan)
            before.kept, found = [], scan.merged(min(TRACKED, auto.floor))
        else:
            found = before.search(scan, windows, auto.min_score)
            followed = [x.box for x in [*before.kept, *before.lost]]
            self._audit(scan, swept, Leads(np.r_[boxes.as_boxes(followed), changes]), known)
            if scan.spent > layout.tiling_cost:  # the windows led to ever more
                self._resting = REST
        self._tracks = before.tracks(scan, found)
        unseen = self._settle(scan, found, before.explained)
        estimate = auto.evidence.like(ANY_APPEARANCE, Leads.name).estimate(0)
        reported = found[found.scores >= auto.floor]
        return Verdict(reported, estimate if estimate.recall else None, unseen=unseen)

    def _start_over(self, scan: Scan, photo: Photo) -> Verdict:
        verdict = self._afresh(scan)
        found = scan.merged(TRACKED)
        self._tracks = [Track.of(found[row], photo, photo.time or 0) for row in range(len(found))]
        unseen = self._settle(scan, found, boxes.as_boxes([]), whole=not scan.cut_short)
        return replace(verdict, unseen=unseen if scan.cut_short else 0)

    def _settle(
        self, scan: Scan, found: Detections, explained: Floats, whole: bool = False
    ) -> float:
        layout = scan.layout
        seen = [layout.whole] if whole else scan.close_windows
        objects = found[found.scores >= TRACKED].boxes
        regions = boxes.as_boxes([window.region for window in seen])
        self._motion.settle(np.r_[regions, explained, objects], objects)
        # A small window is no substitute for the sweep, which is the audit too.
        return self._rounds.record(seen if whole else scan.seen_tiles)

    def _audit(self, scan: Scan, swept: Sequence[Window], leads: Leads, known: Evidence) -> None:
        auto, cut_short = self._auto, scan.cut_short
        if looks := [scan.looks[tile] for tile in swept if tile in scan.looks]:
            found = merge(looks, scan.layout.size, auto.min_score)
            examiner = Examiner(scan, leads, ANY_APPEARANCE, known, auto.min_score)
            trials = examiner.examine(found, self._random, 2 * dearest_trial(scan.layout))
            auto.evidence, scan.cut_short = auto.evidence.merge(trials), cut_short
