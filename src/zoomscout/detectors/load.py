"""From what the user named to a detector on the fastest runtime at hand."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from os import PathLike, fspath
from typing import TYPE_CHECKING

from zoomscout.detectors import cache
from zoomscout.detectors.base import Detector, Predict
from zoomscout.detectors.card import as_detector
from zoomscout.detectors.model_folder import read_card, trained_folder
from zoomscout.detectors.openvino_runtime import OpenVinoRuntime
from zoomscout.detectors.runner import resolved
from zoomscout.detectors.selection import Selection
from zoomscout.errors import ZoomscoutError
from zoomscout.networks import hub
from zoomscout.options import DEFAULT_MODEL

if TYPE_CHECKING:
    from zoomscout.detectors.trained import TrainedModel

Model = str | PathLike[str] | Detector | Predict


def load_detector(
    model: Model = DEFAULT_MODEL, classes: Sequence[str] | None = None, device: str = "auto"
) -> Detector:
    """`device` is "auto", "cpu" (OpenVINO), "torch-cpu" (fp32), or a torch device: "cuda:0"."""
    if isinstance(model, Detector):
        return model
    if callable(model):
        return Detector(model, name=_name_of(model))
    name = fspath(model)
    if trained := load_model(name, device):
        return trained.as_detector()
    folder, device = hub.locate(name), resolved(device)
    digest = hub.fingerprint(hub.model_files(folder))
    card, graph = cache.exported(folder, digest) if device == "cpu" else (None, None)
    if card and graph:
        return replace(as_detector(card, OpenVinoRuntime(graph), classes), name=name, digest=digest)

    from zoomscout.detectors.torch_runtime import TorchRuntime

    runtime = TorchRuntime(folder, device)
    return replace(as_detector(runtime.network.card, runtime, classes), name=name, digest=digest)


def _name_of(predict: Predict) -> str:
    if isinstance(predict, partial):
        return _name_of(predict.func)
    return str(getattr(predict, "__qualname__", type(predict).__qualname__))


def load_model(model: str, device: str = "auto") -> "TrainedModel | None":
    """A model of `zoomscout train`; None if `model` names another kind."""
    if not (named := trained_folder(model)):
        return None
    card = read_card(*named)
    from zoomscout.detectors.trained import load_trained

    return load_trained(named[0], card, device)


def class_names(model: str) -> list[str]:
    """Without loading the model."""
    if named := trained_folder(model):
        return list(read_card(*named).classes)
    settings = hub.locate(model) / "config.json"
    try:
        return list(json.loads(settings.read_bytes())["id2label"].values())
    except (ValueError, KeyError) as error:
        raise ZoomscoutError(f"{settings}: does not name the model's classes") from error


def stored_selection(model: str) -> Selection:
    """Without loading the model."""
    return read_card(*named).selection if (named := trained_folder(model)) else Selection()
