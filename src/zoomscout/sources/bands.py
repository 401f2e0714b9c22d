"""Which of a raster's bands are shown, and how their values become 8-bit RGB."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from zoomscout.boxes import Mask, Pixels
from zoomscout.errors import ZoomscoutError

COLOURS = "red", "green", "blue"
MOST_UNNAMED = 4  # bands, of which the first three are taken for the colours
PERCENTILES, HEADROOM = (0.5, 99.9), 2.5
OVER_NOISE = 25  # the least span, in usual differences between neighbouring pixels


@dataclass(frozen=True)
class Rendering:
    """`bands` count from 1: red, green and blue, or one. `stretch` is (black, white)."""

    bands: tuple[int, ...] = ()
    stretch: tuple[float, ...] = ()

    @classmethod
    def of(cls, bands: str | Sequence[int] | None, stretch: str | Sequence[float] | None) -> Self:
        numbers, ends = _numbers(bands), _numbers(stretch)
        if len(numbers) not in (0, 1, 3) or any(x < 1 or not x.is_integer() for x in numbers):
            raise ZoomscoutError(f"bands must be one or three numbers from 1, as 4,3,2: {bands}")
        if ends and not (len(ends) == 2 and ends[0] < ends[1] and np.isfinite(ends).all()):
            raise ZoomscoutError(
                f"stretch must be a lower and a higher value, as 0,3000: {stretch}"
            )
        return cls(tuple(map(int, numbers)), ends)


def bands_of(dataset: Any, wanted: tuple[int, ...]) -> tuple[int, ...]:
    """Those wanted, or those that the file calls red, green and blue."""
    if max(wanted, default=0) > dataset.count:
        raise ValueError(f"has {dataset.count} bands, and so no band {max(wanted)}")
    if wanted:
        return wanted
    roles = [role.name for role in dataset.colorinterp]
    # GDAL calls any first three 8-bit bands red, green and blue, so descriptions go first.
    for names in [(text or "").strip().casefold() for text in dataset.descriptions], roles:
        if set(COLOURS) <= set(names):
            return tuple(names.index(colour) + 1 for colour in COLOURS)
    shown = tuple(number for number, role in enumerate(roles, 1) if role != "alpha")
    if len(shown) > MOST_UNNAMED:
        raise ValueError(
            f"does not say which of its {dataset.count} bands are red, green and blue: "
            "name them, as in --bands 4,3,2"
        )
    return shown[: 3 if len(shown) >= 3 else 1]


def stretch_of(values: np.ndarray) -> tuple[float, float]:
    """One for all bands, which keeps their colours in balance. `values` are in rows.

    Zeros are left out, as they are an untagged collar more often than they are ground.
    """
    shown = values[values != 0]
    low, high = np.percentile(shown, PERCENTILES).tolist() if shown.size else (0.0, 1.0)
    if low < high:
        # Where objects are rare, the percentiles span only the ground's noise.
        return low, max(high, low + OVER_NOISE * float(np.median(np.abs(np.diff(shown)))))
    # Of one value alone: it is either all that there is to see, or the ground for rare objects.
    return min(0, 2 * low), abs(high) * (1 if shown.size < values.size else HEADROOM)


def to_rgb(values: np.ndarray, valid: Mask | None, stretch: tuple[float, ...]) -> Pixels:
    """`values` are (bands, height, width). What is not valid comes out black."""
    pixels = np.empty((*values.shape[1:], 3), np.uint8)
    for channel, band in enumerate(np.broadcast_to(values, (3, *values.shape[1:]))):
        if stretch:
            low, high = stretch
            band = np.nan_to_num((band.clip(low, high) - low) * (255 / (high - low))) + 0.5
        pixels[..., channel] = band if valid is None else band * valid
    return pixels


def _numbers(given: str | Sequence[float] | None) -> tuple[float, ...]:
    try:
        return tuple(map(float, given.split(",") if isinstance(given, str) else given or ()))
    except ValueError as error:
        raise ZoomscoutError(f"{given!r} is not numbers joined by commas") from error
