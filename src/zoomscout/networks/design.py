"""The shape of a trainable detector. Defaults are those of the AZ-Net paper."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from msgspec import Meta

from zoomscout.boxes import Size
from zoomscout.options import DEFAULT_KEYPOINTS, ProposerName

Share = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=1, le=100_000)]
Side = Annotated[int, Meta(ge=32, le=4096)]
Width = Annotated[int, Meta(ge=0, le=8192, multiple_of=8)]


@dataclass(frozen=True)
class Blueprint:
    """What rebuilds a backbone. `widths` are the channels of the deep maps that it gives.

    With `summary`, the maps begin with one more row, each cell of which sums up the whole image.
    """

    library: Literal["dinov2", "timm"]
    config: dict[str, Any]
    mean: tuple[float, ...]
    std: tuple[float, ...]
    fixed_side: int | None = None
    stride: int = 1
    widths: tuple[int, ...] = ()
    summary: bool = False


@dataclass(frozen=True)
class Design:
    """docs/training.md explains each field."""

    proposer: ProposerName = "aznet"
    backbone: str = "vgg16.tv_in1k"
    frozen: bool = False
    side: Side = 600
    long_side: Side = 800
    maps: Count = 1
    neck: Width = 0
    shared: bool = False
    pooling: Literal["max", "average"] = "max"
    thin: Width = 0
    context: Share = 0.0
    hidden: Annotated[int, Meta(ge=8, le=8192)] = 4096
    dropout: Annotated[float, Meta(ge=0, lt=1)] = 0.5
    subject: bool = False
    scenes: bool = False

    def scale(self, size: Size) -> float:
        """Input pixels an image pixel. Windows of a scene come already resized."""
        if self.scenes:
            return 1
        return min(self.side / min(size), self.long_side / max(size))

    def input_size(self, size: Size, blueprint: Blueprint) -> Size:
        if blueprint.fixed_side:
            return blueprint.fixed_side, blueprint.fixed_side
        step, scale = blueprint.stride, self.scale(size)
        width, height = (max(2, round(side * scale / step)) * step for side in size)
        return width, height


@dataclass(frozen=True)
class Inference:
    """How a trained network is run. These can change without training again."""

    count: Count = 300
    threshold: Share | None = None
    five_children: bool = False
    depth: Count | None = None
    proposal_floor: Share = 0.0
    proposal_nms: Share = 1.0
    keypoints: str = DEFAULT_KEYPOINTS
    variants: bool = False
    region_seed: Annotated[int, Meta(ge=0)] = 0
    regress: bool = True
    second_pass: Annotated[int, Meta(ge=0)] = 0
    best_of_class: Count = 100
    floor: Share = 0.0
    nms: Share = 0.4
    vote: Share = 1.0
    min_score: Share | None = None
    top: Count | None = None


@dataclass(frozen=True)
class Lessons:
    """Which regions of an image are taught, and toward what."""

    regions: Count = 128
    mining_runs: Count = 8
    balanced: bool = False
    own_search: Share | None = None
    iou_scores: bool = False
    background_iou: Share = 0.1
    difficult: bool = False
    mirror: bool = True
