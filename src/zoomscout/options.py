"""Defaults and choices, free of heavy imports so that `--help` is quick."""

from collections.abc import Callable
from typing import Literal

Zoom = Literal["auto", "hints", "scout", "tiles", "none"]
Metric = Literal["coco", "voc07", "voc", "accuracy"]
ProposerName = Literal["aznet", "kdrp", "rpn", "selective", "random"]
RecipeName = Literal["auto", "fast", "accurate", "subject", "scenes", "paper", "paper-coco"]
Report = Callable[[str, float], None]  # what is being done, and the share of it that is

DEFAULT_MODEL = "facebook/detr-resnet-50"
SMALL_BACKBONE = "timm/resnet18.a1_in1k"
DEFAULT_MIN_SCORE = 0.5
DEFAULT_KEYPOINTS = "shi-tomasi+orb+star"
DEFAULT_RECALL = 0.95
DEFAULT_SWEEP = "2s"
TEACHING_STEPS = 700
EVALUATION_FLOOR = 0.05
