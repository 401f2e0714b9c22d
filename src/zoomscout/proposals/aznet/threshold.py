"""Two ways to set the zoom threshold from a few images."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import torch

from zoomscout.networks.design import Inference
from zoomscout.networks.regions import View
from zoomscout.proposals.aznet.network import AZNet

HALVINGS = 8


def for_zooms(network: AZNet, views: Iterable[View], inference: Inference, zooms: int) -> float:
    """The paper's: `zooms` regions an image pass, of all that a full search evaluates."""
    always = replace(inference, threshold=0)
    scores = [torch.cat([x.zoom for x in network.search(view, always)]) for view in views]
    pooled = torch.cat(scores)
    return float(pooled.topk(min(zooms * len(scores), len(pooled))).values[-1].sigmoid())


def for_anchors(network: AZNet, views: Sequence[View], inference: Inference, anchors: int) -> float:
    """The lowest threshold at which the search takes no more than `anchors` an image."""
    low, high = 0.0, 1.0
    for _ in range(HALVINGS):
        trial, left = replace(inference, threshold=(low + high) / 2), anchors * len(views)
        for view in views:
            left -= sum(len(level.zoom) for level in network.search(view, trial))
            if left < 0:
                break
        low, high = ((low + high) / 2, high) if left < 0 else (low, (low + high) / 2)
    return high
