"""The public `compare`: run models and proposers on the same images, turn by turn."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING

from zoomscout.boxes import Pixels
from zoomscout.datasets.dataset import Dataset, Sample
from zoomscout.datasets.layouts import read_dataset
from zoomscout.detectors.load import class_names, load_model
from zoomscout.errors import ZoomscoutError
from zoomscout.evaluation.comparison import Figures, Observation, analyse, write_tables
from zoomscout.evaluation.plots import write_plots
from zoomscout.evaluation.scores import shared_classes
from zoomscout.finder import Finder
from zoomscout.options import EVALUATION_FLOOR, Metric, Report
from zoomscout.proposing import RegionFinder
from zoomscout.sources.files import OnError, readable, require_empty
from zoomscout.sources.photo import Photo, open_photo

if TYPE_CHECKING:
    from zoomscout.detectors.trained import Sight, TrainedModel

Contender = Callable[[Photo], Observation]


def compare(
    dataset: str | Path | Dataset,
    out: str | Path,
    *,
    models: Sequence[str | PathLike[str]] = (),
    proposers: Sequence[str | PathLike[str]] = (),
    split: str | None = None,
    metric: Metric = "voc07",
    count: int = 300,
    device: str = "auto",
    on_progress: Report = lambda phase, done: None,
    on_error: OnError = None,
) -> dict[str, Figures]:
    """Write tables and plots into the new folder `out`, and return the figures by name.

    An unreadable image raises ImageError, or is passed to `on_error` and left out for all.
    """
    out = Path(out)
    if not models and not proposers:
        raise ZoomscoutError("name at least one --model or --proposer")
    if count < 1:
        raise ZoomscoutError(f"the count must be 1 or more, not {count}")
    require_empty(out)
    labelled = dataset if isinstance(dataset, Dataset) else read_dataset(dataset, split)
    contenders = {fspath(name): _model(fspath(name), labelled, device) for name in models}
    for name in proposers:
        finder = RegionFinder(name, count=count, device=device)
        contenders[f"{name} (proposer)"] = partial(_proposed, finder)
    out.mkdir(parents=True, exist_ok=True)
    labelled, seen = observe(labelled, contenders, on_progress, on_error)
    figures = {name: analyse(labelled, each, metric, count) for name, each in seen.items()}
    write_tables(figures, out)
    write_plots(figures, out)
    return figures


def observe(
    dataset: Dataset, contenders: dict[str, Contender], report: Report, on_error: OnError = None
) -> tuple[Dataset, dict[str, list[Observation]]]:
    """The images that could be read, and what each contender made of them."""
    seen: dict[str, list[Observation]] = {name: [] for name in contenders}
    samples: list[Sample] = []
    for done, sample in enumerate(dataset.samples, 1):
        if photo := readable(partial(open_photo, sample.path), on_error):
            for name, contender in contenders.items():
                if not samples:
                    contender(photo)  # the first call is slow, and is not timed
                seen[name].append(contender(photo))
            samples.append(sample)
        report("Comparing", done / len(dataset.samples))
    if not samples:
        raise ZoomscoutError("none of the data set's images could be read")
    return replace(dataset, samples=samples), seen


def as_contender(model: "TrainedModel") -> Contender:
    """Detections as `detect` gives them, and the proposals of its look at the whole image."""
    looks: list[tuple[Pixels, Sight]] = []
    detector = model.as_detector(lambda *look: looks.append(look))
    finder = Finder(detector, zoom="tiles", floor=0)

    def run(photo: Photo) -> Observation:
        looks.clear()
        found = finder(photo)
        crop, whole = looks[0]
        return Observation(
            found.ms,
            found,
            whole.proposals.resized(Photo(crop).size, photo.size).boxes,
            sum(sight.proposals.anchors for _, sight in looks),
            1000 * sum(sight.proposer_seconds for _, sight in looks),
        )

    return run


def _model(name: str, dataset: Dataset, device: str) -> Contender:
    classes = shared_classes(class_names(name), dataset.classes)
    if trained := load_model(name, device):
        return as_contender(trained)
    finder = Finder(name, classes=classes, zoom="tiles", floor=EVALUATION_FLOOR, device=device)
    return lambda photo: Observation((found := finder(photo)).ms, found)


def _proposed(finder: RegionFinder, photo: Photo) -> Observation:
    found = finder(photo)
    return Observation(found.ms, None, found.boxes, found.coverage.looks, found.ms)
