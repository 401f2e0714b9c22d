"""A map raster of any size, read by window."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.enums import ColorInterp, MaskFlags, Resampling
from rasterio.windows import Window

from zoomscout.boxes import Mask, Pixels, Region, Size
from zoomscout.errors import ImageError, first_line
from zoomscout.sources.bands import Rendering, bands_of, stretch_of, to_rgb
from zoomscout.sources.georeference import Georeference

MAX_PIXELS = 10**12
DRIVERS = {".vrt": "VRT", ".jp2": "JP2OpenJPEG"}
CACHE_BYTES = 128 * 2**20  # GDAL's own default is a share of the machine's memory
SAMPLES, SAMPLE_SIDE = 16, 64  # windows along each side, and their pixels, for the stretch
STRIP_PIXELS = 4_000_000  # converted at once


class Raster:
    """For one thread at a time. Nodata and transparent pixels are black."""

    def __init__(self, path: str, wanted: Rendering | None = None):
        self.path, self.wanted = path, wanted or Rendering()
        with self._reading(), warnings.catch_warnings(action="ignore"):  # of no georeference
            # Naming the driver keeps a misnamed file from being taken for a web service.
            driver = DRIVERS.get(Path(path).suffix.lower(), "GTiff")
            self._dataset: Any = rasterio.open(Path(path).absolute(), driver=driver)
        dataset = self._dataset
        self.size: Size = dataset.width, dataset.height
        if math.prod(self.size) > MAX_PIXELS:
            raise ImageError(f"{path}: over the limit of {MAX_PIXELS // 10**9:,} gigapixels")
        crs = dataset.crs
        self.georeference = None
        if crs and (crs.is_projected or crs.is_geographic) and not dataset.transform.is_identity:
            code = crs.to_epsg(confidence_threshold=100)
            name = f"EPSG:{code}" if code else crs.to_wkt()
            self.georeference = Georeference(name, tuple(dataset.transform)[:6])

    @property
    def is_plain(self) -> bool:
        """Nothing but its size sets it apart from a photo."""
        dataset = self._dataset
        mapped = dataset.crs or dataset.gcps[0] or not dataset.transform.is_identity
        deep = dataset.count > 1 and dataset.dtypes[0] not in ("uint8", "uint16")
        unnamed = dataset.count > 1 and ColorInterp.undefined in dataset.colorinterp[:3]
        special = mapped or deep or unnamed or dataset.count > 4 or dataset.nodata is not None
        return dataset.driver != "VRT" and not special and self.wanted == Rendering()

    @cached_property
    def rendering(self) -> Rendering:
        """The same for every window."""
        with self._reading():
            bands = bands_of(self._dataset, self.wanted.bands)
            as_it_is = self._dataset.dtypes[bands[0] - 1] == "uint8" or self._palette(bands)
            stretch = self.wanted.stretch or (() if as_it_is else stretch_of(self._sample(bands)))
        return Rendering(bands, stretch)

    def read(self, region: Region, size: Size) -> Pixels:
        """A smaller `size` is read from the file's overviews, where it has them."""
        (x1, y1, x2, y2), (width, height) = region, size
        rendering, pixels = self.rendering, np.empty((height, width, 3), np.uint8)
        rows, stride = max(1, STRIP_PIXELS // width), (y2 - y1) / height
        with self._reading():
            for top in range(0, height, rows):
                strip = pixels[top : top + rows]
                window = Window(x1, y1 + top * stride, x2 - x1, len(strip) * stride)
                values, valid = self._values(rendering.bands, window, strip.shape[:2])
                if palette := self._palette(rendering.bands):
                    colours = np.array([palette[index] for index in sorted(palette)], np.uint8)
                    values = np.moveaxis(colours[values[0], :3], -1, 0)
                strip[:] = to_rgb(values, valid, rendering.stretch)
        return pixels

    def _values(
        self, bands: tuple[int, ...], window: Window, shape: tuple[int, ...]
    ) -> tuple[np.ndarray, Mask | None]:
        dataset = self._dataset
        # Averaging without overviews would read every pixel of a huge raster for one picture.
        averaged = dataset.overviews(bands[0]) or window.width * window.height < 25 * STRIP_PIXELS
        smooth = averaged and not self._palette(bands)
        resampling = Resampling.average if smooth else Resampling.nearest
        place = {"window": window, "resampling": resampling}
        values = dataset.read(bands, out_shape=(len(bands), *shape), **place)
        masks = []
        if (nodata := dataset.nodatavals[bands[0] - 1]) is not None:
            masks.append((values != nodata).any(0))
        if values.dtype.kind == "f":
            masks.append(np.isfinite(values).any(0))
        if self._alpha and self._alpha not in bands:
            masks.append(dataset.read(self._alpha, out_shape=shape, **place) > 0)
        elif dataset.mask_flag_enums[bands[0] - 1] == [MaskFlags.per_dataset]:
            masks.append(dataset.read_masks(bands[0], out_shape=shape, window=window) > 0)
        return values, np.logical_and.reduce(masks) if masks else None

    @cached_property
    def _alpha(self) -> int | None:
        """GDAL calls any fourth 8-bit band alpha, though it is often near infrared."""
        if ColorInterp.alpha not in self._dataset.colorinterp:
            return None
        band: int = self._dataset.colorinterp.index(ColorInterp.alpha) + 1
        values = self._dataset.read(band, out_shape=(2 * SAMPLES, 2 * SAMPLES))
        opaque = (values == values.max()) & (values >= 255)
        return band if opaque.sum() >= np.count_nonzero(values) / 2 or values.max() == 1 else None

    def _sample(self, bands: tuple[int, ...]) -> np.ndarray:
        """The valid values in a grid of windows; a finer one if they are few, as on a corridor."""
        for count in SAMPLES, 4 * SAMPLES:
            lefts, tops = (
                np.linspace(0, max(0, side - SAMPLE_SIDE), min(count, -(-side // SAMPLE_SIDE)))
                for side in self.size
            )
            width, height = (min(side, SAMPLE_SIDE) for side in self.size)
            parts = []
            for window in (Window(int(x), int(y), width, height) for y in tops for x in lefts):
                values, valid = self._values(bands, window, (height, width))
                parts.append((values if valid is None else values[:, valid]).ravel())
            if sum(bool(part.any()) for part in parts) >= SAMPLES:
                break
        values = np.concatenate(parts)
        return np.asarray(values[np.isfinite(values)], np.float64)

    def _palette(self, bands: tuple[int, ...]) -> dict[int, tuple[int, ...]]:
        indexed = len(bands) == 1 and self._dataset.colorinterp[bands[0] - 1] == ColorInterp.palette
        return self._dataset.colormap(bands[0]) if indexed else {}

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            with rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES):
                yield
        except (rasterio.errors.RasterioError, ValueError) as error:
            raise ImageError(f"{self.path}: {first_line(error.__cause__ or error)}") from error
