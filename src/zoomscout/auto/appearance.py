"""How an image looks, so that evidence from clear days is not spent on fog."""

import math

import numpy as np

from zoomscout.search.scan import Scan

Appearance = tuple[float, ...]

THUMBNAIL = 256
# The factors by which brightness, contrast, texture and the survey's scale may differ.
TOLERANCES = (1.5, 1.5, 1.7, 1.4)


def appearance_of(scan: Scan) -> Appearance:
    """Measures that a few objects do not move, each in units of its tolerance."""
    layout = scan.layout
    width, height = (max(2, side * THUMBNAIL // max(layout.size)) for side in layout.size)
    grey = scan.source.read(layout.whole.region, (width, height)).mean(axis=2)
    dark, middle, bright = np.percentile(grey, [20, 50, 80])
    texture = np.median(np.hypot(*np.gradient(grey)))
    # The offsets keep noise in dark or flat images from counting as a change.
    measures = middle + 20, bright - dark + 10, texture + 0.5, layout.survey[0].scale
    return tuple(
        math.log(value, factor) for value, factor in zip(measures, TOLERANCES, strict=True)
    )


def alike(a: Appearance, b: Appearance) -> bool:
    return all(abs(x - y) <= 1 for x, y in zip(a, b, strict=True))
