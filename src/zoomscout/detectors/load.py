"""From what the user named to a detector on the fastest runtime at hand."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any

from zoomscout.detectors import cache, hugging_face
from zoomscout.detectors.base import Detector, Predict, split_classes
from zoomscout.detectors.card import as_detector
from zoomscout.detectors.eight_bit import Exported
from zoomscout.detectors.graph import graph_detector
from zoomscout.detectors.graph_file import graph_in
from zoomscout.detectors.model_folder import parse_changes, read_card, split_changes, trained_folder
from zoomscout.detectors.openvino_runtime import OpenVinoRuntime
from zoomscout.detectors.runner import resolved
from zoomscout.detectors.selection import Selection
from zoomscout.errors import ZoomscoutError
from zoomscout.networks import hub
from zoomscout.options import DEFAULT_MODEL

if TYPE_CHECKING:
    from zoomscout.detectors.trained import TrainedModel

Model = str | PathLike[str] | Detector | Predict

TORCHVISION = "torchvision:"


def load_detector(
    model: Model = DEFAULT_MODEL, classes: Sequence[str] | None = None, device: str = "auto"
) -> Detector:
    """`device` is "auto", "cpu" (OpenVINO), "torch-cpu" (fp32), or a torch device: "cuda:0"."""
    if isinstance(model, Detector):
        return model
    classes = split_classes(classes)
    if callable(model):
        return _from_object(model, classes, device)
    name = fspath(model)
    if trained := load_model(name, device):
        return trained.as_detector()
    if folder := _hugging_face_folder(name):
        detector = _from_hugging_face(folder, classes, device)
    elif name.startswith(TORCHVISION):
        from zoomscout.detectors.torchvision_network import build, torchvision_detector

        architecture, settings = _with_settings(name.removeprefix(TORCHVISION), "weights", "names")
        detector = torchvision_detector(build(architecture, settings), classes, device)
    else:
        detector = _from_file(name, classes, device)
    return replace(detector, name=name)


def _hugging_face_folder(model: str) -> Path | None:
    """None if `model` names a file or a torchvision detector."""
    path = Path(split_changes(model)[0]).expanduser()
    is_file = path.is_file() or (path.suffix.lower() == ".pt" and not path.is_dir())
    return None if model.startswith(TORCHVISION) or is_file or graph_in(path) else hub.locate(model)


def _from_hugging_face(folder: Path, classes: list[str], device: str) -> Detector:
    digest = hub.fingerprint(hub.model_files(folder))
    if not (min_score := hugging_face.prompted_score(folder)):
        return _on_fastest(folder, digest, classes, device)
    if not classes:
        raise ZoomscoutError("this model finds what it is asked for: name that with --classes")
    detector = _on_fastest(folder, digest, classes, device, sorted(set(classes)))
    return replace(detector, selection=Selection(min_score))


def _from_file(model: str, classes: list[str], device: str) -> Detector:
    name, settings = _with_settings(model, "names")
    if not (path := Path(name).expanduser()).exists():
        raise ZoomscoutError(f"{path}: no such model file")
    if graph := graph_in(path):
        return graph_detector(graph, settings.get("names"), classes, device)
    if path.suffix.lower() != ".pt":
        raise ZoomscoutError(
            f"{path}: a model's file ends in .pt (Ultralytics), .onnx or .xml; name torchvision's "
            f"weights as {TORCHVISION}NAME@weights=FILE.safetensors, and other models by folder"
        )
    if settings:
        raise ZoomscoutError(f"{path}: names its own classes, so leave out @names")
    return _on_fastest(path, hub.fingerprint([path]), classes, device)


def _on_fastest(
    model: Path, digest: str, classes: list[str], device: str, prompts: Sequence[str] = ()
) -> Detector:
    device = resolved(device)
    card, graph = cache.exported(model, digest, prompts) if device == "cpu" else (None, None)
    if card and graph:
        detector = as_detector(card, runtime := OpenVinoRuntime(graph), classes)
        exported = Exported(
            detector.predict, runtime, lambda x: as_detector(card, x, classes).predict
        )
        return replace(detector, digest=digest, exported=exported)

    from zoomscout.detectors.torch_runtime import TorchRuntime, load_network

    network = load_network(model, prompts)
    return replace(as_detector(network.card, TorchRuntime(network, device), classes), digest=digest)


def _from_object(model: Any, classes: list[str], device: str) -> Detector:
    homes = [kind.__module__ for kind in type(model).__mro__]  # known without importing them
    if any(home.startswith("torchvision.models.detection") for home in homes):
        from zoomscout.detectors.torchvision_network import torchvision_detector

        return torchvision_detector(model, classes, device)
    if "ultralytics.engine.model" in homes:
        raise ZoomscoutError("name an Ultralytics model by the path of its .pt file")
    return Detector(model, name=_name_of(model))


def _with_settings(model: str, *known: str) -> tuple[str, dict[str, str]]:
    name, changes = split_changes(model)
    settings = parse_changes(changes)
    if unknown := [each for each in settings if each not in known]:
        raise ZoomscoutError(f"no setting {unknown[0]!r}; there are: {', '.join(known)}")
    return name, settings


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


def class_names(model: str, prompts: Sequence[str] = ()) -> list[str]:
    """An open-vocabulary model's are the `prompts`. A folder's model is not loaded."""
    if named := trained_folder(model):
        return list(read_card(*named).classes)
    if folder := _hugging_face_folder(model):
        prompted = hugging_face.prompted_score(folder)
        return list(prompts) if prompted else hugging_face.own_classes(folder)
    return list(load_detector(model).names or ())


def stored_selection(model: str) -> Selection:
    """Without loading the model."""
    if named := trained_folder(model):
        return read_card(*named).selection
    min_score = (folder := _hugging_face_folder(model)) and hugging_face.prompted_score(folder)
    return Selection(min_score) if min_score else Selection()
