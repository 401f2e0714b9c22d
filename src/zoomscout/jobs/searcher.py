"""Puts a source, a cue and a detector together, for one piece of a job after another."""

import math
import time
from collections.abc import Iterable, Iterator
from dataclasses import astuple, replace

import numpy as np

from zoomscout import boxes
from zoomscout.auto.candidates import Cue, Hints, Scouting
from zoomscout.auto.drift import Drift
from zoomscout.auto.evidence import Evidence
from zoomscout.auto.policy import Auto, Verdict
from zoomscout.auto.scout import Scout, load_scout, read_scout
from zoomscout.auto.watch import Watch
from zoomscout.boxes import Mask
from zoomscout.cues.hints import search_hints
from zoomscout.cues.sweep import Sweep
from zoomscout.cues.tiles import search_tiles
from zoomscout.detections import Detections
from zoomscout.detectors.base import match_classes
from zoomscout.detectors.load import load_detector
from zoomscout.errors import ImageError, ZoomscoutError
from zoomscout.jobs.outcome import Failure, Outcome
from zoomscout.jobs.settings import EARNED, Settings
from zoomscout.options import DEFAULT_MIN_SCORE
from zoomscout.results import Coverage, Result
from zoomscout.search.scan import Observer, Scan
from zoomscout.search.windows import Layout
from zoomscout.sources.ahead import read_ahead
from zoomscout.sources.photo import Photo
from zoomscout.sources.pieces import Piece
from zoomscout.training.scout.apprentice import Apprentice
from zoomscout.training.scout.calibration import School

GROUND_STEP = 8  # pixels between the samples by which the share of the ground is measured


class Searcher:
    """`left` is the number of photos and blocks still to come, if its owner knows."""

    def __init__(self, settings: Settings, evidence: Evidence | None = None):
        self.settings, self.zoom, self.budget = settings, settings.zoom, settings.budget
        wanted, floor, device = settings.classes, settings.floor, settings.device
        if settings.scout:
            wanted = read_scout(settings.scout)[0].classes_for(wanted)
        self.detector = load_detector(settings.model, wanted, device)
        # Whoever asks for a floor wants the weak boxes, whatever number the model would keep.
        chosen = self.detector.selection.unless(settings.min_score, settings.top)
        self.top = chosen.top if floor is None else settings.top
        by_rank = chosen.top and not chosen.min_score  # auto still needs a score to go by
        self.min_score = DEFAULT_MIN_SCORE if by_rank else chosen.min_score
        self.floor = chosen.min_score if floor is None else min(floor, self.min_score)
        self.counted, self._fitted_pixels = chosen.min_score, 0
        if self.detector.names:
            wanted = match_classes(wanted, self.detector.names)
        self.names = wanted or self.detector.names
        self._wanted_after = wanted if self.top and chosen.of_all_classes else []
        seen = [] if self._wanted_after else wanted
        self._observer = Observer(self.detector, frozenset(name.casefold() for name in seen))
        cues: list[Cue] = [Hints()] if self.zoom == "auto" else []
        self.auto = Auto(cues, settings.recall, self.min_score, self.floor, evidence or Evidence())
        self.sweep, self._watch = Sweep(), Watch(self.auto, settings.sweep, self._as_photo)
        self.left: int | None = None
        self.last: Photo | None = None
        self.scout: Scout | None = None
        self.given_scout: Scout | None = None  # as against one that it has taught itself
        self._apprentice = None
        if (scout := settings.scout or self.detector.scout) and self.zoom in EARNED:
            self.given_scout = load_scout(scout, self.detector, device)
            self.adopt(self.given_scout)
        elif self.zoom == "scout":
            raise ZoomscoutError("zoom scout needs a scout: make one with zoomscout teach")
        elif self.zoom == "auto" and settings.teach and not self.budget:
            school = School(
                self.detector, seen, self.min_score, settings.recall, device, keep=False
            )
            effort = self.detector.optics.effort
            self._apprentice = Apprentice(school, effort) if effort else None

    def outcomes(
        self, pieces: Iterable[Piece], keep_open: bool = False
    ) -> Iterator[Outcome | Failure]:
        """`keep_open` is for calls that follow each other on the same files."""
        reader = self.settings.reader if keep_open else replace(self.settings.reader)
        previous = None
        for piece, photo in read_ahead(pieces, reader):
            if piece is not previous and piece.frames:
                self._watch.forget()  # so that a span's results do not depend on what came before
            previous = piece
            yield Failure(piece, photo) if isinstance(photo, ImageError) else self(piece, photo)
            del photo

    def __call__(self, piece: Piece, photo: Photo) -> Outcome:
        self.last = None if piece.block else photo
        apprentice = self._apprentice if photo.time is None else None
        if apprentice and not piece.revised and (scout := apprentice.scout_if_it_pays(self.left)):
            self.adopt(scout)
        self._fit_budget(photo)
        start, ground = time.perf_counter() - photo.decode_seconds, photo.ground()
        # A revision under a budget could be worse than the result that it replaces.
        deadline = start + self.budget if self.budget and not piece.revised else math.inf
        layout = Layout(photo.size, self.detector.optics, ground)
        verdict = self._run(scan := Scan(photo, layout, self._observer, deadline), piece, photo)
        if self.budget and photo.time is None:
            self.sweep.record(scan)
        if apprentice and self._apprentice and scan.looks:
            apprentice.watch(scan, photo)

        # With a rim, as an object may itself be black.
        found = verdict.found[layout.shows(verdict.found.boxes + 2 * boxes.OUTWARD)].best(self.top)
        if self._wanted_after:
            found = found[np.isin(found.labels, self._wanted_after)]
        coverage = _coverage(scan, ground, verdict)
        weak = int((found.scores < self.counted).sum())
        coverage = replace(coverage, revised=piece.revised, weak=weak, dropped=photo.dropped)
        ms = (time.perf_counter() - start) * 1000
        result = Result(found, photo.path, photo.size, coverage, ms, photo.camera)
        result.frame, result.time = photo.frame, photo.time
        result.georeference, result.rendering = photo.georeference, photo.rendering
        pixels = math.prod(photo.size) if ground is None else np.count_nonzero(ground)
        return Outcome(result, piece.block, int(pixels), verdict.failed, verdict.catches)

    def adopt(self, scout: Scout) -> None:
        evidence = scout.evidence_for([*self._observer.classes], self.min_score)
        self.auto.adopt(Scouting(scout), evidence, Drift(scout.card.objects, scout.card.log_size))
        self.scout, self._apprentice = scout, None

    def _fit_budget(self, photo: Photo) -> None:
        """On the first photo, and again on a much larger one, which takes longer to decode."""
        fit, pixels = self.detector.fit_budget, math.prod(photo.size)
        if fit and self.budget and pixels > 2 * self._fitted_pixels:
            self._observer.see = replace(self.detector, predict=fit(photo, self.budget))
            self._fitted_pixels = max(pixels, 1_000_000)

    def _run(self, scan: Scan, piece: Piece, photo: Photo) -> Verdict:
        if scan.layout.is_blank:
            return Verdict(Detections())
        if piece.revised:
            search_tiles(scan)
            return Verdict(scan.merged(self.floor))
        if photo.time is not None and self.zoom in (*EARNED, "hints"):
            return self._watch.search(scan, photo)
        return self._as_photo(scan, photo.path if piece.block else None)

    def _as_photo(self, scan: Scan, raster: str | None = None) -> Verdict:
        if self.zoom in EARNED:
            studying = bool(self._apprentice and self._apprentice.studying)
            return self.auto.search(scan, self.sweep, studying, raster)
        if self.zoom == "none":
            scan.run([scan.layout.whole])
        elif self.zoom == "hints":
            search_hints(scan, also=self.sweep.survey(scan))
        else:
            search_tiles(scan, self.sweep.tiles(scan) if self.budget else ())
        return Verdict(scan.merged(self.floor))


def _coverage(scan: Scan, ground: Mask | None, verdict: Verdict) -> Coverage:
    layout = scan.layout
    close = [each.region for each in scan.close_windows]
    regions, share = boxes.as_boxes(close), 1.0
    if not scan.looked_everywhere and ground is None:
        share = boxes.covered_area(regions) / math.prod(layout.size)
    elif not scan.looked_everywhere and ground is not None:
        unseen = (samples := ground[::GROUND_STEP, ::GROUND_STEP]).copy()
        for x1, y1, x2, y2 in np.ceil(regions / GROUND_STEP).astype(int).tolist():
            unseen[y1:y2, x1:x2] = False
        share = 1 - int(unseen.sum()) / max(int(samples.sum()), 1)
    recall = astuple(verdict.estimate) if verdict.estimate and share < 1 else None
    return Coverage(
        scan.count, regions, share, scan.cut_short, recall=recall, unseen=verdict.unseen
    )
