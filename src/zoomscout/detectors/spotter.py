"""A scout's network on a whole image: from pixels to the places worth a look."""

import hashlib
from collections.abc import Mapping
from typing import TYPE_CHECKING

import cv2
import msgspec
import numpy as np

from zoomscout import boxes
from zoomscout.boxes import Region, Size
from zoomscout.detections import Detections, concatenate
from zoomscout.detectors.runner import fastest
from zoomscout.errors import ZoomscoutError, first_line
from zoomscout.networks.design import Blueprint
from zoomscout.search.scan import Source
from zoomscout.search.windows import grid

if TYPE_CHECKING:
    from torch import nn

BLOCK, BLOCK_OVERLAP = 2048, 0.03  # input pixels at once, which bounds memory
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

    def __call__(self, source: Source, size: Size) -> Detections:
        """Rough boxes, best first. Their scores are logits."""
        blocks = grid((0, 0, *size), round(BLOCK / self.scale), BLOCK_OVERLAP)
        return concatenate(self._in_block(source, block) for block in blocks).best()

    def _in_block(self, source: Source, block: Region) -> Detections:
        extent = np.subtract(block[2:], block[:2])
        width, height = (max(1, round(side * self.scale)) for side in extent)
        pixels = source.read(block, (width, height))
        answers = self._run(
            np.pad(pixels, [(0, -height % STEP), (0, -width % STEP), (0, 0)], "edge")
        )
        answers = answers[0] if isinstance(answers, np.ndarray) else answers[0].cpu().numpy()
        found = peaks_of(answers, (width + -width % STEP) / answers.shape[1])
        found.boxes = found.boxes * np.tile(extent / (width, height), 2) + block[:2] * 2
        return found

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
