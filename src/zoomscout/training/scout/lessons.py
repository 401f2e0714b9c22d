"""What a scout learns from: images, and where the detector or a person found objects in them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from zoomscout.auto.appearance import Appearance, appearance_of
from zoomscout.auto.evidence import Estimate, Trial
from zoomscout.auto.trials import Witness
from zoomscout.boxes import Mask
from zoomscout.datasets.dataset import Sample
from zoomscout.detections import Detections
from zoomscout.errors import ZoomscoutError
from zoomscout.search.scan import Scan
from zoomscout.sources.photo import Photo, open_photo

DOUBTFUL = 0.2  # a box this strong is not taught as background
FEWEST_IMAGES, FEWEST_TAUGHT = 4, 12
MOST_TRIED, FORGIVEN = 400, 3
BLOCKS, HELD_OUT = 6, 1 / 3  # of the objects
HELD_OUT_BLOCKS = (1, 4), (0, 3), (2, 5), (1, 3), (2, 4), (1, 5), (0, 4), (1, 3, 5), (0, 2, 4)


@dataclass(frozen=True)
class Lesson:
    """The `sure` ones of `found` are objects. The rest are neither objects nor background.

    `read` gives its pixels, where the path alone would not.
    """

    image: str | Photo
    appearance: Appearance
    found: Detections
    sure: Mask
    read: Callable[[], Photo] | None = None

    @property
    def objects(self) -> Detections:
        return self.found[self.sure]

    def hopeful(self, min_score: float) -> "Lesson":
        """As if second looks had confirmed every strong box."""
        return replace(self, sure=self.found.scores >= min_score)

    def photo(self) -> Photo:
        return self.read() if self.read else open_photo(self.image)


def from_tiles(scan: Scan, photo: Photo, min_score: float) -> Lesson:
    """Of a search that looked everywhere. It takes no further look; see `confirmed`."""
    found = scan.merged(min(DOUBTFUL, min_score))
    witness = Witness(scan, min_score)
    sure = [witness.reports(scan.layout.overview, found[row]) for row in range(len(found))]
    image = photo.path or replace(photo, pixels=photo.pixels.copy())  # its array may be refilled
    strong = np.array(sure, bool) & (found.scores >= min_score)
    return Lesson(image, appearance_of(scan), found, strong, photo.again)


def confirmed(lesson: Lesson, scan: Scan, min_score: float) -> Lesson:
    """With those objects too that a look centred on them finds again."""
    witness, sure = Witness(scan, min_score), lesson.sure.copy()
    for row in np.flatnonzero(~sure & (lesson.found.scores >= min_score)).tolist():
        sure[row] = witness.confirms(lesson.found[row])
    return replace(lesson, sure=sure)


def from_labels(sample: Sample, scan: Scan) -> Lesson:
    labels = sample.labels
    sure = np.array([not (label.difficult or label.crowd) for label in labels], bool)
    found = Detections(sample.boxes, np.ones(len(labels)), [label.name for label in labels])
    return Lesson(str(sample.path), appearance_of(scan), found, sure)


def distinct(lessons: Sequence[Lesson]) -> list[tuple[int, Trial]]:
    """A trial for each object at its first sight, with the place of its lesson. None is judged."""
    chosen: list[tuple[int, Trial]] = []
    random = np.random.default_rng(0)
    share = min(1, MOST_TRIED / max(sum(int(each.sure.sum()) for each in lessons), 1))
    for place, lesson in enumerate(lessons):
        objects, earlier = lesson.objects, len(chosen)
        for row in np.flatnonzero(random.random(len(objects)) < share):
            box = tuple(objects.boxes[row].round(1).tolist())
            trial = Trial(str(objects.labels[row]), box, None, ())
            known = [each for _, each in chosen]
            if not any(map(trial.repeats, known[:earlier])) and not any(
                map(trial.overlaps, known[earlier:])
            ):
                chosen.append((place, trial))
    return chosen


def trials_needed(recall: float, misses: int = 0) -> int:
    """To earn skipping in spite of so many misses."""
    counts = range(misses + 1, MOST_TRIED)
    return next(n for n in counts if Estimate.from_counts(n - misses, n).suffices(recall))


def require_images(count: int) -> None:
    if count < FEWEST_IMAGES:
        raise ZoomscoutError(
            f"teaching needs {FEWEST_IMAGES} images or more that are large enough to tile, and "
            f"has {count}"
        )


def divided(lessons: Sequence[Lesson], recall: float) -> tuple[list[Lesson], list[Lesson]]:
    """To train on, and to calibrate on. Runs of frames stay together, as neighbours are alike."""
    require_images(len(lessons))
    needed = trials_needed(recall)
    blocks = np.arange(len(lessons)) * BLOCKS // len(lessons)
    counts = np.array([lesson.sure.sum() for lesson in lessons])
    choices = [np.isin(blocks, held) for held in HELD_OUT_BLOCKS]
    choices.sort(key=lambda held: abs(counts[held].sum() - HELD_OUT * counts.sum()))
    splits = [([*compress(lessons, ~held)], [*compress(lessons, held)]) for held in choices]
    # With fewer trials the rule forgives hardly any miss, and one oddity sets the threshold.
    for least in trials_needed(recall, FORGIVEN), needed:
        for taught, held_out in splits:
            if len(distinct(held_out)) >= least and len(distinct(taught)) >= FEWEST_TAUGHT:
                return taught, held_out
    raise ZoomscoutError(
        f"{len(lessons)} images hold {len(distinct(lessons))} different objects that are sure, and "
        f"teaching needs about {2 * needed}, spread over them: add images, or check --classes"
    )
