"""A scout's network on a whole image: from pixels to the places worth a look."""

import copy
import hashlib
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import cv2
import msgspec
import numpy as np

from zoomscout import boxes
from zoomscout.boxes import Pixels, Size
from zoomscout.detections import Detections, concatenate
from zoomscout.detectors.eight_bit import Gauge, Ranges, in_eight_bits
from zoomscout.detectors.runner import FirstOutput, fastest
from zoomscout.errors import ZoomscoutError, first_line
from zoomscout.networks.design import Blueprint
from zoomscout.search.scan import Source
from zoomscout.search.windows import grid
from zoomscout.sources.photo import Photo

if TYPE_CHECKING:
    from torch import nn

BLOCK, BLOCK_OVERLAP = 2048, 0.03  # input pixels at once, which bounds memory
# A second, smaller pass sees objects larger than any that it was taught. It errs more.
FURTHER, HANDICAP = 0.4, 2
STEP = 16  # the network's coarsest stride
CELLS_A_PEAK = 12  # weaker peaks than one in so many cells are noise
LARGEST = 512  # input pixels

Weights = Mapping[str, np.ndarray]


class Spotter:
    """`scale` is input pixels an image pixel. `keep` stores the export for later runs."""

    def __init__(
        self, blueprint: Blueprint, weights: Weights, scale: float, device: str, keep: bool = True
    ):
        self.blueprint, self.weights, self.scale = blueprint, weights, scale
        digest = hashlib.sha256(msgspec.json.encode(blueprint))
        for name in sorted(weights):
            digest.update(weights[name].tobytes())
        self.digest = digest.hexdigest()[:32]
        self._run = fastest(self._network, self.digest if keep else None, device)

    def ranges_on(self, photos: Iterable[Photo]) -> Ranges:
        if not isinstance(self._run, FirstOutput):
            return {}
        gauged = copy.copy(self)
        gauged._run = FirstOutput(gauge := Gauge(self._run.runtime))
        for photo in photos:
            gauged(photo, photo.size)
        return gauge.ranges

    def in_eight_bits(self, ranges: Ranges) -> "Spotter":
        faster = copy.copy(self)
        if isinstance(self._run, FirstOutput):
            faster._run = FirstOutput(in_eight_bits(self._run.runtime, ranges))
        return faster

    def __call__(self, source: Source, size: Size) -> Detections:
        """Rough boxes, best first. Their scores are logits."""
        parts: list[Detections] = []
        for block in grid((0, 0, *size), round(BLOCK / self.scale), BLOCK_OVERLAP):
            extent = np.subtract(block[2:], block[:2])
            width, height = (max(1, round(side * self.scale)) for side in extent)
            near = source.read(block, (width, height))
            for pixels, handicap in (near, 0), (Photo(near).scaled(FURTHER), HANDICAP):
                found = self._peaks(pixels)
                found.boxes = found.boxes * np.tile(extent / pixels.shape[1::-1], 2) + block[:2] * 2
                found.scores -= handicap
                parts.append(found)
        return concatenate(parts).best()

    def _peaks(self, pixels: Pixels) -> Detections:
        height, width = pixels.shape[:2]
        padded = np.pad(pixels, [(0, -height % STEP), (0, -width % STEP), (0, 0)], "edge")
        answers = self._run(padded)[0]
        answers = answers if isinstance(answers, np.ndarray) else answers.cpu().numpy()
        return peaks_of(answers, padded.shape[1] / answers.shape[1])

    def _network(self) -> "nn.Module":
        import torch

        from zoomscout.networks.backbones import Backbone
        from zoomscout.networks.scout import ScoutNetwork

        try:
            with torch.random.fork_rng([]):
                network = ScoutNetwork(Backbone(self.blueprint))
            network.load_state_dict({name: torch.tensor(x) for name, x in self.weights.items()})
        except (RuntimeError, ValueError, TypeError, KeyError) as error:
            raise ZoomscoutError(
                f"the scout's weights and settings do not belong together ({first_line(error)})"
            ) from error
        return network.eval()


def peaks_of(answers: np.ndarray, stride: float) -> Detections:
    """The local maxima of a network's (rows, columns, 3), in its input's pixels."""
    heat = np.ascontiguousarray(answers[..., 0])
    rows, columns = np.nonzero(heat >= cv2.dilate(heat, np.ones((3, 3), np.uint8)))
    best = np.argsort(-heat[rows, columns], kind="stable")[: heat.size // CELLS_A_PEAK + 1]
    rows, columns = rows[best], columns[best]
    sizes = np.exp(answers[rows, columns, 1:].clip(0, np.log(LARGEST)))
    rough = boxes.around((np.c_[columns, rows] + 0.5) * stride, sizes)
    return Detections(rough, heat[rows, columns], [""] * len(best))
