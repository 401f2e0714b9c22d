"""Where the camera was, from a photo's EXIF."""

import math
from dataclasses import dataclass

from PIL import Image
from PIL.ExifTags import GPS, IFD


@dataclass(frozen=True)
class CameraPosition:
    """Degrees on WGS 84, and metres above sea level. This is not where the objects are."""

    latitude: float
    longitude: float
    altitude: float | None = None


def camera_position(image: Image.Image) -> CameraPosition | None:
    """None if the photo has no position, or the camera had no fix."""
    tags = image.getexif().get_ifd(IFD.GPSInfo)
    try:
        latitude = _degrees(tags[GPS.GPSLatitude], tags[GPS.GPSLatitudeRef])
        longitude = _degrees(tags[GPS.GPSLongitude], tags[GPS.GPSLongitudeRef])
        altitude = float(tags.get(GPS.GPSAltitude, math.nan))
    except (KeyError, TypeError, ValueError):
        return None
    on_earth = abs(latitude) <= 90 and abs(longitude) <= 180
    if not on_earth or latitude == longitude == 0 or tags.get(GPS.GPSStatus) == "V":
        return None
    if tags.get(GPS.GPSAltitudeRef) in (1, b"\x01"):
        altitude = -altitude
    return CameraPosition(latitude, longitude, altitude if math.isfinite(altitude) else None)


def _degrees(parts: tuple[float, float, float], hemisphere: str) -> float:
    degrees, minutes, seconds = map(float, parts)
    sign = -1 if str(hemisphere).upper().startswith(("S", "W")) else 1
    return round(sign * (degrees + minutes / 60 + seconds / 3600), 8)
