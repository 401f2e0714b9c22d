"""A photo as it is displayed, in 8-bit RGB."""

import math
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

import cv2
import numpy as np
import pillow_heif
from PIL import ExifTags, Image, UnidentifiedImageError

from zoomscout.boxes import Mask, Pixels, Region, Size
from zoomscout.errors import ImageError, first_line
from zoomscout.sources.bands import Rendering
from zoomscout.sources.georeference import Georeference
from zoomscout.sources.gps import CameraPosition, camera_position

if TYPE_CHECKING:
    from zoomscout.sources.raster import Raster

pillow_heif.register_heif_opener()

MAX_PIXELS = 300_000_000
RASTER_SUFFIXES = ".tif", ".tiff", ".btf", ".gtiff", ".vrt", ".jp2"
STRIP = 64  # rows
FULL_SCALES = (1, 255, 4095, 65535)
# Naming the formats keeps Pillow from handing a misnamed file to an outside program, as for EPS.
FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "HEIF", "AVIF", "BMP", "GIF", "JPEG2000", "PPM")
TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
SIDEWAYS = 5, 6, 7, 8  # the orientations that swap width and height
_pillow_limit = threading.RLock()


@dataclass(frozen=True)
class Photo:
    """Also a video's frame, or a block of a raster.

    dropped: the frames of a live stream that were passed over just before this one.
    has_gaps: black stands for no data, or for what lies outside the area of interest.
    again: reads it anew, where `path` alone would not.
    """

    pixels: Pixels
    path: str | None = None
    camera: CameraPosition | None = None
    decode_seconds: float = 0.0
    frame: int | None = None
    time: float | None = None
    dropped: int = 0
    georeference: Georeference | None = None
    rendering: Rendering | None = None
    has_gaps: bool = False
    again: Callable[[], "Photo"] | None = None

    @classmethod
    def of_raster(cls, raster: "Raster", region: Region, start: float) -> Self:
        """`start` is when reading began, on the `time.perf_counter` clock."""
        x1, y1, x2, y2 = region
        return cls(
            raster.read(region, (x2 - x1, y2 - y1)),
            raster.path,
            decode_seconds=time.perf_counter() - start,
            georeference=raster.georeference,
            rendering=raster.rendering,
            has_gaps=True,
        )

    def ground(self) -> Mask | None:
        """The pixels that show something; None if all are taken to."""
        black = np.zeros(3)
        return np.asarray(cv2.inRange(self.pixels, black, black)) == 0 if self.has_gaps else None

    @property
    def size(self) -> Size:
        return self.pixels.shape[1], self.pixels.shape[0]

    def read(self, region: Region, size: Size) -> Pixels:
        """A copy of `region`, resized to `size`."""
        x1, y1, x2, y2 = region
        crop = self.pixels[y1:y2, x1:x2]
        # Averaging keeps a few-pixel object that plain interpolation would step over. A step of
        # two or less steps over nothing, and is several times faster than OpenCV's own averaging.
        while crop.shape[1] >= 2 * size[0] and crop.shape[0] >= 2 * size[1]:
            width, height = np.maximum(np.add(crop.shape[1::-1], 1) // 2, np.multiply(size, 2))
            if (height, width) == crop.shape[:2]:
                break
            crop = np.asarray(cv2.resize(crop, (width, height)))
        method = cv2.INTER_AREA if size[0] < x2 - x1 else cv2.INTER_LINEAR
        return np.asarray(cv2.resize(crop, size, interpolation=method), dtype=np.uint8)

    def within(self, long_side: int) -> Pixels:
        """The whole photo, shrunk if it is longer than that."""
        return self.scaled(min(1, long_side / max(self.size)))

    def scaled(self, scale: float) -> Pixels:
        width, height = (max(1, round(side * scale)) for side in self.size)
        return self.read((0, 0, *self.size), (width, height))


ImageInput = str | os.PathLike[str] | Image.Image | Pixels | Photo


def open_photo(image: ImageInput, rendering: Rendering | None = None) -> Photo:
    if isinstance(image, Photo):
        return image
    start = time.perf_counter()
    path = camera = None
    if isinstance(image, np.ndarray):
        pixels = _from_array(image)
    elif isinstance(image, Image.Image):
        with _reading("the image"):
            camera, pixels = camera_position(image), _to_rgb(_upright(image))
    else:
        path = os.fspath(image)
        if raster := as_raster(path, rendering):
            _check_size(path, raster.size)
            return Photo.of_raster(raster, (0, 0, *raster.size), start)
        with _opened(path) as opened:
            camera, pixels = camera_position(opened), _to_rgb(_upright(opened))
    if not pixels.size:
        raise ImageError("the image has no pixels")
    return Photo(pixels, path, camera, time.perf_counter() - start)


def as_raster(path: str, rendering: Rendering | None = None) -> "Raster | None":
    """None for a photo, which a small TIFF without georeference, nodata or further bands is."""
    if not path.lower().endswith(RASTER_SUFFIXES):
        return None
    from zoomscout.sources.raster import Raster

    try:
        raster = Raster(path, rendering)
    except ImageError:
        with suppress(ImageError), _opened(path):  # a misnamed photo
            return None
        raise
    if raster.is_plain and math.prod(raster.size) <= MAX_PIXELS:
        return None
    if not raster.georeference:
        with suppress(ImageError), _opened(path) as opened:  # GDAL would not turn it
            return raster if opened.getexif().get(ExifTags.Base.Orientation, 1) == 1 else None
    return raster


def read_header(path: Path) -> tuple[Size, int]:
    """The size as displayed and the EXIF orientation, without decoding."""
    if raster := as_raster(str(path)):
        return raster.size, 1
    with _opened(path) as opened:
        # Pillow's PNG reader would decode the whole file in search of a late EXIF block.
        orientation = Image.Image.getexif(opened).get(ExifTags.Base.Orientation, 1)
        # It gives a TIFF's size already turned.
        turned = opened.format != "TIFF" and orientation in SIDEWAYS
        return (opened.height, opened.width) if turned else opened.size, orientation


def read_thumbnail(path: Path, side: int) -> Pixels:
    """Squeezed to a square. A JPEG is decoded at a fraction of its size."""
    if raster := as_raster(str(path)):
        return raster.read((0, 0, *raster.size), (side, side))
    with _opened(path) as opened:
        opened.draft("RGB", (4 * side, 4 * side))
        photo = Photo(_to_rgb(_upright(opened)))
    return photo.read((0, 0, *photo.size), (side, side))


@contextmanager
def _opened(path: str | Path) -> Iterator[Image.Image]:
    with _reading(path), Path(path).open("rb") as file, Image.open(file, formats=FORMATS) as opened:
        _check_size(path, opened.size)
        yield opened


def _check_size(path: str | Path, size: Size) -> None:
    if math.prod(size) > MAX_PIXELS:
        raise ImageError(
            f"{path}: {size[0]}x{size[1]} is over the limit of "
            f"{MAX_PIXELS // 10**6} megapixels a photo"
        )


@contextmanager
def _reading(name: str | Path) -> Iterator[None]:
    """Name the image in any failure, and lift Pillow's lower size limit for this read alone."""
    with _pillow_limit:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            yield
        except UnidentifiedImageError as error:
            raise ImageError(f"{name}: empty, or not an image in a known format") from error
        except ImageError:
            raise
        except Exception as error:  # decoders meet damage with errors of every kind
            cause = getattr(error, "strerror", None) or first_line(error)
            raise ImageError(f"{name}: {cause}") from error
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def _upright(image: Image.Image) -> Image.Image:
    """Pillow's exif_transpose also rewrites the EXIF block, and fails on a mistyped tag."""
    image.load()  # which turns a TIFF, and drops its tag
    turn = TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    return image if turn is None else image.transpose(turn)


def _from_array(array: np.ndarray) -> Pixels:
    if array.dtype != np.uint8 or array.shape[2:] not in ((), (3,), (4,)) or array.ndim < 2:
        raise ImageError(
            f"an image array must be uint8 of shape (height, width, 3), not {array.dtype} of "
            f"shape {array.shape}"
        )
    if array.shape[2:] == (3,):
        return np.ascontiguousarray(array)
    return _to_rgb(Image.fromarray(array))


def _to_rgb(image: Image.Image) -> Pixels:
    if image.mode.startswith(("I", "F")):  # Pillow's own conversion clips these at 255
        values = np.nan_to_num(np.asarray(image), posinf=0).clip(min=0)
        peak = float(np.percentile(values, 99.999, method="lower"))  # past any hot pixels
        full_scale = next((scale for scale in FULL_SCALES if peak <= scale), peak)
        image = Image.fromarray(cv2.convertScaleAbs(values.astype("f4"), alpha=255 / full_scale))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    image = image if image.mode == "RGB" else image.convert("RGB")
    pixels = np.empty((image.height, image.width, 3), np.uint8)
    for top in range(0, image.height, STRIP):  # all at once, Pillow would make two further copies
        rows = 0, top, image.width, min(top + STRIP, image.height)
        pixels[top : top + STRIP] = np.asarray(image.crop(rows))
    return pixels
