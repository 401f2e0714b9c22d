"""A live stream's newest frame, however long the one before took."""

import logging
import math
import ssl
import threading
import time
import warnings
from collections.abc import Iterator
from typing import Any

import av

from zoomscout.errors import ImageError
from zoomscout.sources.addresses import escaped, redacted
from zoomscout.sources.frames import displayed, video_track
from zoomscout.sources.photo import Photo

TIMEOUTS = 10, 5  # seconds to connect, and of silence that count as a break
PLAYLIST_TIMEOUTS = 10, 30  # HLS is silent until its next segment
FIRST_PAUSE, LONGEST_PAUSE = 0.25, 4  # seconds between tries
OPTIONS = {
    "protocol_whitelist": "rtp,srtp,rtmp,rtmps,http,https,httpproxy,tls,tcp,udp,srt,crypto",
    "rtsp_transport": "tcp",  # a lost packet over UDP smears the picture until the next key frame
    "analyzeduration": "500000",
    "live_start_index": "-1",
    "tls_verify": "1",
}

log = logging.getLogger(__name__)
# The options are for every protocol, and each leaves some unused.
warnings.filterwarnings("ignore", category=av.UnusedOptionWarning, module=__name__)


class Live:
    """A thread decodes every frame, since each needs the one before, and keeps only the last."""

    def __init__(self, address: str):
        self._address, self.name = escaped(address), redacted(address)
        self._newest: tuple[int, float, Any, Any] | None = None
        self._arrived, self._stopped = threading.Condition(), threading.Event()

    def photos(self, seconds: float = math.inf) -> Iterator[Photo]:
        """Their `time` is when they arrived, in seconds since 1970."""
        reader = threading.Thread(target=self._keep_reading, args=self._connect(), daemon=True)
        reader.start()
        end, last = time.monotonic() + seconds, -1
        try:
            while time.monotonic() < end and reader.is_alive():
                with self._arrived:
                    self._arrived.wait_for(lambda: self._newest, timeout=0.2)
                    newest, self._newest = self._newest, None
                if newest:
                    (number, arrival, frame, shape), start = newest, time.perf_counter()
                    pixels, spent = displayed(frame, shape), time.perf_counter() - start
                    yield Photo(pixels, self.name, None, spent, number, arrival, number - last - 1)
                    last = number
        finally:
            self._stopped.set()
            reader.join(0.5)

    def _connect(self) -> tuple[Any, Any]:
        device = self._address.startswith("/dev/")
        options = {} if device else dict(OPTIONS)
        if trusted := ssl.get_default_verify_paths().cafile:
            options["ca_file"] = trusted
        try:
            container = av.open(
                self._address,
                format="v4l2" if device else None,
                container_options=options,
                timeout=PLAYLIST_TIMEOUTS if ".m3u8" in self._address else TIMEOUTS,
            )
        except av.FFmpegError as error:  # whose own text holds the address
            cause = "no answer" if isinstance(error, av.ExitError) else error.strerror
            raise ImageError(f"{self.name}: cannot open the stream ({cause})") from None
        if (container.duration or 0) > av.time_base and (container.size or 0) > 0:
            raise ImageError(f"{self.name}: a recording, not a live stream: download it first")
        return container, video_track(container, self.name)

    def _keep_reading(self, container: Any, track: Any) -> None:
        count, pause = 0, FIRST_PAUSE
        while True:
            with container:
                kind, frames = container.format.name, self._frames(container, track)
                for frame in self._paced(frames) if kind == "hls" else frames:
                    with self._arrived:
                        self._newest = (
                            count,
                            round(time.time(), 3),
                            frame,
                            track.sample_aspect_ratio,
                        )
                        self._arrived.notify()
                    count, pause = count + 1, FIRST_PAUSE
            if not (self._stopped.is_set() or kind.endswith(("_pipe", "image2"))):  # a snapshot
                log.warning("%s broke off; connecting again.", self.name)
            while not self._stopped.wait(pause):
                pause = min(2 * pause, LONGEST_PAUSE)
                try:
                    container, track = self._connect()
                    break
                except ImageError:
                    continue
            else:
                return

    def _paced(self, frames: Iterator[Any]) -> Iterator[Any]:
        """A segment's frames come all at once, and would be dropped but for the last."""
        offset = -math.inf  # from a frame's time to the clock
        for frame in frames:
            now = time.monotonic() - (frame.time or 0)
            offset = now if abs(offset - now) > PLAYLIST_TIMEOUTS[1] else offset
            self._stopped.wait(offset - now)
            yield frame

    def _frames(self, container: Any, track: Any) -> Iterator[Any]:
        try:
            for packet in container.demux(track):
                if self._stopped.is_set():
                    return
                try:
                    yield from () if packet.is_corrupt else packet.decode()
                except av.InvalidDataError:  # as when joining between key frames
                    continue
        except av.FFmpegError:
            return
