"""Between a raster's pixels and places on Earth."""

from dataclasses import dataclass

import numpy as np
import shapely

from zoomscout.boxes import Floats

LONGITUDE_LATITUDE = "OGC:CRS84"
BENDS = 200  # pieces in which an outline's extent is projected, as straight lines bend


@dataclass(frozen=True)
class Georeference:
    """`transform` is (a, b, c, d, e, f): x = a column + b row + c, and y = d column + e row + f."""

    crs: str
    transform: tuple[float, ...]

    def on_map(self, points: Floats) -> Floats:
        matrix = np.reshape(self.transform, (2, 3))
        return np.asarray(points @ matrix[:, :2].T + matrix[:, 2])

    def in_degrees(self, points: Floats) -> Floats:
        """(N, 2) pixels as longitude and latitude."""
        return _projected(self.on_map(points), self.crs, LONGITUDE_LATITUDE)

    def in_pixels(self, shape: shapely.Geometry, crs: str) -> shapely.Geometry:
        matrix = np.reshape(self.transform, (2, 3))
        x1, y1, x2, y2 = shape.bounds

        def moved(points: Floats) -> Floats:
            on_map = _projected(points, crs, self.crs)
            return np.linalg.solve(matrix[:, :2], (on_map - matrix[:, 2]).T).T

        return shapely.transform(shape.segmentize(max(x2 - x1, y2 - y1) / BENDS), moved)


def _projected(points: Floats, source: str, target: str) -> Floats:
    from rasterio.warp import transform

    return np.array(transform(source, target, *points.T), dtype=np.float64).T
