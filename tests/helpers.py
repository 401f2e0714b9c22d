"""Drawn scenes, and ways to run the command."""

import io
import signal
import subprocess
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch

from tests.stand_in import bright, shapes_in  # noqa: F401
from zoomscout import Finder, boxes, cli, read_dataset
from zoomscout.networks.regions import Truth

ROOT = Path(__file__).parents[1]


def scene(size, shapes, value=255):
    image = np.zeros((size[1], size[0], 3), np.uint8)
    for x1, y1, x2, y2 in shapes:
        image[y1:y2, x1:x2] = value
    return image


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


def command(*arguments, cwd=None, env=None):
    """In this process, which has torch loaded, unless it needs an environment of its own."""
    line = [sys.executable, "-m", "zoomscout", *map(str, arguments)]
    if env:
        return subprocess.run(line, capture_output=True, text=True, timeout=300, cwd=cwd, env=env)
    out, err, handler = io.StringIO(), io.StringIO(), signal.getsignal(signal.SIGTERM)
    with chdir(cwd or "."), redirect_stdout(out), redirect_stderr(err):
        with mock.patch("sys.argv", line[2:]), pytest.raises(SystemExit) as end:
            cli.main()
        signal.signal(signal.SIGTERM, handler)
    return subprocess.CompletedProcess(line, end.value.code or 0, out.getvalue(), err.getvalue())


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


def counting(model=bright):
    """A detector, and the list of the crops that it is given."""
    seen = []
    return lambda crops: seen.extend(crops) or model(crops), seen


# The command, with the stand-in for its model. SLOW is the seconds that a look then takes.
STAND_IN = """
import os, sys, time
from tests.stand_in import bright
from zoomscout import Detector, cli
from zoomscout.jobs import searcher
def slow(crops):
    time.sleep(float(os.environ.get("SLOW", 0)) * len(crops))
    return bright(crops)
searcher.load_detector = lambda *_: Detector(slow, name="bright")
cli.main()
"""


def stand_in_line(*arguments):
    return [sys.executable, "-c", STAND_IN, *map(str, arguments)]


def stand_in(*arguments, **options):
    line = stand_in_line(*arguments)
    return subprocess.run(line, capture_output=True, text=True, timeout=300, cwd=ROOT, **options)
