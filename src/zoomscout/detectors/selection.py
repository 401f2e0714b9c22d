"""Hypothesis selection: which of a model's boxes are its answer."""

from dataclasses import dataclass

from zoomscout.detections import Detections
from zoomscout.errors import ZoomscoutError
from zoomscout.options import DEFAULT_MIN_SCORE


@dataclass(frozen=True)
class Selection:
    """The boxes that score `min_score` or more; with `top`, only that many.

    `of_all_classes` marks a model's own `top`. Such a model knows how many objects there are, so it
    names them first, and any choice of classes comes after.
    """

    min_score: float = DEFAULT_MIN_SCORE
    top: int | None = None
    of_all_classes: bool = False

    def __post_init__(self) -> None:
        if self.top is not None and self.top < 1:
            raise ZoomscoutError(f"top must be 1 or more, not {self.top}")

    def __call__(self, found: Detections) -> Detections:
        return found[found.scores >= self.min_score].best(self.top)

    def unless(self, min_score: float | None, top: int | None) -> "Selection":
        """What the user asks for replaces what a model stores. `top` alone takes any score."""
        if min_score is None and top is None:
            return self
        return Selection(min_score or 0.0, top)
