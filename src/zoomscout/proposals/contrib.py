"""OpenCV's contrib modules, which another OpenCV package can overwrite."""

from contextlib import suppress
from operator import attrgetter
from typing import Any

import cv2

from zoomscout.errors import ZoomscoutError


def from_opencv(*paths: str) -> Any:
    """The first of the dotted `paths` that exists: things move between OpenCV's versions."""
    for path in paths:
        with suppress(AttributeError):
            return attrgetter(path)(cv2)
    raise ZoomscoutError(
        "this OpenCV lacks the contrib modules: uninstall opencv-python and "
        "opencv-python-headless, then reinstall opencv-contrib-python-headless"
    )
