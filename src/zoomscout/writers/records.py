"""The JSON record of one image's result, from which every format is written."""

import dataclasses
from typing import Any

from zoomscout.boxes import as_boxes
from zoomscout.detections import Detections
from zoomscout.results import Coverage, Result
from zoomscout.sources.bands import Rendering
from zoomscout.sources.georeference import Georeference
from zoomscout.sources.gps import CameraPosition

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
        **({} if result.frame is None else {"frame": result.frame, "time": result.time}),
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
    recall = coverage.recall and [round(share, 4) for share in coverage.recall]
    where_given = {
        "revised": coverage.revised,
        "levels": list(coverage.levels),
        "recall": recall and dict(zip(("estimate", "lower"), recall, strict=True)),
        "weak": coverage.weak,
        "dropped": coverage.dropped,
        "unseen": round(coverage.unseen, 3),
        "camera_position": result.camera and dataclasses.asdict(result.camera),
        "georeference": result.georeference and dataclasses.asdict(result.georeference),
        "rendering": result.rendering and dataclasses.asdict(result.rendering),
    }
    return record | {key: value for key, value in where_given.items() if value}


def from_record(record: Record) -> Result:
    """What a format does not keep is taken to be unknown."""
    recall, camera = record.get("recall"), record.get("camera_position")
    coverage = Coverage(
        record.get("looks", 0),
        as_boxes(record.get("regions", [])),
        record.get("looked_at", 0.0),
        recall=recall and (recall["estimate"], recall["lower"]),
        levels=tuple(record.get("levels", ())),
        **{
            x: record[x]
            for x in ("cut_short", "revised", "weak", "dropped", "unseen")
            if x in record
        },
    )
    size, camera = (
        (record.get("width", 0), record.get("height", 0)),
        camera and CameraPosition(**camera),
    )
    result = Result(
        detections_of(record), record["image"], size, coverage, record.get("ms", 0), camera
    )
    result.frame, result.time = record.get("frame"), record.get("time")
    result.georeference, result.rendering = georeference_of(record), rendering_of(record)
    return result


def key_of(record: Record) -> tuple[str, int | None]:
    """A later record with the same key replaces an earlier one."""
    return record["image"], record.get("frame")


def georeference_of(record: Record) -> Georeference | None:
    place = record.get("georeference")
    return Georeference(place["crs"], tuple(place["transform"])) if place else None


def rendering_of(record: Record) -> Rendering | None:
    return Rendering.of(**record["rendering"]) if "rendering" in record else None


def detections_of(record: Record) -> Detections:
    rows = record["detections"]
    return Detections(*([row[key] for row in rows] for key in ("box", "score", "label")))
