"""Pretrained networks that turn pixels into a feature map: DINOv2, or any of timm's."""

import json
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from zoomscout.errors import ZoomscoutError, first_line
from zoomscout.networks import hub
from zoomscout.networks.design import Blueprint

FINEST_STRIDE = 12  # finer maps are too large to keep for every image
MOST_MAPS = 3
IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}


class Backbone(nn.Module):
    """Maps are (1, channels, rows, columns), shallowest first."""

    gain: Tensor
    offset: Tensor

    def __init__(self, blueprint: Blueprint, pretrained: Path | None = None):
        super().__init__()
        self.blueprint = blueprint
        self.body: Any = (_dinov2 if blueprint.library == "dinov2" else _timm)(
            blueprint, pretrained
        )
        mean, deviation = torch.tensor(blueprint.mean), torch.tensor(blueprint.std)
        self.register_buffer("gain", 1 / 255 / deviation, persistent=False)
        self.register_buffer("offset", -mean / deviation, persistent=False)
        self.eval()

    def train(self, mode: bool = True) -> "Backbone":
        """One image is too small a batch for normalisation layers to learn from."""
        return super().train(False)

    def maps(self, pixels: Tensor) -> list[Tensor]:
        """`pixels` is (1, height, width, 3), uint8."""
        image = (pixels.float() * self.gain + self.offset).permute(0, 3, 1, 2)
        if self.blueprint.library == "timm":
            channels_last = str(getattr(self.body, "output_fmt", "")).endswith("NHWC")
            return [
                each.permute(0, 3, 1, 2) if channels_last else each for each in self.body(image)
            ]
        states = self.body(pixel_values=image, output_hidden_states=True).hidden_states
        rows, columns = (side // self.body.config.patch_size for side in image.shape[2:])
        maps = []
        for quarter in (2, 3, 4):
            tokens = states[(len(states) - 1) * quarter // 4]
            grid = tokens[:, -rows * columns :].reshape(1, rows, columns, tokens.shape[2])
            if self.blueprint.summary:
                grid = _under(tokens[:, None, :1], grid)
            maps.append(grid.permute(0, 3, 1, 2))
        return maps

    def forward(self, pixels: Tensor) -> Tensor:
        """The deep maps on one grid, each normalised, as (1, rows, columns, channels)."""
        widths = self.blueprint.widths
        deep = self.maps(pixels)[-len(widths) :]
        if self.blueprint.library == "timm":
            deep = [functional.interpolate(x, deep[0].shape[2:], mode="bilinear") for x in deep]
        pairs = zip(deep, widths, strict=True)
        grid = torch.cat([functional.layer_norm(x.permute(0, 2, 3, 1), [n]) for x, n in pairs], -1)
        if self.blueprint.summary and self.blueprint.library == "timm":
            return _under(grid.mean((1, 2), keepdim=True), grid)
        return grid


class FineTuned(nn.Module):
    """A backbone that learns, up to its last map of stride 16 or so: conv5_3 in VGG16."""

    def __init__(self, backbone: Backbone):
        super().__init__()
        self.backbone = backbone
        maps, strides = freeze_early(backbone, 3)  # conv1 and conv2 in VGG16
        fine = [index for index, stride in enumerate(strides) if stride < 2 * FINEST_STRIDE]
        self.index = max(fine, default=0)
        self.channels = maps[self.index].shape[1]

    def forward(self, pixels: Tensor) -> Tensor:
        return self.backbone.maps(pixels)[self.index]


def freeze_early(backbone: Backbone, below: float) -> tuple[list[Tensor], list[float]]:
    """Keep what makes the maps of a smaller stride as it is. Gives trial maps and their strides."""
    maps, strides = _probe(backbone)
    if early := [each.sum() for each, stride in zip(maps, strides, strict=True) if stride < below]:
        weights = [each for each in backbone.parameters() if each.requires_grad]
        slopes = torch.autograd.grad(early[-1], weights, allow_unused=True)
        for weight, slope in zip(weights, slopes, strict=True):
            weight.requires_grad_(slope is None)
    return maps, strides


def _probe(backbone: Backbone) -> tuple[list[Tensor], list[float]]:
    side = backbone.blueprint.fixed_side or 224
    with torch.enable_grad():
        maps = backbone.maps(torch.zeros(1, side, side, 3, dtype=torch.uint8))
    return maps, [side / each.shape[2] for each in maps]


def pretrained_backbone(name: str, coarsest: float = math.inf) -> tuple[Backbone, Path]:
    """By a timm name, a DINOv2 name, or a hub name or folder of either; and its folder.

    Stages of a stride past `coarsest` are left out.
    """
    folder = hub.locate(_hub_name(name), needs=())
    try:
        backbone = Backbone(_blueprint(json.loads((folder / "config.json").read_bytes())), folder)
        maps, strides = _probe(backbone)
        if 0 < (kept := sum(stride <= coarsest for stride in strides)) < len(maps):
            config = backbone.blueprint.config | {"out_indices": list(range(kept))}
            backbone = Backbone(replace(backbone.blueprint, config=config), folder)
            maps, strides = maps[:kept], strides[:kept]
    except Exception as error:  # each architecture fails in its own way
        raise ZoomscoutError(
            f"{name}: not a usable timm or DINOv2 backbone ({first_line(error)})"
        ) from error
    count = min(max(sum(stride >= FINEST_STRIDE for stride in strides), 1), MOST_MAPS)
    widths, stride = tuple(each.shape[1] for each in maps[-count:]), round(strides[-count])
    backbone.blueprint = replace(backbone.blueprint, stride=stride, widths=widths)
    return backbone, folder


def _under(summary: Tensor, grid: Tensor) -> Tensor:
    return torch.cat([summary.expand_as(grid[:, :1]), grid], 1)


def _hub_name(name: str) -> str:
    if "/" in name or Path(name).is_dir():
        return name
    if name.startswith("dinov2"):
        return f"facebook/{name}" + "-small" * (name == "dinov2")
    import timm

    try:
        settings = timm.get_pretrained_cfg(name, allow_unregistered=False)
    except RuntimeError:
        settings = None
    if not settings or not settings.hf_hub_id:
        raise ZoomscoutError(f"{name!r} is not DINOv2 or a pretrained timm model, as resnet50 is")
    return str(settings.hf_hub_id)


def _blueprint(config: dict[str, Any]) -> Blueprint:
    if config.get("model_type", "").startswith("dinov2"):
        return Blueprint("dinov2", config, IMAGENET["mean"], IMAGENET["std"])
    import timm

    settings = IMAGENET | config["pretrained_cfg"]
    arguments = {"model_name": config["architecture"], **config.get("model_args", {})}
    fixed_side = None
    if settings.get("fixed_input_size"):
        with torch.device("meta"):
            adjustable = hasattr(timm.create_model(**arguments), "dynamic_img_size")
        if adjustable:
            arguments["dynamic_img_size"] = True
        else:
            fixed_side = settings["input_size"][1]
    return Blueprint("timm", arguments, tuple(settings["mean"]), tuple(settings["std"]), fixed_side)


def _dinov2(blueprint: Blueprint, pretrained: Path | None) -> nn.Module:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    body: nn.Module
    if pretrained:
        body = transformers.AutoModel.from_pretrained(
            pretrained, use_safetensors=True, dtype=torch.float32, trust_remote_code=False
        )
    else:
        config = transformers.AutoConfig.for_model(**blueprint.config)
        body = transformers.AutoModel.from_config(config, trust_remote_code=False)
    return body


def _timm(blueprint: Blueprint, pretrained: Path | None) -> nn.Module:
    import timm

    arguments = dict(blueprint.config)
    name = arguments.pop("model_name")
    # A stored model could otherwise have timm fetch or unpickle a file of its choosing.
    if not timm.is_model(name) or any("pretrained" in key or "path" in key for key in arguments):
        raise ValueError(f"{name!r} with these settings is not a timm architecture")
    weights = {"file": str(min(pretrained.glob("*.safetensors")))} if pretrained else None
    return timm.create_model(
        name, bool(weights), pretrained_cfg_overlay=weights, features_only=True, **arguments
    )
