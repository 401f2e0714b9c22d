"""A decoded frame as a player shows it, and the video track that it comes from."""

from fractions import Fraction
from typing import Any

import cv2
import numpy as np

from zoomscout.boxes import Pixels
from zoomscout.errors import ImageError


def video_track(container: Any, name: str) -> Any:
    """A song's cover picture is no video."""
    tracks = [x for x in container.streams.video if not x.disposition & x.disposition.attached_pic]
    if not tracks:
        raise ImageError(f"{name}: has no video track")
    if not (tracks := [track for track in tracks if track.codec_context]):
        raise ImageError(f"{name}: its video is in a format that cannot be decoded")
    return max(tracks, key=lambda track: track.codec_context.width * track.codec_context.height)


def displayed(frame: Any, pixel_shape: Fraction | None) -> Pixels:
    """With square pixels, and turned or mirrored as the frame's display matrix asks."""
    pixels = frame.to_ndarray(format="rgb24", threads=1)
    if pixel_shape and pixel_shape != 1:
        pixels = cv2.resize(pixels, (round(frame.width * pixel_shape), frame.height))
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is not None:
        # It maps (x, y) to (a x + c y, b x + d y).
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        if abs(b) > abs(a):
            pixels, a, d = pixels.transpose(1, 0, 2), c, b
        pixels = pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]
    return np.ascontiguousarray(pixels)
