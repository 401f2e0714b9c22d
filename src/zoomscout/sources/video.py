"""A video file's frames, numbered in the order in which they are shown."""

import bisect
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import av

from zoomscout.errors import ImageError
from zoomscout.sources.frames import displayed, video_track
from zoomscout.sources.photo import Photo

# Playlists are left out, as a misnamed one would have its addresses fetched.
OPTIONS = {
    "protocol_whitelist": "file",
    "format_whitelist": "mov,matroska,avi,mpegts,mpeg,mpegvideo,flv,asf,ogg,mxf,h264,hevc,m4v",
}
SEEKABLE = "mov", "matroska"  # the containers that seek exactly
NEAR = 120  # frames, which are sooner decoded than sought
SHORTFALL = 1.0  # seconds by which a whole video may end before the length that it states


class Video:
    """Reading goes on from where it stopped, so ascending frames are decoded once."""

    def __init__(self, path: str):
        self.path = path
        self._decoded: Iterator[tuple[int, float, Any]] = iter(())
        self._next = -1  # the number of the frame that comes next, if decoding has begun
        self._damage: str | None = None

    def __len__(self) -> int:
        return len(self._stamps)

    def photos(self, wanted: range) -> Iterator[Photo]:
        """Damage is raised last, after every whole frame."""
        ahead = wanted.start - self._next
        if self._next < 0 or ahead < 0 or (ahead > NEAR and self._seeks):
            self._decoded = self._decode(wanted.start)
        start = time.perf_counter()
        for number, seconds, frame in self._decoded:
            self._next = number + 1
            if number in wanted:
                pixels, spent = displayed(frame, self._pixel_shape), time.perf_counter() - start
                yield Photo(pixels, self.path, None, spent, frame=number, time=seconds)
                start = time.perf_counter()
            if self._next >= wanted.stop:
                break
        else:
            self._next = -1
        damage, self._damage = self._damage, None
        if damage:
            raise ImageError(f"{self.path}: {damage}")

    @cached_property
    def _stamps(self) -> list[int]:
        """Each frame's presentation time in order, from the packets alone; -1 if it has none."""
        with self._opened() as (container, track):
            shown = (x for x in self._packets(container, track) if x.size and not x.is_discard)
            return sorted(-1 if packet.pts is None else packet.pts for packet in shown)

    @cached_property
    def _seeks(self) -> bool:
        """Whether a frame's number follows from its time. Else they are counted from the start."""
        with self._opened() as (container, _):
            exact = container.format.name.startswith(SEEKABLE)
        return exact and len(set(self._stamps)) == len(self._stamps)

    @cached_property
    def _pixel_shape(self) -> Any:
        with self._opened() as (_, track):
            return track.sample_aspect_ratio

    def _decode(self, first: int) -> Iterator[tuple[int, float, Any]]:
        with self._opened() as (container, track):
            if first and self._seeks and self._stamps:
                # One key frame further back, as frames shown just after a key frame may need it.
                container.seek(self._stamps[max(0, min(first, len(self)) - 16)], stream=track)
            end, timed = None, _timed(self._frames(container, track), container, track)
            for count, (seconds, frame) in enumerate(timed):
                number = bisect.bisect_left(self._stamps, frame.pts) if self._seeks else count
                yield number, round(seconds, 6), frame
                end = seconds + float((frame.duration or 0) * track.time_base)
            stated = _stated_seconds(container, track)
            if end is None:
                self._damage = "no frame of it can be decoded"
            elif end < stated - SHORTFALL or (
                self._seeks and self._lacks_packets(container, track)
            ):
                self._damage = f"cut off after {end:.2f} of {stated:.2f} s"

    def _lacks_packets(self, container: Any, track: Any) -> bool:
        return any(x.pos + x.size > container.size for x in track.index_entries[-1:])

    def _frames(self, container: Any, track: Any) -> Iterator[Any]:
        """A damaged packet is left out, as a decoder would make up the rest of its picture."""
        for packet in self._packets(container, track):
            try:
                if packet.is_corrupt:
                    raise av.InvalidDataError(0, "")
                yield from track.decode(packet)
            except av.FFmpegError:
                at = (
                    "" if packet.dts is None else f" at {float(packet.dts * track.time_base):.2f} s"
                )
                self._damage = self._damage or f"cut off or damaged{at}"
        yield from track.decode(None)

    def _packets(self, container: Any, track: Any) -> Iterator[Any]:
        try:
            yield from (packet for packet in container.demux(track) if packet.size)
        except av.FFmpegError as error:
            self._damage = f"cut off or damaged ({error.strerror})"

    @contextmanager
    def _opened(self) -> Iterator[tuple[Any, Any]]:
        try:
            with av.open(f"file:{Path(self.path).absolute()}", container_options=OPTIONS) as opened:
                yield opened, video_track(opened, self.path)
        except av.FFmpegError as error:
            cause = error.strerror if isinstance(error, OSError) else "not a video, or cut off"
            raise ImageError(f"{self.path}: {cause}") from error


def _timed(frames: Iterator[Any], container: Any, track: Any) -> Iterator[tuple[float, Any]]:
    """Seconds from the start. They go on where stamps go back, as in joined recordings."""
    # AVI has only the times of decoding, which are late by the decoder's delay.
    is_avi, step = container.format.name == "avi", 1 / float(track.guessed_rate or 25)
    origin, last = (container.start_time or 0) / av.time_base, None
    for frame in frames:
        stamp, expected = frame.dts if is_avi else frame.pts, 0.0 if last is None else last + step
        seconds = expected if stamp is None else float(stamp * track.time_base) - origin
        if is_avi if last is None else seconds <= last:
            origin, seconds = origin + seconds - expected, expected
        yield (last := seconds), frame


def _stated_seconds(container: Any, track: Any) -> float:
    """The track's own length: sound may go on longer."""
    if track.duration:
        return float(track.duration * track.time_base)
    if tag := track.metadata.get("DURATION"):  # Matroska's: when its last frame ends
        hours, minutes, seconds = map(float, tag.split(":"))
        return float(3600 * hours + 60 * minutes + seconds - (container.start_time or 0) / 1e6)
    return 0.0
