"""The text formats. Each is a function from records to pieces of text."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Iterator

from zoomscout.writers.geojson import geojson
from zoomscout.writers.records import Record

Format = Callable[[Iterable[Record]], Iterator[str]]

CAMERA = ("latitude", "longitude", "altitude")
CSV_HEADER = ["image", "width", "height", "label", "score", "x1", "y1", "x2", "y2"]
CSV_HEADER += [*(f"camera_{name}" for name in CAMERA), "looked_at", "cut_short", "frame", "time"]


def json_lines(records: Iterable[Record]) -> Iterator[str]:
    return (json.dumps(record) + "\n" for record in records)


def coco(records: Iterable[Record]) -> Iterator[str]:
    """A whole COCO file, whose annotations carry scores. Ids count from 1."""
    images: list[Record] = []
    annotations: list[Record] = []
    categories: dict[str, int] = {}
    for image_id, record in enumerate(records, 1):
        details = {key: record[key] for key in record if key not in ("image", "detections")}
        images.append({"id": image_id, "file_name": record["image"], **details})
        for found in record["detections"]:
            x1, y1, x2, y2 = found["box"]
            width, height = round(x2 - x1, 2), round(y2 - y1, 2)
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": image_id,
                    "category_id": categories.setdefault(found["label"], len(categories) + 1),
                    "bbox": [x1, y1, width, height],
                    "area": round(width * height, 2),
                    "score": found["score"],
                    "iscrowd": 0,
                }
            )
    named = [{"id": number, "name": name} for name, number in categories.items()]
    document = {"info": {}, "images": images, "annotations": annotations, "categories": named}
    yield json.dumps(document) + "\n"


def table(records: Iterable[Record]) -> Iterator[str]:
    """A row an object; an image without any has one row with those cells empty."""
    yield "\ufeff" + _csv_row(CSV_HEADER)  # the mark makes spreadsheets read UTF-8
    for record in records:
        camera = [record.get("camera_position", {}).get(name) for name in CAMERA]
        image = [as_text(record["image"]), record["width"], record["height"]]
        rows = [[as_text(row["label"]), row["score"], *row["box"]] for row in record["detections"]]
        for cells in rows or [[None] * 6]:
            yield _csv_row([*image, *cells, *camera, *map(record.get, CSV_HEADER[-4:])])


def as_text(cell: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running a name as a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r", "'")) else cell


def _csv_row(cells: Iterable[object]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(cells)
    return line.getvalue()


FORMATS: dict[str, Format] = {
    ".jsonl": json_lines,
    ".json": coco,
    ".csv": table,
    ".geojson": geojson,
}
