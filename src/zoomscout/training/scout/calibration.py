"""From lessons to a scout: train it, and set its threshold on images that it has not seen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from zoomscout import boxes
from zoomscout.auto.candidates import Scouting
from zoomscout.auto.drift import log_size_of
from zoomscout.auto.evidence import Evidence, Trial
from zoomscout.auto.scout import FORMAT, Scout, ScoutCard
from zoomscout.boxes import Floats
from zoomscout.cues.covering import levels
from zoomscout.cues.peaks import first_looks
from zoomscout.datasets.dataset import Sample
from zoomscout.detections import Detections
from zoomscout.detectors.base import Detector
from zoomscout.detectors.spotter import Spotter
from zoomscout.errors import ZoomscoutError
from zoomscout.options import Report
from zoomscout.search.scan import Observer, Scan
from zoomscout.search.windows import ENLARGEMENTS, Layout, Optics
from zoomscout.sources.files import OnError, readable
from zoomscout.sources.photo import Photo, open_photo
from zoomscout.training.scout.lessons import (
    FEWEST_IMAGES,
    Lesson,
    distinct,
    divided,
    from_labels,
)
from zoomscout.training.scout.rehearsal import in_fewest_bits, rehearse

SCOUT_SCALE = 0.4  # of the tiles'
SLACKS = 2.5, 2, 1.5, 1, 0.5  # logits
LEAN = 25  # the percentile of the images against which finds count as fewer or smaller
MOST_HELD = 400e6  # input pixels
GAUGED = 6  # images
LEAST_AGAIN, HARDLY_ANY = 0.75, 0.2  # of the objects: for sheets, and for any scout


def scout_scale(optics: Optics) -> float:
    return SCOUT_SCALE * (optics.tile_scale or ENLARGEMENTS[0])


@dataclass
class School:
    """What a scout is taught for. `keep` stores its export for later runs.

    `slack` is the share by which the windows' cost may rise for a lower threshold.
    """

    detector: Detector
    classes: Sequence[str]
    min_score: float
    recall: float
    device: str
    report: Report = lambda phase, done: None
    keep: bool = True
    slack: float = 0.1

    def scan(self, photo: Photo) -> Scan:
        observer = Observer(self.detector, frozenset(name.casefold() for name in self.classes))
        return Scan(photo, Layout(photo.size, self.detector.optics, photo.ground()), observer)

    def labelled(
        self, samples: Sequence[Sample], count: int | None = None, on_error: OnError = None
    ) -> list[Lesson]:
        """Of the first `count`, or as many as memory holds, in the order of their names."""
        sizes = np.cumsum([np.prod(sample.size or 0) for sample in samples])
        room = int(np.searchsorted(sizes * scout_scale(self.detector.optics) ** 2, MOST_HELD))
        chosen = sorted(samples[: count or max(room, FEWEST_IMAGES)], key=lambda x: x.path)
        lessons = []
        for done, sample in enumerate(chosen):
            self.report("Reading images", done / len(chosen))
            photo = readable(partial(open_photo, sample.path), on_error)
            if photo and (scan := self.scan(photo)).layout.tiles:
                lessons.append(from_labels(sample, scan))
        return lessons

    def teach(self, lessons: Sequence[Lesson], steps: int, deadline: float | None = None) -> Scout:
        from zoomscout.training.scout.course import trained_scout

        taught, held_out = divided(lessons, self.recall)
        scale, report = (
            scout_scale(self.detector.optics),
            partial(self.report, "Training the scout"),
        )
        blueprint, weights = trained_scout(taught, scale, steps, self.device, report, deadline)
        spotter = Spotter(blueprint, weights, scale, self.device, self.keep)
        ranges = spotter.ranges_on(x.photo() for x in taught[:: -(-len(taught) // GAUGED)])
        looks = np.array([lesson.appearance for lesson in lessons])
        sizes = [log_size_of(lesson.objects) for lesson in lessons if lesson.sure.any()]
        card = ScoutCard(
            format=FORMAT,
            detector=self.detector.name,
            detector_digest=self.detector.digest,
            classes=tuple(self.classes),
            min_score=self.min_score,
            scale=scale,
            threshold=0,
            packed=False,
            offset=(0, 0),
            dullest=tuple(looks.min(0).tolist()),
            liveliest=tuple(looks.max(0).tolist()),
            objects=float(np.percentile([lesson.sure.sum() for lesson in lessons], LEAN)),
            log_size=float(np.percentile(sizes, LEAN)),
            found_again=0,
            trials=(),
            blueprint=blueprint,
            own_ranges=ranges,
        )
        return self.calibrated(Scout(card, spotter.in_eight_bits(ranges), self.detector), held_out)

    def calibrated(self, scout: Scout, held_out: Sequence[Lesson]) -> Scout:
        """With sheets if they are cheaper than single windows, and the detector can read them."""
        seen = []
        for done, lesson in enumerate(held_out):
            self.report("Calibrating", done / len(held_out))
            photo = lesson.photo()
            seen.append((scout.spotter(photo, photo.size), self.scan(photo).layout))
        trials = distinct(held_out)
        # A model that knows its own scale has learnt on plain windows, which are already small.
        ways = (False,) if self.detector.optics.tile_scale else (True, False)
        options = [self._with_threshold(scout, packed, trials, seen) for packed in ways]
        for option in sorted(filter(None, options), key=lambda each: _cost(each.card, seen)):
            rehearsal = partial(rehearse, option.card, held_out, [x for x, _ in seen], self.scan)
            tried, detector = in_fewest_bits(rehearsal, self.detector)
            # Two looks differ on borderline objects, in both directions. Sheets may lose none net.
            if option.card.packed and (tried.again < LEAST_AGAIN or tried.in_all < self.recall):
                continue
            if tried.again < HARDLY_ANY:
                raise ZoomscoutError(
                    f"the detector finds only {tried.again:.0%} of the objects even from close by, "
                    "so no scout can help it: train a model with zoomscout train"
                )
            card = replace(
                option.card,
                found_again=tried.again,
                offset=tried.offset,
                detector_ranges=tried.ranges,
            )
            return replace(option, card=card, detector=detector)
        raise ZoomscoutError(
            f"a scout would not help on these scenes: no threshold keeps {self.recall:g} of the "
            "held-out objects. Add images, or lower --recall"
        )

    def _with_threshold(
        self,
        scout: Scout,
        packed: bool,
        trials: list[tuple[int, Trial]],
        seen: list[tuple[Detections, Layout]],
    ) -> Scout | None:
        """The n-th lowest level has the same lower bound on recall as n - 1 misses in a trial."""
        heights: Floats = np.concatenate(
            [
                levels(boxes.as_boxes([x.box for at, x in trials if at == place]), *each, packed)
                for place, each in enumerate(seen)
            ]
        )
        most_missed = int((1 - self.recall) * len(trials) + 1e-9)
        for highest in np.sort(heights)[most_missed::-1].clip(max=0).tolist():
            if highest == -np.inf:
                break
            card = _with_slack(
                replace(scout.card, threshold=highest, packed=packed), seen, self.slack
            )
            cue = Scouting(replace(scout, card=card))
            reaches = ((heights[:, None] < cue.thresholds).sum(1)).tolist()
            judged = tuple(
                replace(
                    trial,
                    reach=n if n < cue.reaches else None,
                    appearance=cue.kind_of(card.dullest),
                )
                for (_, trial), n in zip(trials, reaches, strict=True)
            )
            if Evidence(judged).supports(0, self.recall):
                return replace(scout, card=replace(card, trials=judged))
        return None


def _with_slack(card: ScoutCard, seen: list[tuple[Detections, Layout]], share: float) -> ScoutCard:
    """A lower threshold where that is nearly free, as other days will be harder than these."""
    lower = (replace(card, threshold=card.threshold - slack) for slack in SLACKS)
    affordable = (1 + share) * _cost(card, seen)
    return next((each for each in lower if _cost(each, seen) <= affordable), card)


def _cost(card: ScoutCard, seen: list[tuple[Detections, Layout]]) -> float:
    return sum(
        layout.cost(*first_looks(peaks, card.threshold, layout, card.packed))
        for peaks, layout in seen
    )
