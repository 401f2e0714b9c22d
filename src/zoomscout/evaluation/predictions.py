"""Read a results file, and pair its images with a data set's."""

import csv
import io
import json
import logging
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from zoomscout.datasets.coco import as_id, as_path, corners
from zoomscout.datasets.dataset import Dataset, parsing, read_text
from zoomscout.detections import Detections
from zoomscout.errors import ZoomscoutError
from zoomscout.writers.records import Record, detections_of

EDGES = "x1", "y1", "x2", "y2"

log = logging.getLogger(__name__)


def read_predictions(path: Path, dataset: Dataset) -> list[Detections]:
    """One Detections a sample, from our JSON Lines, COCO or CSV, or from a COCO results list."""
    with parsing(path):
        text, suffix = read_text(path), path.suffix.lower()
        if suffix == ".jsonl":
            records = list(_json_lines(text, path))
        elif suffix == ".csv":
            records = _table(text, path)
        elif isinstance(document := json.loads(text), list):
            return _coco_list(document, dataset)
        else:
            records = _coco_file(document)
        # A later record of an image is a revision.
        by_image = {record["image"]: _checked(record) for record in records}
        return _pair(by_image, dataset, path)


def _checked(record: Record) -> Detections:
    found = detections_of(record)
    if not all(row["label"] for row in record["detections"]):
        raise ValueError(f"image {record['image']} has a box without a label")
    finite = np.isfinite(found.boxes).all() and np.isfinite(found.scores).all()
    if not finite or (found.boxes[:, 2:] < found.boxes[:, :2]).any():
        raise ValueError(f"image {record['image']} has a box that is inverted or not a number")
    return found


def _json_lines(text: str, path: Path) -> Iterator[Record]:
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            with parsing(f"{path}, line {number}"):
                yield json.loads(line)


def _table(text: str, path: Path) -> list[Record]:
    rows: dict[str, list[Record]] = defaultdict(list)
    reader = csv.DictReader(io.StringIO(text), restval="", skipinitialspace=True)
    reader.fieldnames = [name.strip().casefold() for name in reader.fieldnames or []]
    if not {"image", "label", "score", *EDGES} <= set(reader.fieldnames):
        raise ValueError("line 1 must name image, label, score, x1, y1, x2 and y2, between commas")
    for row in reader:
        with parsing(f"{path}, line {reader.line_num}"):
            if not any(row.values()):
                continue
            found = rows[row["image"].removeprefix("'")]
            label = row["label"].removeprefix("'")
            if label or row["score"]:
                box = [float(row[edge]) for edge in EDGES]
                found.append({"label": label, "score": float(row["score"]), "box": box})
    return [{"image": image, "detections": found} for image, found in rows.items()]


def _by_image_id(entries: list[Any], categories: dict[str, str]) -> dict[str, list[Record]]:
    rows: dict[str, list[Record]] = defaultdict(list)
    for entry in entries:
        # An id that the labels do not list is a class that they do not score.
        label = categories.get(category := as_id(entry["category_id"]), f"category {category}")
        row = {"label": label, "score": entry["score"], "box": corners(entry["bbox"])}
        rows[as_id(entry["image_id"])].append(row)
    return rows


def _coco_file(document: Any) -> list[Record]:
    categories = {as_id(each["id"]): each["name"] for each in document["categories"]}
    rows = _by_image_id(document["annotations"], categories)
    return [
        {"image": image["file_name"], "detections": rows[as_id(image["id"])]}
        for image in document["images"]
    ]


def _coco_list(entries: list[Any], dataset: Dataset) -> list[Detections]:
    rows = _by_image_id(entries, dataset.categories)
    if unknown := rows.keys() - {sample.id for sample in dataset.samples}:
        raise ValueError(f"image id {min(unknown)} is not a COCO id in this data set")
    ids = [sample.id or "" for sample in dataset.samples]
    return [_checked({"image": key, "detections": rows[key]}) for key in ids]


def _pair(by_image: dict[str, Detections], dataset: Dataset, path: Path) -> list[Detections]:
    """Results may come from another folder or machine, so the longest common ending decides."""
    by_name = defaultdict(list)
    for index, sample in enumerate(dataset.samples):
        by_name[sample.path.name].append((index, sample.path.absolute().parts))
    claims: dict[int, list[tuple[int, str]]] = defaultdict(list)
    for image in by_image:
        name = as_path(image)
        shared = [(_common_ending(name.parts, parts), index) for index, parts in by_name[name.name]]
        if best := _only_best(shared, f"{image} could be any of several labelled images"):
            claims[best[1]].append((best[0], image))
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


def _common_ending(a: tuple[str, ...], b: tuple[str, ...]) -> int:
    pairs = list(zip(reversed(a), reversed(b), strict=False))
    return next((count for count, (x, y) in enumerate(pairs) if x != y), len(pairs))


def _only_best(ranked: list[tuple[int, Any]], ambiguity: str) -> tuple[int, Any] | None:
    best = sorted(ranked, reverse=True)[:2]
    if len(best) == 2 and best[0][0] == best[1][0]:
        raise ValueError(ambiguity)
    return best[0] if best else None
