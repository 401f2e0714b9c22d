"""What learns when, and from which losses."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from zoomscout.datasets.dataset import Sample
from zoomscout.detectors.two_stage import TwoStage
from zoomscout.networks.devices import mixed_precision
from zoomscout.networks.regions import Truth
from zoomscout.networks.subject import Subject
from zoomscout.networks.weights import Tensors
from zoomscout.proposals.flat import USUAL_COUNTS
from zoomscout.training.clock import until
from zoomscout.training.examples import Examples, mirror
from zoomscout.training.loop import Losses
from zoomscout.training.recipes import Recipe
from zoomscout.training.shelf import Shelf

TRAINING_PROPOSALS = 2000
CANDIDATES = 600  # of a joint step's own predictions, before NMS
CALIBRATION_IMAGES = 400


@dataclass(frozen=True)
class Stage:
    name: str
    proposer: bool
    detector: bool
    convolutions: bool = True


def stages_of(recipe: Recipe) -> list[Stage]:
    """Shared convolutions without joint training take the paper's four stages."""
    proposer, detector = Stage("proposer", True, False), Stage("detector", False, True)
    if recipe.design.proposer in USUAL_COUNTS:
        return [detector]
    if recipe.schedule.joint:
        return [Stage("proposer and detector", True, True)]
    heads = [
        Stage("proposer's heads", True, False, False),
        Stage("detector's heads", False, True, False),
    ]
    return [proposer, detector, *(heads if recipe.design.shared else [])]


@dataclass
class Course:
    """One stage's batches. Step n is the same whenever it is taken, so a run can resume."""

    stage: Stage
    network: TwoStage
    recipe: Recipe
    examples: Examples
    samples: Sequence[Sample]
    proposals: Shelf
    seed: int

    def modules(self) -> list[nn.Module]:
        network, stage = self.network, self.stage
        heads = [network.proposer] * stage.proposer + [network.head] * stage.detector
        necks = [network.proposer_neck or network.neck] * stage.proposer
        necks += [network.neck] * stage.detector
        chosen = heads + necks * stage.convolutions
        return [module for module in dict.fromkeys(chosen) if module]

    def set_modes(self) -> None:
        self.network.eval()
        for module in self.modules():
            module.train()

    def calibrate(self, seconds: float) -> None:
        """Measure the box targets, on the images that the stage starts with."""
        torch.manual_seed(self.seed)
        self.network.eval()

        if self.stage.detector and self.network.subject:
            self._fit_subject(self.network.subject)
        schedule = self.recipe.schedule
        most = min(CALIBRATION_IMAGES, 2 * len(self.samples), schedule.steps * schedule.images)
        first = map(self._example, until(range(most), seconds))
        if self.stage.proposer and self.network.proposer:
            images = ((self.examples.extent(sample), truth) for sample, _, truth in first)
            self.network.proposer.calibrate(images, self.recipe.lessons)
        else:
            self.network.head.calibrate(
                (self._fixed_proposals(sample, mirrored), truth)
                for sample, mirrored, truth in first
            )

    def losses_at(self, step: int) -> Losses:
        torch.manual_seed(int(np.random.default_rng([self.seed, step]).integers(2**31)))
        count = self.recipe.schedule.images
        each = [self._losses(*self._example(step * count + n)) for n in range(count)]
        return {name: torch.stack([x[name] for x in each]).mean() for name in each[0]}

    def _fit_subject(self, subject: Subject) -> None:
        rows, classes = [], []
        for sample in self.samples:
            summary = subject.summary(self.examples.input(sample).tensor).cpu().clone()
            present = self.examples.truth(sample, False, True).classes.unique() - 1
            rows += [summary] * len(present)
            classes.append(present)
        if rows:
            subject.fit(torch.stack(rows), torch.cat(classes))

    def _example(self, place: int) -> tuple[Sample, bool, Truth]:
        """Every image comes once in an epoch, mirrored in every other one."""
        epoch, offset = divmod(place, len(self.samples))
        index = int(_order(len(self.samples), self.seed, epoch)[offset])
        sample, lessons = self.samples[index], self.recipe.lessons
        mirrored = lessons.mirror and (epoch + index) % 2 == 1
        return sample, mirrored, self.examples.truth(sample, mirrored, lessons.difficult)

    def _losses(self, sample: Sample, mirrored: bool, truth: Truth) -> Losses:
        network, stage, lessons = self.network, self.stage, self.recipe.lessons
        image = self.examples.input(sample, mirrored)
        with torch.set_grad_enabled(stage.convolutions):
            view = network.view(image) if stage.detector else None
            proposer_view = network.proposer_view(image, view) if stage.proposer else None
        losses: Losses = {}
        if proposer_view and network.proposer:
            losses, predicted = network.proposer.losses(proposer_view, truth, lessons)
        if view and proposer_view:
            inference = self.recipe.inference
            boxes = (
                predicted.best(CANDIDATES, 1).best(inference.count, inference.proposal_nms).boxes
            )
            losses |= network.head.losses(view, boxes, truth, lessons)
        elif view:
            losses |= network.head.losses(
                view, self._fixed_proposals(sample, mirrored), truth, lessons
            )
        return losses

    def _fixed_proposals(self, sample: Sample, mirrored: bool) -> Tensor:
        """From a proposer that has finished learning, or has nothing to learn."""
        learned, key = bool(self.network.proposer), int(self.examples.key(sample), 16)

        def propose() -> Tensors:
            count = USUAL_COUNTS.get(self.recipe.design.proposer, TRAINING_PROPOSALS)
            everywhere = replace(self.recipe.inference, threshold=0, count=count, region_seed=key)
            image = self.examples.input(sample, mirrored and learned, with_pixels=not learned)
            with torch.no_grad(), mixed_precision(self.examples.device):
                boxes = self.network.propose(image, everywhere).boxes.cpu()
            return {"fractions": boxes / extent}

        width, height = self.examples.extent(sample)
        extent = torch.tensor([width, height] * 2)
        name = self.examples.key(sample) + "-mirrored" * (mirrored and learned)
        boxes = self.proposals.get(name, propose)[0]["fractions"] * extent
        return mirror(boxes, width) if mirrored and not learned else boxes


@functools.lru_cache(2)
def _order(count: int, seed: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch]).permutation(count)
