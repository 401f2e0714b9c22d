"""Read a results file, and pair its images with a data set's."""

import logging
from collections import defaultdict
from pathlib import Path
from typing import Any

from zoomscout.datasets.coco import as_path
from zoomscout.datasets.dataset import Dataset, parsing
from zoomscout.detections import Detections
from zoomscout.errors import ZoomscoutError
from zoomscout.writers.reading import by_image_id, read_records
from zoomscout.writers.records import Record, detections_of

PAIRED = "paired by id"

log = logging.getLogger(__name__)


def read_predictions(path: Path, dataset: Dataset) -> list[Detections]:
    """One Detections a sample, from our JSON Lines, COCO or CSV, or from a COCO results list."""
    records = read_records(path, lambda entries: _coco_list(entries, dataset))
    if records and PAIRED in records[0]:
        return [detections_of(record) for record in records]
    with parsing(path):
        return _pair({record["image"]: detections_of(record) for record in records}, dataset, path)


def _coco_list(entries: list[Any], dataset: Dataset) -> list[Record]:
    """Its ids pair it already: a record for each sample, in their order."""
    rows = by_image_id(entries, dataset.categories)
    if unknown := rows.keys() - {sample.id for sample in dataset.samples}:
        raise ValueError(f"image id {min(unknown)} is not a COCO id in this data set")
    ids = [sample.id or str(sample.path) for sample in dataset.samples]
    return [{"image": key, PAIRED: True, "detections": rows[key]} for key in ids]


def _pair(by_image: dict[str, Detections], dataset: Dataset, path: Path) -> list[Detections]:
    """Results may come from another folder or machine, so the longest common ending decides."""
    by_ending = defaultdict(list)
    for index, sample in enumerate(dataset.samples):
        parts = sample.path.absolute().parts
        for start in range(len(parts)):
            by_ending[parts[start:]].append(index)
    claims: dict[int, list[tuple[int, str]]] = defaultdict(list)
    for image in by_image:
        parts = as_path(image).parts
        if ending := next((parts[n:] for n in range(len(parts)) if parts[n:] in by_ending), None):
            if len(by_ending[ending]) > 1:
                raise ValueError(f"{image} could be any of several labelled images")
            claims[by_ending[ending][0]].append((len(ending), image))
    if not claims:
        raise ZoomscoutError(f"{path}: none of its images is in the data set")
    if missing := len(dataset.samples) - len(claims):
        log.warning("%d labelled images have no result; their objects count as missed.", missing)
    owners = [
        _only_best(claims[index], f"several results could be for {sample.path}")
        for index, sample in enumerate(dataset.samples)
    ]
    for owner, sample in zip(owners, dataset.samples, strict=True):
        if owner and _different_files(Path(owner[1]), sample.path):
            log.warning("%s is scored as %s, which is another file.", owner[1], sample.path)
            break
    return [by_image[owner[1]] if owner else Detections() for owner in owners]


def _different_files(a: Path, b: Path) -> bool:
    return a.is_file() and b.is_file() and a.stat().st_size != b.stat().st_size


def _only_best(ranked: list[tuple[int, Any]], ambiguity: str) -> tuple[int, Any] | None:
    best = sorted(ranked, reverse=True)[:2]
    if len(best) == 2 and best[0][0] == best[1][0]:
        raise ValueError(ambiguity)
    return best[0] if best else None
