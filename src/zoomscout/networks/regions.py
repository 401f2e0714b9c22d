"""Box geometry on tensors, for gradients and for work that must stay on a GPU."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

Extent = tuple[float, float]  # (width, height)

MIN_SIDE = 10.0
MOST_GROWTH = math.log(1000)  # keeps an untrained network's boxes finite


@dataclass(frozen=True)
class View:
    """A feature map, (1, channels, rows, columns), that spans an image of `size`."""

    features: Tensor
    size: Extent


@dataclass(frozen=True)
class Truth:
    """An image's objects, with `classes` from 1, and the labels that are neither object nor
    background. `key` tells the training images apart, and an image from its mirror image."""

    boxes: Tensor
    classes: Tensor
    difficult: Tensor
    crowds: Tensor
    key: int = 0

    def in_crowd(self, regions: Tensor) -> Tensor:
        shared = overlap(regions[:, None], self.crowds.to(regions))
        return (shared >= 0.5 * area(regions)[:, None]).any(1)

    def unclear(self, regions: Tensor) -> Tensor:
        """The regions that must not be taught as background."""
        on_difficult = iou(regions[:, None], self.difficult.to(regions)) >= 0.5
        return on_difficult.any(1) | self.in_crowd(regions)


def sides(boxes: Tensor) -> Tensor:
    return boxes[..., 2:] - boxes[..., :2]


def area(boxes: Tensor) -> Tensor:
    width, height = sides(boxes).unbind(-1)
    return width * height


def overlap(a: Tensor, b: Tensor) -> Tensor:
    """The shared area. Like `iou` it broadcasts, which torchvision's functions do not."""
    low, high = torch.maximum(a[..., :2], b[..., :2]), torch.minimum(a[..., 2:], b[..., 2:])
    width, height = (high - low).clamp(min=0).unbind(-1)
    return width * height


def iou(a: Tensor, b: Tensor) -> Tensor:
    shared = overlap(a, b)
    return shared / (area(a) + area(b) - shared).clamp(min=1e-9)


def clip(boxes: Tensor, size: Extent) -> Tensor:
    return torch.minimum(boxes.clamp(min=0), boxes.new_tensor(size * 2))


def large_enough(boxes: Tensor) -> Tensor:
    return sides(boxes).amin(-1) >= MIN_SIDE


def within(regions: Tensor, fractions: Tensor) -> Tensor:
    """Boxes given in fractions of a region, from its top left corner."""
    return regions[..., :2].tile(2) + fractions * sides(regions).tile(2)


def encode(regions: Tensor, objects: Tensor) -> Tensor:
    """R-CNN's offsets: the centre's shift in region sizes, and the log of the size ratio."""
    own, wanted = sides(regions).clamp(min=1), sides(objects).clamp(min=1)
    shift = (objects[..., :2] + objects[..., 2:] - regions[..., :2] - regions[..., 2:]) / 2
    return torch.cat([shift / own, (wanted / own).log()], -1)


def decode(regions: Tensor, offsets: Tensor) -> Tensor:
    own = sides(regions).clamp(min=1)
    middle = (regions[..., :2] + regions[..., 2:]) / 2 + offsets[..., :2] * own
    half = own * offsets[..., 2:].clamp(max=MOST_GROWTH).exp() / 2
    return torch.cat([middle - half, middle + half], -1)


def draw_from(weights: Tensor, count: int) -> Tensor:
    """Up to `count` indices without replacement, by weight; never one of weight 0."""
    count = min(count, int(weights.count_nonzero()))
    return (weights / torch.empty_like(weights).exponential_()).topk(count).indices


class OffsetScale(nn.Module):
    """The mean and deviation of the offsets in each group: a template, or a class."""

    FEWEST, FLOOR = 8, 0.01
    USUAL = 0.1, 0.1, 0.2, 0.2  # for a group with too few examples
    mean: Tensor
    deviation: Tensor

    def __init__(self, groups: int):
        super().__init__()
        self.register_buffer("mean", torch.zeros(groups, 4))
        self.register_buffer("deviation", torch.tensor(self.USUAL).repeat(groups, 1))

    def fit(self, groups: Tensor, offsets: Tensor) -> None:
        for group in range(len(self.mean)):
            if len(own := offsets[groups == group]) >= self.FEWEST:
                self.mean[group] = own.mean(0)
                self.deviation[group] = own.std(0).clamp(min=self.FLOOR)

    def standardise(self, offsets: Tensor, groups: Tensor) -> Tensor:
        return (offsets - self.mean[groups]) / self.deviation[groups]

    def undo(self, outputs: Tensor) -> Tensor:
        """`outputs` is (..., groups, 4)."""
        return outputs * self.deviation + self.mean
