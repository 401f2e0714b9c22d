"""Eight kinds of keypoint, with OpenCV's default settings. Only their positions matter."""

from collections.abc import Iterable

import cv2
import numpy as np

from zoomscout.boxes import Floats, Pixels
from zoomscout.errors import ZoomscoutError
from zoomscout.proposals.contrib import from_opencv
from zoomscout.sources.photo import Photo

METHODS = {
    "shi-tomasi": ("GFTTDetector_create", {}),
    "orb": ("ORB_create", {}),
    "star": ("StarDetector_create", {}),
    "harris": ("GFTTDetector_create", {"useHarrisDetector": True}),
    "fast": ("FastFeatureDetector_create", {}),
    "sift": ("SIFT_create", {}),
    "brisk": ("BRISK_create", {}),
    "akaze": ("AKAZE_create", {}),
}
LONG_SIDE = 640  # the defaults suit this size; on more pixels they would find the noise
SHORT_SIDE = 16  # below this, some methods fail


def methods_in(text: str) -> list[str]:
    """From names joined by plus signs."""
    names = [name.strip().casefold() for name in text.split("+") if name.strip()]
    if unknown := [name for name in names if name not in METHODS]:
        raise ZoomscoutError(f"no keypoint method {unknown[0]!r}; there are: {', '.join(METHODS)}")
    return names


def grey_of(pixels: Pixels) -> Pixels:
    """At the size that keypoints are found and counted in."""
    grey = Photo(np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.uint8))
    return grey.within(LONG_SIDE)


def find_keypoints(grey: Pixels, methods: Iterable[str]) -> dict[str, Floats]:
    """Each method's (N, 2) points, as x and y."""
    points = {}
    for name in methods:
        factory, settings = METHODS[name]
        detector = from_opencv(factory, f"xfeatures2d.{factory}")(**settings)
        found = detector.detect(grey) if min(grey.shape) >= SHORT_SIDE else []
        positions = cv2.KeyPoint.convert(found) if found else []
        points[name] = np.asarray(positions, np.float64).reshape(-1, 2)
    return points
