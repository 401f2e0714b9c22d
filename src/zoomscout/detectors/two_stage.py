"""A proposer and Fast R-CNN, with the convolutions that feed them: all of a model that learns."""

import copy
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from zoomscout.boxes import Pixels
from zoomscout.networks.backbones import Backbone, FineTuned
from zoomscout.networks.design import Blueprint, Design, Inference
from zoomscout.networks.fast_rcnn import FastRCNN
from zoomscout.networks.neck import Neck
from zoomscout.networks.pyramid import Pyramid
from zoomscout.networks.regions import Extent, View
from zoomscout.networks.subject import Subject
from zoomscout.proposals.aznet.network import AZNet
from zoomscout.proposals.flat import flat_proposer
from zoomscout.proposals.learned import Found, LearnedProposer
from zoomscout.proposals.rpn import RPN


@dataclass(frozen=True)
class Input:
    """One image: a frozen backbone's features, or the pixels for one that is fine-tuned.

    Boxes are in the pixels of `size`. `pixels` are for a proposer that reads no features.
    """

    tensor: Tensor
    size: Extent
    pixels: Pixels | None = None


class TwoStage(nn.Module):
    """`proposer_neck` is None where the convolutions are shared."""

    def __init__(
        self, design: Design, blueprint: Blueprint, classes: int, start: Backbone | None = None
    ):
        super().__init__()
        neck: Neck | FineTuned | Pyramid
        if design.frozen:
            neck = Neck(design, blueprint)
        elif design.scenes:
            neck = Pyramid(start or Backbone(blueprint), design.neck)
        else:
            neck = FineTuned(start or Backbone(blueprint))
        self.neck: nn.Module = neck
        self.proposer_name = design.proposer
        self.proposer: LearnedProposer | None = None
        if design.proposer == "aznet":
            self.proposer = AZNet(design, neck.channels)
        elif design.proposer == "rpn":
            self.proposer = RPN(neck.channels)
        self.proposer_neck: nn.Module | None = (
            None if design.shared or not self.proposer else copy.deepcopy(self.neck)
        )
        self.head = FastRCNN(design, neck.channels, classes)
        self.subject = Subject(blueprint.widths[-1], classes) if design.subject else None

    def view(self, image: Input) -> View:
        return View(self.neck(image.tensor), image.size)

    def proposer_view(self, image: Input, shared: View | None = None) -> View:
        """`shared` is the detector's view, if that is at hand."""
        if self.proposer_neck:
            return View(self.proposer_neck(image.tensor), image.size)
        return shared or self.view(image)

    def propose(self, image: Input, inference: Inference, shared: View | None = None) -> Found:
        if self.proposer:
            return self.proposer.propose(self.proposer_view(image, shared), inference)
        assert image.pixels is not None
        flat = flat_proposer(self.proposer_name, inference)(image.pixels, inference.count)
        stretch = [image.size[0] / image.pixels.shape[1], image.size[1] / image.pixels.shape[0]]
        boxes, scores = (
            torch.tensor(each, dtype=torch.float32, device=image.tensor.device)
            for each in (flat.boxes * (stretch * 2), flat.scores)
        )
        return Found(boxes, scores)
