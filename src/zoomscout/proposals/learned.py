"""What the proposers that read a feature map have in common."""

from collections.abc import Iterable
from dataclasses import dataclass

from torch import Tensor, nn
from torchvision.ops import nms

from zoomscout.networks.design import Inference, Lessons
from zoomscout.networks.regions import Extent, Truth, View
from zoomscout.proposals.base import Proposals


@dataclass(frozen=True)
class Found:
    """Proposals, still on the device."""

    boxes: Tensor
    scores: Tensor
    levels: tuple[Tensor, ...] = ()

    def best(self, count: int, most_overlap: float) -> "Found":
        # NMS takes quadratic time, and the weakest boxes seldom survive the cut.
        rows = self.scores.topk(min(len(self.scores), max(2000, 4 * count))).indices
        if most_overlap < 1:
            rows = rows[nms(self.boxes[rows], self.scores[rows], most_overlap)]
        return Found(self.boxes[rows[:count]], self.scores[rows[:count]], self.levels)

    def on_host(self) -> Proposals:
        boxes, scores, *levels = (
            each.cpu().double().numpy() for each in (self.boxes, self.scores, *self.levels)
        )
        return Proposals(boxes, scores, tuple(levels))


class LearnedProposer(nn.Module):
    def propose(self, view: View, inference: Inference) -> Found:
        raise NotImplementedError

    def losses(self, view: View, truth: Truth, lessons: Lessons) -> tuple[dict[str, Tensor], Found]:
        """Also the boxes predicted along the way, on which a detector can train at no cost."""
        raise NotImplementedError

    def calibrate(self, images: Iterable[tuple[Extent, Truth]], lessons: Lessons) -> None:
        """Measure what must be known of the labels before training."""
