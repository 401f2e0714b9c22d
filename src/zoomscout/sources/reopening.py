"""The pixels behind a result, for drawing and cropping."""

from typing import Protocol, Self

from zoomscout.boxes import Pixels, Region, Size
from zoomscout.errors import ImageError
from zoomscout.sources.addresses import is_address
from zoomscout.sources.bands import Rendering
from zoomscout.sources.files import is_video
from zoomscout.sources.photo import open_photo
from zoomscout.sources.pieces import Reader


class Picture(Protocol):
    """A photo, a frame, or a raster too large to read whole."""

    @property
    def size(self) -> Size: ...

    def read(self, region: Region, size: Size) -> Pixels: ...


class Reopener:
    """Quick for one raster after another, and for ascending frames."""

    def __init__(self) -> None:
        self._reader = Reader()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._reader = Reader()

    def __call__(
        self, image: str, frame: int | None = None, rendering: Rendering | None = None
    ) -> Picture:
        if is_address(image) or (frame is not None and not is_video(image)):
            raise ImageError(f"{image}: the frames of a live stream are not kept")
        if frame is not None:
            for photo in self._reader.video(image).photos(range(frame, frame + 1)):
                return photo
            raise ImageError(f"{image}: has no frame {frame}")
        if self._reader.rendering != (rendering := rendering or Rendering()):
            self._reader = Reader(rendering=rendering)
        return self._reader.raster(image) or open_photo(image)
