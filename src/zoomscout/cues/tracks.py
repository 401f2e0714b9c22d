"""Find the pixels of the last frame's objects again, which is far cheaper than the detector."""

from dataclasses import dataclass, field, replace
from typing import Self

import cv2
import numpy as np

from zoomscout import boxes
from zoomscout.boxes import Floats, Pixels
from zoomscout.cues.motion import moved
from zoomscout.detections import Detections
from zoomscout.sources.photo import Photo

RIM = 2  # pixels around a box that belong to its picture, so that growth shows
REACH = 12  # pixels from where it is expected, or half its size
ALIKE = 0.9  # correlation
SAME_LIGHT = 12  # grey levels, on average
LARGEST = 96  # pixels: a larger object is compared at this size


@dataclass(frozen=True)
class Track:
    """One object. `picture` is what the detector saw at time `seen`, and has since `travelled`."""

    found: Detections
    picture: Pixels
    seen: float
    step: Floats = field(default_factory=lambda: np.zeros(2))
    travelled: float = 0.0

    @classmethod
    def of(cls, found: Detections, photo: Photo, time: float) -> Self:
        region = _rimmed(found.boxes[0], RIM, photo)
        return cls(found, _read(photo, region, _scale(found.boxes[0])), time)

    @property
    def box(self) -> Floats:
        return np.asarray(self.found.boxes[0])

    def expected(self, camera: Floats | None) -> Floats:
        return np.asarray(moved(self.found.boxes, camera)[0] + np.tile(self.step, 2))

    def followed(self, photo: Photo, camera: Floats | None) -> Self | None:
        """At its new place, if it looks as it did."""
        scale, expected = _scale(self.box), self.expected(camera)
        own = _rimmed(self.box, RIM, photo)
        region = _rimmed(expected, max(REACH, boxes.sides(self.box).max() / 2), photo)
        if camera is None and self._is_shown_by(_read(photo, own, scale)):
            return replace(self, step=np.zeros(2))
        around, (height, width) = _read(photo, region, scale), self.picture.shape[:2]
        if around.shape[0] < height or around.shape[1] < width or scale < 0.5:
            return None
        _, best, _, (x, y) = cv2.minMaxLoc(
            cv2.matchTemplate(around, self.picture, cv2.TM_CCOEFF_NORMED)
        )
        there = around[y : y + height, x : x + width]
        shift = np.tile(region[:2] + np.array([x, y]) / scale - own[:2], 2).round()
        # At the picture's edge, more of it may have come into view.
        inside = boxes.clearance(boxes.hull(self.box, self.box + shift), np.r_[0, 0, photo.size])
        if (
            best < ALIKE
            or cv2.absdiff(there, self.picture).mean() > SAME_LIGHT
            or inside.min() < RIM
        ):
            return None
        found = Detections(self.box + shift, self.found.scores, self.found.labels)
        step = self.step + boxes.centres(found.boxes[0]) - boxes.centres(expected)
        return replace(self, found=found, step=step, travelled=self.travelled + np.abs(shift).max())

    def _is_shown_by(self, pixels: Pixels) -> bool:
        """Unchanged but for noise."""
        if pixels.shape != self.picture.shape:
            return False
        difference = cv2.absdiff(pixels, self.picture)
        return bool(difference.max() <= 2 * SAME_LIGHT and difference.mean() <= SAME_LIGHT / 4)


def _scale(box: Floats) -> float:
    return float(min(1, LARGEST / max(boxes.sides(box).max(), 1)))


def _rimmed(box: Floats, rim: float, photo: Photo) -> np.ndarray:
    """Whole pixels inside the photo; one at least."""
    edges, size = (box + rim * boxes.OUTWARD).round().astype(int), np.array(photo.size)
    corner = edges[:2].clip(0, size - 1)
    return np.concatenate([corner, edges[2:].clip(corner + 1, size)])


def _read(photo: Photo, region: np.ndarray, scale: float) -> Pixels:
    x1, y1, x2, y2 = region.tolist()
    return Photo(photo.pixels[y1:y2, x1:x2]).scaled(scale)
