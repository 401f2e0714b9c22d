"""One run through a recipe's stages, with checkpoints, validation and a clock."""

import copy
import logging
import math
import time
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from zoomscout.detectors.trained import TrainedModel
from zoomscout.errors import ZoomscoutError
from zoomscout.networks.weights import Tensors
from zoomscout.options import Report
from zoomscout.training import validation, workspace
from zoomscout.training.clock import Clock
from zoomscout.training.examples import Examples
from zoomscout.training.history import write_history
from zoomscout.training.labels import Material
from zoomscout.training.loop import Diverged, descend, optimiser_for
from zoomscout.training.recipes import Recipe
from zoomscout.training.shelf import Shelf
from zoomscout.training.stages import Course, Stage, stages_of

CHECKPOINT_SECONDS = 30
VALIDATIONS = 3  # in a stage that trains the detector
TUNING_IMAGES, QUICK_TUNING_IMAGES = 400, 40
SIDE_SHARE = 0.02  # of a time limit, for each calibration, tuning or validation

log = logging.getLogger(__name__)


@dataclass
class Run:
    model: TrainedModel
    recipe: Recipe
    material: Material
    examples: Examples
    state: workspace.Checkpoint
    scratch: Path
    clock: Clock
    seed: int
    report: Report

    def through_stages(self, weights: Tensors, slots: dict[int, Tensors]) -> None:
        """`weights` and the optimiser's `slots` are a checkpoint's, or empty."""
        network, progress = self.model.network, self.state.progress
        stages = stages_of(self.recipe)
        if not stages[-1].convolutions and progress.stage < 2:
            network.proposer_neck = copy.deepcopy(network.neck)
        if progress.stage or progress.step:
            network.load_state_dict(weights)
        for stage in stages[progress.stage :]:
            left = self.clock.left(1 - 3 * SIDE_SHARE)
            share = (1 - progress.done) / (len(stages) - progress.stage - progress.done or 1)
            self._train(stage, slots, time.monotonic() + left * share)
            progress.stage, progress.step, progress.done, slots = progress.stage + 1, 0, 0.0, {}
            if progress.stage == 2 and self.recipe.design.shared:
                network.proposer_neck = None
            self.save(None)
        self._assess(TUNING_IMAGES)

    def _train(self, stage: Stage, slots: dict[int, Tensors], deadline: float) -> None:
        progress, schedule, samples = (
            self.state.progress,
            self.recipe.schedule,
            self.material.training,
        )
        steps = max(schedule.steps, math.ceil(schedule.epochs * len(samples) / schedule.images))
        setting = "detector_rate" if schedule.detector_rate and not stage.proposer else "rate"
        rate = getattr(schedule, setting)
        schedule = replace(schedule, steps=steps, rate=rate)
        network = self.model.network
        # Selective search is slow, so its regions are kept with the features.
        slow = self.recipe.design.proposer == "selective"
        folder = self.examples.shelf.folder.with_name("selective")
        proposals = Shelf(folder if slow else self.scratch / f"stage-{progress.stage}")
        recipe = replace(self.recipe, schedule=schedule)
        seed = self.seed * 8 + progress.stage
        course = Course(stage, network, recipe, self.examples, samples, proposals, seed)
        if not progress.step and stage.convolutions:
            course.calibrate(SIDE_SHARE * self.clock.limit)
        optimiser = optimiser_for(course.modules(), schedule)
        optimiser.load_state_dict(optimiser.state_dict() | {"state": slots})

        saved, assessed = time.monotonic(), int(progress.done * VALIDATIONS)
        timed = deadline if math.isfinite(self.clock.limit) else None
        course.set_modes()
        try:
            for _ in descend(optimiser, course.losses_at, schedule, progress, timed):
                self.report(f"Training the {stage.name}", progress.done)
                due = assessed < int(progress.done * VALIDATIONS - 1e-6)
                if due and stage.detector and self.material.validation:
                    assessed = int(progress.done * VALIDATIONS)
                    self._assess(QUICK_TUNING_IMAGES)
                    course.set_modes()
                if time.monotonic() - saved > CHECKPOINT_SECONDS:
                    saved = self.save(optimiser)
        except Diverged as error:
            raise ZoomscoutError(
                f"{error}. Run again with a lower rate, "
                f"from the last good checkpoint if one was made: --set {setting}={rate / 10:g}"
            ) from error

    def _assess(self, tuning_images: int) -> None:
        """Tune the threshold, and validate."""
        model, material, progress = self.model, self.material, self.state.progress
        seconds = SIDE_SHARE * self.clock.limit
        # The paper's rule is for training images. A budget of anchors must hold on new ones.
        fresh = material.validation if self.recipe.schedule.anchors else []
        samples = [*fresh, *material.training][:tuning_images]
        inference = validation.tuned(model, self.recipe, self.examples, samples, seconds)
        model.card = replace(model.card, inference=inference)
        if material.validation and (
            figures := validation.validate(model, self.examples, material.validation, seconds)
        ):
            progress.validation.append({"at": progress.stage + progress.done, **figures})
            log.info(
                "On %d held-out images: AP50 %.1f, proposal recall %.2f, %.0f anchors an image.",
                figures["images"],
                figures["AP50"] * 100,
                figures["recall"],
                figures["anchors"],
            )
        progress.seconds = self.clock.used
        facts = {
            "images": len(material.training),
            "seed": self.seed,
            "seconds_saved": self.examples.seconds_saved,
        }
        write_history(self.scratch.parent, self.recipe, progress, facts)

    def save(self, optimiser: torch.optim.Optimizer | None) -> float:
        """Gives the time from which to count: later for a large model, which is slow to save."""
        start = time.monotonic()
        self.state.progress.seconds = self.clock.used
        workspace.save_checkpoint(self.scratch, self.state, self.model.network, optimiser)
        return time.monotonic() + 20 * (time.monotonic() - start)
