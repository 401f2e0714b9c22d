"""Labelled images as the network takes them."""

import shutil
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import torch

from zoomscout.boxes import Pixels, Size
from zoomscout.datasets.dataset import Label, Sample
from zoomscout.detectors.model_folder import Card
from zoomscout.detectors.trained import network_pixels, working_size
from zoomscout.detectors.trunk import Trunk
from zoomscout.detectors.two_stage import Input
from zoomscout.errors import ZoomscoutError
from zoomscout.networks.devices import precision_of
from zoomscout.networks.hub import fingerprint
from zoomscout.networks.regions import Extent, Truth
from zoomscout.networks.weights import Tensors
from zoomscout.sources.photo import Photo, open_photo
from zoomscout.training.clock import until
from zoomscout.training.shelf import Shelf, pack, unpack

WARM = 5  # images, after which the time that one takes is typical


class Examples:
    """Checked samples. A frozen backbone sees each once, and its features go on the shelf."""

    def __init__(self, card: Card, trunk: Trunk, shelf: Shelf, device: torch.device):
        self.card, self.trunk, self.shelf, self.device = card, trunk, shelf, device
        self.seconds_saved = 0.0  # by finding features on the shelf
        self._digests: dict[Path, str] = {}
        self._ids = {name: number for number, name in enumerate(card.classes, 1)}
        self._precision = precision_of(device)

    def prepare(
        self, samples: Sequence[Sample], seconds: float, report: Callable[[float], None]
    ) -> list[Sample]:
        """Read every image, so that none fails later. Gives those that there was time for."""
        done = 0
        for done, sample in enumerate(until(samples, seconds), 1):
            if self.card.design.frozen:
                start = time.monotonic()
                packed, took = self._features(sample)
                self.seconds_saved += max(0, took - (time.monotonic() - start))
                if done == WARM:
                    self._check_room(packed["levels"].nbytes * min(len(samples), seconds / took))
            else:
                self._read(sample)
            report(done / len(samples))
        return list(samples[:done])

    def digest(self, sample: Sample) -> str:
        if sample.path not in self._digests:
            self._digests[sample.path] = fingerprint([sample.path])
        return self._digests[sample.path]

    def key(self, sample: Sample) -> str:
        """Tells the examples apart, in hexadecimal."""
        return self.digest(sample)

    def input(self, sample: Sample, mirrored: bool = False, with_pixels: bool = False) -> Input:
        """Frozen features are mirrored as they are, which spares a second pass of the backbone."""
        frozen = self.card.design.frozen
        pixels = self._read(sample) if with_pixels or not frozen else None
        if frozen:
            packed = {name: x.to(self.device) for name, x in self._features(sample)[0].items()}
            tensor = unpack(packed, self._precision)
        else:
            assert pixels is not None
            tensor = self.trunk(network_pixels(Photo(pixels), self.card))
        if mirrored:
            tensor, pixels = tensor.flip(2), None if pixels is None else pixels[:, ::-1]
        return Input(tensor, self.extent(sample), pixels)

    def extent(self, sample: Sample) -> Extent:
        return working_size(size_of(sample), self.card)

    def truth(self, sample: Sample, mirrored: bool, learn_difficult: bool) -> Truth:
        width = self.extent(sample)[0]

        def boxes(labels: list[Label]) -> torch.Tensor:
            placed = torch.tensor([label.box for label in labels], dtype=torch.float32).view(-1, 4)
            placed *= width / size_of(sample)[0]
            return mirror(placed, width) if mirrored else placed

        single = [label for label in sample.labels if not label.crowd]
        objects = [label for label in single if learn_difficult or not label.difficult]
        return Truth(
            boxes(objects),
            torch.tensor([self._ids[label.name] for label in objects], dtype=torch.long),
            boxes([label for label in single if label.difficult and not learn_difficult]),
            boxes([label for label in sample.labels if label.crowd]),
            int(self.key(sample)[:7], 16) * 2 + mirrored,
        )

    def _read(self, sample: Sample) -> Pixels:
        return open_photo(sample.path).pixels

    def _features(self, sample: Sample) -> tuple[Tensors, float]:
        width, height = self.card.design.input_size(size_of(sample), self.card.blueprint)
        return self.shelf.get(
            f"{self.digest(sample)}-{width}x{height}",
            lambda: pack(self.trunk(network_pixels(open_photo(sample.path), self.card))),
        )

    def _check_room(self, needed: float) -> None:
        folder = self.shelf.folder
        room = shutil.disk_usage(folder).free + sum(x.stat().st_size for x in folder.iterdir())
        if needed > room:
            raise ZoomscoutError(
                f"{folder}: training needs about {needed / 1e9:.0f} GB and there is room for "
                f"{room / 1e9:.0f}; name a folder on a larger disk with --features"
            )


def mirror(boxes: torch.Tensor, width: float) -> torch.Tensor:
    x1, y1, x2, y2 = boxes.unbind(1)
    return torch.stack([width - x2, y1, width - x1, y2], 1)


def size_of(sample: Sample) -> Size:
    assert sample.size, "checked samples know their size"
    return sample.size
