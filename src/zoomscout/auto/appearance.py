"""How an image looks, so that evidence from clear days is not spent on fog."""

import math

import numpy as np

from zoomscout.search.scan import Scan

Appearance = tuple[float, ...]

THUMBNAIL = 256
# The factors by which brightness, texture and the survey's scale may differ.
TOLERANCES = (1.4, 1.6, 1.4)


def appearance_of(scan: Scan) -> Appearance:
    """Measures that a few objects do not move, each in units of its tolerance."""
    layout = scan.layout
    width, height = (max(2, side * THUMBNAIL // max(layout.size)) for side in layout.size)
    grey = scan.source.read(layout.whole.region, (width, height)).mean(axis=2)
    shown = grey > 0 if layout.has_gaps and grey.any() else np.ones(grey.shape, bool)
    texture = np.percentile(np.hypot(*np.gradient(grey))[shown], 75)
    # The offsets keep noise in dark or flat images from counting as a change.
    measures = np.median(grey[shown]) + 20, texture + 0.5, layout.survey[0].scale
    return tuple(
        math.log(value, factor) for value, factor in zip(measures, TOLERANCES, strict=True)
    )


def within_range(image: Appearance, dullest: Appearance, liveliest: Appearance) -> bool:
    """Of the images that a scout was taught on. Haze hides objects sooner than sharpness does."""
    return all(dullest[n] - 1 <= image[n] <= liveliest[n] + above for n, above in enumerate((1, 2)))


def speaks_for(tried: Appearance, image: Appearance) -> bool:
    """Whether a trial bears on an image. What a coarse survey caught, a finer one will."""
    *differences, finer = (a - b for a, b in zip(tried, image, strict=True))
    return finer <= 1 and all(abs(difference) <= 1 for difference in differences)
