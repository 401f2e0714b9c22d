"""To and from supervision's `Detections`. Only the way there needs supervision installed."""

import zlib
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from zoomscout.detections import Detections, class_ids
from zoomscout.errors import ZoomscoutError

if TYPE_CHECKING:
    import supervision

Names = Sequence[str] | Mapping[int, str]


def to_supervision(found: Detections, names: Names | None = None) -> "supervision.Detections":
    """A class has the same `class_id` in every image, and its name is in `data["class_name"]`.

    The id is the class's place in `names`, or its key. Without them, it is a checksum of its name.
    """
    try:
        import supervision
    except ModuleNotFoundError as error:
        raise ZoomscoutError("this needs supervision: pip install supervision") from error
    # 24 bits, as some trackers hold ids in 32-bit floats.
    listed = _by_id(names) or {
        zlib.crc32(name.encode(errors="replace")) % 2**24: name
        for name in np.unique(found.labels).tolist()
    }
    return supervision.Detections(
        xyxy=found.boxes.copy(),
        confidence=found.scores.copy(),
        class_id=np.array(list(listed), int)[class_ids(found.labels, list(listed.values()))],
        data={"class_name": found.labels.copy()},
    )


def from_supervision(found: "supervision.Detections", names: Names | None = None) -> Detections:
    """Classes are named by `names`, else by `data["class_name"]`, else by their ids.

    Without confidences every score is 1. Masks and tracks are left behind.
    """
    scores = np.ones(len(found)) if found.confidence is None else found.confidence
    return Detections(np.array(found.xyxy), np.array(scores), _labels(found, _by_id(names)))


def _labels(found: "supervision.Detections", listed: dict[int, str]) -> list[str]:
    ids = None if found.class_id is None else found.class_id.tolist()
    if listed and ids is not None:
        if unknown := set(ids) - set(listed):
            raise ZoomscoutError(f"class id {min(unknown)} is not among the {len(listed)} names")
        return [listed[index] for index in ids]
    return list(map(str, found.data.get("class_name", ids or ["object"] * len(found))))


def _by_id(names: Names | None) -> dict[int, str]:
    if names is None:
        return {}
    return dict(names) if isinstance(names, Mapping) else dict(enumerate(names))
