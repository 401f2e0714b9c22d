"""The public `choose_keypoints`: KDRP's keypoint methods, by cross-validation."""

import itertools
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from zoomscout.boxes import Floats
from zoomscout.datasets.dataset import Dataset, Sample
from zoomscout.errors import ZoomscoutError
from zoomscout.evaluation.recall import HIT, coverage_of
from zoomscout.options import DEFAULT_KEYPOINTS, Report
from zoomscout.proposals.kdrp import COUNT, Density, draw_regions
from zoomscout.proposals.keypoints import METHODS, find_keypoints, grey_of, methods_in
from zoomscout.proposing import check_count
from zoomscout.sources.photo import Photo, open_photo
from zoomscout.training.labels import folds_of, gather

FOLDS = 5
# The empty set comes last. It gives unfiltered random regions, and is only a control.
SUBSETS = [subset for size in (*range(1, 9), 0) for subset in itertools.combinations(METHODS, size)]


@dataclass(frozen=True)
class Choice:
    """Recalls are at IoU 0.5. `recall` is that of choosing on four folds and scoring the fifth."""

    keypoints: str
    recall: float
    by_fold: list[str]
    default_recall: float
    random_recall: float
    images: int


def choose_keypoints(
    dataset: str | Path | Dataset,
    *,
    split: str | None = None,
    count: int = COUNT,
    images: int = 200,
    on_progress: Report = lambda phase, done: None,
) -> Choice:
    """The best of the 255 sets of methods on some training images; of equals, the fastest."""
    check_count(count)
    if images < FOLDS:
        raise ZoomscoutError(f"{FOLDS} folds need at least as many images, not {images}")
    samples = gather(dataset, split, [], 0).training[:images]
    folds = np.array(folds_of(samples, FOLDS))
    seconds = dict.fromkeys(METHODS, 0.0)
    rows = []
    for sample in samples:
        rows.append(_hits(sample, count, seconds))
        on_progress("Trying keypoint methods", len(rows) / len(samples))
    hits = np.array([row.sum(1) for row in rows])  # (images, subsets)
    objects = max(sum(row.shape[1] for row in rows), 1)
    costs = [sum(seconds[name] for name in subset) for subset in SUBSETS[:-1]]

    def best(chosen: Floats) -> int:
        return int(np.lexsort((costs, -chosen[:, :-1].sum(0)))[0])

    winners = np.array([best(hits[folds != fold]) for fold in range(FOLDS)])
    return Choice(
        "+".join(SUBSETS[best(hits)]),
        float(hits[np.arange(len(samples)), winners[folds]].sum() / objects),
        ["+".join(SUBSETS[winner]) for winner in winners],
        float(hits[:, SUBSETS.index(tuple(methods_in(DEFAULT_KEYPOINTS)))].sum() / objects),
        float(hits[:, -1].sum() / objects),
        len(samples),
    )


def _hits(sample: Sample, count: int, seconds: dict[str, float]) -> np.ndarray:
    """(subsets, objects): whether each object is covered. Each method's time is added up."""
    photo = open_photo(sample.path)
    grey = grey_of(photo.pixels)
    points: dict[str, Floats] = {}
    size = Photo(grey).size
    for name in METHODS:
        start = time.perf_counter()
        points |= find_keypoints(grey, [name])
        seconds[name] += time.perf_counter() - start
    stretch = np.tile(np.divide(photo.size, size), 2)
    densities = (Density([points[name] for name in subset], size) for subset in SUBSETS)
    regions = (draw_regions(density, count, seed=0)[0] * stretch for density in densities)
    return np.array([coverage_of([sample], [each]).best >= HIT for each in regions])
