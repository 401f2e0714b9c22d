"""The regions that AZ-Net trains on."""

from dataclasses import dataclass

import torch
from torch import Tensor

from zoomscout.networks import regions as geometry
from zoomscout.networks.design import Lessons
from zoomscout.networks.regions import Extent, Truth
from zoomscout.proposals.aznet import labels
from zoomscout.proposals.aznet.division import divide, most_levels
from zoomscout.search.frontier import Batch, search

ROOTS = (0, 0, 1, 1), (0, 0, 0.8, 0.8), (0, 0.2, 0.8, 1), (0.2, 0, 1, 0.8), (0.2, 0.2, 1, 1)
NOISE = 0.3


@dataclass(frozen=True)
class Mined:
    """`levels` are 0 for an inverse match, and count from 1 at the roots."""

    regions: Tensor
    zoom: Tensor
    levels: Tensor


def mine(size: Extent, truth: Truth, lessons: Lessons) -> Mined:
    """Inverse matches, and all that a search visits when its zoom answers are often wrong."""
    # The paper mines each image once, which a seed of the image's own repeats.
    random = None if lessons.balanced else torch.Generator().manual_seed(truth.key)

    def look(regions: Tensor, level: int) -> Mined:
        zoom = labels.zoom_labels(regions, truth.boxes)
        return Mined(regions, zoom, torch.full((len(regions),), level))

    def expand(seen: list[Mined]) -> list[Batch[Tensor]]:
        (last,) = seen
        if not len(last.regions) or (level := int(last.levels[0])) >= most_levels(size):
            return []
        wrong = torch.rand(len(last.zoom), generator=random) < NOISE
        return [Batch(divide(last.regions[last.zoom ^ wrong]), level + 1)]

    roots = (torch.tensor(ROOTS) * torch.tensor(size * 2)).repeat(lessons.mining_runs, 1)
    visited, _ = search(
        [Batch(roots[geometry.large_enough(roots)], 1)],
        lambda batches: [look(batch.regions, batch.level) for batch in batches],
        expand,
    )
    inverse = geometry.clip(labels.inverse_matches(truth.boxes).flatten(0, 1), size)
    parts = [look(inverse[geometry.large_enough(inverse)], 0), *visited]
    regions, zoom, levels = (
        torch.cat(column)
        for column in zip(*((p.regions, p.zoom, p.levels) for p in parts), strict=True)
    )
    clear = ~truth.in_crowd(regions)
    return Mined(regions[clear], zoom[clear], levels[clear])


def sample(mined: Mined, truth: Truth, lessons: Lessons) -> Tensor:
    """Up to half from regions with something to predict, the rest from those that lack something.

    Most mined regions are tiny, yet a search spends its anchors near the root. So with
    `lessons.balanced` each level weighs the same.
    """
    matched = labels.candidates(mined.regions, truth.boxes).any(1)
    weights = torch.ones(len(matched))
    if lessons.balanced:
        weights /= mined.levels.bincount()[mined.levels]
    positive = geometry.draw_from(weights * (matched | mined.zoom), lessons.regions // 2)
    weights[positive] = 0
    rest = geometry.draw_from(weights * ~(matched & mined.zoom), lessons.regions - len(positive))
    return torch.cat([positive, rest])
