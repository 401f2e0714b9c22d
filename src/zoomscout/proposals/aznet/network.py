"""AZ-Net's heads, their losses, and the search that they steer."""

from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from zoomscout.networks import regions as geometry
from zoomscout.networks.design import Design, Inference, Lessons
from zoomscout.networks.pooling import Read, RegionReader, hidden_layer, output_layer
from zoomscout.networks.regions import Extent, OffsetScale, Truth, View
from zoomscout.proposals.aznet import labels, mining
from zoomscout.proposals.aznet.division import distinct, divide, most_levels
from zoomscout.proposals.learned import Found, LearnedProposer
from zoomscout.search.frontier import Batch, search

BOXES = len(labels.TEMPLATES)
MOST_MATCHED = 1000  # regions of one image, which bounds the memory that a crowded one takes


@dataclass(frozen=True)
class Answers:
    """For each region: a zoom logit, 11 score logits, and 11 standardised offsets."""

    asked: Batch[Tensor]
    zoom: Tensor
    scores: Tensor
    offsets: Tensor


class AZNet(LearnedProposer):
    def __init__(self, design: Design, channels: int):
        super().__init__()
        # 1024 and 256 beside the paper's 4096.
        adjacency, zoom = max(design.hidden // 4, 256), max(design.hidden // 16, 64)
        self.reader = RegionReader(design, channels)
        self.adjacency = hidden_layer(design.hidden, adjacency, design.dropout)
        self.scores = output_layer(adjacency, BOXES, 0.01)
        self.offsets = output_layer(adjacency, 4 * BOXES, 0.001)
        self.zoom = nn.Sequential(
            hidden_layer(design.hidden, zoom, design.dropout), output_layer(zoom, 1, 0.01)
        )
        self.scale = OffsetScale(BOXES)

    def search(self, view: View, inference: Inference) -> list[Answers]:
        """Algorithm 1, a level at a time. Regions and answers never leave the device."""
        read = self.reader(view)
        levels = min(most_levels(view.size), inference.depth or 100)

        def expand(seen: list[Answers]) -> list[Batch[Tensor]]:
            (last,) = seen
            zoomed, level = last.asked.regions, last.asked.level
            if level >= levels:
                return []
            if level > 1:
                zoomed = zoomed[last.zoom.sigmoid() >= (inference.threshold or 0)]
            children = distinct(divide(zoomed, inference.five_children))
            return [Batch(children, level + 1)] if len(children) else []

        image = torch.tensor([[0.0, 0.0, *view.size]], device=view.features.device)
        seen, _ = search([Batch(image, 1)], lambda asked: [self._ask(read, *asked)], expand)
        return seen

    def propose(self, view: View, inference: Inference) -> Found:
        levels = self.search(view, inference)
        boxes = torch.cat([self._boxes(each, view.size) for each in levels])
        scores = torch.cat([each.scores for each in levels]).sigmoid()
        kept = geometry.large_enough(boxes) & (scores >= inference.proposal_floor)
        found = Found(boxes[kept], scores[kept], tuple(each.asked.regions for each in levels))
        return found.best(inference.count, inference.proposal_nms)

    def calibrate(self, images: Iterable[tuple[Extent, Truth]], lessons: Lessons) -> None:
        groups, offsets = [], []
        for size, truth in images:
            regions = mining.mine(size, truth, lessons).regions
            near = labels.candidates(regions, truth.boxes).any(1)
            regions = regions[geometry.draw_from(near.float(), MOST_MATCHED)]
            rows, templates, objects = _matched(regions, truth)
            groups.append(templates)
            offsets.append(geometry.encode(regions[rows], objects))
        self.scale.fit(torch.cat(groups), torch.cat(offsets))

    def losses(self, view: View, truth: Truth, lessons: Lessons) -> tuple[dict[str, Tensor], Found]:
        mined = mining.mine(view.size, truth, lessons)
        batch = mining.sample(mined, truth, lessons)
        chosen = mined.regions[batch]
        if lessons.own_search is not None:
            chosen = torch.cat([chosen, self._visited(view, truth, lessons)])
        taught = chosen, labels.zoom_labels(chosen, truth.boxes), *_matched(chosen, truth)
        regions, zoom, rows, templates, objects = (x.to(view.features.device) for x in taught)
        answers = self._ask(self.reader(view), Batch(regions, 0))
        boxes = self._boxes(answers, view.size)

        wanted = torch.zeros_like(answers.scores)
        reached = geometry.iou(boxes[rows, templates], objects)
        wanted[rows, templates] = reached if lessons.iou_scores else 1.0
        targets = self.scale.standardise(geometry.encode(regions[rows], objects), templates)
        entropy, distance = functional.binary_cross_entropy_with_logits, functional.smooth_l1_loss
        sums = {
            "zoom": entropy(answers.zoom, zoom.float(), reduction="sum"),
            "score": entropy(answers.scores, wanted, reduction="sum"),
            "box": distance(answers.offsets[rows, templates], targets, reduction="sum"),
        }
        kept = geometry.large_enough(boxes)
        found = Found(boxes[kept], answers.scores.detach()[kept])
        return {name: total / max(len(regions), 1) for name, total in sums.items()}, found

    def _visited(self, view: View, truth: Truth, lessons: Lessons) -> Tensor:
        """Where the search goes now. Among thousands of regions, few others hold its mistakes."""
        # Autocast would keep these casts of the weights, which carry no gradient, for the step.
        with torch.no_grad():
            levels = self.search(view, Inference(threshold=lessons.own_search))
        torch.clear_autocast_cache()
        regions = torch.cat([each.asked.regions for each in levels]).cpu()
        return regions[geometry.draw_from((~truth.in_crowd(regions)).float(), lessons.regions)]

    def _ask(self, read: Read, batch: Batch[Tensor]) -> Answers:
        shared = read(batch.regions)
        adjacent = self.adjacency(shared)
        offsets = self.offsets(adjacent).float().unflatten(1, (BOXES, 4))
        return Answers(
            batch, self.zoom(shared)[:, 0].float(), self.scores(adjacent).float(), offsets
        )

    def _boxes(self, answers: Answers, size: Extent) -> Tensor:
        offsets = self.scale.undo(answers.offsets.detach())
        return geometry.clip(geometry.decode(answers.asked.regions[:, None], offsets), size)


def _matched(regions: Tensor, truth: Truth) -> tuple[Tensor, Tensor, Tensor]:
    """The region's row, the template and the object's box, for each match."""
    matches = labels.greedy_matches(regions, truth.boxes)
    rows, templates = (matches >= 0).nonzero().unbind(1)
    return rows, templates, truth.boxes[matches[rows, templates]]
