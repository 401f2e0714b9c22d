"""Tensors that are slow to compute, kept on disk so that a data set may be larger than memory."""

from collections.abc import Callable
from pathlib import Path
from time import perf_counter

import torch
from torch import Tensor

from zoomscout.errors import ZoomscoutError
from zoomscout.networks.weights import Tensors, load_tensors, save_tensors


class Shelf:
    def __init__(self, folder: Path):
        self.folder = folder

    def get(self, key: str, compute: Callable[[], Tensors]) -> tuple[Tensors, float]:
        """The tensors, and the seconds that they took whenever they were computed."""
        path = self.folder / f"{key}.safetensors"
        try:
            tensors, note = load_tensors(path)
            return tensors, float(note)
        except ZoomscoutError:  # not there yet, or cut short by a power failure
            start = perf_counter()
        tensors = compute()
        seconds = perf_counter() - start
        self.folder.mkdir(parents=True, exist_ok=True)
        save_tensors(tensors, path, str(seconds))
        return tensors, seconds


def pack(features: Tensor) -> Tensors:
    """A byte a value, which is about as exact as bf16. Channels are last, each with its step."""
    steps = features.abs().amax((0, 1, 2)).float().clamp(min=1e-6) / 127
    return {"levels": (features / steps).round_().to(torch.int8), "steps": steps}


def unpack(packed: Tensors, dtype: torch.dtype) -> Tensor:
    return packed["levels"].to(dtype).mul_(packed["steps"].to(dtype))
