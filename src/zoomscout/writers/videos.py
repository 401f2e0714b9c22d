"""A video with each frame's result drawn on it."""

from fractions import Fraction
from pathlib import Path
from typing import Any

import av
from PIL import Image

from zoomscout.errors import ZoomscoutError

TICK = Fraction(1, 90_000)
# In fragments, so that what a killed run has written still plays.
CONTAINER = {"movflags": "frag_keyframe+empty_moov+default_base_moof"}
ENCODER = {"preset": "superfast", "tune": "zerolatency", "crf": "20", "g": "60"}


class VideoFile:
    """H.264 in MP4. Frames keep their times, counted from the first."""

    def __init__(self, path: Path, size: tuple[int, int], signature: bytes, start: float):
        self.path, self._start, self._last = path, start, -1
        path.parent.mkdir(parents=True, exist_ok=True)
        self._container = av.open(f"file:{path}", "w", "mp4", container_options=CONTAINER)
        self._container.metadata["comment"] = signature.decode()
        self._track: Any = self._container.add_stream("libx264", options=ENCODER)
        codec = self._track.codec_context
        codec.width, codec.height = (side + side % 2 for side in size)
        codec.pix_fmt, self._track.time_base = "yuv420p", TICK
        codec.time_base, codec.colorspace = TICK, 6  # BT.601, in which frames are converted

    def add(self, picture: Image.Image, seconds: float) -> None:
        frame = av.VideoFrame.from_image(picture)
        self._last = max(self._last + 1, round((seconds - self._start) / TICK))
        frame.pts, frame.time_base = self._last, TICK
        self._encode(frame)

    def close(self) -> None:
        self._encode(None)

    def _encode(self, frame: Any) -> None:
        try:
            self._container.mux(self._track.encode(frame))
            if frame is None:
                self._container.close()
        except av.FFmpegError as error:
            raise ZoomscoutError(f"{self.path}: {error.strerror}") from error
