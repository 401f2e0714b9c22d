"""The folder of `--draw`: a JPEG for each photo or raster, and an MP4 for each video."""

import os
import zlib
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from zoomscout.results import Result
from zoomscout.safe_files import drafted
from zoomscout.sources.addresses import is_address
from zoomscout.sources.files import SIGNATURE, is_video, signature_of
from zoomscout.sources.reopening import Picture
from zoomscout.writers.naming import claim, stems_of

if TYPE_CHECKING:
    from zoomscout.writers.videos import VideoFile

Draw = Callable[[Picture, Result], Image.Image]


class Drawings:
    def __init__(self, folder: Path, inputs: Sequence[str], draw: Draw):
        self._paths, self._draw = picture_paths(inputs, folder), draw
        self._video: VideoFile | None = None

    def has(self, result: Result) -> bool:
        """A drawing that is there may be of the result that a revision replaces."""
        first = result.frame is None and not result.coverage.revised
        return first and self._paths[str(result.image)].exists()

    def write(self, result: Result, source: Picture) -> None:
        name, picture = str(result.image), self._draw(source, result)
        path = self._paths[name]
        if result.time is None:
            save_picture(picture, path, name)
            return
        if not self._video or self._video.path != path:
            from zoomscout.writers.videos import VideoFile

            self.close()
            start = result.time if is_address(name) else 0
            self._video = VideoFile(path, picture.size, _signature(name), start)
        self._video.add(picture, result.time)

    def close(self) -> None:
        video, self._video = self._video, None
        if video:
            video.close()


def picture_paths(inputs: Sequence[str | Path], folder: Path) -> dict[str, Path]:
    """Inputs keep their folders. Only a drawing of the same file is ever replaced."""

    def is_free(name: str, suffix: str, stem: str) -> bool:
        path = folder / f"{stem}{suffix}"
        return not path.exists() or (
            not is_address(name) and signature_of(path) == _signature(name)
        )

    stems, paths = stems_of(inputs), {}
    taken: dict[str, set[str]] = {".jpg": set(), ".mp4": set()}
    for name in map(str, inputs):
        suffix = ".mp4" if is_address(name) or is_video(name) else ".jpg"
        stem = claim(str(stems[name]), taken[suffix], partial(is_free, name, suffix))
        paths[name] = folder / f"{stem}{suffix}"
    return paths


def save_picture(picture: Image.Image, path: Path, source: str | Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with drafted(path) as draft:
        picture.save(draft, "JPEG", quality=90, subsampling=0, comment=_signature(source))


def _signature(source: str | Path) -> bytes:
    return b"%s%08x" % (SIGNATURE, zlib.crc32(os.fsencode(os.path.realpath(source))))
