"""A frozen backbone on the fastest runtime at hand."""

from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor

from zoomscout.boxes import Pixels
from zoomscout.detectors.runner import fastest
from zoomscout.networks.backbones import Backbone
from zoomscout.networks.design import Blueprint
from zoomscout.networks.hub import fingerprint
from zoomscout.networks.weights import load_tensors

# From pixels at the network's input size to (1, rows, columns, channels).
Trunk = Callable[[Pixels], Tensor]


def trunk_key(blueprint: Blueprint, weights: Path) -> str:
    """The same for trunks that give the same features."""
    return fingerprint([weights]) + "-summary" * blueprint.summary


def load_trunk(blueprint: Blueprint, weights: Path, device: str) -> Trunk:
    def backbone() -> Backbone:
        module = Backbone(blueprint)
        module.load_state_dict(load_tensors(weights)[0])
        return module

    side = blueprint.fixed_side
    run = fastest(backbone, trunk_key(blueprint, weights), device, (side, side) if side else None)
    return lambda pixels: torch.as_tensor(run(pixels))
