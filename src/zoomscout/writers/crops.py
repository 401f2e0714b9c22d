"""A picture of each find, in a folder a class."""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from zoomscout.results import Result
from zoomscout.search.scan import Source
from zoomscout.sources.addresses import is_address
from zoomscout.writers.ledger import Ledger
from zoomscout.writers.naming import safe_name

LONG_SIDE = 4096  # a find may span a whole raster


class Crops:
    """Writes CLASS/IMAGE_N.png: the pixels that the result's Nth box touches."""

    def __init__(
        self, folder: str | Path, inputs: Sequence[str], names: Sequence[str] | None = None
    ):
        self._ledger = Ledger(Path(folder), "crops", inputs)

    def write(self, result: Result, source: Source) -> None:
        if is_address(result.image) and not len(result):  # nothing to replace, and no end of them
            return
        owner = self._ledger.owner_of(result)
        names = (
            f"{safe_name(label)}/{owner}_{number}.png"
            for number, label in enumerate(result.labels.tolist(), 1)
        )
        self._ledger.replace(owner, zip(names, _pictures(result, source), strict=True))


def _pictures(result: Result, source: Source) -> Iterator[bytes]:
    size = np.array([result.width, result.height])
    near = np.floor(result.boxes[:, :2].round(2)).clip(0, size - 1)
    far = np.ceil(result.boxes[:, 2:].round(2)).clip(near + 1, size)
    for x1, y1, x2, y2 in np.hstack([near, far]).astype(int).tolist():
        scale = min(1, LONG_SIDE / max(x2 - x1, y2 - y1))
        width, height = (max(1, round(side * scale)) for side in (x2 - x1, y2 - y1))
        file, pixels = io.BytesIO(), source.read((x1, y1, x2, y2), (width, height))
        Image.fromarray(pixels).save(file, "PNG", compress_level=1)
        yield file.getvalue()
