"""One of our own networks, from pixels to an array, on the fastest runtime at hand."""

import logging
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from zoomscout.boxes import Pixels, Size
from zoomscout.detectors import cache
from zoomscout.detectors.framing import Framing
from zoomscout.detectors.openvino_runtime import OpenVinoRuntime

if TYPE_CHECKING:
    from torch import nn

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FirstOutput:
    runtime: OpenVinoRuntime

    def __call__(self, pixels: Pixels) -> Any:
        return self.runtime.infer(pixels)[0]


def resolved(device: str) -> str:
    if device != "auto":
        return device
    if not shutil.which("nvidia-smi"):  # spares a machine without the driver seconds of importing
        return "cpu"
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


def on_openvino(
    build: Callable[[], "nn.Module"], key: str | None, fixed: Size | None
) -> OpenVinoRuntime | None:
    """None if it does not convert. With a `key` the export is kept for later runs."""

    def export(folder: Path) -> None:
        from zoomscout.detectors.conversion import convert

        convert(build(), Framing(fixed), folder / cache.GRAPH)

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        if not key:
            export(Path(scratch))
        graph = (cache.kept(key, export) if key else Path(scratch)) / cache.GRAPH
        if graph.exists():
            return OpenVinoRuntime(graph)
    log.warning("This backbone runs in torch, as OpenVINO could not convert it.")
    return None


def fastest(
    build: Callable[[], "nn.Module"], key: str | None, device: str, fixed: Size | None = None
) -> Callable[[Pixels], Any]:
    """It gives a batch of one: an array on OpenVINO, and else a tensor on the device.

    With a `key`, later runs on the CPU do not import torch.
    """
    device = resolved(device)
    if device == "cpu" and (runtime := on_openvino(build, key, fixed)):
        return FirstOutput(runtime)
    import torch

    from zoomscout.networks.devices import mixed_precision, torch_device

    place = torch_device(device)
    module = build().to(place)

    def run(pixels: Pixels) -> Any:
        with torch.no_grad(), mixed_precision(place):
            return module(torch.tensor(pixels, device=place)[None])

    return run
