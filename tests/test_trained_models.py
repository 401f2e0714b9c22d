"""A trained model in `detect`, `eval`, `propose` and `compare`, and as files."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import zoomscout
from tests.helpers import assert_one_line, command, few_images
from zoomscout import ZoomscoutError, boxes
from zoomscout.datasets.dataset import Label, Sample
from zoomscout.evaluation.comparison import Figures
from zoomscout.evaluation.recall import coverage_of
from zoomscout.evaluation.tables import summary_table


@pytest.fixture(scope="module")
def finder(model):
    return zoomscout.Finder(model)


@pytest.fixture(scope="module")
def voc(data, tmp_path_factory):
    """The images that `model` knows, as a data set on disk."""
    folder = tmp_path_factory.mktemp("voc")
    for sample in few_images(data).samples:
        shutil.copy(sample.path, folder)
        shutil.copy(sample.place, folder)
    return folder


def test_a_photo_like_the_training_ones_takes_one_look(data, finder):
    sample = few_images(data).samples[0]
    found = finder(sample.path)
    assert found.coverage.looks == 1
    assert (boxes.iou(sample.boxes[:, None], found.boxes).max(axis=1) > 0.5).all()


def test_a_large_scene_is_searched_at_the_training_scale(data, model):
    sample = few_images(data).samples[0]
    scene = Image.new("RGB", (1100, 900), "grey")
    scene.paste(Image.open(sample.path), (600, 400))
    found = zoomscout.Finder(model, min_score=0.3)(scene)
    assert found.coverage.looks > 4
    assert boxes.iou(sample.boxes[:, None] + [600, 400] * 2, found.boxes).max() > 0.5


@pytest.mark.parametrize("size", [(1, 1), (9, 40), (700, 12), (12, 700), (640, 480)])
def test_blank_and_odd_images(finder, size):
    found = finder(Image.new("RGB", size))
    assert found.boxes.shape[1:] == (4,) and (found.boxes <= size * 2).all()


def test_the_model_moves_and_runs_without_the_hub(model, voc, tmp_path, monkeypatch):
    shutil.copytree(model, tmp_path / "a@b")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "empty"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    done = command("eval", voc, "--model", tmp_path / "a@b", "--metric", "voc", "--json")
    assert json.loads(done.stdout)["AP"] > 0.9, done.stderr


def test_propose_writes_lines_and_pictures(model, voc, tmp_path):
    always = f"{model}@threshold=0,depth=3"
    done = command("propose", voc, "--proposer", always, "--count", 20, "--draw", tmp_path)
    records = [json.loads(line) for line in done.stdout.splitlines()]
    assert len(records) == len(list(tmp_path.glob("*.jpg"))) == 4, done.stderr
    for record in records:
        assert len(record["detections"]) == 20 and len(record["levels"]) == 3
        assert record["looks"] == sum(record["levels"]) == len(record["regions"])
        assert record["regions"][0] == [0, 0, record["width"], record["height"]]


def test_selective_search_needs_no_training_and_gives_the_images_own_pixels(data):
    sample = few_images(data).samples[0]
    large = Image.open(sample.path).resize([3 * side for side in sample.size])
    found = zoomscout.propose(large, "selective")
    assert len(found) > 200 and coverage_of([sample], [found.boxes / 3]).recall() == 1
    assert len(zoomscout.propose(np.zeros((1, 1, 3), np.uint8), "selective", 5)) == 1


@pytest.mark.parametrize(
    ("options", "word"), [(["aznet"], "trained first"), (["selective", "--count", "0"], "count")]
)
def test_bad_proposers_get_one_line(voc, options, word):
    assert_one_line(command("propose", voc, "--proposer", *options), word)


def test_compare(model, voc, tmp_path):
    always = f"{model}@threshold=0"
    named = ["--model", model, "--model", always, "--proposer", "selective"]
    done = command("compare", voc, *named, "--out", tmp_path)
    assert done.returncode == 0 and done.stdout in (tmp_path / "report.md").read_text(), done.stderr
    tuned, zooming, selective = json.loads((tmp_path / "figures.json").read_text()).values()
    assert tuned["ap"] > 0.9 and tuned["recall_by_count"]["10"] > 0.8
    assert tuned["anchors"] <= 22 and zooming["anchors"] > 500
    assert 0 < tuned["proposer_ms"] < tuned["ms"]
    assert sum(tuned["images_by_anchors"].values()) == 4
    assert selective["ap"] is selective["anchors"] is None and selective["recall_by_iou"]["0.5"] > 0
    assert len(list(tmp_path.glob("*.png"))) == 4
    assert_one_line(command("compare", voc, *named, "--out", tmp_path), "not an empty folder")


def test_compare_leaves_out_a_broken_image(data, model, tmp_path):
    dataset, broken = few_images(data, 2), []
    dataset.samples[0] = replace(dataset.samples[0], path=tmp_path / "gone.jpg")
    figures = zoomscout.compare(dataset, tmp_path, models=[model], on_error=broken.append)
    assert figures[str(model)].images == len(broken) == 1


def test_recall_by_iou_count_and_size():
    objects = [(0, 0, 30, 30), (100, 0, 150, 50), (0, 100, 100, 200)]
    labels = [Label("a", box) for box in objects] + [Label("a", (0, 0, 5, 5), difficult=True)]
    proposals = boxes.as_boxes([(0, 100, 100, 160), (300, 0, 310, 10), (100, 0, 150, 50)])
    covered = coverage_of([Sample(None, labels), Sample(None)], [proposals, proposals[:0]])
    assert [covered.recall(iou) for iou in (0.5, 0.7)] == [2 / 3, 1 / 3]
    assert [covered.recall_within(count) for count in (1, 2, 3)] == [1 / 3, 1 / 3, 2 / 3]
    assert [covered.recall(size=size) for size in ("small", "medium", "large")] == [0, 1, 1]


def test_names_stay_text_in_tables():
    assert r"\<b\>a\|b c" in summary_table({"<b>a|b\nc": Figures(1, 1.0)})


@pytest.mark.parametrize(
    ("name", "edit", "cause"),
    [
        ("model.safetensors", lambda old: old[:-1000], "cut short"),
        ("backbone.safetensors", lambda old: old[:5000], "cut short"),
        ("zoomscout.json", lambda old: old[:200], "cut short"),
        ("zoomscout.json", lambda old: old.replace(b'"format": 1', b'"format": 2'), "upgrade"),
        ("zoomscout.json", lambda old: old.replace(b'"hidden": ', b'"hidden": 1'), "belong"),
    ],
)
def test_a_damaged_or_newer_model_gets_one_line(model, tmp_path, name, edit, cause):
    shutil.copytree(model, tmp_path, dirs_exist_ok=True)
    (tmp_path / name).write_bytes(edit((tmp_path / name).read_bytes()))
    with pytest.raises(ZoomscoutError, match=cause) as caught:
        zoomscout.Finder(tmp_path)
    assert "\n" not in str(caught.value)
