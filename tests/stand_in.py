"""A detector that boxes each bright shape on black. It is quick to import, for subprocesses."""

import cv2
import numpy as np

from zoomscout import Detections, boxes


def shapes_in(mask):
    _, _, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    return boxes.from_xywh(stats[1:, :4].astype(float))


def bright(crops, limit=None, smallest=0):
    """Cut pieces score higher than whole shapes, as a real detector's may."""
    results = []
    for crop in crops:
        found = shapes_in(crop[..., 0] > 127)
        found = found[boxes.sides(found).max(axis=1) >= smallest][:limit]
        cut = (found == [0, 0, crop.shape[1], crop.shape[0]]).any(axis=1)
        results.append(Detections(found, np.where(cut, 0.99, 0.9), ["shape"] * len(found)))
    return results
