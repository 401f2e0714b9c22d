"""A model that `zoomscout train` made, as a proposer and as a detector."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from zoomscout.boxes import Pixels, Size
from zoomscout.detections import Detections
from zoomscout.detectors.base import Detector
from zoomscout.detectors.model_folder import BACKBONE, WEIGHTS, Card
from zoomscout.detectors.trunk import Trunk, load_trunk
from zoomscout.detectors.two_stage import Input, TwoStage
from zoomscout.errors import ZoomscoutError, first_line
from zoomscout.networks.devices import mixed_precision, torch_device
from zoomscout.networks.regions import Extent
from zoomscout.networks.weights import load_tensors
from zoomscout.proposals.base import Proposals
from zoomscout.search.windows import Optics
from zoomscout.sources.photo import Photo


@dataclass(frozen=True)
class Sight:
    """Both stages' results for one image, and the time that the proposer took of it."""

    proposals: Proposals
    found: Detections
    proposer_seconds: float


@dataclass
class TrainedModel:
    card: Card
    network: TwoStage
    trunk: Trunk
    device: torch.device

    def propose(self, pixels: Pixels, count: int | None = None) -> Proposals:
        image = self._input(pixels)
        inference = replace(self.card.inference, count=count or self.card.inference.count)
        with torch.inference_mode(), mixed_precision(self.device):
            found = self.network.propose(image, inference)
        return found.on_host().resized(image.size, Photo(pixels).size)

    def see(self, image: Input, size: Size) -> Sight:
        """Boxes are given in the pixels of `size`."""
        with torch.inference_mode(), mixed_precision(self.device):
            view = self.network.view(image)
            start = time.perf_counter()
            proposed = self.network.propose(image, self.card.inference, view)
            seconds = time.perf_counter() - start
            results = self.network.head.detect(view, proposed.boxes, self.card.inference)
        boxes, scores, classes = (each.cpu().numpy() for each in results)
        stretch = np.tile(np.divide(size, image.size), 2)
        found = Detections(boxes * stretch, scores, np.array(self.card.classes)[classes - 1])
        return Sight(proposed.on_host().resized(image.size, size), found, seconds)

    def as_detector(self, on_look: Callable[[Pixels, Sight], None] = lambda *_: None) -> Detector:
        def predict(crops: list[Pixels]) -> Sequence[Detections]:
            sights = [self.see(self._input(crop), Photo(crop).size) for crop in crops]
            for crop, sight in zip(crops, sights, strict=True):
                on_look(crop, sight)
            return [sight.found for sight in sights]

        design = self.card.design
        optics = Optics(design.side, design.long_side, tile_scale=self.card.tile_scale)
        return Detector(predict, optics, self.card.classes)

    def _input(self, pixels: Pixels) -> Input:
        photo = Photo(pixels)
        tensor = self.trunk(network_pixels(photo, self.card))
        return Input(tensor, working_size(photo.size, self.card), pixels)


def network_pixels(photo: Photo, card: Card) -> Pixels:
    return photo.read((0, 0, *photo.size), card.design.input_size(photo.size, card.blueprint))


def working_size(size: Size, card: Card) -> Extent:
    """The image's own pixels, unless the network sees fewer: the search goes no finer than that."""
    scale = min(1.0, card.design.scale(size))
    return size[0] * scale, size[1] * scale


def open_trunk(folder: Path, card: Card, device_name: str) -> Trunk:
    if card.design.frozen:
        return load_trunk(card.blueprint, folder / BACKBONE, device_name)
    device = torch_device(device_name)
    return lambda pixels: torch.tensor(pixels, device=device)[None]


def load_trained(folder: Path, card: Card, device_name: str) -> TrainedModel:
    device = torch_device(device_name)
    weights, _ = load_tensors(folder / WEIGHTS)
    try:
        with torch.random.fork_rng([]):
            network = TwoStage(card.design, card.blueprint, len(card.classes))
        network.load_state_dict(weights)
        trunk = open_trunk(folder, card, device_name)
    except (RuntimeError, ValueError, TypeError, KeyError) as error:
        raise ZoomscoutError(
            f"{folder}: its weights and its settings do not belong together ({first_line(error)})"
        ) from error
    return TrainedModel(card, network.to(device).eval(), trunk, device)
