"""The cues that `auto` can choose from, each as a thing to search by and to put to trial."""

from collections.abc import Callable
from typing import Protocol
from weakref import WeakKeyDictionary

from zoomscout import boxes
from zoomscout.auto.appearance import Appearance, within_range
from zoomscout.auto.evidence import HINTS
from zoomscout.auto.scout import Scout
from zoomscout.boxes import Floats
from zoomscout.cues.covering import led_to
from zoomscout.cues.hints import REACHES, hint_windows, scale_for, search_hints
from zoomscout.cues.peaks import first_looks, search_peaks
from zoomscout.cues.sweep import Sweep
from zoomscout.detections import Detections
from zoomscout.search.looks import shown_whole
from zoomscout.search.scan import Place, Scan
from zoomscout.search.windows import CLOSER, Window

SCOUT_REACHES = 0, 1, 2.5  # logits below the scout's threshold

Reports = Callable[[Window], bool]  # whether a look there finds the object on trial


class Tried(Protocol):
    name: str

    def test(
        self, scan: Scan, box: Floats, survey: Window, reports: Reports
    ) -> tuple[int | None, bool]:
        """The first reach that leads to an object, and whether a look has found it again."""


class Cue(Tried, Protocol):
    """Each of its `reaches` holds the one before. `audit_share` is of the tiles."""

    reaches: int
    audit_share: float

    def kind_of(self, appearance: Appearance) -> Appearance:
        """The appearance under which trials on such an image are filed."""

    def search(self, scan: Scan, reach: int, sweep: Sweep) -> None: ...


class Hints:
    name, reaches, audit_share = HINTS, len(REACHES), 0.04

    def __init__(self) -> None:
        self._plans: WeakKeyDictionary[Scan, dict[tuple[Window, int], list[Window]]]
        self._plans = WeakKeyDictionary()

    def kind_of(self, appearance: Appearance) -> Appearance:
        return appearance

    def search(self, scan: Scan, reach: int, sweep: Sweep) -> None:
        search_hints(scan, REACHES[reach], sweep.survey(scan))

    def test(
        self, scan: Scan, box: Floats, survey: Window, reports: Reports
    ) -> tuple[int | None, bool]:
        layout, plans = scan.layout, self._plans.setdefault(scan, {})
        if reports(layout.overview) or reports(survey):
            return 0, True
        needed = scale_for(box[None], layout) / CLOSER
        for index, reach in enumerate(REACHES if survey in scan.looks else ()):
            if (survey, index) not in plans:
                plans[survey, index] = hint_windows(scan.looks[survey], layout, reach)
            if shown_whole(box[None], needed, plans[survey, index], layout.size):
                return index, False
        return None, False


class Scouting:
    reaches, audit_share = len(SCOUT_REACHES), 0.02

    def __init__(self, scout: Scout):
        self.scout, self.name = scout, scout.spotter.digest
        self.thresholds = [scout.card.threshold - below for below in SCOUT_REACHES]
        self._plans: WeakKeyDictionary[Scan, dict[float, list[Place]]] = WeakKeyDictionary()
        self._peaks: WeakKeyDictionary[Scan, Detections] = WeakKeyDictionary()

    def kind_of(self, appearance: Appearance) -> Appearance:
        """All images like those that it was taught on are of one kind."""
        card = self.scout.card
        if within_range(appearance, card.dullest, card.liveliest):
            appearance = card.dullest
        return *appearance[:2], 0.0  # a scout needs no survey

    def search(self, scan: Scan, reach: int, sweep: Sweep) -> None:
        scan.patch_offset = self.scout.card.offset
        with scan.seeing_by(self.scout.detector):
            search_peaks(scan, self._plan(scan, self.thresholds[reach]), self.scout.card.packed)

    def test(
        self, scan: Scan, box: Floats, survey: Window, reports: Reports
    ) -> tuple[int | None, bool]:
        holding = [each for each in scan.looks if boxes.shared_area(each.box, box)]
        reaches = (n for n in range(self.reaches) if self._leads_to(box, scan, self.thresholds[n]))
        return next(reaches, None), sum(map(reports, holding)) > 1

    def _leads_to(self, box: Floats, scan: Scan, threshold: float) -> bool:
        windows = [window for place in self._plan(scan, threshold) for window in place.windows]
        return bool(led_to(box[None], windows, scan.layout).any())

    def _plan(self, scan: Scan, threshold: float) -> list[Place]:
        plans, packed = self._plans.setdefault(scan, {}), self.scout.card.packed
        if threshold not in plans:
            plans[threshold] = first_looks(self._peaks_in(scan), threshold, scan.layout, packed)
        return plans[threshold]

    def _peaks_in(self, scan: Scan) -> Detections:
        if scan not in self._peaks:
            self._peaks[scan] = self.scout.spotter(scan.source, scan.layout.size)
        return self._peaks[scan]
