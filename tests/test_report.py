"""Building the review page, and reading results back. The page at work is in test_report_page."""

import base64
import io
import json
import os
import re

import numpy as np
import pytest
from PIL import Image

from tests.helpers import assert_one_line, command, scene
from zoomscout import Detections, Result, ResultsFile, ZoomscoutError, boxes
from zoomscout.reporting import report
from zoomscout.results import Coverage
from zoomscout.review import cutting
from zoomscout.sources import photo
from zoomscout.sources.gps import CameraPosition
from zoomscout.writers.reading import read_records
from zoomscout.writers.records import to_record

SIZE = 1200, 800
BOX = 700, 500, 720, 530


def searched(path, *finds, size=SIZE, share=1.0):
    """A photo with a white shape at each (label, score, box), and its result."""
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(scene(size, [box for _, _, box in finds])).save(path)
    found = Detections(*([find[column] for find in finds] for column in (2, 1, 0)))
    regions = boxes.as_boxes([0, 0, size[0] * share, size[1]])
    return Result(found, str(path), size, Coverage(3, regions, share))


def saved(path, *results):
    with ResultsFile(path) as file:
        for result in results:
            file.write(result)
    return path


def contents(page):
    text = page.read_text()
    job = json.loads(re.search(r'type="application/json">(.*?)</script>', text)[1])
    encoded = re.findall(r'<script type="text/plain">(.*?)</script>', text)
    return job, [Image.open(io.BytesIO(base64.b64decode(each))) for each in encoded]


@pytest.mark.parametrize("suffix", [".jsonl", ".json", ".csv"])
def test_every_format_reads_back_with_its_keys(tmp_path, suffix):
    first = searched(tmp_path / "a.png", ("=1+1", 0.9, BOX), share=0.5)
    first.camera = CameraPosition(46.5, -91.25, None)
    results = first, searched(tmp_path / "b.png")
    expected = [to_record(result) for result in results]
    for record in expected if suffix == ".csv" else []:
        del record["looks"], record["ms"], record["regions"]
    records = read_records(saved(tmp_path / f"found{suffix}", *results))
    assert json.loads(json.dumps(records)) == expected
    job, _ = contents(report(tmp_path / f"found{suffix}", tmp_path / "page.html"))
    assert list(job["figures"].values()) == ["2", "1", "25%", "unknown"]


def test_frames_stay_apart_and_a_revision_replaces_its_frame(tmp_path):
    rows = ["image,label,score,x1,y1,x2,y2,frame,time", "v.mp4,a,1,0,0,1,1,0,0", "v.mp4,,,,,,,5,.2"]
    (tmp_path / "a.csv").write_text("\n".join(rows))
    first, second = read_records(tmp_path / "a.csv")
    assert (first["frame"], second["frame"], second["time"], second["detections"]) == (
        0,
        5,
        0.2,
        [],
    )
    revised = first | {"detections": [], "revised": True}
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, [first, second, revised])))
    assert read_records(tmp_path / "a.jsonl") == [revised, second]


def test_a_window_shows_its_find_at_full_size(tmp_path):
    result = searched(tmp_path / "a.png", ("boat", 0.9, BOX))
    job, pictures = contents(report([result], tmp_path / "page.html"))
    (window,) = job["images"][0]["windows"]
    shown = pictures[window["picture"]].convert("L").point(lambda value: value > 127).getbbox()
    assert np.add(shown, window["box"][:2] * 2).tolist() == list(BOX)


@pytest.mark.parametrize("size", [(1, 1), (30000, 12), (3000, 2000), (100_000, 100_000)])
def test_every_crop_lies_in_a_window_of_bounded_size(size):
    random = np.random.default_rng(0)
    found = boxes.around(random.uniform(0, size, (500, 2)), random.uniform(0, 9, (500, 2)) ** 3)
    crops = cutting.crops_of(np.clip(found, 0, size * 2), size)
    windows, holders = cutting.windows_of(crops, size, 640)
    assert (boxes.clearance(crops, boxes.as_boxes(windows)[holders]) >= 0).all()
    assert (boxes.clearance(boxes.as_boxes(windows), np.array([0, 0, *size])) >= 0).all()
    sides = boxes.sides(boxes.as_boxes(windows))
    assert 1 <= sides.min() <= sides.max() <= 1400
    assert len(windows) < 250 or size[1] == 100_000  # neighbours share


@pytest.mark.parametrize("counts", [[1] * 30 + [0] * 2970, [4] * 2500 + [0] * 500, [10_000]])
def test_large_jobs_keep_to_the_budget(counts):
    allowance = cutting.Allowance.of(counts)
    overviews = sum((allowance.with_finds if count else allowance.empty) ** 2 for count in counts)
    assert overviews + sum(counts) * allowance.window**2 <= 260e6


def test_each_image_is_decoded_once(tmp_path, monkeypatch):
    finds = [("boat", 0.9, (x, 10, x + 9, 19)) for x in (10, 1100)]
    results = [searched(tmp_path / f"{number}.png", *finds) for number in range(3)]
    decoded, upright = [], photo._upright
    monkeypatch.setattr(photo, "_upright", lambda image: decoded.append(1) or upright(image))
    report([*results, results[0]], tmp_path / "page.html")
    assert len(decoded) == 3


def test_the_page_tells_neither_the_place_nor_the_folders(tmp_path):
    result = searched(tmp_path / "photos" / "a.jpg", ("boat", 0.9, BOX))
    Image.new("RGB", SIZE).save(result.image, exif=Image.Exif().tobytes(), xmp=b"<secret/>")
    result.camera = CameraPosition(46.123456, -91.25, 3)
    lost = to_record(result) | {"image": str(tmp_path / "lost.jpg")}
    page = report([result, lost], tmp_path / "page.html")
    assert not re.search(f"46.123456|latitude|{tmp_path.name}", page.read_text())
    assert not any({"exif", "xmp"} & set(picture.info) for picture in contents(page)[1])


def test_the_skipped_area_and_the_misses_are_stated(tmp_path):
    finds = [("boat", 0.9, (x, 10, x + 9, 19)) for x in range(0, 900, 50)]
    record = to_record(searched(tmp_path / "a.png", *finds, share=0.25))
    recall = {"estimate": 0.9, "lower": 0.76}
    job, _ = contents(report([record | {"recall": recall}], tmp_path / "page.html"))
    assert list(job["figures"].values()) == ["1", "18", "75%", "2, at most 6"]
    assert "Estimated recall 0.90" in job["summary"]
    bare = {key: record[key] for key in ("image", "detections")}
    job, _ = contents(report([bare], tmp_path / "page.html"))
    assert list(job["figures"].values())[2:] == ["unknown", "unknown"]


def test_lost_and_changed_images_are_named_and_the_rest_goes_on(tmp_path):
    names = "kept.png", "lost.png", "resized.png", "touched.png"
    results = [searched(tmp_path / name, ("boat", 0.9, BOX)) for name in names]
    (tmp_path / "lost.png").unlink()
    Image.new("RGB", (60, 40)).save(tmp_path / "resized.png")
    path = saved(tmp_path / "found.jsonl", *results)
    os.utime(tmp_path / "touched.png", (0, path.stat().st_mtime + 60))
    (tmp_path / "page.html").write_text("earlier")
    done = command("report", path, "--out", tmp_path / "page.html")
    assert done.returncode == 1
    assert all(name in done.stderr for name in names[1:])
    job, _ = contents(tmp_path / "page.html")
    assert [image["name"] for image in job["images"]] == ["kept.png", "touched.png"]
    assert [line.partition(":")[0] for line in job["problems"]] == list(names[1:])
    assert (tmp_path / "page.1.html").read_text() == "earlier"


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.geojson", "{}", "GeoJSON cannot"),
        ("a.jsonl", "", "no images"),
        ("a.jsonl", '{"image": "a.jpg", "detections": []}\n{', "line 2"),
        ("a.jsonl", '{"image": null, "detections": []}', "no file name"),
        ("a.jsonl", '{"image": "nowhere.jpg", "detections": []}', "no image can be.*nowhere.jpg"),
        ("a.json", "[]", "does not name its images"),
        ("a.csv", "image,label,score,x1,y1,x2,y2\na.jpg,boat,1,5,5,1,1", "inverted"),
    ],
)
def test_bad_results_are_refused_and_leave_the_page_alone(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    (tmp_path / "page.html").write_text("earlier")
    with pytest.raises(ZoomscoutError, match=message):
        report(tmp_path / name, tmp_path / "page.html")
    assert {path.name for path in tmp_path.iterdir()} == {name, "page.html"}
    assert (tmp_path / "page.html").read_text() == "earlier"


def test_the_results_cannot_be_the_page(tmp_path):
    assert_one_line(command("report", tmp_path / "a.jsonl", "--out", tmp_path / "a.jsonl"), ".html")
