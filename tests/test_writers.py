import csv
import json

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

import zoomscout
from tests.helpers import bright, scene
from zoomscout import Detections, Finder, Result, ResultsFile, ZoomscoutError
from zoomscout.datasets.dataset import Dataset, Label, Sample
from zoomscout.evaluation.predictions import read_predictions
from zoomscout.results import Coverage
from zoomscout.sources.files import list_inputs
from zoomscout.sources.gps import CameraPosition
from zoomscout.writers.drawings import picture_paths, save_picture

SUFFIXES = [".jsonl", ".json", ".csv"]
BOXES = [(1.5, 2, 11.25, 22), (30, 30, 50, 60)]


def result(image, labels=("boat", "car"), camera=None):
    found = Detections(BOXES[: len(labels)], [0.9] * len(labels), labels)
    return Result(found, str(image), (100, 80), Coverage(looks=1), camera=camera)


def write(path, *results):
    with ResultsFile(path) as file:
        for each in results:
            file.write(each)
    return path


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_names_and_boxes_survive_and_a_revision_replaces(tmp_path, suffix):
    names = [tmp_path / name for name in ("żółć 图/ö 1.JPG", "x/a.jpg", "y/a.jpg")]
    written = [result(names[0], ["=1+1", '<b>,"\n']), result(names[1]), result(names[2], [])]
    path = write(tmp_path / f"out{suffix}", result(names[0]), *written[1:], written[0])
    read = read_predictions(path, Dataset([Sample(name) for name in names], []))
    for before, after in zip(written, read, strict=True):
        assert before.labels.tolist() == after.labels.tolist()
        assert np.array_equal(before.boxes, after.boxes)
    assert [each.name for each in tmp_path.iterdir()] == [path.name]
    assert path.read_text(encoding="utf-8").count("boat") == 1


def test_csv_keeps_formulas_as_text_and_names_the_camera(tmp_path):
    path = write(tmp_path / "a.csv", result("@a.jpg", ["=1+1"], CameraPosition(46.5, -92.0)))
    (row,) = csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines())
    assert (row["image"], row["label"]) == ("'@a.jpg", "'=1+1")
    assert (row["camera_latitude"], row["camera_longitude"]) == ("46.5", "-92.0")


def test_coco_ids_count_from_1_and_are_matched_by_name(tmp_path):
    path = write(tmp_path / "found.json", result("a.jpg"))
    assert COCO(path).getCatIds() == COCO(path).getAnnIds() == [1, 2]
    truth = json.loads(path.read_text())
    truth["categories"] = [{"id": 3, "name": "car"}, {"id": 17, "name": "boat"}]
    for annotation, category in zip(truth["annotations"], (17, 3), strict=True):
        annotation["category_id"] = category
    (tmp_path / "truth.json").write_text(json.dumps(truth))
    dataset = zoomscout.read_dataset(tmp_path / "truth.json")
    assert zoomscout.evaluate(dataset, read_predictions(path, dataset))["AP"] == pytest.approx(1)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_nothing_found(tmp_path, suffix):
    Image.new("RGB", (1200, 900)).save(tmp_path / "black.png")
    found = Finder(bright)(tmp_path / "black.png")
    assert found.boxes.shape == (0, 4)
    dataset = Dataset([Sample(tmp_path / "black.png", [Label("shape", (1, 1, 9, 9))])], ["shape"])
    read = read_predictions(write(tmp_path / f"out{suffix}", found), dataset)
    assert [zoomscout.evaluate(dataset, read, m)["AP"] for m in ("coco", "voc", "voc07")] == [0] * 3


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_an_existing_file_is_kept(tmp_path, suffix, caplog):
    path = tmp_path / f"out{suffix}"
    path.write_text("first")
    write(path)
    assert path.read_text() == "first"
    write(write(path, result("second.jpg")), result("third.jpg"))
    assert (tmp_path / f"out.1{suffix}").read_text() == "first"
    assert "second.jpg" in (tmp_path / f"out.2{suffix}").read_text()
    assert f"out.1{suffix}" in caplog.text


def test_a_result_is_on_disk_before_the_file_is_closed(tmp_path):
    with ResultsFile(tmp_path / "out.csv") as file:
        file.write(result("a.jpg"))
        assert json.loads((tmp_path / "out.csv.partial.jsonl").read_text())["image"] == "a.jpg"


def test_no_picture_overwrites_another_file(tmp_path):
    images = [
        tmp_path / name for name in ("x/a.jpg", "y/a.jpg", "y/a.png", "y/A.JPG", "y/a.png.jpg")
    ]
    paths = picture_paths(images, tmp_path / "look")
    assert len({str(path).casefold() for path in paths.values()}) == len(images)
    first = paths[str(images[0])]
    save_picture(Image.new("RGB", (9, 9)), first, images[0])
    assert picture_paths(images, tmp_path / "look") == paths
    assert first not in picture_paths([tmp_path / "z/a.jpg"], first.parent).values()
    with pytest.raises(ZoomscoutError, match="no images"):
        list_inputs([tmp_path])
    Image.new("RGB", (9, 9)).save(first)
    assert first not in picture_paths(images, tmp_path / "look").values()


def test_two_runs_into_one_file_keep_their_own_results(tmp_path):
    with ResultsFile(tmp_path / "a.csv") as second, ResultsFile(tmp_path / "a.csv") as first:
        first.write(result("first.jpg"))
        second.write(result("second.jpg"))
    assert "first.jpg" in (tmp_path / "a.1.csv").read_text()
    assert "second.jpg" in (tmp_path / "a.csv").read_text()


def test_a_picture_rings_and_enlarges_a_10_px_object_and_dims_what_was_skipped():
    image = scene((3840, 2160), [(2000, 1000, 2010, 1010)]).clip(min=100)
    picture = np.asarray(zoomscout.draw(image, Finder(bright, zoom="hints")(image))).astype(int)
    coloured = np.ptp(picture[600:660, 1220:1290], axis=2) > 60
    assert np.ptp(np.nonzero(coloured[28])[0]) > 40
    assert (picture[1350:].min(axis=2) > 240).sum() > 30 * 30
    assert picture[20, 20, 0] < 70 < picture[700, 1320, 0]
