"""The public `compare`: run models and proposers on the same images, turn by turn."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from zoomscout.boxes import Pixels
from zoomscout.datasets.dataset import Dataset, Sample
from zoomscout.datasets.layouts import read_dataset
from zoomscout.detections import Detections
from zoomscout.detectors.load import class_names, load_model, stored_selection
from zoomscout.detectors.selection import Selection
from zoomscout.errors import ZoomscoutError
from zoomscout.evaluation.comparison import Figures, Observation, analyse
from zoomscout.evaluation.plots import write_plots
from zoomscout.evaluation.scores import shared_classes
from zoomscout.evaluation.tables import write_tables
from zoomscout.finder import Finder
from zoomscout.options import EVALUATION_FLOOR, Metric, Report
from zoomscout.proposing import RegionFinder, check_count
from zoomscout.sources.files import OnError, readable, require_empty
from zoomscout.sources.photo import Photo, open_photo

if TYPE_CHECKING:
    from zoomscout.detectors.trained import Sight, TrainedModel

COUNT = 300  # proposals an image that count toward recall
REGION_COUNTS = 10, 30, 100, 250, 500, 1000, 2250, 5000, 10_000

Contender = Callable[[Photo], Observation]


def compare(
    dataset: str | Path | Dataset,
    out: str | Path,
    *,
    models: Sequence[str | PathLike[str]] = (),
    proposers: Sequence[str | PathLike[str]] = (),
    split: str | None = None,
    metric: Metric = "voc07",
    count: int = COUNT,
    min_score: float | None = None,
    top: int | None = None,
    device: str = "auto",
    on_progress: Report = lambda phase, done: None,
    on_error: OnError = None,
) -> dict[str, Figures]:
    """Write tables and plots into the new folder `out`, and return the figures by name.

    `min_score` and `top` choose the boxes that accuracy counts, in place of each model's own
    choice. The metric "accuracy" adds its curve against the number of regions.
    An unreadable image raises ImageError, or is passed to `on_error` and left out for all.
    """
    out = Path(out)
    if not models and not proposers:
        raise ZoomscoutError("name at least one --model or --proposer")
    check_count(count)
    require_empty(out)
    labelled = dataset if isinstance(dataset, Dataset) else read_dataset(dataset, split)
    contenders = {}
    for model in models:
        selection = stored_selection(fspath(model)).unless(min_score, top)
        contenders[fspath(model)] = _model(
            fspath(model), labelled, selection, metric == "accuracy", device
        )
    for name in proposers:
        finder = RegionFinder(name, count=count, device=device)
        contenders[f"{name} (proposer)"] = partial(_proposed, finder)
    out.mkdir(parents=True, exist_ok=True)
    labelled, seen = observe(labelled, contenders, on_progress, on_error, count)
    figures = analyse(labelled, seen, metric, count)
    write_plots(figures, out)
    write_tables(figures, out)
    return figures


def observe(
    dataset: Dataset,
    contenders: dict[str, Contender],
    report: Report,
    on_error: OnError = None,
    count: int = COUNT,
) -> tuple[Dataset, dict[str, list[Observation]]]:
    """The images that could be read, and what each contender made of them."""
    seen: dict[str, list[Observation]] = {name: [] for name in contenders}
    samples: list[Sample] = []
    for done, sample in enumerate(dataset.samples, 1):
        if photo := readable(partial(open_photo, sample.path), on_error):
            for name, contender in contenders.items():
                if not samples:
                    contender(photo)  # the first call is slow, and is not timed
                seen[name].append(contender(photo).reduced(sample, count))
            samples.append(sample)
        report("Comparing", done / len(dataset.samples))
    if not samples:
        raise ZoomscoutError("none of the data set's images could be read")
    return replace(dataset, samples=samples), seen


def as_contender(
    model: "TrainedModel", selection: Selection, classes: Sequence[str], by_count: bool = False
) -> Contender:
    """Detections as `detect` gives them, and the proposals of its look at the whole image."""
    looks: list[tuple[Pixels, Sight]] = []
    detector = model.as_detector(lambda *look: looks.append(look))
    finder = Finder(detector, classes=classes, zoom="tiles", floor=0)
    most = model.card.inference.count

    def run(photo: Photo) -> Observation:
        looks.clear()
        found = finder(photo)
        crop, whole = looks[0]

        def answer(count: int) -> Detections:
            fewer = whole.with_first(count)
            fewer.boxes *= np.tile(np.divide(photo.size, Photo(crop).size), 2)
            return selection(fewer[np.isin(fewer.labels, classes)])

        curve = {}
        if by_count and len(looks) == 1:
            curve = {n: answer(n) for n in REGION_COUNTS if n < most} | {most: selection(found)}
        return Observation(
            found.ms,
            found,
            selection(found),
            whole.proposals.resized(Photo(crop).size, photo.size).boxes,
            sum(sight.proposals.anchors for _, sight in looks),
            1000 * sum(sight.proposer_seconds for _, sight in looks),
            curve,
        )

    return run


def _model(
    name: str, dataset: Dataset, selection: Selection, by_count: bool, device: str
) -> Contender:
    classes = shared_classes(class_names(name, dataset.classes), dataset.classes)
    if trained := load_model(name, device):
        if selection.of_all_classes:
            classes = list(trained.card.classes)
        return as_contender(trained, selection, classes, by_count)
    floor = min(EVALUATION_FLOOR, selection.min_score)
    finder = Finder(name, classes=classes, zoom="tiles", floor=floor, device=device)
    return lambda photo: Observation((found := finder(photo)).ms, found, selection(found))


def _proposed(finder: RegionFinder, photo: Photo) -> Observation:
    found = finder(photo)
    return Observation(found.ms, None, None, found.boxes, found.coverage.looks, found.ms)
