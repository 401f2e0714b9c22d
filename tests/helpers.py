"""Drawn scenes, and a stand-in detector that boxes each bright shape on black."""

import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import torch

from zoomscout import Detections, Finder, boxes, read_dataset
from zoomscout.networks.regions import Truth


def scene(size, shapes, value=255):
    image = np.zeros((size[1], size[0], 3), np.uint8)
    for x1, y1, x2, y2 in shapes:
        image[y1:y2, x1:x2] = value
    return image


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


def scattered(random, size, count, side=20):
    """Separate squares at random places."""
    columns, rows = (length // (3 * side) for length in size)
    cells = random.choice(columns * rows, count, replace=False)
    corners = [
        (cell % columns * 3 * side + side, cell // columns * 3 * side + side) for cell in cells
    ]
    return [(x, y, x + side, y + side) for x, y in corners]


def skipping_finder(size=(2048, 2048), model=bright, side=20):
    """A Finder that has just begun to skip."""
    finder, random = Finder(model), np.random.default_rng(1)
    for _ in range(60):
        if finder(scene(size, scattered(random, size, 2, side))).coverage.share < 1:
            return finder
    raise AssertionError("the Finder never began to skip")


def assert_boxes(found, expected, tolerance=0.01):
    expected = boxes.as_boxes(expected)
    assert found.boxes.shape == expected.shape
    for box in expected:
        assert np.abs(found.boxes - box).max(axis=1).min() <= tolerance, (box, found.boxes)


def command(*arguments, **options):
    line = [sys.executable, "-m", "zoomscout", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, timeout=300, **options)


def assert_one_line(done, *words):
    assert done.returncode == 1
    assert len(done.stderr.splitlines()) == 1, done.stderr
    assert all(word in done.stderr for word in words), done.stderr


def tensor(*rows):
    return torch.tensor(rows, dtype=torch.float32).view(-1, 4)


def truth_of(*objects, difficult=(), crowds=()):
    classes = torch.ones(len(objects), dtype=torch.long)
    return Truth(tensor(*objects), classes, tensor(*difficult), tensor(*crowds))


# The default recipe, made small enough to run many times.
TINY = {
    "recipe": "fast",
    "backbone": "resnet18",
    "side": 192,
    "neck": 64,
    "hidden": 128,
    "images": 1,
    "holdout": 0,
    "device": "torch-cpu",
}


def few_images(data, count=4):
    """VOC images with one to three large objects."""
    dataset = read_dataset(data / "voc2007", "trainval")
    plain = [x for x in dataset.samples if len(x.labels) < 4 and boxes.sides(x.boxes).min() > 90]
    return replace(dataset, samples=plain[:count])
