"""Large scenes of small objects, as the windows that a network learns from."""

import math
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from zoomscout import boxes
from zoomscout.boxes import Pixels, Region
from zoomscout.datasets.dataset import Label, Sample
from zoomscout.networks.design import Design
from zoomscout.networks.regions import MIN_SIDE
from zoomscout.safe_files import drafted
from zoomscout.sources.photo import Photo, open_photo
from zoomscout.training.examples import Examples, size_of
from zoomscout.training.weather import weathered

SMALL_OBJECT, MOST_SCALE = 16, 4  # the input side of the smallest tenth of the objects
WINDOW_SIDES, OBJECTS_ALONG = (256, 512), 3
ON_OBJECT, FROM_AFAR = 0.55, 0.05  # shares of the windows
SCALE_JITTER = 0.25
LEAST_SHOWN, CLEARLY_SHOWN = 0.2, 0.6  # of a cut object; between them it is not taught


@dataclass(frozen=True)
class Cutout(Sample):
    """A region of the scene at `path`, resized to `size`. Its labels are in those pixels."""

    region: Region = (0, 0, 0, 0)


def lost_share(samples: Sequence[Sample], design: Design) -> float:
    """Of the objects, those too small for any proposal when each image is seen whole."""
    shrunk = [boxes.sides(x.boxes) * min(1, design.scale(size_of(x))) for x in samples]
    extents = np.concatenate(shrunk)
    return float(np.mean(extents.prod(1) < 0.5 * extents.clip(min=MIN_SIDE).prod(1)))


def scale_and_side(samples: Sequence[Sample]) -> tuple[float, int]:
    """Input pixels a scene pixel, and a window's input side."""
    extents = boxes.sides(np.concatenate([sample.boxes for sample in samples]))
    small, large = np.percentile(extents.min(1), 10), np.percentile(extents.max(1), 95)
    scale = round(float(np.clip(SMALL_OBJECT / small, 0.05, MOST_SCALE)), 2)
    return scale, int(np.clip(round(OBJECTS_ALONG * large * scale / 64) * 64, *WINDOW_SIDES))


def cutouts(scenes: Sequence[Sample], scale: float, side: int, count: int) -> list[Sample]:
    """Most lie on an object. A few show far more, as a search's first looks do."""
    random, made = np.random.default_rng(0), []
    places = [scene.boxes for scene in scenes]
    # By the root of the count, so that one crowded scene is not all that is learnt.
    weights = np.sqrt([len(each) for each in places])
    for _ in range(count if weights.any() else 0):
        on_object = random.random() < ON_OBJECT
        index = random.choice(len(scenes), p=weights / weights.sum() if on_object else None)
        size = np.array(size_of(scenes[index]))
        span = side / scale * np.exp(random.uniform(-SCALE_JITTER, SCALE_JITTER))
        if random.random() < FROM_AFAR:
            span *= max(size.max() / span, 1) ** random.random()
        extent = np.minimum(size, round(span))
        middle = random.uniform(0, size)
        if on_object:
            middle = boxes.centres(random.choice(places[index]))
            middle = middle + random.uniform(-0.45, 0.45, 2) * extent
        corner = np.clip(middle - extent / 2, 0, size - extent).round()
        made.append(_cut(scenes[index], places[index], np.r_[corner, corner + extent], side / span))
    return made


def _cut(scene: Sample, places: boxes.Floats, region: boxes.Floats, scale: float) -> Sample:
    size = np.maximum(32, (boxes.sides(region) * scale / 32).round() * 32)
    parts = boxes.intersection(places, region)
    shown = boxes.area(parts) / boxes.area(places)
    parts = (parts - np.tile(region[:2], 2)) * np.tile(size / boxes.sides(region), 2)
    sides = boxes.sides(parts).max(1)
    labels: list[Label] = []
    for row in np.flatnonzero((shown > 0) & (sides >= MIN_SIDE / 2)):
        label, (x1, y1, x2, y2) = scene.labels[row], parts[row].tolist()
        unclear = label.difficult or bool(shown[row] < CLEARLY_SHOWN or sides[row] < 0.7 * MIN_SIDE)
        if label.crowd or shown[row] >= LEAST_SHOWN:
            labels.append(replace(label, box=(x1, y1, x2, y2), difficult=unclear, area=None))
    x1, y1, x2, y2 = region.astype(int).tolist()
    return Cutout(scene.path, labels, size=(int(size[0]), int(size[1])), region=(x1, y1, x2, y2))


class Scenes(Examples):
    """Each scene is decoded once, and kept on disk where a window is quick to read."""

    def prepare(
        self, samples: Sequence[Sample], seconds: float, report: Callable[[float], None]
    ) -> list[Sample]:
        self.shelf.folder.mkdir(parents=True, exist_ok=True)
        self._check_room(sum(3 * math.prod(size_of(sample)) for sample in samples))
        return super().prepare(samples, seconds, report)

    def key(self, sample: Sample) -> str:
        region = sample.region if isinstance(sample, Cutout) else ()
        return f"{zlib.crc32(repr(region).encode()):08x}{self.digest(sample)}"

    def _read(self, sample: Sample) -> Pixels:
        path = self.shelf.folder / f"{self.digest(sample)}.npy"
        if not path.exists():
            with drafted(path) as draft, draft.open("wb") as file:
                np.save(file, open_photo(sample.path).pixels)
        scene: Pixels = np.load(path, mmap_mode="r")
        if not isinstance(sample, Cutout):
            return scene
        window = Photo(scene).read(sample.region, size_of(sample))
        return weathered(window, np.random.default_rng(sample.region))
