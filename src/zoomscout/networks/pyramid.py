"""A fine feature map for small objects, from the first stages of a backbone that learns."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from zoomscout.networks.backbones import Backbone, freeze_early

COARSEST = 16  # later stages cost much, and see past a small object
KEPT_AS_IS = 4  # the stride up to which the backbone does not learn


class Pyramid(nn.Module):
    """From (batch, height, width, 3) pixels to the last two maps' sum, at the finer's stride."""

    def __init__(self, backbone: Backbone, channels: int):
        super().__init__()
        self.backbone, self.channels = backbone, channels
        maps = freeze_early(backbone, 1.5 * KEPT_AS_IS)[0][-2:]
        self.sides = nn.ModuleList(nn.Conv2d(each.shape[1], channels, 1) for each in maps)
        self.to(memory_format=torch.channels_last)

    def forward(self, pixels: Tensor) -> Tensor:
        maps = self.backbone.maps(pixels)[-2:]
        total, *coarser = (side(each) for side, each in zip(self.sides, maps, strict=True))
        for each in coarser:
            total = total + functional.interpolate(each, total.shape[2:])
        return functional.layer_norm(total.movedim(1, 3), [self.channels]).movedim(3, 1)
