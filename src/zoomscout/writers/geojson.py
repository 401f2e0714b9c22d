"""Boxes on rasters as RFC 7946 GeoJSON: longitude and latitude, with rings counterclockwise."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import shapely

from zoomscout.boxes import Floats
from zoomscout.errors import ZoomscoutError
from zoomscout.sources.georeference import Georeference
from zoomscout.writers.records import Record, detections_of, georeference_of

CORNERS = [0, 1, 2, 1, 2, 3, 0, 3]
DECIMALS = 9  # a tenth of a millimetre


def geojson(records: Iterable[Record]) -> Iterator[str]:
    """The member `images` lists every raster, with what was skipped of it."""
    images, comma = [], ""
    yield '{"type": "FeatureCollection", "features": ['
    for record in records:
        place = require_georeference(record["image"], georeference_of(record))
        corners = place.in_degrees(detections_of(record).boxes[:, CORNERS].reshape(-1, 2))
        for found, ring in zip(record["detections"], corners.reshape(-1, 4, 2), strict=True):
            edges = dict(zip(("x1", "y1", "x2", "y2"), found["box"], strict=True))
            about = {"label": found["label"], "score": found["score"], "image": record["image"]}
            feature = {"type": "Feature", "geometry": _geometry(ring), "properties": about | edges}
            yield f"{comma}\n{json.dumps(feature)}"
            comma = ","
        images.append({key: record[key] for key in record if key not in ("detections", "regions")})
    yield f'\n], "images": {json.dumps(images)}}}\n'


def require_georeference(image: str, place: Georeference | None) -> Georeference:
    if not place:
        raise ZoomscoutError(
            f"{image}: has no georeference, which GeoJSON needs: write .jsonl, .json or .csv"
        )
    return place


def _geometry(ring: Floats) -> Any:
    """Cut in two where it crosses the antimeridian."""
    ring[:, 0] = (ring[:, 0] + 180) % 360 - 180
    if np.ptp(ring[:, 0]) <= 180:
        return {"type": "Polygon", "coordinates": _rings(ring)}
    ring[:, 0] %= 360
    parts = []
    for turn in 0, 360:
        part = shapely.clip_by_rect(shapely.Polygon(ring - (turn, 0)), -180, -90, 180, 90)
        parts += [_rings(shapely.get_coordinates(part)[:-1])] if part.area else []
    return {"type": "MultiPolygon", "coordinates": parts}


def _rings(ring: Floats) -> list[Any]:
    x, y = (ring - ring[0]).T
    ring = ring if x[:-1] @ y[1:] >= y[:-1] @ x[1:] else ring[::-1]
    return [np.vstack([ring, ring[:1]]).round(DECIMALS).tolist()]
