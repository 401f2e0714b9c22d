"""A detector as the search sees it, and the checks on what it returns."""

import difflib
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from zoomscout.boxes import Pixels
from zoomscout.detections import Detections
from zoomscout.detectors.selection import Selection
from zoomscout.errors import ZoomscoutError
from zoomscout.search.windows import Optics
from zoomscout.sources.photo import Photo

if TYPE_CHECKING:
    from zoomscout.detectors.eight_bit import Exported

Predict = Callable[[list[Pixels]], Sequence[Detections]]


@dataclass(frozen=True)
class Detector:
    """`predict` turns RGB crops into one Detections each. `names` are its classes, if known.

    `selection` is the model's own choice of boxes to report. `fit_budget`, given an image and the
    seconds for one, returns a `predict` that keeps to them, for a model that can trade accuracy
    for time. A scout knows its teacher by `digest`, of the weights, or else by `name`. `scout` is
    the file of one that comes with the model. `exported` is for one that runs on OpenVINO.
    """

    predict: Predict
    optics: Optics = field(default_factory=Optics)
    names: tuple[str, ...] | None = None
    selection: Selection = field(default_factory=Selection)
    fit_budget: Callable[[Photo, float], Predict] | None = None
    name: str = "a detector without a name"
    digest: str | None = None
    scout: Path | None = None
    exported: "Exported | None" = None

    def __call__(self, crops: list[Pixels]) -> Sequence[Detections]:
        results = self.predict(crops)
        if not isinstance(results, list | tuple) or len(results) != len(crops):
            raise self._fault(f"was given {len(crops)} crops and must return a list as long")
        for found in results:
            if not isinstance(found, Detections):
                raise self._fault(f"returned {type(found).__name__}, not zoomscout.Detections")
            if fault := found.fault():
                raise self._fault(f"returned {fault}")
        return results

    def _fault(self, what: str) -> ZoomscoutError:
        return ZoomscoutError(f"{self.name}: the detector {what}")


def split_classes(classes: str | Sequence[str] | None) -> list[str]:
    names = classes.split(",") if isinstance(classes, str) else classes or []
    return [name.strip() for name in names if name.strip()]


def match_classes(wanted: Sequence[str], known: Collection[str], owner: str = "model") -> list[str]:
    """The known spelling of each wanted class, whatever its case."""
    by_folded = {name.casefold(): name for name in known}
    for name in wanted:
        if name.casefold() not in by_folded:
            nearest = difflib.get_close_matches(name.casefold(), by_folded, n=3, cutoff=0)
            listed = ", ".join(by_folded[each] for each in nearest)
            raise ZoomscoutError(f"the {owner} has no class {name!r}; the nearest are: {listed}")
    return [name if name in known else by_folded[name.casefold()] for name in wanted]
