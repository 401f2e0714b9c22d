"""AZ-Net's zoom indicator for a whole image at once: where zooming pays, and on what size."""

import torch
from torch import Tensor, nn

from zoomscout.networks.backbones import Backbone
from zoomscout.networks.pyramid import Pyramid

CHANNELS = 48
AT_FIRST = -4.0, 2.5, 2.5  # hardly anywhere; 12 pixels


class ScoutNetwork(nn.Module):
    """From pixels to (batch, rows, columns, 3): a logit, and the log of a width and a height."""

    def __init__(self, backbone: Backbone):
        super().__init__()
        self.pyramid = Pyramid(backbone, CHANNELS)
        self.out = nn.Conv2d(CHANNELS, len(AT_FIRST), 3, padding=1)
        nn.init.normal_(self.out.weight, std=0.005)
        self.out.bias = nn.Parameter(torch.tensor(AT_FIRST))

    def forward(self, pixels: Tensor) -> Tensor:
        answers: Tensor = self.out(self.pyramid(pixels).relu())
        return answers.permute(0, 2, 3, 1).float()
