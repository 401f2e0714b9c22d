"""A Finder's options, checked. They are all that a cluster's worker needs."""

import re
from dataclasses import dataclass
from os import PathLike
from typing import get_args

from zoomscout.detectors.load import Model
from zoomscout.errors import ZoomscoutError
from zoomscout.options import Zoom
from zoomscout.sources.pieces import Reader

EARNED = "auto", "scout"  # the modes that skip only on evidence, and under audit
UNITS = {"ms": 0.001, "s": 1, "": 1, "min": 60, "h": 3600}


@dataclass(frozen=True)
class Settings:
    """See Finder."""

    model: Model
    classes: list[str]
    min_score: float | None
    top: int | None
    floor: float | None
    zoom: Zoom
    scout: str | PathLike[str] | None
    teach: bool
    recall: float
    budget: float | None
    device: str
    sweep: float
    reader: Reader

    def __post_init__(self) -> None:
        if self.zoom not in get_args(Zoom):
            modes = ", ".join(get_args(Zoom))
            raise ZoomscoutError(f"zoom must be one of {modes}, not {self.zoom!r}")
        check_levels(self.min_score, self.floor, self.recall)
        if self.scout and self.zoom not in EARNED:
            raise ZoomscoutError(f"zoom {self.zoom} uses no scout: leave out one of the two")
        if self.reader.stride < 1:
            raise ZoomscoutError(f"the stride must be 1 or more, not {self.reader.stride}")


def check_levels(min_score: float | None, floor: float | None, recall: float) -> None:
    if not (0 <= (min_score or 0) <= 1 and (floor or 0) >= 0):
        raise ZoomscoutError("the minimum score and the floor must be from 0 to 1")
    if not 0.1 <= recall <= 1:
        raise ZoomscoutError(f"recall must be from 0.1 to 1, not {recall}")


def seconds(given: float | str, what: str) -> float:
    parts = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*(ms|s|min|h|)\s*", str(given))
    if not parts or not float(parts[1]):
        raise ZoomscoutError(f"the {what} must be a time above zero, as 1s or 500ms, not {given!r}")
    return float(parts[1]) * UNITS[parts[2]]
