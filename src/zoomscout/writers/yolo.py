"""Results as a YOLO data set: `images/`, `labels/` and `data.yaml`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import yaml

from zoomscout import boxes
from zoomscout.detections import class_ids
from zoomscout.errors import ZoomscoutError
from zoomscout.results import Result
from zoomscout.search.scan import Source
from zoomscout.writers.labelled import LabelledImages

SETTINGS = "data.yaml"
NOBODY = ""  # the owner of the settings, which are for no one image
CLASS_LISTS = ("labels/[!.]*", "*.yaml", "*.yml", "*.names", "classes.txt")


class YoloLabels:
    """Classes are numbered as in `names`, then as they appear. A later run keeps the numbers.

    Scores are left out, as trainers refuse a sixth column.
    """

    def __init__(
        self, folder: str | Path, inputs: Sequence[str], names: Sequence[str] | None = None
    ):
        folder = Path(folder)
        self._dataset = LabelledImages(folder, "yolo", inputs, "images")
        self._ledger, self._settings = self._dataset.ledger, folder / SETTINGS
        if not self._ledger.path.exists() and any(any(folder.glob(x)) for x in CLASS_LISTS):
            raise ZoomscoutError(
                f"{folder} holds YOLO labels whose class numbers may differ: choose another folder"
            )
        self._listed = self._settings.exists()
        self._names = self._earlier_names() if self._listed else list(names or [])

    def write(self, result: Result, source: Source) -> None:
        stem, _ = self._dataset.place(result)
        self._list_classes(result.labels.tolist())
        size = np.array([result.width, result.height] * 2, float)
        inside = result.boxes.clip(0, size)
        fractions = np.hstack([boxes.centres(inside), boxes.sides(inside)]) / size
        # Eight decimals keep a hundredth of a pixel on a raster a million wide.
        text = "".join(
            f"{index} {x:.8f} {y:.8f} {width:.8f} {height:.8f}\n"
            for index, (x, y, width, height) in zip(
                class_ids(result.labels, self._names).tolist(), fractions.tolist(), strict=True
            )
        )
        self._dataset.write(result, source, f"labels/{stem}.txt", text.encode())

    def _list_classes(self, labels: list[str]) -> None:
        new = [name for name in dict.fromkeys(labels) if name not in self._names]
        if self._listed and not new:
            return
        if not self._ledger.may_write(NOBODY, SETTINGS):
            raise ZoomscoutError(f"{self._settings} was edited: add {new} to the end of its names")
        self._names, self._listed = self._names + new, True
        settings = {"train": "images", "nc": len(self._names), "names": self._names}
        text = yaml.safe_dump(settings, allow_unicode=True, sort_keys=False)
        self._ledger.replace(NOBODY, [(SETTINGS, text.encode())])

    def _earlier_names(self) -> list[str]:
        try:
            names = yaml.load(self._settings.read_bytes(), yaml.BaseLoader)["names"]
        except (yaml.YAMLError, KeyError, TypeError):
            names = None
        if not isinstance(names, list):
            raise ZoomscoutError(f"{self._settings} was edited, and its names are no longer a list")
        return names
