"""From regions of a feature map to one vector each."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torchvision.ops import roi_pool

from zoomscout.networks.design import Design
from zoomscout.networks.regions import View, sides, within

BINS = 7
REGIONS_AT_ONCE = 512  # bounds the memory that pooling takes

Read = Callable[[Tensor], Tensor]


def max_pool(features: Tensor, cells: Tensor) -> Tensor:
    """Fast R-CNN's pooling, as (regions, bins, bins, channels). `cells` are boxes on the map."""
    # torchvision rounds to cells and counts the last one in.
    inclusive = torch.cat([cells[:, :2], torch.maximum(cells[:, :2], cells[:, 2:] - 1)], 1)
    pooled: Tensor = roi_pool(features.float(), [inclusive], BINS)
    return pooled.permute(0, 2, 3, 1)


def average_pool(features: Tensor, cells: Tensor, bins: int = BINS) -> Tensor:
    """Each bin's exact mean of the interpolated map, which is zero outside the image.

    The mean separates by axis, so this is two matrix products.
    """
    _, channels, rows, columns = features.shape
    across = _weights(cells[:, 0], cells[:, 2], bins, columns).to(features.dtype)
    down = _weights(cells[:, 1], cells[:, 3], bins, rows).to(features.dtype)
    by_row = features[0].permute(1, 2, 0)
    if bins == 1:
        whole = (down.mT * across).flatten(1) @ by_row.reshape(-1, channels)
        return whole[:, None, None]
    strips = down.flatten(0, 1) @ by_row.reshape(rows, -1)
    repeated = across.repeat_interleave(bins, 0)
    return (repeated @ strips.view(-1, columns, channels)).view(-1, bins, bins, channels)


def _weights(starts: Tensor, ends: Tensor, bins: int, length: int) -> Tensor:
    """(regions, bins, length): how much of each cell's tent function lies in each bin."""
    step = ((ends - starts) / bins).clamp(min=1e-2)[:, None, None]
    counts = torch.arange(max(bins + 1, length), device=starts.device)
    edges = starts[:, None, None] + step * counts[: bins + 1, None]
    distance = (edges - (counts[:length] + 0.5)).clamp(-1, 1)
    return (distance - distance * distance.abs() / 2).diff(dim=1) / step


class RegionReader(nn.Module):
    """Pooling and the first fully connected layer.

    With `design.thin`, the bins hold only that many channels, which tell where things are. What
    they are comes from one mean of all channels, beside which stands the region's size.
    """

    def __init__(self, design: Design, channels: int):
        super().__init__()
        self.pool = max_pool if design.pooling == "max" else average_pool
        self.context = design.context
        self.thin = nn.Linear(channels, design.thin) if design.thin else None
        inputs = (design.thin or channels) * BINS**2 + (channels + 8) * bool(design.thin)
        self.layer = hidden_layer(inputs, design.hidden, design.dropout)

    def forward(self, view: View) -> Read:
        """The work that all regions share is done here, once."""
        features = view.features
        binned = self.thin(features.movedim(1, 3)).movedim(3, 1) if self.thin else features
        (rows, columns), (width, height) = features.shape[2:], view.size
        to_cells = torch.tensor([columns / width, rows / height] * 2, device=features.device)
        padded = to_cells.new_tensor([-self.context] * 2 + [1 + self.context] * 2)
        paces = to_cells.new_tensor([0.5, 1, 2, 4])

        def read(regions: Tensor) -> Tensor:
            cells = regions * to_cells
            pooled = self.pool(binned, within(cells, padded)).flatten(1)
            if self.thin:
                whole = average_pool(features, cells, 1).flatten(1)
                size = (sides(cells).clamp(min=0.1).log()[..., None] * paces).sin().flatten(1)
                pooled = torch.cat([pooled, whole.to(pooled), size.to(pooled)], 1)
            vectors: Tensor = self.layer(pooled)
            return vectors

        return lambda regions: torch.cat([read(part) for part in regions.split(REGIONS_AT_ONCE)])


def hidden_layer(inputs: int, outputs: int, dropout: float) -> nn.Sequential:
    linear = nn.Linear(inputs, outputs)
    nn.init.kaiming_normal_(linear.weight, nonlinearity="relu")
    nn.init.zeros_(linear.bias)
    return nn.Sequential(linear, nn.ReLU(), nn.Dropout(dropout))


def output_layer(inputs: int, outputs: int, deviation: float) -> nn.Linear:
    linear = nn.Linear(inputs, outputs)
    nn.init.normal_(linear.weight, std=deviation)
    nn.init.zeros_(linear.bias)
    return linear
