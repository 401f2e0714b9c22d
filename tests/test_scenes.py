"""Training on large scenes as they are."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import zoomscout
from tests.helpers import scattered, scene, shapes_in
from zoomscout import boxes
from zoomscout.datasets.dataset import Label, Sample
from zoomscout.sources.photo import Photo, open_photo
from zoomscout.training.labels import gather
from zoomscout.training.recipes import FAST
from zoomscout.training.scenes import cutouts, scale_and_side
from zoomscout.training.train import _fitted


def labelled(size, places):
    return Sample(Path("scene.png"), [Label("shape", box) for box in places], size=size)


@given(st.sampled_from([(2000, 1500), (5000, 100), (130, 150)]), st.integers(0, 50))
def test_a_windows_labels_lie_on_its_objects(size, seed):
    places = scattered(np.random.default_rng(seed), size, 4)
    for window in cutouts([labelled(size, places)], 1.5, 256, 12):
        seen = shapes_in(Photo(scene(size, places)).read(window.region, window.size)[..., 0] > 127)
        clear = boxes.as_boxes([label.box for label in window.labels if not label.difficult])
        assert (np.abs(clear[:, None] - seen).max(2).min(1, initial=99) <= 1.5).all()
        whole = seen[boxes.sides(seen).min(1) >= 30]
        assert (boxes.iou(whole[:, None], window.boxes).max(1, initial=0) > 0.8).all()


def test_the_scale_follows_the_objects():
    def chosen(side):
        return scale_and_side([labelled((9000, 9000), [(0, 0, side, side)])])

    assert (chosen(8), chosen(64)) == ((2, 256), (0.25, 256))


def test_satellite_scenes_train_as_they_are(data, tmp_path):
    tanks = zoomscout.read_dataset(data / "tanks/train")
    crowded = sorted(tanks.samples, key=lambda sample: -len(sample.labels))[:6]
    out = zoomscout.train(replace(tanks, samples=crowded), tmp_path, steps=150, images=1, holdout=0)
    assert sorted(path.name for path in out.glob("*.safetensors")) == [
        "model.safetensors",
        "scout.safetensors",
    ]
    finder = zoomscout.Finder(out, floor=0.1)
    assert finder.evidence.estimate(0).lower >= 0.9  # the scout came with it
    found = finder(open_photo(crowded[0].path))
    hits = (boxes.iou(crowded[0].boxes[:, None], found.boxes).max(1) > 0.5).sum()
    assert hits > 100  # which is all that a photo's model would return


@pytest.mark.parametrize(
    ("name", "scenes"), [("airport", True), ("uav", True), ("coco", False), ("voc2007", False)]
)
def test_only_large_scenes_get_the_recipe_for_them(data, name, scenes):
    samples = gather(data / name, None, [], holdout=0).training
    assert _fitted("auto", {}, FAST, samples).design.scenes == scenes
