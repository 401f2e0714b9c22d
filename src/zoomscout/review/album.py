"""What the page knows of each image. Only what is named here leaves the results, so no GPS."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from zoomscout.errors import ImageError
from zoomscout.review import cutting
from zoomscout.review.cutting import Allowance
from zoomscout.sources.photo import MAX_PIXELS
from zoomscout.sources.reopening import Picture
from zoomscout.writers.records import Record, detections_of

Entry = dict[str, Any]

SHOWN_KEYS = "frame", "time", "looked_at", "regions", "cut_short"
# Browsers turn and colour these as we do. Larger ones would stall them.
BROWSER_SUFFIXES, BROWSER_PIXELS = (".jpg", ".jpeg", ".png"), 120e6


def entry_of(
    record: Record, source: Picture, allowance: Allowance, embed: Callable[[bytes], int]
) -> Entry:
    """`embed` puts a picture in the page, and gives its number."""
    width, height = size = source.size
    if (stated := (record.get("width") or width, record.get("height") or height)) != size:
        raise ImageError(
            f"{record['image']}: changed since the search, from {stated[0]}x{stated[1]} pixels "
            f"to {width}x{height}"
        )
    found = detections_of(record).best()
    clipped = np.clip(found.boxes, 0, size * 2).round(2)
    crops = cutting.crops_of(clipped, size)
    windows, holders = cutting.windows_of(crops, size, allowance.window)
    side = allowance.with_finds if len(found) else allowance.empty
    columns = {
        "label": found.labels.tolist(),
        "score": found.scores.tolist(),
        "box": clipped.tolist(),
        "crop": crops.astype(int).tolist(),
        "window": holders.tolist(),
    }
    trainable = record.get("frame") is None and width * height <= MAX_PIXELS
    for_browsers = Path(record["image"]).suffix.lower() in BROWSER_SUFFIXES
    return {key: record[key] for key in SHOWN_KEYS if key in record} | {
        "width": width,
        "height": height,
        "trainable": trainable,
        "viewable": trainable and for_browsers and width * height <= BROWSER_PIXELS,
        "overview": embed(cutting.webp(source, (0, 0, width, height), side)),
        "windows": [
            {"box": box, "picture": embed(cutting.webp(source, box, allowance.window))}
            for box in windows
        ],
        "finds": [
            dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
        ],
    }
