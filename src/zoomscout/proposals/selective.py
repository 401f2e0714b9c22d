"""Selective search (Uijlings et al.), in OpenCV's fast mode."""

from typing import Any

import cv2
import numpy as np

from zoomscout import boxes
from zoomscout.boxes import Pixels
from zoomscout.errors import ZoomscoutError
from zoomscout.proposals.base import Proposals
from zoomscout.sources.photo import Photo

COUNT = 2000
LONG_SIDE = 500  # as in R-CNN; its time grows much faster than the pixels


def selective_search(pixels: Pixels, count: int | None = None) -> Proposals:
    """Scores only give the rank. OpenCV shuffles the order a little on every call."""
    contrib: Any = getattr(cv2, "ximgproc", None)
    if not hasattr(contrib, "segmentation"):
        raise ZoomscoutError(
            "this OpenCV lacks the contrib modules: uninstall opencv-python and "
            "opencv-python-headless, then reinstall opencv-contrib-python-headless"
        )
    photo = Photo(pixels)
    scale = min(1, LONG_SIDE / max(photo.size))
    width, height = (max(1, round(side * scale)) for side in photo.size)
    search = contrib.segmentation.createSelectiveSearchSegmentation()
    search.setBaseImage(photo.read((0, 0, *photo.size), (width, height))[..., ::-1].copy())
    search.switchToSelectiveSearchFast()
    found = boxes.from_xywh(boxes.as_boxes(search.process()))[: count or COUNT]
    return Proposals(found, 1 / np.arange(1.0, len(found) + 1)).resized((width, height), photo.size)
