"""The public `train`: from a data set and a recipe to a model folder."""

import hashlib
import logging
import math
import os
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch

from zoomscout import boxes
from zoomscout.datasets.dataset import Dataset, Sample
from zoomscout.detectors.base import split_classes
from zoomscout.detectors.model_folder import BACKBONE, FORMAT, WEIGHTS, Card, write_card
from zoomscout.detectors.trained import TrainedModel, open_trunk
from zoomscout.detectors.trunk import trunk_key
from zoomscout.detectors.two_stage import TwoStage
from zoomscout.errors import ZoomscoutError
from zoomscout.networks.backbones import pretrained_backbone
from zoomscout.networks.design import Design
from zoomscout.networks.devices import torch_device
from zoomscout.networks.pyramid import COARSEST
from zoomscout.networks.weights import load_tensors, save_tensors
from zoomscout.options import RecipeName, Report
from zoomscout.proposals.flat import USUAL_COUNTS, flat_proposer
from zoomscout.training import workspace
from zoomscout.training.clock import Clock
from zoomscout.training.examples import Examples, size_of
from zoomscout.training.folds import best_threshold, folds_by_image
from zoomscout.training.labels import Material, gather
from zoomscout.training.recipes import Recipe, recipe_for
from zoomscout.training.run import Run
from zoomscout.training.scenes import Scenes, cutouts, lost_share, scale_and_side
from zoomscout.training.scout.own import SCOUT_SHARE, add_scout
from zoomscout.training.shelf import Shelf

FEATURE_SHARE, HELD_OUT_FEATURE_SHARE = 0.6, 0.04  # of a time limit
OPTIONAL = "subject", "scenes", "own_search"
MOST_LOST = 1 / 3
SCENE_SCALE, SMALL = 1 / 3, 24  # input pixels: an image pixel's, and an object's side
WINDOWS, HELD_OUT_WINDOWS = 12_000, 100

log = logging.getLogger(__name__)


def train(
    dataset: str | Path | Dataset,
    out: str | Path,
    *,
    recipe: RecipeName = "auto",
    split: str | None = None,
    classes: str | Sequence[str] | None = None,
    minutes: float | None = None,
    holdout: int | None = None,
    features: str | Path | None = None,
    seed: int = 0,
    device: str = "auto",
    on_progress: Report = lambda phase, done: None,
    **settings: Any,
) -> Path:
    """Train a proposer and Fast R-CNN into the folder `out`, or resume there; return the folder.

    split: the one to train on; by default the one named trainval or train, or the only one.
    minutes: fit the schedule to this time, counted over all the runs that it takes.
    holdout: images to validate on; by default 5%, and at most 250.
    features: a folder in which to keep the backbone's features for later runs.
    settings: changes to the recipe, such as proposer="rpn" or backbone="resnet50".
    """
    clock, out = Clock(time.monotonic(), 60 * minutes if minutes else math.inf), Path(out)
    if minutes is not None and not 0 < minutes < math.inf:
        raise ZoomscoutError(f"minutes must be above 0, not {minutes}")
    if not 0 <= seed < 2**32:
        raise ZoomscoutError(f"the seed must be from 0 to {2**32 - 1}, not {seed}")
    place = torch_device(device)
    chosen = recipe_for(recipe, settings, on_gpu=place.type == "cuda")
    if chosen.design.proposer in USUAL_COUNTS:  # what OpenCV lacks should show before any work
        flat_proposer(chosen.design.proposer, chosen.inference)(np.zeros((32, 32, 3), np.uint8), 1)
    material = gather(dataset, split, split_classes(classes), holdout)
    chosen = _fitted(recipe, settings, chosen, material.training)
    folds = folds_by_image(material.training, chosen.schedule.folds)
    job = _job(material, chosen, seed)
    with workspace.claimed(out) as scratch, torch.random.fork_rng([place] * (place.type == "cuda")):
        state, weights, slots = workspace.load_checkpoint(scratch, job)
        if weights:
            log.info("Resuming stage %d at step %d.", state.progress.stage + 1, state.progress.step)
            clock = replace(clock, start=clock.start - state.progress.seconds)
        torch.manual_seed(seed)
        model, frozen = _untrained(material, chosen, out, device), chosen.design.frozen
        backbone = trunk_key(model.card.blueprint, out / BACKBONE) if frozen else "pixels"
        shelf = Shelf(Path(features or scratch) / backbone)
        examples = (Scenes if chosen.design.scenes else Examples)(
            model.card, model.trunk, shelf, place
        )
        material = _prepared(material, examples, state.images, clock, on_progress)
        state = replace(state, images=len(material.training))
        run = Run(model, chosen, material, examples, state, scratch, clock, seed, on_progress)
        if chosen.design.scenes:
            run.material = _in_windows(material, model.card)
            run.clock = replace(clock, limit=(1 - SCOUT_SHARE) * clock.limit)
        if not weights:
            run.save(None)  # from here on, the folder belongs to this job
        if folds:
            score = best_threshold(run, folds)
            run.recipe = replace(chosen, inference=replace(chosen.inference, min_score=score))
        run.through_stages(weights, slots)
        save_tensors(model.network.state_dict(), out / WEIGHTS)
        if chosen.design.scenes:
            add_scout(model, material, chosen.schedule.steps, clock, device, on_progress)
        write_card(model.card, out)
    return out


def _fitted(name: str, changes: dict[str, Any], whole: Recipe, scenes: list[Sample]) -> Recipe:
    """`whole` sees an image in one look, which leaves small objects past any proposal's reach."""
    lost = 0 if whole.design.scenes else lost_share(scenes, whole.design)
    free = name == "auto" and whole.design.proposer not in USUAL_COUNTS and "side" not in changes
    if whole.design.scenes or (free and (lost > MOST_LOST or _are_scenes(scenes, whole.design))):
        return recipe_for("scenes", {"side": scale_and_side(scenes)[1]} | changes, on_gpu=False)
    message = (
        f"{lost:.0%} of the objects are too small to be proposed once an image is shrunk to "
        f"{whole.design.long_side} pixels: use --recipe scenes, or raise that with --set side=N"
    )
    if lost > MOST_LOST:
        raise ZoomscoutError(message)
    if lost > MOST_LOST / 2:
        log.warning("%s.", message)
    return whole


def _are_scenes(samples: list[Sample], design: Design) -> bool:
    """Large images, whose usual object would shrink to a cell or two of the features."""
    scales = [design.scale(size_of(sample)) for sample in samples]
    areas = [boxes.area(sample.boxes) * x**2 for sample, x in zip(samples, scales, strict=True)]
    return bool(np.median(scales) < SCENE_SCALE and np.median(np.concatenate(areas)) < SMALL**2)


def _in_windows(material: Material, card: Card) -> Material:
    scale, side = card.tile_scale, card.design.side
    log.info("Large scenes: training on windows of %.0f px, at scale %g.", side / scale, scale)
    training = cutouts(material.training, scale, side, WINDOWS)
    return Material(
        material.classes, training, cutouts(material.validation, scale, side, HELD_OUT_WINDOWS)
    )


def _untrained(material: Material, recipe: Recipe, out: Path, device: str) -> TrainedModel:
    design, place = recipe.design, torch_device(device)
    backbone, folder = pretrained_backbone(design.backbone, COARSEST if design.scenes else math.inf)
    scales = [design.scale(size_of(sample)) for sample in material.training]
    tile_scale = float(np.percentile(scales, 5))
    if design.scenes:
        tile_scale = scale_and_side(material.training)[0]
    classes = tuple(material.classes)
    blueprint = replace(backbone.blueprint, summary=design.subject)
    card = Card(FORMAT, classes, design, recipe.inference, tile_scale, blueprint)
    network = TwoStage(design, blueprint, len(classes), backbone)
    if design.frozen:
        save_tensors(backbone.state_dict(), out / BACKBONE)
    else:
        network.head.adopt(load_tensors(min(folder.glob("*.safetensors")))[0])
    return TrainedModel(card, network.to(place), open_trunk(out, card, device), place, out)


def _prepared(
    material: Material, examples: Examples, resumed_images: int, clock: Clock, report: Report
) -> Material:
    """With as many images as there is time to read; on resuming, the same ones as before."""
    seconds = HELD_OUT_FEATURE_SHARE * clock.limit
    held_out = examples.prepare(
        material.validation, seconds, partial(report, "Reading held-out images")
    )
    wanted = material.training[: resumed_images or None]
    seconds = math.inf if resumed_images else clock.left(FEATURE_SHARE)
    training = examples.prepare(wanted, seconds, partial(report, "Reading images"))
    if len(training) < len(material.training):
        log.warning(
            "The time allows for %d of the %d images. Give it more to use them all.",
            len(training),
            len(material.training),
        )
    log.info("Training on %d images of %d classes.", len(training), len(material.classes))
    return Material(material.classes, training, held_out)


def _job(material: Material, recipe: Recipe, seed: int) -> str:
    """The schedule's rates and lengths may change on resuming. Nothing else may."""
    labels = [
        (
            os.fsencode(sample.path.name),
            sample.size,
            [(label.name, label.box) for label in sample.labels],
        )
        for sample in material.training
    ]
    stages = recipe.schedule.joint, recipe.schedule.optimiser, recipe.schedule.folds
    regions = recipe.inference.keypoints, recipe.inference.variants
    # A setting that is off counts as absent, so that a run still resumes after one is added.
    shape = [
        {name: value for name, value in vars(part).items() if value or name not in OPTIONAL}
        for part in (recipe.design, recipe.lessons)
    ]
    facts = regions, labels, material.classes, *shape, stages, seed
    return hashlib.sha256(msgspec.json.encode(facts)).hexdigest()
