"""An input as pieces of work: a photo, the blocks of a raster, or a span of a video."""

import itertools
import logging
import math
import os
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import shapely

from zoomscout.boxes import Region, Size
from zoomscout.errors import ImageError
from zoomscout.sources.addresses import is_address
from zoomscout.sources.area import Area, inside
from zoomscout.sources.bands import Rendering
from zoomscout.sources.files import is_video, spread
from zoomscout.sources.georeference import Georeference
from zoomscout.sources.photo import ImageInput, Photo, as_raster, open_photo

if TYPE_CHECKING:
    from zoomscout.sources.raster import Raster
    from zoomscout.sources.video import Video

BLOCK, MARGIN = 3840, 80  # with its margins, a block is six tiles of the default detector long
STILL_BLOCK, MOST_STILLS = 2560, 1000
TO_THE_END = sys.maxsize

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Block:
    """`region` of a raster of `size`, which has `count` blocks."""

    region: Region
    size: Size
    count: int


@dataclass(frozen=True)
class Piece:
    """`revised` asks for a whole search, after a failed audit. `error` is raised in its turn."""

    image: ImageInput
    block: Block | None = None
    frames: range | None = None
    revised: bool = False
    error: ImageError | None = None

    @property
    def is_stored(self) -> bool:
        """In a file, where it can be read early, or again."""
        return isinstance(self.image, str) and not is_address(self.image)


@dataclass
class Reader:
    """Keeps the last raster or video open. `pieces` may run beside `photos`, in another thread."""

    area: Area | None = None
    rendering: Rendering = field(default_factory=Rendering)
    stride: int = 1
    seconds: float = math.inf  # of a live stream
    _raster: "Raster | None" = field(default=None, init=False)
    _video: "Video | None" = field(default=None, init=False)
    _outline: tuple[Any, shapely.Geometry] = field(default=(None, None), init=False)
    _mask: tuple[Any, Any] = field(default=(None, None), init=False)

    def pieces(self, image: ImageInput, side: int = BLOCK) -> list[Piece]:
        """Blocks come in an order of which any beginning is a fair sample of the raster."""
        if not isinstance(image, str | os.PathLike):
            return [Piece(image)]
        path = os.fspath(image)
        if is_address(path) or is_video(path):
            return [Piece(path, frames=range(0, TO_THE_END, self.stride))]
        raster = as_raster(path, self.rendering)
        if not raster or max(raster.size) <= side + 2 * MARGIN:
            return [Piece(path)]
        raster.rendering  # noqa: B018 - so that unusable bands are named once, not for each block
        regions = _blocks(raster.size, side)
        if self.area:
            shape = self._placed(path, raster.size, raster.georeference)
            regions = [x for x in regions if shape.intersects(shapely.box(*x))] or regions[:1]
        blocks = (Block(regions[at], raster.size, len(regions)) for at in spread(len(regions)))
        return [Piece(path, block) for block in blocks]

    def stills(self, path: str) -> list[Piece]:
        """To learn from, each near its neighbours: small blocks, or frames far enough apart."""
        if is_video(path):
            count = len(self.video(path))
            places = range(0, count, max(1, count // MOST_STILLS))
            return [Piece(path, frames=range(place, place + 1)) for place in places]
        return sorted(
            self.pieces(path, STILL_BLOCK), key=lambda x: x.block.region if x.block else ()
        )

    def photos(self, piece: Piece) -> Iterator[Photo]:
        """Black outside the area."""
        if piece.error:
            raise piece.error
        for photo in self._whole(piece):
            if piece.is_stored and (photo.has_gaps or photo.frame is not None or self.area):
                own = None if photo.frame is None else range(photo.frame, photo.frame + 1)
                photo = replace(
                    photo, again=partial(replace(self).photo, replace(piece, frames=own))
                )
            yield self._masked(photo, piece.block) if self.area else photo

    def photo(self, piece: Piece) -> Photo:
        """The first. Nothing stays open."""
        for photo in replace(self).photos(piece):
            return photo
        raise ImageError(f"{piece.image}: a frame of it cannot be decoded")

    def raster(self, path: str) -> "Raster | None":
        if not self._raster or self._raster.path != path:
            self._raster = as_raster(path, self.rendering)
        return self._raster

    def video(self, path: str) -> "Video":
        from zoomscout.sources.video import Video

        if self._video is None or self._video.path != path:
            self._video = Video(path)
        return self._video

    def _whole(self, piece: Piece) -> Iterator[Photo]:
        path, start = str(piece.image) if isinstance(piece.image, str) else "", time.perf_counter()
        if is_address(path):
            from zoomscout.sources.live import Live

            yield from Live(path).photos(self.seconds)
        elif piece.frames is not None:
            yield from self.video(path).photos(piece.frames)
        elif piece.block and (raster := self.raster(path)):
            yield Photo.of_raster(raster, piece.block.region, start)
        else:
            yield open_photo(piece.image, self.rendering)

    def _masked(self, photo: Photo, block: Block | None) -> Photo:
        start, size = time.perf_counter(), block.size if block else photo.size
        region = block.region if block else (0, 0, *size)
        shape = self._placed(photo.path or "the image", size, photo.georeference)
        if self._mask[0] != (shape, region):
            self._mask = (shape, region), inside(shape, region)
        pixels = photo.pixels * self._mask[1][..., None]
        spent = photo.decode_seconds + time.perf_counter() - start
        return replace(photo, pixels=pixels, decode_seconds=spent, has_gaps=True)

    def _placed(self, name: str, size: Size, place: Georeference | None) -> shapely.Geometry:
        assert self.area
        known, shape = self._outline
        if known != (size, place):
            shape = self.area.in_pixels(name, size, place)
            self._outline = (size, place), shape
            if not shape.intersects(shapely.box(0, 0, *size)):
                log.warning("%s lies outside the area.", name)
        return shape


def _blocks(size: Size, longest: int) -> list[Region]:
    """Equal cells, each with a margin in which it overlaps its neighbours."""
    spans = []
    for side in size:
        count = math.ceil(max(side - 2 * MARGIN, 1) / longest)
        edges = [(side - 2 * MARGIN) * number // count for number in range(count + 1)]
        spans.append([(start, end + 2 * MARGIN) for start, end in itertools.pairwise(edges)])
    return [(x1, y1, x2, y2) for y1, y2 in spans[1] for x1, x2 in spans[0]]
