"""A results file, read back into records."""

import csv
import io
import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from zoomscout.datasets.coco import as_id, corners
from zoomscout.datasets.dataset import parsing, read_text
from zoomscout.errors import ZoomscoutError
from zoomscout.writers.formats import CAMERA
from zoomscout.writers.records import Record, detections_of, key_of

EDGES = "x1", "y1", "x2", "y2"
IMAGE_COLUMNS: dict[str, Callable[[str], object]] = {
    **dict.fromkeys(("width", "height", "frame"), lambda cell: round(float(cell))),
    **dict.fromkeys(("time", "looked_at"), float),
    "cut_short": lambda cell: cell.casefold() == "true",
}


def _refuse_list(entries: list[Any]) -> list[Record]:
    raise ValueError("a bare COCO list of boxes does not name its images")


def read_records(
    path: str | Path, from_list: Callable[[list[Any]], list[Record]] = _refuse_list
) -> list[Record]:
    """A record an image or frame, with every key that JSON Lines, COCO or CSV holds of it.

    `from_list` makes records of a COCO results list, whose ids mean nothing without the labels.
    """
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix == ".geojson":
        raise ZoomscoutError(f"{path}: GeoJSON cannot be read back; use .jsonl, .json or .csv")
    with parsing(path):
        text = read_text(path)
        if suffix == ".jsonl":
            return latest(_json_lines(text, path))
        if suffix == ".csv":
            return latest(_table(text, path))
        document = json.loads(text)
        return latest(from_list(document) if isinstance(document, list) else _coco_file(document))


def latest(records: Iterable[Record]) -> list[Record]:
    """Checked, and each image or frame once: a later record of it is a revision."""
    return list({key_of(record): _checked(record) for record in records}.values())


def by_image_id(entries: list[Any], categories: dict[str, str]) -> dict[str, list[Record]]:
    """COCO's scored boxes, as the `detections` of each image."""
    rows: dict[str, list[Record]] = defaultdict(list)
    for entry in entries:
        # An id that the labels do not list is a class that they do not score.
        label = categories.get(category := as_id(entry["category_id"]), f"category {category}")
        row = {"label": label, "score": entry["score"], "box": corners(entry["bbox"])}
        rows[as_id(entry["image_id"])].append(row)
    return rows


def _checked(record: Record) -> Record:
    found = detections_of(record)
    if not isinstance(record["image"], str):
        raise ValueError("a result has no file name in its `image`")
    if not all(row["label"] for row in record["detections"]):
        raise ValueError(f"image {record['image']} has a box without a label")
    if fault := found.fault():
        raise ValueError(f"image {record['image']} has {fault}")
    return record


def _json_lines(text: str, path: Path) -> Iterator[Record]:
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            with parsing(f"{path}, line {number}"):
                yield json.loads(line)


def _table(text: str, path: Path) -> Iterable[Record]:
    records: dict[tuple[str, str | None], Record] = {}
    reader = csv.DictReader(io.StringIO(text), restval="", skipinitialspace=True)
    reader.fieldnames = [name.strip().casefold() for name in reader.fieldnames or []]
    if not {"image", "label", "score", *EDGES} <= set(reader.fieldnames):
        raise ValueError("line 1 must name image, label, score, x1, y1, x2 and y2, between commas")
    for row in reader:
        with parsing(f"{path}, line {reader.line_num}"):
            if not any(row.values()):
                continue
            if (key := (row["image"], row.get("frame"))) not in records:
                records[key] = _image_of(row)
            label = row["label"].removeprefix("'")
            if label or row["score"]:
                box = [float(row[edge]) for edge in EDGES]
                found = {"label": label, "score": float(row["score"]), "box": box}
                records[key]["detections"].append(found)
    return records.values()


def _image_of(row: dict[str, str]) -> Record:
    record = {name: parse(row[name]) for name, parse in IMAGE_COLUMNS.items() if row.get(name)}
    camera = {name: row.get(f"camera_{name}") for name in CAMERA}
    if any(camera.values()):
        record["camera_position"] = {name: float(x) if x else None for name, x in camera.items()}
    return {"image": row["image"].removeprefix("'"), **record, "detections": []}


def _coco_file(document: Any) -> Iterator[Record]:
    categories = {as_id(each["id"]): each["name"] for each in document["categories"]}
    rows = by_image_id(document["annotations"], categories)
    for image in document["images"]:
        name, found = image.pop("file_name"), rows[as_id(image.pop("id"))]
        yield {**image, "image": name, "detections": found}
