"""From what the user named to a detector on the fastest runtime at hand."""

import json
import shutil
from collections.abc import Sequence
from os import PathLike, fspath

from zoomscout.detectors import cache, hub
from zoomscout.detectors.base import Detector, Predict
from zoomscout.detectors.card import as_detector
from zoomscout.detectors.openvino_runtime import OpenVinoRuntime
from zoomscout.errors import ZoomscoutError
from zoomscout.options import DEFAULT_MODEL

Model = str | PathLike[str] | Detector | Predict


def load_detector(
    model: Model = DEFAULT_MODEL, classes: Sequence[str] | None = None, device: str = "auto"
) -> Detector:
    """`device` is "auto", "cpu" (OpenVINO), "torch-cpu" (fp32), or a torch device: "cuda:0"."""
    if isinstance(model, Detector):
        return model
    if callable(model):
        return Detector(model)
    folder = hub.locate(fspath(model))
    if device == "auto":
        device = "cuda" if _has_cuda() else "cpu"
    if device == "cpu":
        card, graph = cache.exported(folder)
        if graph:
            return as_detector(card, OpenVinoRuntime(graph), classes)

    from zoomscout.detectors.torch_runtime import TorchRuntime

    runtime = TorchRuntime(folder, device.removeprefix("torch-"))
    return as_detector(runtime.network.card, runtime, classes)


def class_names(model: str) -> list[str]:
    """Without loading the model."""
    settings = hub.locate(model) / "config.json"
    try:
        return list(json.loads(settings.read_bytes())["id2label"].values())
    except (ValueError, KeyError) as error:
        raise ZoomscoutError(f"{settings}: does not name the model's classes") from error


def _has_cuda() -> bool:
    if not shutil.which("nvidia-smi"):  # spares a machine without the driver seconds of importing
        return False
    import torch

    return torch.cuda.is_available()
