"""The adjacency templates, and what a region should predict."""

import torch
from torch import Tensor

from zoomscout.networks.regions import area, iou, overlap, sides, within

TEMPLATES = (
    (0, 0, 1, 1),
    (-0.5, 0, 0.5, 1),
    (0.5, 0, 1.5, 1),
    (0, -0.5, 1, 0.5),
    (0, 0.5, 1, 1.5),
    (0, 0, 0.5, 1),
    (0.5, 0, 1, 1),
    (0, 0, 1, 0.5),
    (0, 0.5, 1, 1),
    (0.25, 0, 0.75, 1),
    (0, 0.25, 1, 0.75),
)
CANDIDATE_IOU = 0.1
INSIDE, SMALL = 0.5, 0.25


def template_boxes(regions: Tensor) -> Tensor:
    """(regions, 11, 4), unclipped."""
    return within(regions[:, None], regions.new_tensor(TEMPLATES))


def inverse_matches(objects: Tensor) -> Tensor:
    """(objects, 11, 4): the region whose template is exactly the object, unclipped."""
    templates = objects.new_tensor(TEMPLATES)
    extent = sides(objects)[:, None] / sides(templates)
    corner = objects[:, None, :2] - templates[:, :2] * extent
    return torch.cat([corner, corner + extent], -1)


def zoom_labels(regions: Tensor, objects: Tensor) -> Tensor:
    """Whether some object lies mostly inside a region, and is small in it."""
    inside = overlap(regions[:, None], objects) >= INSIDE * area(objects)
    return (inside & (area(objects) <= SMALL * area(regions)[:, None])).any(1)


def candidates(regions: Tensor, objects: Tensor) -> Tensor:
    return iou(regions[:, None], objects) >= CANDIDATE_IOU


def greedy_matches(regions: Tensor, objects: Tensor) -> Tensor:
    """(regions, 11): the object that each template answers for, or -1."""
    near = candidates(regions, objects)
    fits = iou(template_boxes(regions)[:, :, None], objects).masked_fill(~near[:, None], -1)
    matches = torch.full(fits.shape[:2], -1)
    for _ in range(min(len(TEMPLATES), int(near.sum(1).max()) if len(regions) else 0)):
        best, place = fits.flatten(1).max(1)  # a tie goes to the first
        rows = (best >= 0).nonzero()[:, 0]
        template, target = place[rows] // len(objects), place[rows] % len(objects)
        matches[rows, template] = target
        fits[rows, template] = -1
        fits[rows, :, target] = -1
    return matches
