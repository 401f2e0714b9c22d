"""How a crop is fitted to a network's input, and its boxes back to the crop."""

from dataclasses import dataclass

import cv2
import numpy as np

from zoomscout.boxes import Floats, Pixels, Size

GREY = 114, 114, 114  # what YOLOs are trained to see as padding
LEAST_PADDED = 128  # a graph that picks its best 300 cells fails on an input with fewer


@dataclass(frozen=True)
class Framing:
    """`size` is (width, height) for a network that takes no other.

    With a `fill` colour a crop keeps its shape, and is padded to `size` or else to whole cells of
    `stride`. Without, it is stretched to `size`, or left as it is.
    """

    size: Size | None = None
    fill: tuple[int, int, int] | None = None
    centred: bool = False
    stride: int = 32

    def __call__(self, crop: Pixels) -> Pixels:
        frame, content, (left, top) = self._placed(crop)
        if content != crop.shape[1::-1]:
            crop = np.asarray(cv2.resize(crop, content), np.uint8)
        if frame == content:
            return crop
        margins = top, frame[1] - content[1] - top, left, frame[0] - content[0] - left
        padded = cv2.copyMakeBorder(crop, *margins, cv2.BORDER_CONSTANT, value=self.fill or 0)
        return np.asarray(padded, np.uint8)

    def in_crop(self, corners: Floats, crop: Pixels) -> Floats:
        """`corners` are boxes in 0..1 of the network's input."""
        frame, content, corner = (np.tile(each, 2) for each in self._placed(crop))
        return np.asarray((corners * frame - corner) * np.tile(crop.shape[1::-1], 2) / content)

    def _placed(self, crop: Pixels) -> tuple[Size, Size, Size]:
        """The input's size, the crop's size in it, and the crop's top left corner."""
        height, width = crop.shape[:2]
        frame = content = self.size or (width, height)
        if self.fill and self.size:
            scale = min(frame[0] / width, frame[1] / height)
            content = max(1, round(width * scale)), max(1, round(height * scale))
        elif self.fill:
            across, down = (max(LEAST_PADDED, side + -side % self.stride) for side in content)
            frame = across, down
        spare = (frame[0] - content[0]) // 2, (frame[1] - content[1]) // 2
        return frame, content, spare if self.centred else (0, 0)
