"""Set the zoom threshold of a model in training, and score it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch

from zoomscout.datasets.dataset import Sample
from zoomscout.detectors.trained import Sight, TrainedModel
from zoomscout.evaluation.matching import match
from zoomscout.evaluation.recall import coverage_of
from zoomscout.networks.design import Inference
from zoomscout.networks.devices import mixed_precision
from zoomscout.proposals.aznet import threshold
from zoomscout.proposals.aznet.network import AZNet
from zoomscout.training.clock import until
from zoomscout.training.examples import Examples, size_of
from zoomscout.training.recipes import Recipe


def tuned(
    model: TrainedModel,
    recipe: Recipe,
    examples: Examples,
    samples: Sequence[Sample],
    seconds: float,
) -> Inference:
    network, inference, schedule = model.network.eval(), recipe.inference, recipe.schedule
    if not isinstance(network.proposer, AZNet) or inference.threshold is not None:
        return inference
    with torch.no_grad(), mixed_precision(model.device):
        # Bisection searches each view several times over.
        chosen = until(samples, seconds / (threshold.HALVINGS if schedule.anchors else 1))
        views = (network.proposer_view(examples.input(sample)) for sample in chosen)
        if schedule.anchors:
            value = threshold.for_anchors(
                network.proposer, list(views), inference, schedule.anchors
            )
        else:
            value = threshold.for_zooms(network.proposer, views, inference, schedule.zooms)
    return replace(inference, threshold=value)


def sights(
    model: TrainedModel, examples: Examples, samples: Sequence[Sample], seconds: float
) -> Iterator[tuple[Sample, Sight]]:
    model.network.eval()
    for sample in until(samples, seconds):
        image = examples.input(sample, with_pixels=not model.network.proposer)
        yield sample, model.see(image, size_of(sample))


def validate(
    model: TrainedModel, examples: Examples, samples: Sequence[Sample], seconds: float
) -> dict[str, float]:
    """AP at IoU 0.5 over all recalls, and the proposals' recall; nothing if there is no object."""
    seen = [sight for _, sight in sights(model, examples, samples, seconds)]
    samples = samples[: len(seen)]
    outcomes = match(samples, [sight.found for sight in seen])
    if not (known := [name for name in outcomes.totals if name in model.card.classes]):
        return {}
    return {
        "images": len(samples),
        "AP50": float(np.mean([outcomes.average_precision(name) for name in known])),
        "recall": coverage_of(samples, [sight.proposals.boxes for sight in seen]).recall() or 0,
        "anchors": float(np.mean([sight.proposals.anchors for sight in seen])),
    }
