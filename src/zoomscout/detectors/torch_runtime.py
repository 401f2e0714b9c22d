"""Run a network in torch: batched and in half precision on CUDA, in fp32 elsewhere."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from zoomscout.boxes import Pixels
from zoomscout.detectors.card import Table
from zoomscout.networks.devices import torch_device

CUDA_BATCH_PIXELS = 8 * 800 * 800


def load_network(model: Path, prompts: Sequence[str] = ()) -> Any:
    """A Hugging Face folder or an Ultralytics file, as a module that has a `card`."""
    if model.is_dir():
        from zoomscout.detectors.network import load_hugging_face

        return load_hugging_face(model, prompts)
    from zoomscout.detectors.ultralytics_network import load_ultralytics

    return load_ultralytics(model)


class TorchRuntime:
    def __init__(self, network: torch.nn.Module, device: str):
        self.device = torch_device(device)
        self.network = network.to(self.device)
        self.half = self.device.type == "cuda"
        self.batch_pixels = CUDA_BATCH_PIXELS if self.half else 0

    def __call__(self, crops: list[Pixels]) -> list[Table]:
        by_shape = defaultdict(list)
        for index, crop in enumerate(crops):
            by_shape[crop.shape].append(index)
        outputs: dict[int, Table] = {}
        for (height, width, _), indices in by_shape.items():
            step = max(1, self.batch_pixels // (height * width))
            for start in range(0, len(indices), step):
                batch = indices[start : start + step]
                outputs.update(zip(batch, self._run([crops[i] for i in batch]), strict=True))
        return [outputs[index] for index in range(len(crops))]

    def _run(self, crops: list[Pixels]) -> list[Table]:
        batch = torch.from_numpy(np.stack(crops)).to(self.device)
        with torch.inference_mode(), torch.autocast(self.device.type, torch.float16, self.half):
            scores, shapes = self.network(batch)
        return list(zip(scores.cpu().double().numpy(), shapes.cpu().double().numpy(), strict=True))
