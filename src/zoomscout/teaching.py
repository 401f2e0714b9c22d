"""The public `teach`: from a detector and the user's images to a scout, and what it is worth."""

import logging
import math
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path

from zoomscout.auto.candidates import Scouting
from zoomscout.auto.evidence import Estimate, Evidence
from zoomscout.auto.scout import Scout
from zoomscout.cues.sweep import Sweep
from zoomscout.cues.tiles import search_tiles
from zoomscout.datasets.dataset import Sample
from zoomscout.datasets.layouts import is_labelled
from zoomscout.detectors.base import match_classes, split_classes
from zoomscout.detectors.load import Model, load_detector
from zoomscout.errors import ZoomscoutError
from zoomscout.jobs.settings import check_levels
from zoomscout.networks import hub
from zoomscout.options import (
    DEFAULT_MIN_SCORE,
    DEFAULT_MODEL,
    DEFAULT_RECALL,
    SMALL_BACKBONE,
    TEACHING_STEPS,
    Report,
)
from zoomscout.sources.area import AreaInput, area_of
from zoomscout.sources.bands import Rendering
from zoomscout.sources.files import OnError, list_inputs, readable
from zoomscout.sources.pieces import Reader
from zoomscout.training.labels import gather
from zoomscout.training.scout.calibration import School
from zoomscout.training.scout.lessons import Lesson, divided, require_images
from zoomscout.training.scout.tiling import Tiling

WORTH_HAVING = 1.3  # times the speed of tiling
TIMED, TILED = 12, 2  # held-out images

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Teaching:
    """What was measured on held-out images. Times are from file to boxes, with the audit.

    `recall` is the share of `objects` different ones to which the scout led the search: of the
    labelled, or else of those that tiles found. `found_again` is the share that the detector then
    reported, however weakly.
    """

    path: Path
    images: int
    objects: int
    recall: Estimate
    found_again: float
    scout_seconds: float
    tiles_seconds: float
    seconds: float

    @property
    def speed_up(self) -> float:
        return self.tiles_seconds / self.scout_seconds

    @property
    def repaid_after(self) -> int | None:
        """Images, against tiling them. None for a scout that does not help."""
        if self.speed_up < WORTH_HAVING:
            return None
        return math.ceil(self.seconds / (self.tiles_seconds - self.scout_seconds))

    def __str__(self) -> str:
        text = (
            f"Taught on {self.images} images in {self.seconds:.0f} s. Recall on {self.objects} "
            f"held-out objects: {self.recall}. Led to them, the detector saw "
            f"{self.found_again:.0%}. Expected speed: {self.speed_up:.1f} times full "
            f"tiling ({self.scout_seconds * 1000:,.0f} ms an image). "
        )
        if self.repaid_after is None:
            return text + "A scout does not help on these scenes: search without it."
        return text + f"The teaching has paid for itself after {self.repaid_after:,} images."


def teach(
    inputs: str | PathLike[str] | Iterable[str | PathLike[str]],
    out: str | PathLike[str],
    model: Model = DEFAULT_MODEL,
    *,
    classes: str | Sequence[str] | None = None,
    min_score: float | None = None,
    recall: float = DEFAULT_RECALL,
    labels: bool = True,
    images: int | None = None,
    steps: int = TEACHING_STEPS,
    area: AreaInput | None = None,
    bands: str | Sequence[int] | None = None,
    stretch: str | Sequence[float] | None = None,
    device: str = "auto",
    on_progress: Report = lambda phase, done: None,
    on_error: OnError = None,
) -> Teaching:
    """Teach a scout on photos, videos, rasters or folders, and write it to the new file `out`.

    labels: if an input is a labelled data set, learn from its labels in place of tiling it.
    images: how many to learn from; by default about 125 megapixels, or more if objects are few.
    `area`, `bands` and `stretch` are as for Finder.
    An unreadable image raises ImageError, or is passed to `on_error` and left out.
    """
    start, out = time.perf_counter(), Path(out)
    given = [Path(x) for x in ([inputs] if isinstance(inputs, str | PathLike) else inputs)]
    check_levels(min_score, None, recall)
    if out.suffix != ".safetensors" or out.exists():
        raise ZoomscoutError(f"{out}: a scout needs a new file whose name ends in .safetensors")
    if steps < 1 or (images is not None and images < 1):
        raise ZoomscoutError("steps and images must be 1 or more")
    sets = [path for path in given if labels and is_labelled(path)]
    reader = Reader(None if area is None else area_of(area), Rendering.of(bands, stretch))
    paths = list_inputs((path for path in given if path not in sets), videos=True)
    stills = [x for path in paths for x in readable(partial(reader.stills, path), on_error) or ()]
    if not sets:
        require_images(images or len(stills))
    out.parent.mkdir(parents=True, exist_ok=True)
    wanted = split_classes(classes)
    detector = load_detector(model, wanted, device)
    hub.locate(SMALL_BACKBONE, ())  # a failed download should show before the work
    samples, names = _labelled(sets, wanted)
    if detector.names:
        wanted = match_classes(wanted or names, detector.names)
    score = detector.selection.unless(min_score, None).min_score or DEFAULT_MIN_SCORE
    school = School(detector, wanted or names, score, recall, device, on_progress)
    tiling = Tiling(school, reader)
    lessons = school.labelled(samples, images, on_error) + tiling.lessons(stills, images, on_error)
    scout = school.teach(lessons, steps)
    scout.save(out)
    tiling.forget()
    times = _timed(school, scout, divided(lessons, recall)[1])
    trials = Evidence(scout.card.trials)
    seconds = time.perf_counter() - start
    return Teaching(
        out, len(lessons), len(trials), trials.estimate(0), scout.card.found_again, *times, seconds
    )


def _labelled(sets: list[Path], classes: list[str]) -> tuple[list[Sample], list[str]]:
    """The images of their training splits, and their classes."""
    samples: list[Sample] = []
    names: list[str] = []
    for path in sets:
        material = gather(path, None, classes, holdout=0)
        samples, names = samples + material.training, names + material.classes
        log.info("Using the labels in %s. To leave them out: --no-labels.", path)
    return samples, list(dict.fromkeys(names))


def _timed(school: School, scout: Scout, held_out: list[Lesson]) -> tuple[float, float]:
    """The seconds for an image with the scout, and with tiles, whose pace is taken on a few."""
    cue, chosen = Scouting(scout), held_out[:: -(-len(held_out) // TIMED)]
    ours = theirs = decoding = tiled = cost = 0.0
    for place, lesson in enumerate(chosen):
        school.report("Timing", place / len(chosen))
        photo, start = lesson.photo(), time.perf_counter()
        cue.search(scan := school.scan(photo), 0, Sweep())
        middle = time.perf_counter()
        ours, decoding = ours + middle - start, decoding + photo.decode_seconds
        cost += scan.layout.tiling_cost
        if place < TILED:
            search_tiles(school.scan(photo))
            theirs, tiled = theirs + time.perf_counter() - middle, cost
    theirs *= cost / tiled
    return (decoding + ours + cue.audit_share * theirs) / len(chosen), (decoding + theirs) / len(
        chosen
    )
