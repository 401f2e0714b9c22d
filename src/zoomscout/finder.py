"""The public API: puts a source, a cue and a detector together."""

import math
import re
import time
from collections.abc import Iterable, Iterator, Sequence, Sized
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any, get_args

import numpy as np

from zoomscout import boxes
from zoomscout.auto.account import Account, Summary
from zoomscout.auto.candidates import Cue, Hints, Scouting
from zoomscout.auto.drift import Drift
from zoomscout.auto.evidence import Evidence
from zoomscout.auto.policy import Auto, Verdict
from zoomscout.auto.scout import Scout, load_scout, read_scout
from zoomscout.cues.hints import search_hints
from zoomscout.cues.sweep import Sweep
from zoomscout.cues.tiles import search_tiles
from zoomscout.detectors.base import match_classes, split_classes
from zoomscout.detectors.load import Model, load_detector
from zoomscout.errors import ZoomscoutError
from zoomscout.options import DEFAULT_MIN_SCORE, DEFAULT_MODEL, DEFAULT_RECALL, Zoom
from zoomscout.results import Coverage, Result
from zoomscout.search.scan import Observer, Scan
from zoomscout.search.windows import CLOSER, Layout
from zoomscout.sources.files import OnError, read_ahead, readable
from zoomscout.sources.photo import ImageInput, Photo, open_photo
from zoomscout.training.scout.apprentice import Apprentice
from zoomscout.training.scout.calibration import School

EARNED = "auto", "scout"  # the modes that skip only on evidence, and under audit


class Finder:
    """A loaded detector and the search around it. Call it on each image of a job, in one thread.

    model: a trained model's folder, a Hugging Face name or folder, or a callable from RGB
        crops to Detections.
    classes: the classes to find, as a list or joined by commas; all by default.
    min_score: the score from which a box counts as an object; by default the model's, or 0.5.
    top: return only this many boxes, the best over all classes.
    floor: also return boxes down to this score, as AP needs. Recall does not cover them.
    zoom: "auto", "scout", "hints", "tiles" or "none".
    scout: the file of a taught scout; by default the model's own, if it has one.
    teach: let "auto" teach itself a scout, on a job that repays it.
    recall: the share of what tiles would find that "auto" must keep before it skips.
    budget: the time for one image, in seconds or as text such as "500ms".
    device: "auto", "cpu", "torch-cpu", or a torch device such as "cuda:0".
    evidence: what "auto" learnt in an earlier run with the same model, classes and min_score.
    """

    def __init__(
        self,
        model: Model = DEFAULT_MODEL,
        *,
        classes: str | Sequence[str] | None = None,
        min_score: float | None = None,
        top: int | None = None,
        floor: float | None = None,
        zoom: Zoom = "auto",
        scout: str | PathLike[str] | None = None,
        teach: bool = True,
        recall: float = DEFAULT_RECALL,
        budget: float | str | None = None,
        device: str = "auto",
        evidence: Evidence | None = None,
    ):
        self.zoom, self.budget = zoom, _seconds(budget)
        if zoom not in get_args(Zoom):
            raise ZoomscoutError(f"zoom must be one of {', '.join(get_args(Zoom))}, not {zoom!r}")
        check_levels(min_score, floor, recall)
        if scout and zoom not in EARNED:
            raise ZoomscoutError(f"zoom {zoom} uses no scout: leave out one of the two")
        wanted = split_classes(classes)
        if scout:
            wanted = read_scout(scout)[0].classes_for(wanted)
        self.detector = load_detector(model, wanted, device)
        # Whoever asks for a floor wants the weak boxes, whatever number the model would keep.
        chosen = self.detector.selection.unless(min_score, top)
        self.top = chosen.top if floor is None else top
        by_rank = chosen.top and not chosen.min_score  # auto still needs a score to go by
        self.min_score = DEFAULT_MIN_SCORE if by_rank else chosen.min_score
        self.floor = chosen.min_score if floor is None else min(floor, self.min_score)
        self._counted = chosen.min_score
        self._fitted_pixels = 0
        if self.detector.names:
            wanted = match_classes(wanted, self.detector.names)
        self._wanted_after = wanted if self.top and chosen.of_all_classes else []
        seen = [] if self._wanted_after else wanted
        self._observer = Observer(self.detector, frozenset(name.casefold() for name in seen))
        cues: list[Cue] = [Hints()] if zoom == "auto" else []
        self._auto = Auto(cues, recall, self.min_score, self.floor, evidence or Evidence())
        self._sweep, self._account = Sweep(), Account()
        self.scout: Scout | None = None
        self._apprentice = None
        if (scout := scout or self.detector.scout) and zoom in EARNED:
            self._adopt(load_scout(scout, self.detector, device))
        elif zoom == "scout":
            raise ZoomscoutError("zoom scout needs a scout: make one with zoomscout teach")
        elif (
            zoom == "auto" and teach and not self.budget and (effort := self.detector.optics.effort)
        ):
            school = School(self.detector, seen, self.min_score, recall, device, keep=False)
            self._apprentice = Apprentice(school, effort)

    def __call__(self, image: ImageInput) -> Result:
        """Search a path, a Pillow image or an RGB array."""
        self._teach_if_it_pays(None)
        return self._search(open_photo(image), self.zoom)

    def stream(self, images: Iterable[ImageInput], on_error: OnError = None) -> Iterator[Result]:
        """A result an image, decoding ahead; a file comes again if a failed audit revises it.

        An unreadable image raises ImageError, or is passed to `on_error` and left out.
        """
        total = len(images) if isinstance(images, Sized) else None
        for done, decoding in enumerate(read_ahead(images)):
            self._teach_if_it_pays(total and total - done)
            if photo := readable(decoding.result, on_error):
                yield self._search(photo, self.zoom)
            del photo, decoding
            yield from self.revisions(on_error)

    def revisions(self, on_error: OnError = None) -> Iterator[Result]:
        """Search whole the files that were partly skipped just before an audit failed."""
        while self._account.reopened:
            entry = self._account.reopened.popleft()
            if photo := readable(partial(open_photo, str(entry.image)), on_error):
                self._account.withdraw(entry)
                yield self._search(photo, "tiles", revised=True)

    @property
    def summary(self) -> Summary:
        return self._account.summary(self._sweep.longest_unseen if self.budget else None)

    @property
    def evidence(self) -> Evidence:
        return self._auto.evidence

    def _adopt(self, scout: Scout) -> None:
        evidence = scout.evidence_for([*self._observer.classes], self.min_score)
        self._auto.adopt(Scouting(scout), evidence, Drift(scout.card.objects, scout.card.log_size))
        self.scout, self._apprentice = scout, None

    def _teach_if_it_pays(self, left: int | None) -> None:
        if self._apprentice and (scout := self._apprentice.scout_if_it_pays(left)):
            self._adopt(scout)

    def _search(self, photo: Photo, zoom: Zoom, revised: bool = False) -> Result:
        self._fit_budget(photo)
        start = time.perf_counter() - photo.decode_seconds
        # A revision under a budget could be worse than the result that it replaces.
        deadline = start + self.budget if self.budget and not revised else math.inf
        scan = Scan(photo, Layout(photo.size, self.detector.optics), self._observer, deadline)
        verdict = self._run(scan, zoom)
        if self.budget:
            self._sweep.record(scan)
        if self._apprentice:
            self._apprentice.watch(scan, photo)
        coverage = _coverage(scan, revised)
        ms = (time.perf_counter() - start) * 1000
        found = verdict.found.best(self.top)
        if self._wanted_after:
            found = found[np.isin(found.labels, self._wanted_after)]
        result = Result(found, photo.path, photo.size, coverage, ms, photo.camera)
        self._account.add(result, verdict, self._counted)
        return result

    def _fit_budget(self, photo: Photo) -> None:
        """On the first photo, and again on a much larger one, which takes longer to decode."""
        fit, pixels = self.detector.fit_budget, math.prod(photo.size)
        if fit and self.budget and pixels > 2 * self._fitted_pixels:
            self._observer.see = replace(self.detector, predict=fit(photo, self.budget))
            self._fitted_pixels = max(pixels, 1_000_000)

    def _run(self, scan: Scan, zoom: Zoom) -> Verdict:
        if zoom in EARNED:
            studying = bool(self._apprentice and self._apprentice.studying)
            return self._auto.search(scan, self._sweep, whole=studying)
        if zoom == "none":
            scan.run([scan.layout.whole])
        elif zoom == "hints":
            search_hints(scan, also=self._sweep.survey(scan))
        else:
            search_tiles(scan, self._sweep.tiles(scan) if self.budget else ())
        return Verdict(scan.merged(self.floor))


def detect(image: ImageInput, model: Model = DEFAULT_MODEL, **options: Any) -> Result:
    """Search one image, with the options of Finder. For several, make one Finder and keep it."""
    photo = open_photo(image)  # before the model, which is slower to fail
    return Finder(model, **options)(photo)


def check_levels(min_score: float | None, floor: float | None, recall: float) -> None:
    if not (0 <= (min_score or 0) <= 1 and (floor or 0) >= 0):
        raise ZoomscoutError("the minimum score and the floor must be from 0 to 1")
    if not 0.1 <= recall <= 1:
        raise ZoomscoutError(f"recall must be from 0.1 to 1, not {recall}")


def _coverage(scan: Scan, revised: bool) -> Coverage:
    layout = scan.layout
    close = boxes.as_boxes(
        [each.region for each in scan.looks if each.scale * CLOSER > layout.tile_scale]
    )
    share = 1.0
    if not scan.looked_everywhere:
        share = boxes.covered_area(close) / math.prod(layout.size)
    return Coverage(scan.count, close, share, scan.cut_short, revised)


def _seconds(budget: float | str | None) -> float | None:
    if budget is None:
        return None
    parts = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*(ms|s|min|)\s*", str(budget))
    if not parts or not float(parts[1]):
        raise ZoomscoutError(
            f"the budget must be a time above zero, as 1s or 500ms, not {budget!r}"
        )
    return float(parts[1]) * {"ms": 0.001, "min": 60}.get(parts[2], 1)
