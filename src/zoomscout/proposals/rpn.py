"""The region proposal network of Faster R-CNN (Ren et al.), from torchvision's parts."""

import torch
from torch import Tensor
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.rpn import AnchorGenerator, RegionProposalNetwork, RPNHead

from zoomscout.networks import regions as geometry
from zoomscout.networks.design import Inference, Lessons
from zoomscout.networks.regions import Truth, View
from zoomscout.proposals.learned import Found, LearnedProposer

CELL = 16  # anchors are laid out as if a cell were this many pixels
SIZES, RATIOS = (32, 64, 128, 256, 512), (0.5, 1.0, 2.0)
OBJECT_IOU, BACKGROUND_IOU, BATCH, OBJECT_SHARE = 0.7, 0.3, 256, 0.5
NMS = 0.7


class RPN(LearnedProposer):
    """As in the AZ-Net paper, an anchor is a place that the head is run on: a cell."""

    def __init__(self, channels: int):
        super().__init__()
        anchors = AnchorGenerator((SIZES,), (RATIOS,))
        head = RPNHead(channels, len(SIZES) * len(RATIOS))
        self.parts = RegionProposalNetwork(
            anchors, head, OBJECT_IOU, BACKGROUND_IOU, BATCH, OBJECT_SHARE, {}, {}, NMS
        )

    def propose(self, view: View, inference: Inference) -> Found:
        anchors, logits, offsets = self._predict(view)
        found = _boxes(anchors, logits, offsets, view).best(inference.count, NMS)
        smallest_squares = anchors[len(SIZES) :: len(SIZES) * len(RATIOS)]
        return Found(found.boxes, found.scores, (smallest_squares,))

    def losses(self, view: View, truth: Truth, lessons: Lessons) -> tuple[dict[str, Tensor], Found]:
        anchors, logits, offsets = self._predict(view)
        objects = [{"boxes": truth.boxes.to(anchors)}]
        (labels,), (matched,) = self.parts.assign_targets_to_anchors([anchors], objects)
        labels[(labels == 0) & truth.unclear(anchors)] = -1
        targets = geometry.encode(anchors, matched)
        score, box = self.parts.compute_loss(logits, offsets, [labels], [targets])
        found = _boxes(anchors, logits.detach(), offsets.detach(), view)
        if (labels < 0).all():  # a crowd fills the image, so the means are over nothing
            score, box = score.nan_to_num(), box.nan_to_num()
        return {"score": score, "box": box}, found

    def _predict(self, view: View) -> tuple[Tensor, Tensor, Tensor]:
        """A row an anchor box: the box in the view's pixels, its logit and its offsets."""
        rows, columns = view.features.shape[2:]
        frame = torch.empty(1, 0, rows * CELL, columns * CELL)
        images = ImageList(frame, [(rows * CELL, columns * CELL)])
        # The generator takes its precision from the map.
        (anchors,) = self.parts.anchor_generator(images, [view.features[:, :0].float()])
        stretch = anchors.new_tensor([view.size[0] / columns, view.size[1] / rows] * 2) / CELL
        (logits,), (offsets,) = self.parts.head([view.features])
        logits, offsets = (each.permute(0, 2, 3, 1).float() for each in (logits, offsets))
        return (anchors + CELL / 2) * stretch, logits.flatten(), offsets.reshape(-1, 4)


def _boxes(anchors: Tensor, logits: Tensor, offsets: Tensor, view: View) -> Found:
    boxes = geometry.clip(geometry.decode(anchors, offsets), view.size)
    kept = geometry.large_enough(boxes)
    return Found(boxes[kept], logits[kept].sigmoid())
