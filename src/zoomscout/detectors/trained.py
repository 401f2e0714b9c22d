"""A model that `zoomscout train` made, as a proposer and as a detector."""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from zoomscout.boxes import Pixels, Size
from zoomscout.detections import Detections
from zoomscout.detectors.base import Detector, Predict
from zoomscout.detectors.eight_bit import Exported
from zoomscout.detectors.model_folder import BACKBONE, SCOUT, WEIGHTS, Card
from zoomscout.detectors.openvino_runtime import OpenVinoRuntime
from zoomscout.detectors.region_budget import largest_count
from zoomscout.detectors.runner import FirstOutput, fastest
from zoomscout.detectors.trunk import Trunk, load_trunk
from zoomscout.detectors.two_stage import Input, TwoStage
from zoomscout.errors import ZoomscoutError, first_line
from zoomscout.networks.devices import mixed_precision, precision_of, torch_device
from zoomscout.networks.hub import fingerprint
from zoomscout.networks.regions import Extent
from zoomscout.networks.weights import load_tensors
from zoomscout.proposals.base import Proposals
from zoomscout.proposals.flat import flat_proposer
from zoomscout.search.windows import Optics
from zoomscout.sources.photo import Photo

NEVER_TILED = 1e-6  # a tile scale that no image is large enough to need
PROPOSALS_A_BOX = 2  # with fewer, a window is too crowded to be sure of

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sight:
    """Both stages' results for one image, and the time that the proposer took of it.

    `with_first` gives what would have been found with only so many of the proposals.
    """

    proposals: Proposals
    found: Detections
    proposer_seconds: float
    with_first: Callable[[int], Detections]


@dataclass
class TrainedModel:
    card: Card
    network: TwoStage
    trunk: Trunk
    device: torch.device
    folder: Path
    runtime: OpenVinoRuntime | None = None  # of a trunk that may run in 8 bits

    def propose(self, pixels: Pixels, count: int | None = None) -> Proposals:
        inference = replace(self.card.inference, count=count or self.card.inference.count)
        if self.card.design.scenes:
            raise ZoomscoutError(
                f"{self.folder}: a model for large scenes proposes by window, not by image: "
                "use zoomscout detect"
            )
        if not self.network.proposer:
            return flat_proposer(self.card.design.proposer, inference)(pixels, inference.count)
        image = self._input(pixels)
        with torch.no_grad(), self._precision():
            found = self.network.propose(image, inference)
        return found.on_host().resized(image.size, Photo(pixels).size)

    def see(self, image: Input, size: Size) -> Sight:
        """Boxes are given in the pixels of `size`."""
        inference, stretch = self.card.inference, np.tile(np.divide(size, image.size), 2)
        with torch.no_grad(), self._precision():
            view = self.network.view(image)
            start = time.perf_counter()
            proposed = self.network.propose(image, inference, view)
            seconds = time.perf_counter() - start
            subject = self.network.subject(image.tensor) if self.network.subject else None

        def with_first(count: int) -> Detections:
            with torch.no_grad(), self._precision():
                results = self.network.head.detect(view, proposed.boxes[:count], inference, subject)
            boxes, scores, classes = (each.cpu().numpy() for each in results)
            return Detections(boxes * stretch, scores, np.array(self.card.classes)[classes - 1])

        proposals = proposed.on_host().resized(image.size, size)
        return Sight(proposals, with_first(inference.count), seconds, with_first)

    def as_detector(self, on_look: Callable[[Pixels, Sight], None] = lambda *_: None) -> Detector:
        def predict(crops: list[Pixels]) -> Sequence[Detections]:
            # All the trunks first: after each turn, torch's threads spin and hold up OpenVINO's.
            images, results = list(map(self._input, crops)), []
            for crop, image in zip(crops, images, strict=True):
                on_look(crop, sight := self.see(image, Photo(crop).size))
                results.append(sight.found)
            return results

        card, flat = self.card, not self.network.proposer
        # A flat proposer is for subjects that are large in the picture, which tiles would cut up.
        scale = NEVER_TILED if flat else card.tile_scale
        optics = Optics(card.design.side, card.design.long_side, tile_scale=scale)
        if card.design.scenes:
            side, room = round(card.design.side / scale), card.inference.count // PROPOSALS_A_BOX
            optics = Optics(side, side, True, max(room, 1), card.inference.floor, scale)
        return Detector(
            predict,
            optics,
            card.classes,
            card.selection,
            self.fit if flat else None,
            self.folder.resolve().name,
            self.digest,
            scout if (scout := self.folder / SCOUT).exists() else None,
            Exported(predict, self.runtime, self._on_runtime) if self.runtime else None,
        )

    def _on_runtime(self, runtime: OpenVinoRuntime) -> Predict:
        return replace(self, trunk=_as_trunk(FirstOutput(runtime))).as_detector().predict

    @cached_property
    def digest(self) -> str:
        return fingerprint([self.folder / WEIGHTS])

    def fit(self, photo: Photo, budget: float) -> Predict:
        """With as many regions as fit, on the photo stretched to the shape that is slowest."""
        slowest = self.card.design.long_side, self.card.design.side

        def with_count(count: int) -> Predict:
            card = replace(self.card, inference=replace(self.card.inference, count=count))
            return replace(self, card=card).as_detector().predict

        def run(count: int) -> None:
            with_count(count)([photo.read((0, 0, *photo.size), slowest)])

        count = largest_count(run, budget, photo.decode_seconds)
        log.info("The budget allows %d regions an image on this machine.", count)
        return with_count(count)

    def _precision(self) -> AbstractContextManager[object]:
        return nullcontext() if self.runtime else mixed_precision(self.device)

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
    runtime = None
    if card.design.scenes and card.design.shared:  # its convolutions are most of its time
        neck, key = network.neck.eval(), fingerprint([folder / WEIGHTS])
        run = fastest(lambda: neck, key, device_name)
        network.neck, trunk = torch.nn.Identity(), _as_trunk(run)
        runtime = run.runtime if isinstance(run, FirstOutput) else None
    # Heads on small windows stay in fp32: bf16 would keep a kernel for each count of regions.
    for layer in () if runtime else network.modules():
        if isinstance(layer, torch.nn.Linear | torch.nn.Conv2d):
            layer.to(precision_of(device))  # once, where autocast would do it for every image
    return TrainedModel(card, network.to(device).eval(), trunk, device, folder, runtime)


def _as_trunk(run: Callable[[Pixels], Any]) -> Trunk:
    return lambda pixels: torch.as_tensor(run(pixels))
