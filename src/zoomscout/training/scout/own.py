"""The scout that a model for large scenes comes with: the coarse level of its search."""

import logging
import math
import time

from zoomscout.detectors.model_folder import SCOUT
from zoomscout.detectors.trained import TrainedModel
from zoomscout.errors import ZoomscoutError
from zoomscout.options import TEACHING_STEPS, Report
from zoomscout.training.clock import Clock
from zoomscout.training.labels import Material
from zoomscout.training.scout.calibration import School

SCOUT_SHARE, FOR_STEPS = 0.15, 0.7  # of a time limit; of that
STEP_SHARE = 0.3  # of the model's steps
RECALL, SLACK = 0.97, 0.3  # its windows cost little beside the scout itself

log = logging.getLogger(__name__)


def add_scout(
    model: TrainedModel,
    scenes: Material,
    model_steps: int,
    clock: Clock,
    device: str,
    report: Report,
) -> None:
    # Its trials are of labelled objects, and so hold at any score.
    school = School(model.as_detector(), scenes.classes, 0, RECALL, device, report, slack=SLACK)
    steps = min(TEACHING_STEPS, math.ceil(STEP_SHARE * model_steps))
    deadline = time.monotonic() + FOR_STEPS * SCOUT_SHARE * clock.limit
    try:
        lessons = school.labelled(scenes.training + scenes.validation)
        scout = school.teach(lessons, steps, deadline if math.isfinite(deadline) else None)
    except ZoomscoutError as error:
        log.warning("The model has no scout, and so will search more of each scene: %s.", error)
    else:
        scout.save(model.folder / SCOUT)
