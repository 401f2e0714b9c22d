"""One data set, as labelling tools export it and as people then save it."""

import json

import pytest

from tests.test_datasets import coco, put, voc
from zoomscout import ZoomscoutError, read_dataset
from zoomscout.datasets.layouts import splits_of

SIZE, NAME, BOX = (200, 100), "grey seal", (20, 10, 60, 50)
LINE = "1 0.2 0.3 0.2 0.4\n"
NAMES = f"gull\n{NAME}\n"


def coco_file(file_name="a.jpg", first=None, **annotation):
    categories = [{"id": "g", "name": "gull"}, {"id": "s", "name": NAME, "supercategory": "coast"}]
    label = {"id": "x1", "image_id": "img-a", "category_id": "s", "bbox": [20, 10, 40, 40]}
    document = {
        "images": [{"id": "img-a", "file_name": file_name, "width": 200, "height": 100}],
        "categories": [first] * bool(first) + categories,
        "annotations": [label | annotation],
    }
    return json.dumps(document, indent=1)


def voc_file(box, head="", inner=""):
    text = voc(box, inner).replace("dog", NAME).replace("><", ">\n<")
    return text.replace("<annotation>", f"<annotation>{head}")


def cvat_file(body, meta=""):
    labels = f"<labels><label><name>gull</name></label><label><name>{NAME}</name></label></labels>"
    return f"<annotations>\n<meta><task>{labels}{meta}</task></meta>\n{body}\n</annotations>"


def cvat_image(shape, subset="Validation"):
    return f'<image name="a.jpg" subset="{subset}" width="200" height="100">\n{shape}\n</image>'


CVAT_BOX = f'<box label="{NAME}" xtl="20.00" ytl="10.00" xbr="60.00" ybr="50.00"/>'
CVAT_SOURCE = "<source><annotation>Unknown</annotation><image>Unknown</image></source>"
ROBOFLOW_SOURCE = "<path>a.jpg</path><source><database>roboflow.ai</database></source>"

# The held-out image, and the label files. Where there is a training split, it must not be read.
LAYOUTS = {
    "Roboflow COCO": (
        "valid/a.jpg",
        {
            "train/_annotations.coco.json": coco(),
            "valid/_annotations.coco.json": coco_file(
                first={"id": 0, "name": "coast", "supercategory": "none"}
            ),
        },
    ),
    "Roboflow VOC": (
        "valid/a.jpg",
        {"train/b.xml": voc(BOX), "valid/a.xml": voc_file((21, 11, 61, 51), ROBOFLOW_SOURCE)},
    ),
    "Roboflow YOLO": (
        "valid/images/a.jpg",
        {
            "data.yaml": "train: ../train/images\nval: ../valid/images\ntest: ../test/images\n"
            f"nc: 2\nnames: ['gull', '{NAME}']\nroboflow:\n  version: 1\n",
            "valid/labels/a.txt": LINE,
        },
    ),
    "Roboflow Darknet": (
        "valid/a.jpg",
        {"valid/_darknet.labels": NAMES, "valid/a.txt": LINE, "README.roboflow.txt": "Exported"},
    ),
    "CVAT COCO": (
        "images/Validation/a.jpg",
        {
            "images/Train/a.jpg": SIZE,
            "annotations/instances_Train.json": coco(),
            "annotations/instances_Validation.json": coco_file(attributes={"rotation": 0.0}),
        },
    ),
    "CVAT VOC": (
        "JPEGImages/day 1/a.jpg",
        {
            "JPEGImages/a.jpg": SIZE,
            "Annotations/a.xml": voc(BOX),
            "Annotations/day 1/a.xml": voc_file(BOX, CVAT_SOURCE, "<occluded>0</occluded>"),
            "ImageSets/Main/Train.txt": "a\n",
            "ImageSets/Main/Validation.txt": "day 1\\a\n",
        },
    ),
    "CVAT YOLO": (
        "obj_Validation_data/a.jpg",
        {
            "obj.names": NAMES,
            "obj_Train_data/b.jpg": SIZE,
            "obj_Validation_data/a.txt": LINE,
            "Validation.txt": "data/obj_Validation_data/a.jpg\n",
        },
    ),
    "CVAT Ultralytics": (
        "images/Validation/a.jpg",
        {
            "data.yaml": "path: .\ntrain: train.txt\nValidation: ./list\n"
            f"names:\n  0: gull\n  1: {NAME}\n",
            "list": "data/images/Validation/a.jpg\n",
            "labels/Validation/a.txt": LINE,
        },
    ),
    "CVAT for images": (
        "images/Validation/a.jpg",
        {"annotations.xml": cvat_file(cvat_image("", "Train") + cvat_image(CVAT_BOX))},
    ),
    "CVAT for video": (
        "images/frame_000003.PNG",
        {
            "annotations.xml": cvat_file(
                f'<track label="{NAME}">\n<box frame="3" outside="0" xtl="20" ytl="10" xbr="60" '
                'ybr="50"/>\n<box frame="4" outside="1" xtl="0" ytl="0" xbr="9" ybr="9"/></track>',
                "<original_size><width>200</width><height>100</height></original_size>",
            )
        },
    ),
    "Windows COCO": (
        "images/day 1/a.jpg",
        {"images/a.jpg": SIZE, "labels.json": coco_file("D:\\survey\\day 1\\a.jpg")},
    ),
    "Windows YOLO": (
        "Images/val/a.jpg",
        {
            "data.yaml": f"path: C:\\seals\nval: C:\\seals\\Images\\val\nnames: [gull, {NAME}]",
            "Labels/val/a.txt": LINE,
        },
    ),
    "labelImg": ("a.jpg", {"classes.txt": NAMES, "a.txt": LINE}),
    "CUB": (
        "images/002.grey_seal/a.jpg",
        {
            "images.txt": "1 002.grey_seal/a.jpg\n",
            "bounding_boxes.txt": "1 20.0 10.0 40.0 40.0\n",
            "train_test_split.txt": "1 0\n",
        },
    ),
    "UEC": (
        "2/1.jpg",
        {
            "category.txt": f"id\tname\n2\t{NAME} \tnote\n",
            "2/bb_info.txt": "img x1\n1 20 10 60 50\n",
        },
    ),
}
HABITS = {
    "clean": lambda name, text: (name, text),
    "Notepad": lambda name, text: (name, "\ufeff" + text.replace("\n", "\r\n")),
    "blank lines": lambda name, text: (name, "\n" + text.replace("\n", " \n\n") + "\n"),
    "pasted name": lambda name, text: (name, text.replace(NAME, NAME.replace(" ", "\xa0"))),
    "upper-case suffix": lambda name, text: (
        ".".join([*name.split(".")[:-1], name.split(".")[-1].upper()]) if "." in name else name,
        text,
    ),
}


@pytest.mark.parametrize("habit", HABITS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_export_gives_the_same_label(tmp_path, layout, habit):
    image, files = LAYOUTS[layout]
    put(tmp_path / image, SIZE)
    for name, content in files.items():
        name, content = HABITS[habit](name, content) if content != SIZE else (name, content)
        put(tmp_path / name, content)
    dataset = read_dataset(tmp_path, "all" if layout == "UEC" else None)
    ((path, (label,)),) = ((sample.path, sample.labels) for sample in dataset.samples)
    assert (path, label.name, label.box) == (tmp_path / image, NAME, pytest.approx(BOX))
    assert dataset.classes in ([NAME], ["gull", NAME])


@pytest.mark.parametrize(
    "shape",
    [
        'polygon points="20,30;40,10;60,50"',
        'mask rle="0, 1600" left="20" top="10" width="40" height="40"',
        'ellipse cx="40" cy="30" rx="20" ry="20" rotation="45"',
    ],
)
def test_cvat_shapes_give_their_bounding_boxes(tmp_path, shape):
    shapes = f'<{shape} label="a"/><points label="a" points="1,1"/><tag label="a"/>'
    file = put(tmp_path / "job 1.xml", cvat_file(cvat_image(shapes)))
    assert read_dataset(file).samples[0].boxes.tolist() == [pytest.approx(BOX)]
    assert splits_of(file) == ["Validation"]


@pytest.mark.parametrize(
    "case", [(0, 20, 10), (90, 10, 20), (-180, 20, 10), (30, 22.320508, 18.660254)]
)
def test_a_rotated_box_is_the_same_in_each_of_cvats_formats(tmp_path, case):
    degrees, across, down = case
    attribute = f"<attribute><name>rotation</name><value>{degrees}</value></attribute>"
    inner = f"<occluded>0</occluded><attributes>{attribute}</attributes>"
    shape = f'<box label="a" xtl="20" ytl="20" xbr="60" ybr="40" rotation="{degrees}"/>'
    for path in (
        put(
            tmp_path / "a.json", coco_file(bbox=[20, 20, 40, 20], attributes={"rotation": degrees})
        ),
        put(tmp_path / "voc/a.xml", voc_file((20, 20, 60, 40), CVAT_SOURCE, inner)).parent,
        put(tmp_path / "a.xml", cvat_file(cvat_image(shape))),
    ):
        expected = 40 - across, 30 - down, 40 + across, 30 + down
        assert read_dataset(path).samples[0].labels[0].box == pytest.approx(expected)


TWINS = [{"id": number, "file_name": f"C:\\{number}\\a.jpg"} for number in (1, 2)]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"obj.names": NAMES, "obj_train_data/a.txt": LINE}, "obj_train_data: has no images"),
        ({"data.yaml": "val: /old/valid/images\nnames: [a]", "images/a.jpg": SIZE}, "not exist"),
        ({"annotations.xml": cvat_file(cvat_image('<box label="a"/>'))}, "line 4: 'xtl' is miss"),
        ({"classes.txt": "\n", "a.jpg": SIZE, "a.txt": LINE}, "classes.txt: names no class"),
        ({"bounding_boxes.txt": "1 1 1 1 1"}, "train_test_split.txt: No such file"),
        ({"category.txt": "name\tid\nrice\t1"}, "no line begins with the number"),
        ({"category.txt": "id;name\n1;rice"}, "line 2: expected a whole number"),
        ({"a.jpg": SIZE, "a.json": json.dumps(json.loads(coco()) | {"images": TWINS})}, "a name"),
    ],
)
def test_a_broken_export_names_the_cause(tmp_path, files, message):
    for name, content in files.items():
        put(tmp_path / name, content)
    with pytest.raises(ZoomscoutError, match=message):
        read_dataset(tmp_path)


def test_utf16_is_named_as_the_cause(tmp_path):
    (tmp_path / "labels.json").write_text(coco(), encoding="utf-16")
    with pytest.raises(ZoomscoutError, match=r"labels\.json: not UTF-8"):
        read_dataset(tmp_path)
