"""What is trained and validated on, and the checks that come first."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

import zoomscout
from zoomscout import ZoomscoutError
from zoomscout.datasets.copies import first_alike
from zoomscout.training.labels import gather


def voc_folder(folder, *objects, size=(100, 80)):
    Image.new("RGB", (100, 80)).save(folder / "a.jpg")
    lines = ["<annotation>", "<size><width>{}</width><height>{}</height></size>".format(*size)]
    for name, *edges in objects:
        box = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>".format(*edges)
        lines.append(f"<object><name>{name}</name><bndbox>{box}</bndbox></object>")
    (folder / "a.xml").write_text("\n".join([*lines, "</annotation>"]))
    return folder


def yolo_folder(folder, splits, line="0 0.5 0.5 0.2 0.2"):
    for split in splits:
        for kind in "images", "labels":
            (folder / kind / split).mkdir(parents=True)
        Image.new("RGB", (100, 80)).save(folder / "images" / split / "a.jpg")
        (folder / "labels" / split / "a.txt").write_text(f"0 0.5 0.5 0.1 0.1\n{line}")
    (folder / "classes.txt").write_text("buoy")
    return folder


def material(folder, split=None, classes=(), holdout=None):
    return gather(folder, split, classes, holdout)


def test_voc_trains_on_trainval_and_never_validates_on_test(data):
    chosen = material(data / "voc2007")
    listed = (data / "voc2007/ImageSets/Main/trainval.txt").read_text().split()
    assert (len(chosen.training), len(chosen.validation), len(chosen.classes)) == (285, 15, 20)
    assert sorted(each.path.stem for each in chosen.training + chosen.validation) == sorted(listed)
    assert len(material(data / "voc2007", holdout=0).training) == 300
    assert material(data / "voc2007", classes=["Dog"]).classes == ["dog"]


def test_a_validation_split_is_used_if_there_is_one(data, tmp_path):
    for folder in data / "boats", yolo_folder(tmp_path, ["train", "val", "test"]):
        chosen = material(folder)
        assert all("train" in each.path.parts for each in chosen.training)
        assert chosen.validation and all("val" in each.path.parts for each in chosen.validation)


def test_held_out_splits_are_not_trained_on_unasked(tmp_path):
    with pytest.raises(ZoomscoutError, match="choose a split"):
        material(yolo_folder(tmp_path, ["val", "test"]))


@pytest.mark.parametrize("name", ["trainval", "Train", "training"])
def test_the_training_folder_is_found_under_its_usual_names(tmp_path, name):
    for split in name, "test":
        (tmp_path / split).mkdir()
        voc_folder(tmp_path / split, (split, 1, 1, 9, 9))
    assert material(tmp_path).classes == [name]
    shutil.rmtree(tmp_path / name)
    with pytest.raises(ZoomscoutError, match="only a test split"):
        material(tmp_path)


def test_the_folder_that_vocs_archive_unpacks_to(data, tmp_path):
    (tmp_path / "VOC2007").symlink_to(data / "voc2007")
    assert len(material(tmp_path, holdout=0).training) == 300


def test_yolo_labels_without_an_image_are_named(tmp_path):
    (yolo_folder(tmp_path, ["train"]) / "labels/train/gone.txt").write_text("0 .5 .5 .1 .1")
    with pytest.raises(ZoomscoutError, match=r"gone\.txt: there is no image"):
        material(tmp_path)


def test_objects_that_would_shrink_to_nothing_are_refused(data, tmp_path):
    with pytest.raises(ZoomscoutError, match=r"too small.*scenes.*side="):
        zoomscout.train(data / "uav", tmp_path / "model", recipe="fast")
    assert not (tmp_path / "model").exists()


def test_a_box_a_pixel_past_the_edge_is_clipped(tmp_path):
    (sample,) = material(voc_folder(tmp_path, ("dog", 0, 5, 101, 81))).training
    assert sample.labels[0].box == (0, 4, 100, 80)


@pytest.mark.parametrize(
    ("edges", "cause"),
    [
        ((50, 5, 20, 30), "inverted"),
        ((21, 5, 20, 30), "empty"),
        ((120, 5, 150, 30), "outside"),
        ((50, 5, 900, 30), "outside"),
    ],
)
def test_a_bad_voc_box_is_named_by_its_line(tmp_path, edges, cause):
    with pytest.raises(ZoomscoutError, match=rf"a\.xml, line 4: .*{cause}"):
        material(voc_folder(tmp_path, ("dog", 1, 1, 9, 9), ("dog", *edges)))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("0 0.5 0.5 0 0.2", "empty"),
        ("0 0.5 0.5 -0.01 0.2", "inverted"),
        ("1 .5 .5 .1 .1", "class 1"),
    ],
)
def test_a_bad_yolo_label_is_named_by_its_line(tmp_path, line, cause):
    with pytest.raises(ZoomscoutError, match=rf"a\.txt, line 2: .*{cause}"):
        material(yolo_folder(tmp_path, ["train"], line))


def test_a_bad_coco_label_is_named_by_its_place(data, tmp_path):
    shutil.copytree(data / "coco", tmp_path / "coco")
    (path,) = tmp_path.glob("coco/annotations/*.json")
    document = json.loads(path.read_text())
    document["annotations"][6]["bbox"][2] = 0
    path.unlink()
    path.write_text(json.dumps(document))
    with pytest.raises(ZoomscoutError, match=r"json, annotation 7: .*empty"):
        material(tmp_path / "coco")


def test_a_missing_or_resized_image_is_named(tmp_path):
    with pytest.raises(ZoomscoutError, match=r"a\.xml: the labels are for 200x160"):
        material(voc_folder(tmp_path, ("dog", 1, 1, 9, 9), size=(200, 160)))
    (tmp_path / "a.jpg").unlink()
    with pytest.raises(ZoomscoutError, match=r"a\.xml: no such image"):
        material(tmp_path)


def test_a_class_that_voc_does_not_list_is_named(tmp_path):
    voc_folder(tmp_path, *((name, 1, 1, 9, 9) for name in ("dog", "cat", "dgo")))
    (tmp_path / "ImageSets/Main").mkdir(parents=True)
    for name in "train", "dog_train", "cat_train":
        (tmp_path / f"ImageSets/Main/{name}.txt").write_text("a")
    with pytest.raises(ZoomscoutError, match=r"a\.xml, line 5: 'dgo'"):
        material(tmp_path)


def test_copies_are_found_among_many_photos_but_a_cameras_frames_are_none():
    random = np.random.default_rng(0)
    photos = random.normal(128, 40, (5000, 144, 3)).astype(np.float32)
    photos[4000:4100] = photos[:100] + random.normal(0, 5, (100, 144, 3))
    photos[2000:3000] = photos[2000] + random.normal(0, 2, (1000, 144, 3))
    expected = np.arange(5000)
    expected[4000:4100] -= 4000
    assert (first_alike(photos) == expected).all()
