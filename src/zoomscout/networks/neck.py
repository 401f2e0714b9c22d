"""The convolutions that learn on top of a frozen backbone."""

from torch import Tensor, nn
from torch.nn import functional

from zoomscout.networks.design import Blueprint, Design

DILATIONS = 1, 2


class Neck(nn.Module):
    """From (1, rows, columns, channels) to (1, channels, rows, columns).

    Without `design.neck` it only picks the backbone's maps.
    """

    def __init__(self, design: Design, blueprint: Blueprint):
        super().__init__()
        self.inputs, self.dropout = sum(blueprint.widths[-design.maps :]), design.dropout
        self.channels = design.neck or self.inputs
        self.first_row = int(blueprint.summary)
        self.blocks = nn.ModuleList()
        if design.neck:
            self.local = nn.Linear(self.inputs, design.neck)
            self.scene = nn.Linear(self.inputs, design.neck, bias=False)
            self.blocks.extend(_Block(design.neck, dilation) for dilation in DILATIONS)

    def forward(self, features: Tensor) -> Tensor:
        features = features[:, self.first_row :, :, -self.inputs :]
        if self.blocks:
            # Whole channels are dropped, as a random number for each value is slow.
            kept = functional.dropout(features.new_ones(self.inputs), self.dropout, self.training)
            features = features * kept if self.training else features
            features = self.local(features) + self.scene(features.mean((1, 2), keepdim=True))
            for block in self.blocks:
                features = block(features)
            features = functional.layer_norm(features, [self.channels])
        return features.permute(0, 3, 1, 2)


class _Block(nn.Module):
    def __init__(self, channels: int, dilation: int):
        super().__init__()
        self.spread = nn.Conv2d(channels, channels // 2, 3, padding=dilation, dilation=dilation)
        self.mix = nn.Linear(channels // 2, channels)

    def forward(self, features: Tensor) -> Tensor:
        normal = functional.layer_norm(features, features.shape[-1:]).permute(0, 3, 1, 2)
        change: Tensor = self.mix(self.spread(normal).relu().permute(0, 2, 3, 1))
        return features + change
