"""Have the detector tile a sample of the user's images, and keep that if the run is stopped."""

import hashlib
import shutil
from collections.abc import Sequence
from functools import partial

import msgspec
import numpy as np

from zoomscout.auto.appearance import Appearance
from zoomscout.cues.tiles import search_tiles
from zoomscout.detections import Detections
from zoomscout.detectors.cache import cache_folder
from zoomscout.sources.files import OnError, readable, spread
from zoomscout.sources.pieces import Piece, Reader
from zoomscout.training.scout.calibration import School
from zoomscout.training.scout.lessons import Lesson, confirmed, distinct, from_tiles, trials_needed

USUAL_PIXELS, USUAL_IMAGES = 125e6, 12  # of the images, which are tiled in any case
MOST_TIMES = 4  # that many, in search of enough objects
ENOUGH = 4  # times the objects that earn skipping

Kept = tuple[Appearance, list[tuple[float, ...]], list[float], list[str], list[bool]]


class Tiling:
    """A callable's results are not kept, as nothing tells when its code has changed."""

    def __init__(self, school: School, reader: Reader):
        self.school, self._reader = school, reader
        job = repr((school.detector.digest, sorted(school.classes), school.min_score))
        self._folder = cache_folder() / "tiling" / hashlib.sha256(job.encode()).hexdigest()[:32]

    def lessons(
        self, pieces: Sequence[Piece], count: int | None, on_error: OnError
    ) -> list[Lesson]:
        """In the order of `pieces`: of `count` of them, or of as many as it takes."""
        chosen: dict[int, Lesson] = {}
        pixels, wanted = 0.0, ENOUGH * trials_needed(self.school.recall)
        for tried, place in enumerate(spread(len(pieces)), 1):
            if lesson := self._lesson(pieces[place], on_error):
                chosen[place], pixels = lesson[0], pixels + lesson[1]
            done = (
                len(chosen) / count
                if count
                else min(pixels / USUAL_PIXELS, len(chosen) / USUAL_IMAGES)
            )
            self.school.report("Tiling", min(max(done, tried / len(pieces)), 1))
            if done >= MOST_TIMES or (
                done >= 1 and (count or len(distinct([*chosen.values()])) >= wanted)
            ):
                break
        return [chosen[place] for place in sorted(chosen)]

    def forget(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _lesson(self, piece: Piece, on_error: OnError) -> tuple[Lesson, int] | None:
        school = self.school
        if not (photo := readable(partial(self._reader.photo, piece), on_error)):
            return None
        scan, pixels = school.scan(photo), photo.size[0] * photo.size[1]
        if not scan.layout.tiles:
            return None
        kept = self._folder / f"{hashlib.sha256(photo.pixels.data).hexdigest()[:32]}.json"
        try:
            appearance, places, scores, labels, sure = msgspec.json.decode(
                kept.read_bytes(), type=Kept
            )
            found = Detections(places, scores, labels)
            return Lesson(
                str(photo.path), appearance, found, np.array(sure, bool), photo.again
            ), pixels
        except (OSError, msgspec.DecodeError):  # not there yet, or cut short
            search_tiles(scan)
        lesson = confirmed(from_tiles(scan, photo, school.min_score), scan, school.min_score)
        if school.detector.digest:
            columns = lesson.found.boxes, lesson.found.scores, lesson.found.labels, lesson.sure
            self._folder.mkdir(parents=True, exist_ok=True)
            kept.write_bytes(
                msgspec.json.encode([lesson.appearance, *(x.tolist() for x in columns)])
            )
        return lesson, pixels
