"""The labelled sets, and harder versions of them."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

from zoomscout import read_dataset
from zoomscout.datasets.dataset import Sample

# The slice sizes at which SAHI is tried on each set.
SAHI_SIDES = {"boats": (512, 800), "uav": (640, 800, 1080), "airport": (400, 512, 800)}
FOG, FOG_COLOUR = 0.6, (200, 200, 205)


@dataclass(frozen=True)
class Scenes:
    """One set's images in the order they were taken: train, then val."""

    name: str
    label: str
    samples: list[Sample]

    @property
    def paths(self) -> list[str]:
        return [str(sample.path) for sample in self.samples]

    def rows_of(self, split: str) -> list[int]:
        return [row for row, path in enumerate(self.paths) if Path(path).parts[-3] == split]

    def groups(self) -> list[list[int]]:
        """Images that are resampled together: on `boats`, the burst taken in one minute."""
        groups: dict[str, list[int]] = {}
        for row, path in enumerate(self.paths):
            groups.setdefault(path.rpartition("-")[0] if self.name == "boats" else path, []).append(
                row
            )
        return list(groups.values())


def load(data: Path, name: str) -> Scenes:
    parts = [read_dataset(path) for path in sorted((data / name).rglob("annotations.json"))]
    if not parts:
        raise SystemExit(f"{data / name} holds no annotations.json")
    samples = [each for part in parts for each in sorted(part.samples, key=lambda s: s.path)]
    return Scenes(name, parts[0].classes[0], samples)


def fogged(sample: Sample, folder: Path) -> Sample:
    with Image.open(sample.path) as image:
        foggy = Image.blend(image, Image.new("RGB", image.size, FOG_COLOUR), FOG)
    return _saved(foggy, sample, folder)


def halved(sample: Sample, folder: Path) -> Sample:
    """The same size, showing the scene four times at half the scale."""
    with Image.open(sample.path) as image:
        small = image.reduce(2)
    corners = [(x, y) for x in (0, small.width) for y in (0, small.height)]
    labels = [
        replace(label, box=tuple(np.divide(label.box, 2) + corner * 2), area=None)
        for corner in corners
        for label in sample.labels
    ]
    mosaic = Image.fromarray(np.tile(np.asarray(small), (2, 2, 1)))
    return _saved(mosaic, replace(sample, labels=labels), folder)


def _saved(image: Image.Image, sample: Sample, folder: Path) -> Sample:
    image.save(folder / sample.path.name, quality=92)
    return replace(sample, path=folder / sample.path.name)
