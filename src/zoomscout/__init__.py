"""Find small, sparse objects in large images by looking closely only where it pays."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from zoomscout.auto.evidence import Evidence as Evidence
    from zoomscout.comparing import compare as compare
    from zoomscout.conversions import from_supervision as from_supervision
    from zoomscout.conversions import to_supervision as to_supervision
    from zoomscout.datasets.layouts import read_dataset as read_dataset
    from zoomscout.detections import Detections as Detections
    from zoomscout.detectors.base import Detector as Detector
    from zoomscout.detectors.load import load_detector as load_detector
    from zoomscout.errors import ImageError as ImageError
    from zoomscout.errors import ZoomscoutError as ZoomscoutError
    from zoomscout.evaluation.scores import evaluate as evaluate
    from zoomscout.finder import Finder as Finder
    from zoomscout.finder import detect as detect
    from zoomscout.jobs.progress import Progress as Progress
    from zoomscout.keypoint_choice import choose_keypoints as choose_keypoints
    from zoomscout.proposing import RegionFinder as RegionFinder
    from zoomscout.proposing import propose as propose
    from zoomscout.reporting import report as report
    from zoomscout.results import Result as Result
    from zoomscout.search.windows import Optics as Optics
    from zoomscout.sources.area import Area as Area
    from zoomscout.teaching import teach as teach
    from zoomscout.training.train import train as train
    from zoomscout.writers.crops import Crops as Crops
    from zoomscout.writers.pictures import draw as draw
    from zoomscout.writers.results_file import ResultsFile as ResultsFile
    from zoomscout.writers.voc import VocLabels as VocLabels
    from zoomscout.writers.yolo import YoloLabels as YoloLabels

__version__ = "0.3.0"

# Loaded on first use, so that the command's help does not wait for numpy and OpenCV.
_HOMES = {
    "Area": "sources.area",
    "Crops": "writers.crops",
    "Detections": "detections",
    "Detector": "detectors.base",
    "Evidence": "auto.evidence",
    "Finder": "finder",
    "ImageError": "errors",
    "Optics": "search.windows",
    "Progress": "jobs.progress",
    "RegionFinder": "proposing",
    "Result": "results",
    "ResultsFile": "writers.results_file",
    "VocLabels": "writers.voc",
    "YoloLabels": "writers.yolo",
    "ZoomscoutError": "errors",
    "choose_keypoints": "keypoint_choice",
    "compare": "comparing",
    "detect": "finder",
    "draw": "writers.pictures",
    "evaluate": "evaluation.scores",
    "from_supervision": "conversions",
    "load_detector": "detectors.load",
    "propose": "proposing",
    "read_dataset": "datasets.layouts",
    "report": "reporting",
    "teach": "teaching",
    "to_supervision": "conversions",
    "train": "training.train",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'zoomscout' has no attribute {name!r}")
    return getattr(import_module(f"zoomscout.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*_HOMES, "__version__"]
