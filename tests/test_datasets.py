import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from zoomscout import ZoomscoutError, read_dataset
from zoomscout.datasets.voc import read_voc_file
from zoomscout.datasets.yolo import read_yolo_file
from zoomscout.sources.photo import open_photo


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        path.write_bytes(content.encode())
    else:
        Image.new("RGB", content).save(path)
    return path


def voc(box, inner=""):
    edges = zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)
    corners = "".join(f"<{edge}>{value}</{edge}>" for edge, value in edges)
    element = f"<object>{inner}<name>dog</name><bndbox>{corners}</bndbox></object>"
    return f"<annotation>{element}</annotation>"


def coco(name="a.jpg", bbox=(10, 20, 20, 20), **image):
    return json.dumps(
        {
            "images": [{"id": "7", "file_name": name, **image}],
            "categories": [{"id": 0, "name": "dog"}],
            "annotations": [{"id": 0, "image_id": 7, "category_id": "0", "bbox": bbox}],
        }
    )


def test_yolo_labels(tmp_path):
    for name in "abc":
        put(tmp_path / f"images/{name}.JPG", (1000, 500))
    put(tmp_path / "labels/a.TXT", "\ufeff2.0 0.25 0.5 0.1 0.2 0.9\r\n\r\n")
    put(tmp_path / "labels/b.txt", "")
    first, second, third = read_dataset(tmp_path).samples
    assert (first.labels[0].name, first.labels[0].box) == ("2", pytest.approx((200, 200, 300, 300)))
    assert second.labels == third.labels == []
    put(tmp_path / "classes.txt", "a\nb\nc\n")
    assert read_dataset(tmp_path).samples[0].labels[0].name == "c"


@pytest.mark.parametrize(
    ("settings", "image"),
    [
        ("path: /elsewhere\ntrain: images/train\nval: images/val\nnames: {0: no}", "images/val/a"),
        ("train: ../train/images\nval: ../valid/images\nnames: [no]", "valid/images/a"),
        ("val: list.txt\nnames: [no]", "images/x/a"),
        ("names: [no]", "images/a"),
    ],
)
def test_yolo_layouts(tmp_path, settings, image):
    put(tmp_path / "data.yaml", settings)
    put(tmp_path / "list.txt", f"./{image}.png\n")
    put(tmp_path / f"{image}.png", (100, 100))
    put(tmp_path / f"{image.replace('images', 'labels')}.txt", "0 .1 .1 .5 .1 .5 .4")
    (label,) = read_dataset(tmp_path).samples[0].labels
    assert (label.name, label.box) == ("no", (10, 10, 50, 40))


def test_voc_labels(tmp_path):
    part = "<part><name>head</name><bndbox><xmin>3</xmin></bndbox></part>"
    put(tmp_path / "a.xml", voc((1, 1, 10, 10), part))
    put(tmp_path / "b.XML", voc((1.5, 2.5, 10.25, 20), "<difficult>1</difficult>"))
    (first,), (second,) = (sample.labels for sample in read_dataset(tmp_path).samples)
    assert (first.name, first.box, first.difficult) == ("dog", (0, 0, 10, 10), False)
    assert (second.box, second.difficult) == ((0.5, 1.5, 10.25, 20), True)


def test_coco_with_string_ids_and_a_path_from_windows(tmp_path):
    image = put(tmp_path / "images/a.jpg", (100, 100))
    put(tmp_path / "labels.json", "\ufeff" + coco("C:\\survey\\a.jpg"))
    (sample,) = read_dataset(tmp_path).samples
    assert (sample.path, sample.labels[0].box) == (image, (10, 20, 30, 40))


@pytest.mark.parametrize(("width", "box"), [(400, (160, 10, 180, 30)), (200, (10, 20, 30, 40))])
def test_labels_that_state_the_stored_size_are_turned_with_the_photo(tmp_path, width, box):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (400, 200)).save(tmp_path / "a.jpg", exif=exif)
    put(tmp_path / "labels.json", coco(width=width, height=600 - width))
    assert read_dataset(tmp_path).samples[0].labels[0].box == box


def test_uec_boxes_land_on_the_dishes_of_turned_photos(data):
    samples = {
        sample.path.stem: sample for sample in read_dataset(data / "uecfood100", "all").samples
    }
    assert len(samples) == 150
    assert sum(len(sample.labels) for sample in samples.values()) == 330
    for name in ("1663", "11108", "11440", "11597", "13882", "14577", "14885"):
        sample = samples[name]
        lines = (sample.path.parent / "bb_info.txt").read_text().splitlines()
        stored = next(
            tuple(map(int, line.split()[1:])) for line in lines if line.split()[0] == name
        )
        with Image.open(sample.path) as image:
            dish = np.asarray(image.crop(stored))
        shown = Image.fromarray(open_photo(sample.path).pixels).crop(sample.labels[0].box)
        assert np.array_equal(np.rot90(dish, -1), shown)


@pytest.mark.parametrize(
    ("folder", "split", "images", "objects"),
    [
        ("voc2007", None, 150, 444),
        ("voc2007", "trainval", 300, 1024),
        ("coco", "val", 60, 457),
        ("boats", None, 60, 72),
        ("uav", "train", 12, 134),
        ("tanks/val/annotations.json", None, 8, 2130),
    ],
)
def test_real_sets(data, folder, split, images, objects):
    samples = read_dataset(data / folder, split).samples
    assert (len(samples), sum(len(sample.labels) for sample in samples)) == (images, objects)
    assert all(sample.path.is_file() for sample in samples)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.txt", "0 .5 .5 .1 .1\n0 50 50 10 10", "a.txt, line 2: .*fractions"),
        ("a.txt", "0 .5 .5 .1", "line 1: expected"),
        ("a.txt", "0 0,5 0,5 0,1 0,1", "line 1"),
        ("a.txt", "0 .5 .5 nan .1", "line 1"),
        ("a.xml", voc((30, 1, 10, 10)), "a.xml, line 1: .*inverted"),
        ("a.xml", "<annotation><object>", "a.xml"),
        ("a.json", coco(bbox=[1, 1, -5, 5]), "annotation 1: .*inverted"),
        ("a.json", coco()[:-9], "a.json"),
        ("a.md", "", "no labelled objects"),
    ],
)
def test_bad_labels_are_named(tmp_path, name, text, message):
    put(tmp_path / "a.png", (100, 100))
    put(tmp_path / name, text)
    with pytest.raises(ZoomscoutError, match=message):
        read_dataset(tmp_path)


def test_an_unknown_split_lists_the_real_ones(data):
    with pytest.raises(ZoomscoutError, match="no split 'test'; it has train, val"):
        read_dataset(data / "boats", "test")


@given(x=st.integers(0, 500), y=st.integers(0, 200), w=st.integers(1, 500), h=st.integers(1, 300))
def test_every_layout_reads_the_same_box(tmp_path_factory, x, y, w, h):
    folder = tmp_path_factory.getbasetemp() / "same-box"
    line = f"0 {(x + w / 2) / 1000} {(y + h / 2) / 500} {w / 1000} {h / 500}"
    read = (
        read_yolo_file(put(folder / "a.txt", line), (1000, 500), {}),
        read_voc_file(put(folder / "a.xml", voc((x + 1, y + 1, x + w, y + h)))).labels,
        read_dataset(put(folder / "a.json", coco(bbox=[x, y, w, h]))).samples[0].labels,
    )
    assert [labels[0].box for labels in read] == [pytest.approx((x, y, x + w, y + h), abs=1e-9)] * 3


def test_yolo_keypoints_are_not_an_outline(tmp_path):
    put(tmp_path / "data.yaml", "names: [a]\nkpt_shape: [2, 2]")
    put(tmp_path / "images/a.png", (300, 200))
    put(tmp_path / "labels/a.txt", "0 .5 .5 .1 .1 .48 .48 .52 .52")
    assert read_dataset(tmp_path).samples[0].labels[0].box == pytest.approx((135, 90, 165, 110))
