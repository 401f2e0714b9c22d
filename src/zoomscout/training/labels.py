"""Choose what to train and validate on, and check it before any time is spent."""

import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from zoomscout import boxes
from zoomscout.datasets.copies import originals
from zoomscout.datasets.dataset import (
    TRAINING,
    VALIDATION,
    Dataset,
    Label,
    Sample,
    choose_split,
    kind_of,
)
from zoomscout.datasets.layouts import read_dataset, splits_of
from zoomscout.detectors.base import match_classes
from zoomscout.errors import ZoomscoutError
from zoomscout.evaluation.scores import only_classes
from zoomscout.sources.photo import read_header

HELD_OUT_SHARE, MOST_HELD_OUT = 0.05, 250
LEAST_INSIDE = 0.25  # of a box, below which it is a slip and not an object cut by the edge


@dataclass(frozen=True)
class Material:
    """Both lists are shuffled, so that a prefix is a fair sample."""

    classes: list[str]
    training: list[Sample]
    validation: list[Sample]


def gather(
    source: str | Path | Dataset, split: str | None, classes: Sequence[str], holdout: int | None
) -> Material:
    """Validate on the data set's own validation split, or on images held out. Never on `test`."""
    dataset, apart = (source, None) if isinstance(source, Dataset) else _read(Path(source), split)
    if dataset.orphans:
        raise ZoomscoutError(f"{dataset.orphans[0]}: there is no image for these labels")
    if classes:
        dataset = only_classes(dataset, match_classes(classes, dataset.classes, "data set"))
    training = _shuffled([checked(sample, dataset.declared) for sample in dataset.samples])
    validation = []
    if apart and holdout != 0:
        seen = {sample.path.resolve() for sample in training}
        others = _shuffled(only_classes(apart(), dataset.classes).samples)
        fresh = [each for each in others if each.path.resolve() not in seen]
        validation = [checked(each, []) for each in fresh[: holdout or MOST_HELD_OUT]]
    if not validation:
        if holdout is None:
            holdout = min(MOST_HELD_OUT, int(HELD_OUT_SHARE * len(training)))
        training, validation = _hold_out(training, holdout)
    present = {label.name for each in training for label in each.labels if not label.crowd}
    if not present:
        raise ZoomscoutError("there is no labelled object to train on")
    return Material([name for name in dataset.classes if name in present], training, validation)


def folds_of(samples: Sequence[Sample], count: int) -> list[int]:
    """Each sample's fold. Copies of one photo share theirs."""
    firsts = originals([sample.path for sample in samples]).tolist()
    places = {first: place for place, first in enumerate(dict.fromkeys(firsts))}
    if len(places) < count:
        raise ZoomscoutError(
            f"{count} folds need as many different images, and there are {len(places)}"
        )
    return [places[first] % count for first in firsts]


def checked(sample: Sample, declared: Sequence[str]) -> Sample:
    """With its size, and its boxes clipped to the image."""
    if not sample.path.is_file():
        raise ZoomscoutError(f"{sample.place or 'the labels'}: no such image as {sample.path}")
    width, height = size = read_header(sample.path)[0]
    if sample.size and sample.size != size:
        raise ZoomscoutError(
            f"{sample.place}: the labels are for {sample.size[0]}x{sample.size[1]} pixels, but "
            f"{sample.path} has {width}x{height}"
        )

    def clipped(label: Label) -> Label:
        place = label.place or sample.path
        if declared and label.name not in declared:
            raise ZoomscoutError(f"{place}: {label.name!r} is not one of the data set's classes")
        x1, y1, x2, y2 = np.clip(label.box, 0, size * 2).tolist()
        inside, whole = boxes.area(np.array([(x1, y1, x2, y2), label.box]))
        if inside <= LEAST_INSIDE * whole:
            problem = f"mostly outside the {width}x{height} image" if whole else "empty"
            raise ZoomscoutError(f"{place}: the box of {label.name!r} is {problem}")
        return replace(label, box=(x1, y1, x2, y2))

    return replace(sample, labels=[clipped(label) for label in sample.labels], size=size)


def _read(path: Path, split: str | None) -> tuple[Dataset, Callable[[], Dataset] | None]:
    """The training split, and how to read a validation split that is no part of it."""
    splits = splits_of(path)
    if splits and not split:
        split = choose_split(splits, None, path, TRAINING)
        if kind_of(split).startswith("test"):
            raise ZoomscoutError(
                f"{path}: it has only a test split; to train on it, name it with --split"
            )
    others = [name for name in splits if kind_of(name) in VALIDATION and name != split]
    apart = others and kind_of(split or "") != "trainval"
    return read_dataset(path, split), (lambda: read_dataset(path, others[0])) if apart else None


def _shuffled(samples: list[Sample]) -> list[Sample]:
    """The same way under every seed, so that runs validate on the same images."""
    return [samples[index] for index in np.random.default_rng(0).permutation(len(samples))]


def _mark(path: Path) -> tuple[int, int]:
    """Tells files apart without reading them whole."""
    length = path.stat().st_size
    with path.open("rb") as file:
        file.seek(length // 2)
        return length, zlib.crc32(file.read(16384))


def _hold_out(samples: list[Sample], count: int) -> tuple[list[Sample], list[Sample]]:
    """The first image of each class is always trained on, as is any file that is there twice."""
    if not 0 <= count < len(samples):
        raise ZoomscoutError(f"cannot hold out {count} of {len(samples)} images")
    if not count:
        return samples, []
    marks = [_mark(sample.path) for sample in samples]
    repeats = Counter(marks)
    known: set[str] = set()
    training: list[Sample] = []
    validation: list[Sample] = []
    for sample, mark in zip(samples, marks, strict=True):
        names = {label.name for label in sample.labels}
        spare = names <= known and repeats[mark] == 1
        (validation if spare and len(validation) < count else training).append(sample)
        known |= names
    return training, validation
