"""Labels, crops and conversions, opened by the tools that they are for."""

import csv
import re
from unittest.mock import Mock

import numpy as np
import pytest
import supervision as sv
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pycocotools.coco import COCO

import zoomscout
from tests.helpers import scene
from zoomscout import Crops, Detections, Result, VocLabels, YoloLabels, ZoomscoutError, read_dataset
from zoomscout.results import Coverage
from zoomscout.sources.photo import Photo, open_photo
from zoomscout.writers.naming import safe_name

SIZE = 200, 100
PHOTO = Photo(scene(SIZE, [(10, 20, 30, 40)]))
BOXES = [[10, 20, 30, 40], [100.5, 0, 200, 99.25]]
ODD_NAMES = ["=1+1", "<b>&\"'", "../../up", "no", "żółć 图"]
WRITERS = [YoloLabels, VocLabels, Crops]


def photo_at(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(PHOTO.pixels).save(path)
    return str(path)


def result_of(image, labels=("boat", "buoy"), found=None, frame=None, size=SIZE):
    found = [BOXES[row % 2] for row in range(len(labels))] if found is None else found
    result = Result(Detections(found, [0.9] * len(labels), labels), image, size, Coverage())
    result.frame = frame
    return result


def export(writer, folder, *results, names=None):
    """One run."""
    written = writer(folder, [result.image for result in results], names)
    for result in results:
        written.write(result, PHOTO)
    return folder


def files_in(folder):
    found = (path.relative_to(folder) for path in folder.rglob("[!.]*") if path.is_file())
    return sorted(path.as_posix() for path in found)


def names_in(folder):
    samples = read_dataset(folder).samples
    return {sample.path.name: [label.name for label in sample.labels] for sample in samples}


def write_coco(folder, *results):
    with zoomscout.ResultsFile(folder / "found.json") as file:
        for result in results:
            file.write(result)
    return folder / "found.json"


@pytest.mark.parametrize("layout", ["yolo", "voc", "coco"])
def test_exports_open_in_supervision_and_in_our_readers(tmp_path, layout):
    results = [
        result_of(photo_at(tmp_path / "in/x/a.b.png"), ODD_NAMES),
        result_of(photo_at(tmp_path / "in/y/a.b.png"), ["no"]),
        result_of(photo_at(tmp_path / "in/żółć 图/ö 1.JPG"), []),
    ]
    out = tmp_path / "out"
    if layout == "yolo":
        export(YoloLabels, out, *results, names=["unused", "no"])
        theirs = sv.DetectionDataset.from_yolo(f"{out}/images", f"{out}/labels", f"{out}/data.yaml")
        assert theirs.classes[:2] == ["unused", "no"]
    elif layout == "voc":
        export(VocLabels, out, *results)
        theirs = sv.DetectionDataset.from_pascal_voc(f"{out}/JPEGImages", f"{out}/Annotations")
    else:
        out = write_coco(out, *results)
        theirs = sv.DetectionDataset.from_coco(str(tmp_path), str(out))
    for result, sample, (_, pixels, found) in zip(
        results, read_dataset(out).samples, theirs, strict=True
    ):
        assert sample.path.samefile(result.image) and pixels.shape == PHOTO.pixels.shape
        labels = result.labels.tolist()
        assert [label.name for label in sample.labels] == labels
        assert [theirs.classes[index] for index in found.class_id] == labels
        assert sample.boxes == pytest.approx(result.boxes, abs=1e-4)
        assert found.xyxy == pytest.approx(result.boxes, abs=1e-3)


def test_coco_opens_in_pycocotools(tmp_path):
    coco = COCO(write_coco(tmp_path, result_of("a.png", ODD_NAMES[:2]), result_of("b.png", [])))
    found = coco.loadAnns(coco.getAnnIds(imgIds=[1]))
    assert [each["bbox"] for each in found] == [[10, 20, 20, 20], [100.5, 0, 99.5, 99.25]]
    assert [coco.cats[each["category_id"]]["name"] for each in found] == ODD_NAMES[:2]
    assert coco.getImgIds() == [1, 2] and len(coco.loadRes(found).anns) == 2


def test_names_stay_text_in_csv_and_xml(tmp_path):
    names = ["=1+1", "-2", "@a", 'a,"b"\nc', "<b>"]
    with zoomscout.ResultsFile(tmp_path / "found.csv") as file:
        file.write(result_of("=a.png", names))
    with (tmp_path / "found.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["label"] for row in rows] == ["'=1+1", "'-2", "'@a", *names[3:]]
    assert rows[0]["image"] == "'=a.png"
    image = photo_at(tmp_path / "a&b.png")
    export(VocLabels, tmp_path / "out", result_of(image, [*names, "bell\a"]))
    assert names_in(tmp_path / "out") == {"a&b.png": [*names[:3], 'a,"b" c', "<b>", "bell\\x07"]}


@given(st.lists(st.integers(1000, 100_000), min_size=4, max_size=4).map(sorted))
def test_voc_numbers_are_the_same_when_written_back(tmp_path_factory, thousandths):
    folder = tmp_path_factory.mktemp("voc")
    for numbers in (["1", "1", "10", "10"], [f"{each / 1000:g}" for each in thousandths]):
        edges = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>".format(*numbers)
        (given := folder / "in").mkdir(exist_ok=True)
        (given / "a.xml").write_text(
            f"<annotation><object><name>a</name><bndbox>{edges}</bndbox></object></annotation>"
        )
        found = read_dataset(given).samples[0].boxes
        export(VocLabels, folder / "out", result_of("a.jpg", ["a"], found))
        assert edges in (folder / "out/Annotations/a.xml").read_text()


@pytest.mark.parametrize("writer", WRITERS)
def test_a_later_run_replaces_an_image_and_keeps_the_others(tmp_path, writer):
    first, second, third = (photo_at(tmp_path / name) for name in ("x/a.png", "x/a.jpg", "y/A.png"))
    out = export(writer, tmp_path / "out", result_of(first), result_of(second, ["buoy"]))
    (ledger,) = out.glob(".*")
    ledger.write_text(ledger.read_text() + '\n["file", "a')  # as a kill may leave it
    export(writer, out, result_of(third, ["raft"]))
    export(writer, out, result_of(first, ["buoy"]))
    if writer is Crops:
        assert files_in(out) == ["buoy/a-2_1.png", "buoy/a_1.png", "raft/A-3_1.png"]
    else:
        assert names_in(out) == {"a.png": ["buoy"], "a-2.jpg": ["buoy"], "A-3.png": ["raft"]}


@pytest.mark.parametrize(
    ("writer", "name"),
    [(YoloLabels, "labels/a.txt"), (VocLabels, "Annotations/a.xml"), (Crops, "boat/a_1.png")],
)
def test_a_corrected_file_is_neither_replaced_nor_removed(tmp_path, caplog, writer, name):
    image = photo_at(tmp_path / "a.png")
    out = export(writer, tmp_path / "out", result_of(image))
    (out / name).write_text("mine")
    export(writer, out, result_of(image), result_of(image, []))
    assert (out / name).read_text() == "mine" and name in caplog.text


def test_a_data_set_in_the_making_gets_labels_for_its_own_images(tmp_path):
    images = [photo_at(tmp_path / f"JPEGImages/{name}.png") for name in "ab"]
    (tmp_path / "Annotations").mkdir()
    (tmp_path / "Annotations/a.xml").write_text("<annotation/>")
    export(VocLabels, tmp_path, *map(result_of, [*images, photo_at(tmp_path / "more/b.jpg")]))
    both = ["boat", "buoy"]
    assert names_in(tmp_path) == {"a.png": [], "b.png": both, "more_b.jpg": both}


def test_a_photo_is_copied_where_it_cannot_be_linked(tmp_path, monkeypatch):
    monkeypatch.setattr("pathlib.Path.symlink_to", Mock(side_effect=PermissionError))
    image = photo_at(tmp_path / "a.png")
    copy = export(YoloLabels, tmp_path / "out", result_of(image)) / "images/a.png"
    assert not copy.samefile(image) and np.array_equal(open_photo(copy).pixels, PHOTO.pixels)


def test_yolo_class_numbers_are_never_mixed(tmp_path):
    image = photo_at(tmp_path / "a.png")
    settings = export(YoloLabels, tmp_path / "out", result_of(image)) / "data.yaml"
    settings.write_text(settings.read_text() + "val: images\n")
    export(YoloLabels, tmp_path / "out", result_of(image, ["buoy"]), names=["buoy"])
    assert (tmp_path / "out/labels/a.txt").read_text().startswith("1 ")
    with pytest.raises(ZoomscoutError, match=r"was edited: add \['raft'\]"):
        export(YoloLabels, tmp_path / "out", result_of(image, ["raft"]))
    (tmp_path / "classes.txt").write_text("cat")
    with pytest.raises(ZoomscoutError, match="class numbers may differ"):
        YoloLabels(tmp_path, [image], None)


@pytest.mark.parametrize("writer", [YoloLabels, VocLabels])
def test_frames_are_saved_beside_their_labels(tmp_path, writer):
    stream = "rtsp://me:secret@camera.invalid/live?key=secret"
    frames = [result_of("a.mp4", frame=0), result_of("a.mp4", frame=7), result_of(stream, frame=0)]
    export(writer, export(writer, tmp_path, *frames), *frames)
    stems = "a_000000", "a_000007", "camera.invalid_live_000000", "camera.invalid_live_000000-2"
    assert set(names_in(tmp_path)) == {f"{stem}.jpg" for stem in stems}
    saved = open_photo(read_dataset(tmp_path).samples[0].path).pixels
    assert np.abs(saved.astype(int) - PHOTO.pixels).mean() < 1
    assert not any(b"secret" in path.read_bytes() for path in tmp_path.rglob("*.*"))


def test_crops_hold_the_pixels_and_stay_in_their_folder(tmp_path):
    out = export(Crops, tmp_path / "deep/er/out", result_of("a.png", [*ODD_NAMES, "..", "/a"]))
    assert len(files_in(out)) == len(files_in(tmp_path)) == 7
    assert np.array_equal(Image.open(out / "=1+1/a_1.png"), np.full((20, 20, 3), 255))
    assert Image.open(out / "no/a_4.png").size == (100, 100)


@given(st.text(max_size=300))
def test_any_text_gives_one_visible_name(text):
    assert re.fullmatch(r"[^./\\\0][^/\\\0]*", safe_name(text))
    assert len(safe_name(text).encode()) < 220


@pytest.mark.parametrize("writer", WRITERS)
def test_a_raster_is_never_read_whole(tmp_path, writer):
    class Raster:
        def read(self, region, size):
            assert max(size) <= 4096
            return scene(size, [])

    found = [[0, 0, 100_000, 1000], [99_990.25, 99_990, 99_999, 99_999]]
    result = result_of("map.tif", found=found, size=(100_000, 100_000))
    writer(tmp_path, ["map.tif"], None).write(result, Raster())
    assert files_in(tmp_path)


@pytest.mark.parametrize("names", [None, ["raft", "boat", "buoy"], {7: "buoy", 3: "boat"}])
def test_supervision_there_and_back_with_stable_ids(names):
    first, second = result_of("a", ["boat", "buoy"]), result_of("b", ["buoy"])
    there = [zoomscout.to_supervision(each, names) for each in (first, second, Detections())]
    boat, buoy, again = sv.Detections.merge(there).class_id
    assert boat != buoy == again
    assert not names or (names[boat], names[buoy]) == ("boat", "buoy")
    assert sv.LabelAnnotator().annotate(PHOTO.pixels.copy(), there[0]).sum() != PHOTO.pixels.sum()
    back = zoomscout.from_supervision(there[0].with_nms(), names)
    assert (back.boxes.tolist(), back.scores.tolist()) == (BOXES, [0.9, 0.9])
    assert back.labels.tolist() == ["boat", "buoy"]
    assert zoomscout.from_supervision(sv.Detections.empty(), names).boxes.shape == (0, 4)


def test_supervision_without_names_or_scores():
    found = sv.Detections(np.array(BOXES), class_id=np.array([0, 5]))
    back = zoomscout.from_supervision(found)
    assert (back.labels.tolist(), back.scores.tolist()) == (["0", "5"], [1, 1])
    with pytest.raises(ZoomscoutError, match="class id 5"):
        zoomscout.from_supervision(found, ["boat"])
    with pytest.raises(ZoomscoutError, match="'buoy' is not among"):
        zoomscout.to_supervision(result_of("a"), ["boat"])
