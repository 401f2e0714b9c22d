"""Choose the score threshold by cross-validation, on images that each model has not seen."""

import copy
import logging
import math
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from zoomscout.datasets.dataset import Sample
from zoomscout.errors import ZoomscoutError
from zoomscout.evaluation.accuracy import THRESHOLDS, accuracy_of, tally
from zoomscout.networks.weights import Tensors
from zoomscout.training import validation, workspace
from zoomscout.training.clock import Clock
from zoomscout.training.labels import folds_of
from zoomscout.training.run import Run
from zoomscout.training.shelf import Shelf

SCORING_SHARE = 0.1  # of a fold's time

log = logging.getLogger(__name__)


def folds_by_image(samples: list[Sample], count: int) -> dict[Path, int]:
    """Empty if there are to be no folds."""
    if not count:
        return {}
    return dict(zip((sample.path for sample in samples), folds_of(samples, count), strict=True))


def best_threshold(final: Run, folds_of_images: dict[Path, int]) -> float:
    """That of the best mean accuracy. Each fold is a run like `final`, which comes after them."""
    count = final.recipe.schedule.folds
    if math.isfinite(final.clock.limit):
        log.info("Cross-validation takes half of the time left. --set folds=0 would spare it.")
    folds = [folds_of_images[sample.path] for sample in final.material.training]
    if len(set(folds)) < count:
        raise ZoomscoutError(f"the time allows for too few images to fill {count} folds")
    shelf, accuracies = Shelf(final.scratch / "folds"), []
    for fold in range(count):
        score = partial(_score_fold, final, [each == fold for each in folds], fold)
        accuracies.append(accuracy_of(shelf.get(f"{fold}-of-{count}", score)[0]["counts"].numpy()))
    means = np.mean(accuracies, axis=0)
    tied = np.flatnonzero(means == means.max())
    chosen = float(THRESHOLDS[tied[len(tied) // 2]])
    log.info("Over %d folds, accuracy is best at score %g: %.1f.", count, chosen, 100 * means.max())
    return chosen


def _score_fold(final: Run, held: list[bool], fold: int) -> Tensors:
    count, job = final.recipe.schedule.folds, final.state.job
    pairs = list(zip(final.material.training, held, strict=True))
    material = replace(final.material, training=[x for x, out in pairs if not out], validation=[])
    scratch = final.scratch / f"fold-{fold}-of-{count}" / "work"
    scratch.mkdir(parents=True, exist_ok=True)
    state, weights, slots = workspace.load_checkpoint(scratch, job)
    seconds = max(final.clock.left(1), 0) / (2 * count - fold)  # the final model has half
    run = replace(
        final,
        model=replace(final.model, network=copy.deepcopy(final.model.network)),
        material=material,
        state=state,
        scratch=scratch,
        clock=Clock(time.monotonic() - state.progress.seconds, (1 - SCORING_SHARE) * seconds),
        report=lambda phase, done: final.report(f"Fold {fold + 1} of {count}", done),
    )
    run.through_stages(weights, slots)
    samples = [sample for sample, out in pairs if out]
    seen = validation.sights(run.model, run.examples, samples, SCORING_SHARE * seconds)
    counts = sum(tally(sample, sight.found, THRESHOLDS) for sample, sight in seen)
    final.save(None)  # so that the time is counted if the run is killed
    return {"counts": torch.as_tensor(counts)}
