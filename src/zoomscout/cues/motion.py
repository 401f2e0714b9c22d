"""What has changed in a video's picture since it was last looked at, and how the camera moved."""

from dataclasses import dataclass

import cv2
import numpy as np

from zoomscout import boxes
from zoomscout.boxes import Floats, Pixels
from zoomscout.sources.photo import Photo

LEAST_CHANGE = 18  # grey levels
# Restlessness, as of waves, raises the bar nearby: by so many levels a frame, with this margin.
RISE, MARGIN, FADE, NEARBY = 4, 1.5, 0.995, 25
CALM, CUT = 0.002, 0.3  # shares of the picture that changed
FEATURE_SIDE, FEATURES, FEWEST_FEATURES = 480, 200, 12
JOINED = np.ones((7, 7), np.uint8)  # changes this near each other are one
STILL = np.eye(2, 3)


@dataclass(frozen=True)
class Movement:
    """`camera` (2, 3) takes a point of the last frame to this one. None if it stood still."""

    camera: Floats | None
    cut: bool


class Motion:
    """Works at `scale`. Boxes in and out are in the frame's own pixels."""

    def __init__(self, photo: Photo, scale: float):
        self._scale, self._current = scale, photo.scaled(scale)
        self._known = self._current.copy()  # each part as it was when last looked at
        self._restless = np.zeros(self._known.shape[:2], np.float32)
        self._difference = np.zeros(self._known.shape[:2], np.uint8)

    def advance(self, photo: Photo) -> Movement:
        self._current = current = photo.scaled(self._scale)
        self._difference = _largest(cv2.absdiff(current, self._known))
        changed, camera = self._changed(self._difference).mean(), None
        if changed > CALM and (shift := _alignment(self._known, current)) is not None:
            size, difference = current.shape[1::-1], _unexplained(self._known, shift, current)
            if (left := self._changed(difference).mean()) < changed / 2:
                self._difference, self._known, changed = difference, current.copy(), left
                self._restless[:] = cv2.warpAffine(self._restless, shift, size)
                camera = shift / [1, 1, self._scale]
        return Movement(camera, bool(changed > CUT))

    def changes(self, explained: Floats) -> Floats:
        """Boxes around what changed outside `explained`."""
        for place in self._slices(explained):
            self._difference[place] = 0
        changed = self._changed(self._difference).view(np.uint8)
        outlines, _ = cv2.findContours(
            cv2.dilate(changed, JOINED), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
        )
        return boxes.from_xywh(boxes.as_boxes([*map(cv2.boundingRect, outlines)])) / self._scale

    def settle(self, seen: Floats, objects: Floats) -> None:
        """`seen` is now known. What changed and is not among `objects` was restlessness."""
        for place in self._slices(seen):
            self._known[place] = self._current[place]
        for place in self._slices(objects):
            self._difference[place] = 0
        nearby = cv2.dilate(self._difference, np.ones((NEARBY, NEARBY), np.uint8))
        np.maximum(
            self._restless * FADE, np.minimum(nearby, self._restless + RISE), out=self._restless
        )

    def _changed(self, difference: np.ndarray) -> np.ndarray:
        return np.asarray(
            difference > cv2.convertScaleAbs(self._restless, None, MARGIN, LEAST_CHANGE)
        )

    def _slices(self, places: Floats) -> list[tuple[slice, slice]]:
        edges = np.ceil(places * self._scale * boxes.OUTWARD) * boxes.OUTWARD
        return [np.s_[y1:y2, x1:x2] for x1, y1, x2, y2 in edges.clip(min=0).astype(int).tolist()]


def moved(places: Floats, camera: Floats | None) -> Floats:
    """Boxes, as the camera's movement shifts and scales them."""
    matrix = STILL if camera is None else camera
    centres = boxes.centres(places) @ matrix[:, :2].T + matrix[:, 2]
    return boxes.around(centres, boxes.sides(places) * np.hypot(*matrix[0, :2]))


def _unexplained(before: Pixels, shift: Floats, after: Pixels) -> np.ndarray:
    """No alignment is exact, so a value that the neighbours span is no change. Nor is new ground.

    The span is taken before the shift, which would blur it.
    """
    size, near = after.shape[1::-1], np.ones((3, 3))
    most, least = (
        cv2.warpAffine(span(before, near, borderValue=edge), shift, size, borderValue=edge)
        for span, edge in ((cv2.dilate, [255] * 3), (cv2.erode, [0] * 3))
    )
    return _largest(cv2.max(cv2.subtract(after, most), cv2.subtract(least, after)))


def _largest(colours: np.ndarray) -> np.ndarray:
    red, green, blue = cv2.split(colours)
    return np.asarray(cv2.max(cv2.max(red, green), blue))


def _alignment(before: Pixels, after: Pixels) -> Floats | None:
    """The shift, turn and zoom that most corners agree on, if there is any."""
    old, new = (
        cv2.cvtColor(Photo(each).within(FEATURE_SIDE), cv2.COLOR_RGB2GRAY)
        for each in (before, after)
    )
    corners = cv2.goodFeaturesToTrack(old, FEATURES, 0.005, 12)
    if corners is None:
        return None
    places, followed, _ = cv2.calcOpticalFlowPyrLK(old, new, corners, corners.copy(), maxLevel=4)
    if followed.sum() < FEWEST_FEATURES:
        return None
    kept, stretch = followed.ravel() > 0, before.shape[1] / old.shape[1]
    shift, agreeing = cv2.estimateAffinePartial2D(
        corners[kept] * stretch, places[kept] * stretch, ransacReprojThreshold=stretch
    )
    if shift is None or agreeing.sum() < FEWEST_FEATURES:
        return None
    furthest = np.abs(shift - STILL) @ [*before.shape[1::-1], 1]
    return np.asarray(shift, np.float64) if furthest.max() > 0.5 else None
