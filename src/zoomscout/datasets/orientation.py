"""Labels drawn on a photo's stored pixels, moved to where the photo is displayed."""

import logging
from dataclasses import replace

from zoomscout.boxes import Size
from zoomscout.datasets.dataset import Dataset, Label, Sample
from zoomscout.errors import ImageError
from zoomscout.sources.photo import SIDEWAYS, read_header

log = logging.getLogger(__name__)


def as_displayed(dataset: Dataset) -> Dataset:
    """Labels that state a turned photo's stored size were drawn without the turn."""
    samples, resized = [], []
    for sample in dataset.samples:
        try:
            size, orientation = read_header(sample.path) if sample.size else (None, 1)
        except ImageError:  # whoever needs the pixels will report it
            size, orientation = sample.size, 1
        if size and size != sample.size:
            if orientation in SIDEWAYS and size[::-1] == sample.size:
                sample = turned(sample, size, orientation)
            else:
                resized.append(sample.path)
        samples.append(sample)
    if resized:
        log.warning(
            "%d images, such as %s, are not of the size that their labels state. Their boxes are "
            "taken as they stand, and are misplaced if the images were resized.",
            len(resized),
            resized[0],
        )
    return replace(dataset, samples=samples)


def turned(sample: Sample, displayed: Size, orientation: int) -> Sample:
    width, height = displayed

    def move(label: Label) -> Label:
        x1, y1, x2, y2 = label.box
        if orientation in SIDEWAYS:
            x1, y1, x2, y2 = y1, x1, y2, x2
        if orientation in (2, 3, 6, 7):
            x1, x2 = width - x2, width - x1
        if orientation in (3, 4, 7, 8):
            y1, y2 = height - y2, height - y1
        return replace(label, box=(x1, y1, x2, y2))

    return replace(sample, labels=[move(label) for label in sample.labels], size=displayed)
