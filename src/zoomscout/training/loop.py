"""The one training loop. It knows nothing of boxes."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

import torch
from timm.optim.muon import Muon
from torch import Tensor, nn

from zoomscout.errors import ZoomscoutError
from zoomscout.networks.backbones import Backbone
from zoomscout.networks.devices import mixed_precision
from zoomscout.training.recipes import Schedule

WARM_UP, MOMENTUM = 0.03, 0.9
POINTS = 100  # of a stage's loss curve

Losses = dict[str, Tensor]


@dataclass
class Progress:
    """Where a run stands. `done` is the share of the stage. Each row is "at" a count of stages."""

    stage: int = 0
    step: int = 0
    done: float = 0.0
    seconds: float = 0.0
    losses: list[dict[str, float]] = field(default_factory=list)
    validation: list[dict[str, float]] = field(default_factory=list)


def optimiser_for(modules: Iterable[nn.Module], schedule: Schedule) -> torch.optim.Optimizer:
    """Biases do not decay, and under SGD they learn twice as fast, as in Caffe."""
    whole = nn.ModuleList(modules)
    learning = [each for each in whole.parameters() if each.requires_grad]
    backbones = nn.ModuleList(each for each in whole.modules() if isinstance(each, Backbone))
    gentle = set(backbones.parameters()) if schedule.backbone_pace < 1 else set()
    sgd = schedule.optimiser == "sgd"
    groups = [
        {
            "params": [x for x in learning if (x.ndim > 1, x in gentle) == (matrix, pretrained)],
            "weight_decay": schedule.decay * matrix,
            "pace": (1 + (sgd and not matrix)) * (schedule.backbone_pace if pretrained else 1),
        }
        for pretrained in ((False, True) if gentle else (False,))
        for matrix in (True, False)
    ]
    if sgd:
        return torch.optim.SGD(groups, schedule.rate, MOMENTUM, fused=True)
    # Muon evens out a step's directions, which learns several times sooner here than Adam.
    return Muon(
        groups, schedule.rate, momentum=MOMENTUM, nesterov=True, ns_steps=4, betas=(MOMENTUM, 0.99)
    )


def rate_at(done: float, schedule: Schedule) -> float:
    """SGD drops tenfold in steps. Muon warms up, then falls in a line to zero."""
    if schedule.optimiser == "sgd":
        return float(schedule.rate * 0.1 ** math.floor(done / schedule.drop_every + 1e-9))
    return schedule.rate * min(0.02 + done / WARM_UP, 1.0) * (1 - done)


def descend(
    optimiser: torch.optim.Optimizer,
    losses_at: Callable[[int], Losses],
    schedule: Schedule,
    progress: Progress,
    deadline: float | None,
) -> Iterator[None]:
    """Take `schedule.steps` steps, or as many as fit before `deadline`, and yield after each."""
    weights = [each for group in optimiser.param_groups for each in group["params"]]
    sums: dict[str, list[float]] = defaultdict(list)
    while progress.done < 1 - 1e-9:
        start = time.monotonic()
        for group in optimiser.param_groups:
            group["lr"] = rate_at(progress.done, schedule) * group["pace"]
        with mixed_precision(weights[0].device):
            losses = losses_at(progress.step)
        total = torch.stack(list(losses.values())).sum()
        total.backward()
        if not (total + nn.utils.clip_grad_norm_(weights, schedule.clip)).isfinite():
            raise Diverged(f"the loss turned NaN at step {progress.step + 1}")
        optimiser.step()
        optimiser.zero_grad()

        share, point = 1 / schedule.steps, int(progress.done * POINTS)
        if deadline is not None:  # by the time that is left, so that pauses are made up for
            share = (1 - progress.done) * (time.monotonic() - start) / max(deadline - start, 1e-9)
        progress.step, progress.done = progress.step + 1, min(progress.done + share, 1.0)
        for name, loss in losses.items():
            sums[name].append(loss.item())
        if int(progress.done * POINTS + 1e-6) > point:
            means = {name: sum(values) / len(values) for name, values in sums.items()}
            progress.losses.append({"at": progress.stage + progress.done, **means})
            sums.clear()
        yield


class Diverged(ZoomscoutError):
    """Raised before the step that would have spoilt the weights."""
