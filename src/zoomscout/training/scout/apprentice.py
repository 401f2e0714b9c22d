"""`auto` teaches itself a scout, once the rest of a job would repay that."""

import logging
import math
from collections import deque
from pathlib import Path
from statistics import mean

from zoomscout.auto.scout import Scout
from zoomscout.errors import ZoomscoutError
from zoomscout.networks import hub
from zoomscout.options import SMALL_BACKBONE
from zoomscout.search.scan import Scan
from zoomscout.sources.photo import Photo
from zoomscout.training.scout.calibration import School, scout_scale
from zoomscout.training.scout.lessons import Lesson, confirmed, distinct, from_tiles, trials_needed

STEPS = 350
# In Optics.effort's thousands of operations: all of the teaching, and a scout's input pixel.
TEACHING_WORK, SCOUT_EFFORT = 3e10, 56
LEFT_TO_DETECTOR = 0.12  # of tiling: about what a scout's windows and audit cost
REPAID = 1.5  # times over, as both figures are rough
RECENT = 40  # images, whose cost is taken for that of those to come
MOST_PIXELS, MOST_IMAGES = 200e6, 200
MOST_STUDIED = 80  # images
PLENTY, MORE_EACH_TRY = 3, 1.5  # times the objects that earn skipping; times those at the last try

Stamp = tuple[int, int] | None

log = logging.getLogger(__name__)


class Apprentice:
    """Keeps the images that were searched whole. All costs are counted, never timed.

    While it is `studying`, a scout would pay but lacks lessons, so no image should be skipped.
    """

    def __init__(self, school: School, effort: float):
        self._school, self._effort = school, effort
        self._lessons: deque[tuple[Lesson, int, Stamp]] = deque(maxlen=MOST_IMAGES)
        self._savings: deque[float] = deque(maxlen=RECENT)
        self._wanted = float(PLENTY * trials_needed(school.recall))
        self._seen, self._fresh = 0, False
        self.studying, self._patience = False, MOST_STUDIED

    def watch(self, scan: Scan, photo: Photo) -> None:
        layout, pixels = scan.layout, math.prod(photo.size)
        scouting = pixels * scout_scale(layout.optics) ** 2 * SCOUT_EFFORT
        saving = (scan.spent - LEFT_TO_DETECTOR * layout.tiling_cost) * self._effort - scouting
        self._savings.append(saving if layout.tiles else 0)
        self._seen += 1
        if layout.tiles and scan.looked_everywhere:
            lesson = from_tiles(scan, photo, self._school.min_score)
            self._lessons.append((lesson, pixels, _stamp(lesson)))
            self._fresh = True
            while sum(size for _, size, _ in self._lessons) > MOST_PIXELS:
                self._lessons.popleft()

    def scout_if_it_pays(self, left: int | None) -> Scout | None:
        """A job of unknown length is taken to last as long again."""
        images = self._seen if left is None else left
        pays = bool(self._savings) and images * mean(self._savings) >= REPAID * TEACHING_WORK
        self.studying = pays and self._patience > 0
        self._patience -= self.studying
        if not (pays and self._fresh):
            return None
        self._fresh, school = False, self._school
        lessons = [
            lesson for lesson, _, stamp in self._lessons if stamp and stamp == _stamp(lesson)
        ]
        if len(distinct([x.hopeful(school.min_score) for x in lessons])) < self._wanted:
            return None
        self._patience = 0
        self._wanted *= MORE_EACH_TRY
        try:
            # Whoever names a folder for a model has not agreed to a download.
            hub.locate(SMALL_BACKBONE, (), download=not Path(school.detector.name).exists())
            log.info("Teaching a scout from %d images, to speed up the rest.", len(lessons))
            sure = [confirmed(x, school.scan(x.photo()), school.min_score) for x in lessons]
            return school.teach(sure, STEPS)
        except ZoomscoutError as error:
            self.studying = False
            log.info("Going on without a scout: %s.", error)
            return None


def _stamp(lesson: Lesson) -> Stamp:
    """A camera may write each frame to one file, and a caller may delete it."""
    if isinstance(lesson.image, Photo):
        return 0, 0
    try:
        status = Path(lesson.image).stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns
