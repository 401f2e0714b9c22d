"""What one look saw, and how well it could see it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from zoomscout import boxes
from zoomscout.boxes import Floats, Mask, Size
from zoomscout.detections import Detections
from zoomscout.search.windows import Window

EDGE = 3.0  # input pixels: a box that ends this near a window's edge may go on beyond it
CLEAR_SIDE = 64.0  # input pixels: a closer look adds nothing to an object this large
FULL_SCORE = 0.3  # a look is full when boxes this strong take nine tenths of its capacity
FULL_SHARE = 0.9


@dataclass(frozen=True)
class Look:
    """`found` is in the image's pixels. A `full` look ran out of room for boxes.

    A `packed` one shared a sheet with others, and so had little context.
    """

    window: Window
    found: Detections
    full: bool = False
    packed: bool = False


def interiors(windows: Sequence[Window], size: Size) -> Floats:
    """The box within which each window shows objects uncut. The image's own border cuts nothing."""
    regions = boxes.as_boxes([window.region for window in windows])
    margins = EDGE / np.array([window.scale for window in windows]).reshape(-1, 1)
    at_border = regions == np.array([0, 0, *size])
    return regions + np.where(at_border, 1.0, -margins) * boxes.OUTWARD


def shown_whole(targets: Floats, scales: Floats, windows: Sequence[Window], size: Size) -> Mask:
    """Whether some window shows each target box uncut, at that target's scale or closer."""
    inside = interiors(windows, size)
    window_scales = np.array([window.scale for window in windows])
    possible = np.flatnonzero(scales <= window_scales.max(initial=0))
    rows, window = boxes.touching_pairs(targets[possible], inside)
    target = possible[rows]
    holds = (boxes.clearance(targets[target], inside[window]) >= 0).all(axis=1)
    shown = np.zeros(len(targets), dtype=bool)
    shown[target[holds & (window_scales[window] >= scales[target])]] = True
    return shown
