"""The JSON record of one image's result, from which every format is written."""

import dataclasses
from typing import Any

from zoomscout.detections import Detections
from zoomscout.results import Result

Record = dict[str, Any]


def to_record(result: Result) -> Record:
    columns = (
        result.labels.tolist(),
        result.scores.round(5).tolist(),
        result.boxes.round(2).tolist(),
    )
    coverage = result.coverage
    record = {
        "image": result.image,
        "width": result.width,
        "height": result.height,
        "detections": [
            {"label": label, "score": score, "box": box}
            for label, score, box in zip(*columns, strict=True)
        ],
        "looks": coverage.looks,
        "ms": round(result.ms, 1),
        "looked_at": round(coverage.share, 4),
        "regions": coverage.regions.astype(int).tolist(),
        "cut_short": coverage.cut_short,
    }
    if coverage.revised:
        record["revised"] = True
    if coverage.levels:
        record["levels"] = list(coverage.levels)
    if result.camera:
        record["camera_position"] = dataclasses.asdict(result.camera)
    return record


def detections_of(record: Record) -> Detections:
    rows = record["detections"]
    return Detections(*([row[key] for row in rows] for key in ("box", "score", "label")))
