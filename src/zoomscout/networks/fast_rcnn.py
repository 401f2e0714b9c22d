"""Fast R-CNN's head: a class and a refined box for each of any proposer's regions."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import batched_nms

from zoomscout.networks import regions as geometry
from zoomscout.networks.design import Design, Inference, Lessons
from zoomscout.networks.pooling import Read, RegionReader, hidden_layer, output_layer
from zoomscout.networks.regions import OffsetScale, Truth, View

FOREGROUND_IOU, FOREGROUND_SHARE = 0.5, 0.25
OWN_SAY = 0.25  # the weight of a region's logits beside those of the photo's subject


class FastRCNN(nn.Module):
    """Class 0 is the background."""

    def __init__(self, design: Design, channels: int, classes: int):
        super().__init__()
        self.reader = RegionReader(design, channels)
        self.layer = hidden_layer(design.hidden, design.hidden, design.dropout)
        self.scores = output_layer(design.hidden, classes + 1, 0.01)
        self.offsets = output_layer(design.hidden, 4 * (classes + 1), 0.001)
        self.scale = OffsetScale(classes + 1)

    def forward(self, read: Read, regions: Tensor) -> tuple[Tensor, Tensor]:
        """Logits (regions, classes) and standardised offsets (regions, classes, 4)."""
        hidden = self.layer(read(regions))
        return self.scores(hidden).float(), self.offsets(hidden).float().unflatten(1, (-1, 4))

    def adopt(self, weights: dict[str, Tensor]) -> None:
        """Start from a timm VGG's fc6 and fc7, if `weights` has them in the right shape."""
        fc6 = weights.get("pre_logits.fc1.weight")
        first: Any = self.reader.layer[0]
        if fc6 is not None and fc6.flatten(1).shape == first.weight.shape:
            for name, layer in ("fc1", first), ("fc2", self.layer[0]):
                weight = weights[f"pre_logits.{name}.weight"].permute(0, 2, 3, 1).flatten(1)
                layer.load_state_dict(
                    {"weight": weight, "bias": weights[f"pre_logits.{name}.bias"]}
                )

    def calibrate(self, examples: Iterable[tuple[Tensor, Truth]]) -> None:
        """Measure each class's offsets, given each image's proposals."""
        labelled = [
            label(torch.cat([boxes.cpu(), truth.boxes]), truth) for boxes, truth in examples
        ]
        classes, offsets, _ = map(torch.cat, zip(*labelled, strict=True))
        self.scale.fit(classes[classes > 0], offsets[classes > 0])

    def losses(
        self, view: View, proposals: Tensor, truth: Truth, lessons: Lessons
    ) -> dict[str, Tensor]:
        batch = sample(proposals.cpu(), truth, lessons)
        regions, classes, wanted = (each.to(view.features.device) for each in batch)
        logits, offsets = self(self.reader(view), regions)
        rows, count = classes.nonzero()[:, 0], max(len(regions), 1)
        targets = self.scale.standardise(wanted[rows], classes[rows])
        box_loss = functional.smooth_l1_loss(offsets[rows, classes[rows]], targets, reduction="sum")
        class_loss = functional.cross_entropy(logits, classes, reduction="sum")
        return {"class": class_loss / count, "class box": box_loss / count}

    def detect(
        self, view: View, proposals: Tensor, inference: Inference, subject: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Boxes, scores and classes, best first. `subject` holds the whole photo's logits."""
        read = self.reader(view)

        def judge(regions: Tensor) -> tuple[Tensor, Tensor]:
            logits, offsets = self(read, regions)
            boxes = regions[:, None].expand_as(offsets)
            if inference.regress:
                boxes = geometry.decode(boxes, self.scale.undo(offsets))
            scores = logits.softmax(1)[:, 1:]
            if subject is not None:
                named = (subject + OWN_SAY * logits[:, 1:]).softmax(1)
                scores = scores.sum(1, keepdim=True) * named
            return scores, geometry.clip(boxes[:, 1:], view.size)

        scores, boxes = judge(proposals)
        if inference.second_pass:
            confidence, column = scores.max(1)
            rows = confidence.topk(min(inference.second_pass, len(confidence))).indices
            again = judge(boxes[rows, column[rows]])
            scores, boxes = torch.cat([scores, again[0]]), torch.cat([boxes, again[1]])
        best = scores.topk(min(inference.best_of_class, len(scores)), dim=0)
        rank, column = (best.values >= inference.floor).nonzero().unbind(1)
        boxes, scores = boxes[best.indices[rank, column], column], best.values[rank, column]
        classes = column + 1
        kept = batched_nms(boxes, scores, classes, inference.nms)
        final = boxes[kept]
        if inference.vote < 1:
            near = geometry.iou(final[:, None], boxes) >= inference.vote
            votes = scores * (near & (classes[kept, None] == classes))
            with torch.autocast(boxes.device.type, enabled=False):
                final = (votes @ boxes + 1e-9 * final) / (votes.sum(1, keepdim=True) + 1e-9)
        return final, scores[kept], classes[kept]


def label(regions: Tensor, truth: Truth) -> tuple[Tensor, Tensor, Tensor]:
    """Each region's class, its offsets to the object that it overlaps most, and that IoU."""
    if not len(truth.boxes):
        nothing = regions.new_zeros(len(regions))
        return nothing.long(), torch.zeros_like(regions), nothing
    overlap, nearest = geometry.iou(regions[:, None], truth.boxes).max(1)
    classes = truth.classes[nearest] * (overlap >= FOREGROUND_IOU)
    return classes, geometry.encode(regions, truth.boxes[nearest]), overlap


def sample(proposals: Tensor, truth: Truth, lessons: Lessons) -> tuple[Tensor, Tensor, Tensor]:
    """One image's batch of regions, classes and offsets. The objects count as proposals."""
    regions = torch.cat([proposals, truth.boxes])
    classes, offsets, overlap = label(regions, truth)
    background = (classes == 0) & ~truth.unclear(regions)
    if (near := background & (overlap >= lessons.background_iou)).any():
        background = near
    objects = geometry.draw_from((classes > 0).float(), int(lessons.regions * FOREGROUND_SHARE))
    others = geometry.draw_from(background.float(), lessons.regions - len(objects))
    rows = torch.cat([objects, others])
    return regions[rows], classes[rows], offsets[rows]
