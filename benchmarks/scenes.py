"""The labelled sets, and harder versions of them."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

from zoomscout import boxes, read_dataset
from zoomscout.datasets.dataset import Label, Sample

# The slice sizes at which SAHI is tried on each set.
SAHI_SIDES = {"boats": (512, 800), "uav": (640, 800, 1080), "airport": (400, 512, 800)}
CELL = 240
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

    def only(self, split: str) -> "Scenes":
        return replace(self, samples=[self.samples[row] for row in self.rows_of(split)])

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
    labels = [_placed(label, 0.5, corner) for corner in corners for label in sample.labels]
    mosaic = Image.fromarray(np.tile(np.asarray(small), (2, 2, 1)))
    return _saved(mosaic, replace(sample, labels=labels), folder)


def shifted(sample: Sample, folder: Path, by: float) -> Sample:
    """Moved down by a share of its height. The gap repeats the edge's row, so no object does."""
    with Image.open(sample.path) as image:
        pixels, rows = np.asarray(image), round(by * image.height)
    moved = pixels[np.clip(np.arange(len(pixels)) - rows, 0, len(pixels) - 1)]
    labels = [_placed(label, 1, (0, rows)) for label in sample.labels]
    labels = [label for label in labels if label.box[1] >= 0 and label.box[3] <= len(pixels)]
    return _saved(Image.fromarray(moved), replace(sample, labels=labels), folder)


def people_mosaics(voc: Path, folder: Path, count: int = 6) -> Scenes:
    """4K grids of VOC photos at half their size, most of them of people."""
    samples = read_dataset(voc, "trainval").samples
    samples.sort(key=lambda sample: not any(label.name == "person" for label in sample.labels))
    cells = [(x, y) for y in range(0, 2160, 360) for x in range(0, 3840, 480)]
    mosaics = []
    for number in range(count):
        canvas, labels = Image.new("RGB", (3840, 2160), FOG_COLOUR), []
        for corner, sample in zip(cells, samples[number::count], strict=False):
            with Image.open(sample.path) as image:
                canvas.paste(image.reduce(2), corner)
            labels += [_placed(x, 0.5, corner) for x in sample.labels if x.name == "person"]
        mosaics.append(_saved(canvas, Sample(Path(f"{number}.jpg"), labels), folder))
    return Scenes("people", "person", mosaics)


def crowded(samples: list[Sample], share: float, folder: Path, count: int = 2) -> list[Sample]:
    """Frames of which `share` of the cells show a person's surroundings, and the rest no one."""
    random, full, empty = np.random.default_rng(0), [], []
    for sample in samples:
        with Image.open(sample.path) as image:
            cells = [
                (x, y) for y in range(0, image.height, CELL) for x in range(0, image.width, CELL)
            ]
            for x, y in cells:
                region = np.array([x, y, x + CELL, y + CELL])
                labels = [each for each in sample.labels if boxes.iou(np.array(each.box), region)]
                if all((boxes.clearance(np.array(each.box), region) >= 0).all() for each in labels):
                    moved = [_placed(label, 1, (-x, -y)) for label in labels]
                    (full if labels else empty).append((image.crop(region.tolist()), moved))
    frames = []
    for number in range(count):
        canvas, labels = Image.new("RGB", image.size), []
        for rank, corner in zip(random.permutation(len(cells)), cells, strict=True):
            choice = full if rank < round(share * len(cells)) else empty
            cell, own = choice[random.integers(len(choice))]
            canvas.paste(cell, corner)
            labels += [_placed(label, 1, corner) for label in own]
        frames.append(_saved(canvas, Sample(Path(f"{number}.jpg"), labels), folder))
    return frames


def _placed(label: Label, scale: float, corner: tuple[int, int]) -> Label:
    return replace(label, box=tuple(np.multiply(label.box, scale) + corner * 2), area=None)


def _saved(image: Image.Image, sample: Sample, folder: Path) -> Sample:
    image.save(folder / sample.path.name, quality=92)
    return replace(sample, path=folder / sample.path.name)
