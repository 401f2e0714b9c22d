"""Selective search (Uijlings et al.), in OpenCV's fast mode."""

import numpy as np

from zoomscout import boxes
from zoomscout.boxes import Pixels
from zoomscout.proposals.base import Proposals
from zoomscout.proposals.contrib import from_opencv
from zoomscout.sources.photo import Photo

COUNT = 2000
LONG_SIDE = 500  # as in R-CNN; its time grows much faster than the pixels


def selective_search(pixels: Pixels, count: int | None = None) -> Proposals:
    """Scores only give the rank. OpenCV shuffles the order a little on every call."""
    photo = Photo(pixels)
    small = Photo(photo.within(LONG_SIDE))
    search = from_opencv("ximgproc.segmentation.createSelectiveSearchSegmentation")()
    search.setBaseImage(small.pixels[..., ::-1].copy())
    search.switchToSelectiveSearchFast()
    found = boxes.from_xywh(boxes.as_boxes(search.process()))[: count or COUNT]
    return Proposals(found, 1 / np.arange(1.0, len(found) + 1)).resized(small.size, photo.size)
