"""A frozen backbone on the fastest runtime at hand."""

import logging
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor

from zoomscout.boxes import Pixels
from zoomscout.detectors import cache
from zoomscout.detectors.conversion import convert
from zoomscout.detectors.openvino_runtime import OpenVinoRuntime
from zoomscout.networks.backbones import Backbone
from zoomscout.networks.design import Blueprint
from zoomscout.networks.devices import mixed_precision, torch_device
from zoomscout.networks.hub import fingerprint
from zoomscout.networks.weights import load_tensors

# From pixels at the network's input size to (1, rows, columns, channels).
Trunk = Callable[[Pixels], Tensor]

log = logging.getLogger(__name__)


def trunk_key(blueprint: Blueprint, weights: Path) -> str:
    """The same for trunks that give the same features."""
    return fingerprint([weights]) + "-summary" * blueprint.summary


def load_trunk(blueprint: Blueprint, weights: Path, device_name: str) -> Trunk:
    device = torch_device(device_name)

    def backbone() -> Backbone:
        module = Backbone(blueprint)
        module.load_state_dict(load_tensors(weights)[0])
        return module

    def export(folder: Path) -> None:
        side = blueprint.fixed_side
        convert(backbone(), (side, side) if side else None, folder / cache.GRAPH)

    if device.type == "cpu" and device_name != "torch-cpu":
        graph = cache.kept(trunk_key(blueprint, weights), export) / cache.GRAPH
        if graph.exists():
            runtime = OpenVinoRuntime(graph)
            return lambda pixels: torch.from_numpy(runtime.infer(pixels)[0])
        log.warning("This backbone runs in torch, as OpenVINO could not convert it.")
    module = backbone().to(device)

    def run(pixels: Pixels) -> Tensor:
        with torch.no_grad(), mixed_precision(device):
            features: Tensor = module(torch.tensor(pixels, device=device)[None])
        return features

    return run
