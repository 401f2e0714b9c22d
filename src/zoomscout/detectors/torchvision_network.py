"""A torchvision detector, with its convolutions on OpenVINO and its own code for the rest."""

import copy
import hashlib
import sys
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import torch
from torch.utils._pytree import tree_flatten, tree_leaves
from torchvision import models
from torchvision.models import detection

from zoomscout.boxes import Pixels
from zoomscout.detectors.base import Detector
from zoomscout.detectors.card import (
    FOCAL_FLOOR,
    NO_CLASS,
    SOFTMAX_FLOOR,
    ModelCard,
    Table,
    as_detector,
    table_of,
)
from zoomscout.detectors.class_lists import in_order, read_names
from zoomscout.detectors.conversion import measured
from zoomscout.detectors.framing import Framing
from zoomscout.detectors.runner import on_openvino, resolved
from zoomscout.detectors.torch_runtime import TorchRuntime
from zoomscout.errors import ZoomscoutError, first_line
from zoomscout.networks.weights import load_tensors
from zoomscout.search.windows import Optics

COCO = detection.FasterRCNN_ResNet50_FPN_Weights.COCO_V1.meta["categories"]
MEASURED = 256, 256


class Dense(torch.nn.Module):
    """The backbone and the head that slides over it, which are most of the arithmetic."""

    def __init__(self, model: Any):
        super().__init__()
        self.backbone, self.head = model.backbone, getattr(model, "rpn", model).head
        self.normalize = model.transform.normalize

    def nested(self, crops: torch.Tensor) -> Any:
        features = self.backbone(self.normalize(crops[0].permute(2, 0, 1).float() / 255)[None])
        maps = [features] if isinstance(features, torch.Tensor) else list(features.values())
        return features, self.head(maps)

    def forward(self, crops: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return tuple(tree_leaves(self.nested(crops)))


class Computed(torch.nn.Module):
    """Stands in for a part whose result is already known."""

    def __init__(self, result: Any):
        super().__init__()
        self.forward = lambda _: result


class TorchvisionNetwork(torch.nn.Module):
    """A copy of the model that takes crops as they are, and keeps the weak boxes as hints."""

    def __init__(self, model: Any):
        super().__init__()
        self.model = model = copy.deepcopy(model).cpu().float().eval()
        transform, last = model.transform, getattr(model, "roi_heads", model)
        transform.resize = lambda image, target: (image, target)
        last.mask_roi_pool = last.keypoint_roi_pool = None
        floor = FOCAL_FLOOR if last is model else SOFTMAX_FLOOR
        last.score_thresh = min(last.score_thresh, floor)
        fixed = transform.fixed_size and tuple(transform.fixed_size)
        side, long_side = sorted(fixed or (transform.min_size[-1], transform.max_size))
        outputs, effort = measured(Dense(model).nested, fixed or MEASURED)
        self.structure = tree_flatten(outputs)[1]
        optics = Optics(side, long_side, not fixed, last.detections_per_img, floor, effort=effort)
        red, green, blue = (round(255 * mean) for mean in transform.image_mean)  # its own padding
        framing = Framing(fixed, None if fixed else (red, green, blue))
        self.card = ModelCard(_names(model), optics, framing)

    def forward(self, crops: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """`crops` is (batch, height, width, 3), uint8."""
        rows, classes = self.card.optics.capacity, len(self.card.names)
        scores, shapes = np.zeros((len(crops), rows, classes)), np.zeros((len(crops), rows, 4))
        size = np.tile(crops.shape[2:0:-1], 2)
        for index, found in enumerate(self.model(list(crops.permute(0, 3, 1, 2).float() / 255))):
            corners, *columns = (found[key].cpu().numpy() for key in ("boxes", "scores", "labels"))
            place = index, slice(len(corners))
            scores[place], shapes[place] = table_of(corners / size, columns[0], columns[1], classes)
        return torch.from_numpy(scores), torch.from_numpy(shapes)

    def finish(self, crop: Pixels, dense: Sequence[np.ndarray]) -> Table:
        """From the outputs of `Dense`. The model's own backbone and head are let go."""
        features, seen = self.structure.unflatten(map(torch.from_numpy, dense))
        self.model.backbone = Computed(features)
        getattr(self.model, "rpn", self.model).head = Computed(seen)
        with torch.inference_mode():
            scores, shapes = self(torch.tensor(crop)[None])
        return scores[0].numpy(), shapes[0].numpy()


def torchvision_detector(model: Any, classes: Sequence[str] | None, device: str) -> Detector:
    network, digest = TorchvisionNetwork(model), _digest(model)
    card, device = network.card, resolved(device)
    if device == "cpu" and (
        dense := on_openvino(lambda: Dense(network.model), digest, card.framing.size)
    ):
        detector = as_detector(
            card, lambda crops: [network.finish(x, dense.infer(x)) for x in crops], classes
        )
    else:
        detector = as_detector(card, TorchRuntime(network, device), classes)
    return replace(detector, name=f"torchvision's {type(model).__name__}", digest=digest)


def build(name: str, settings: Mapping[str, str]) -> Any:
    """With the `weights` of a safetensors file, or else those that torchvision publishes."""
    if name not in (known := models.list_models(detection)):
        raise ZoomscoutError(f"torchvision has no detector {name!r}; it has: {', '.join(known)}")
    weights, names = settings.get("weights", "DEFAULT"), None
    if "names" in settings:
        names = read_names(settings["names"])
    if weights.endswith(".safetensors"):
        return _from_file(name, Path(weights).expanduser(), names)
    published = models.get_model_weights(name).__members__
    if weights not in published:
        raise ZoomscoutError(
            f"{weights}: weights are a .safetensors file or one of {', '.join(published)}; "
            "pickled weights are never loaded"
        )
    try:
        with redirect_stdout(sys.stderr):  # it announces a download there, among the results
            model = models.get_model(name, weights=published[weights])
    except (OSError, RuntimeError) as error:
        raise ZoomscoutError(
            f"torchvision could not get the weights of {name} ({first_line(error)})"
        ) from error
    model.names = names or published[weights].meta["categories"]
    return model


def _from_file(name: str, path: Path, names: list[str] | None) -> Any:
    tensors, _ = load_tensors(path)
    with safetensors.safe_open(path, "pt") as file:
        names = names or in_order((file.metadata() or {}).get("names", COCO), path)
    model = models.get_model(name, weights=None, weights_backbone=None, num_classes=len(names))
    try:
        model.load_state_dict(tensors)
    except RuntimeError as error:
        cause = str(error).splitlines()[1].strip()[:160]
        raise ZoomscoutError(
            f"{path}: not the weights of {name} with {len(names)} classes, counting the "
            f"background; name others with names=FILE ({cause})"
        ) from error
    model.names = names
    return model


def _names(model: Any) -> list[str]:
    if hasattr(model, "roi_heads"):
        count = model.roi_heads.box_predictor.cls_score.out_features
    else:
        head = model.head.classification_head
        count = head.num_columns if isinstance(model, detection.ssd.SSD) else head.num_classes
    usual = COCO if count == len(COCO) else list(range(count))
    names = in_order(getattr(model, "names", usual), type(model).__name__)
    if len(names) != count:
        raise ZoomscoutError(
            f"the model has {count} classes, counting the background, but {len(names)} names"
        )
    return [NO_CLASS if name == "__background__" else name for name in names]


def _digest(model: Any) -> str:
    digest = hashlib.sha256(repr(model).encode())  # which shows its layers and its input's scaling
    for name, tensor in model.state_dict().items():
        if not name.endswith("num_batches_tracked"):
            digest.update(tensor.float().cpu().numpy().tobytes())
    return digest.hexdigest()[:32]
