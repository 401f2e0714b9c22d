"""An area of interest: a polygon in pixels or on the map, or a mask."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from zoomscout.boxes import Mask, Region, Size
from zoomscout.errors import ImageError, ZoomscoutError, first_line
from zoomscout.sources.georeference import LONGITUDE_LATITUDE, Georeference
from zoomscout.sources.photo import open_photo

SAME_SHAPE = 0.01  # between the proportions of a mask and an image


@dataclass(frozen=True)
class Area:
    """A shapely polygon in the coordinates of `crs`, such as "EPSG:32633", or else in pixels.

    With `size`, they are the pixels of an image of that size, and are scaled to each other one.
    """

    shape: shapely.Geometry
    crs: str | None = None
    size: Size | None = None

    def in_pixels(self, name: str, size: Size, place: Georeference | None) -> shapely.Geometry:
        if self.crs and not place:
            raise ImageError(
                f"{name}: has no georeference, and the area is on the map: give it in pixels"
            )
        if self.crs and place:
            try:
                return place.in_pixels(self.shape, self.crs)
            except Exception as error:  # rasterio keeps GDAL's kinds of error private
                raise ImageError(
                    f"{name}: the area cannot be placed on it ({first_line(error)})"
                ) from error
        scale = np.divide(size, self.size or size)
        if abs(scale[0] / scale[1] - 1) > SAME_SHAPE:
            raise ImageError(f"{name}: is {size[0]}x{size[1]}, and the mask has other proportions")
        return shapely.transform(self.shape, lambda points: points * scale)


AreaInput = Area | str | PathLike[str] | Sequence[Sequence[float]] | np.ndarray


def area_of(given: AreaInput) -> Area:
    """From corners in pixels, as text or pairs; a shapely polygon; a mask; or a file of either."""
    name = given if isinstance(given, str | PathLike) else "the area"
    try:
        area = _read(given)
    except OSError as error:
        raise ZoomscoutError(f"{name}: {error.strerror}") from error
    except (ValueError, TypeError, KeyError, AttributeError, shapely.errors.ShapelyError) as error:
        raise ZoomscoutError(f"{name}: not a polygon or a mask ({first_line(error)})") from error
    parts = shapely.get_parts(shapely.get_parts(shapely.make_valid(area.shape)))
    shape = shapely.union_all([part for part in parts if part.area > 0])
    if shape.is_empty:
        raise ZoomscoutError(f"{name}: encloses nothing")
    if not area.crs and shape.area < 1:
        raise ZoomscoutError(f"{name}: under a pixel in size; give map coordinates as GeoJSON")
    return Area(shape, area.crs, area.size)


def inside(shape: shapely.Geometry, region: Region) -> Mask:
    """For each pixel of `region`, whether its centre is."""
    from rasterio import Affine, features

    x1, y1, x2, y2 = region
    corner = Affine.translation(x1, y1)
    return np.asarray(features.geometry_mask([shape], (y2 - y1, x2 - x1), corner, invert=True))


def _read(given: AreaInput) -> Area:
    if isinstance(given, Area):
        return given
    if isinstance(given, shapely.Geometry):
        return Area(given)
    if isinstance(given, str) and re.fullmatch(r"[-\d\s.,;()\[\]]+", given):
        return _from_corners([float(number) for number in re.findall(r"[-\d.]+", given)])
    if isinstance(given, np.ndarray) and given.ndim > 1 and given.shape[1] > 2:
        return _from_mask(given, None)
    if not isinstance(given, str | PathLike):
        return _from_corners(given)
    if Path(given).suffix.lower() in (".geojson", ".json"):
        return _from_geojson(json.loads(Path(given).read_bytes()))
    photo = open_photo(given)
    return _from_mask(photo.pixels, photo.georeference)


def _from_corners(numbers: Any) -> Area:
    corners = np.reshape(numbers, (-1, 2))
    return Area(shapely.box(*corners.ravel()) if len(corners) == 2 else shapely.Polygon(corners))


def _from_geojson(document: dict[str, Any]) -> Area:
    # Desktop programs still write the `crs` member that RFC 7946 dropped.
    crs = (document.get("crs") or {}).get("properties", {}).get("name", LONGITUDE_LATITUDE)
    geometries = (each.get("geometry", each) for each in document.get("features", [document]))
    shapes = [shapely.geometry.shape(geometry) for geometry in geometries if geometry]
    shape = shapely.force_2d(shapely.union_all(shapely.make_valid(shapes)))
    if crs == LONGITUDE_LATITUDE and (np.abs(shape.bounds) > (360, 90, 360, 90)).any():
        raise ValueError("GeoJSON that names no crs must be in longitude and latitude")
    return Area(shape, crs)


def _from_mask(values: np.ndarray, place: Georeference | None) -> Area:
    from rasterio import features

    values = np.atleast_3d(values)[..., :3].max(axis=2)
    light = (values > values.max() / 2).astype(np.uint8)  # also for 0 and 1, and for JPEG's noise
    outlines = [shapely.geometry.shape(each) for each, _ in features.shapes(light, light > 0)]
    shape = shapely.MultiPolygon(outlines)
    if place:
        return Area(shapely.transform(shape, place.on_map), place.crs)
    return Area(shape, size=(light.shape[1], light.shape[0]))
