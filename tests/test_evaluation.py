import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import zoomscout
from benchmarks.coco_reference import coco_scorer
from tests.helpers import assert_one_line, command
from tests.test_datasets import coco, put
from zoomscout import Detections, ZoomscoutError, evaluate
from zoomscout.comparing import observe
from zoomscout.datasets.dataset import Dataset, Label, Sample
from zoomscout.evaluation.comparison import Observation, analyse
from zoomscout.evaluation.predictions import read_predictions


@pytest.fixture
def oracles(data):
    return data / "metric-oracles"


def scored(*arguments):
    done = command("eval", *arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def as_voc(oracles, oracle, folder):
    """Rewrite an oracle's text files as VOC labels and a results file."""

    def rows(path):
        for name, *numbers in map(
            str.split, path.read_text().splitlines() if path.exists() else []
        ):
            *score, x1, y1, x2, y2 = map(float, numbers)
            far = (x1 + x2, y1 + y2) if oracle["format"].endswith("height") else (x2, y2)
            yield name, score, (x1, y1, *far)

    lines = []
    for path in sorted((oracles / oracle["ground_truth"]).glob("*.txt")):
        objects = "".join(
            f"<object><name>{name}</name><bndbox><xmin>{x1}</xmin><ymin>{y1}</ymin>"
            f"<xmax>{x2}</xmax><ymax>{y2}</ymax></bndbox></object>"
            for name, _, (x1, y1, x2, y2) in rows(path)
        )
        put(folder / f"{path.stem}.xml", f"<annotation>{objects}</annotation>")
        found = [
            {"label": name, "score": score, "box": [x1 - 1, y1 - 1, x2, y2]}
            for name, (score,), (x1, y1, x2, y2) in rows(oracles / oracle["detections"] / path.name)
        ]
        lines.append(json.dumps({"image": f"{path.stem}.jpg", "detections": found}))
    results = put(folder / "found.jsonl", "\n".join(lines))
    return folder, "--results", results, "--iou", oracle["iou_threshold"], "--metric"


def test_the_coco_oracle(oracles):
    oracle = json.loads((oracles / "expected.json").read_text())["coco-fakebbox100"]
    figures = scored(oracles / oracle["ground_truth"], "--results", oracles / oracle["detections"])
    assert {name: figures[name] for name in oracle["published"]} == pytest.approx(
        oracle["recomputed"], abs=1e-9
    )


def test_the_padilla_oracle(oracles, tmp_path):
    oracle = json.loads((oracles / "expected.json").read_text())["padilla"]
    arguments = as_voc(oracles, oracle, tmp_path)
    assert scored(*arguments, "voc")["AP"] == pytest.approx(oracle["recomputed"]["ap_all_point"])
    assert scored(*arguments, "voc07")["AP"] == pytest.approx(oracle["recomputed"]["ap_11_point"])


def test_the_cartucho_oracle(oracles, tmp_path):
    oracle = json.loads((oracles / "expected.json").read_text())["cartucho"]
    figures = scored(*as_voc(oracles, oracle, tmp_path), "voc")
    assert figures["AP"] == pytest.approx(oracle["recomputed"]["map"])
    published = oracle["published"]["ap_per_class"]
    assert figures["per_class"] == pytest.approx(published, abs=oracle["tolerance"])


# On a coarse grid, so that overlaps and scores tie, and areas fall on the limits of the sizes.
coarse_box = st.builds(
    lambda x, y, w, h: (16 * x, 16 * y, 16 * (x + w), 16 * (y + h)),
    *[st.integers(0, 1)] * 2,
    *[st.sampled_from([1, 2, 3, 5, 6, 7])] * 2,
)
any_name, seldom = st.sampled_from("aab"), st.sampled_from([False, False, False, True])
any_label = st.builds(Label, any_name, coarse_box, seldom, seldom, st.sampled_from([None, 900.0]))
any_find = st.tuples(coarse_box, st.sampled_from([0.3, 0.6, 0.9]), any_name)


@given(st.lists(st.tuples(st.lists(any_label), st.lists(any_find, max_size=30)), max_size=4))
def test_coco_figures_equal_those_of_pycocotools(images):
    images = [([Label("a", (0, 0, 32, 32))], []), *images]
    samples = [Sample(Path("a"), labels) for labels, _ in images]
    results = [Detections(*zip(*rows, strict=True)) for _, rows in images]
    figures = evaluate(Dataset(samples, ["a", "b"]), results)
    ours = [-1 if value is None else value for value in list(figures.values())[1:13]]
    reference = coco_scorer(samples, results, ["a", "b"], 100)
    reference.summarize()
    assert np.allclose(ours, reference.stats, rtol=0, atol=1e-9)


def test_annotation_id_0(tmp_path):
    found = [{"image_id": 7, "category_id": 0, "bbox": [10, 20, 20, 20], "score": 0.9}]
    results = put(tmp_path / "found.json", json.dumps(found))
    assert scored(put(tmp_path / "a.json", coco()), "--results", results)["AP"] == pytest.approx(1)
    table = command("eval", tmp_path, "--results", results).stdout
    assert "up to 100 boxes a class and image" in table


@pytest.mark.parametrize("metric", ["coco", "voc", "voc07"])
def test_300_objects_all_found(metric):
    squares = [(20 * n, 0, 20 * n + 10, 10) for n in range(300)]
    dataset = Dataset([Sample(Path("a"), [Label("a", box) for box in squares])], ["a"])
    figures = evaluate(dataset, [Detections(squares, [0.9] * 300, ["a"] * 300)], metric)
    assert (figures["AP"], figures["precision"], figures["recall"]) == pytest.approx((1, 1, 1))
    assert figures.get("max_detections") == (300 if metric == "coco" else None)


@pytest.mark.parametrize("metric", ["coco", "voc"])
def test_difficult_and_crowd_labels_count_neither_way(metric):
    labels = [
        Label("sofa", (0, 0, 10, 10)),
        Label("sofa", (20, 0, 30, 10), difficult=True),
        Label("sofa", (40, 0, 50, 10), difficult=True),
        Label("sofa", (100, 0, 200, 100), crowd=True),
    ]
    shapes = [(20, 0, 30, 10), (110, 0, 120, 10), (130, 0, 140, 10), (0, 0, 10, 10), (0, 0, 10, 10)]
    found = Detections(shapes, [0.9, 0.9, 0.9, 0.8, 0.7], ["couch"] * 5)
    figures = evaluate(Dataset([Sample(Path("a"), labels)], ["sofa"]), [found], metric)
    assert (figures["AP"], figures["precision"], figures["recall"]) == pytest.approx((1, 0.5, 1))


def test_a_comparison_keeps_what_proposals_cover_and_not_the_proposals(tmp_path):
    samples = [Sample(put(tmp_path / "a.png", (64, 64)), [Label("a", (10, 10, 20, 20))])]
    proposals = np.array([[40.0, 40, 50, 50], [10, 10, 20, 20], [10, 10, 20, 20]])
    contenders = {"mine": lambda photo: Observation(1.0, proposals=proposals)}
    dataset, seen = observe(Dataset(samples, ["a"]), contenders, lambda *_: None, count=2)
    assert seen["mine"][0].proposals is None
    figures = analyse(dataset, seen, "voc", 2)["mine"]
    assert (figures.proposals, figures.recall_by_count) == (3, {1: 0, 2: 1})


def test_a_result_that_fits_two_images_is_refused(tmp_path):
    dataset = Dataset([Sample(Path("x/a.jpg")), Sample(Path("y/a.jpg"))], [])
    path = put(tmp_path / "found.jsonl", '{"image": "a.jpg", "detections": []}')
    with pytest.raises(ZoomscoutError, match="several labelled images"):
        read_predictions(path, dataset)


def test_results_of_another_set_are_refused(data, tmp_path):
    path = put(tmp_path / "found.jsonl", '{"image": "a.jpg", "detections": []}')
    assert_one_line(command("eval", data / "boats", "--results", path), "none of its images")


def test_a_model_is_scored_on_voc_under_voc_names(data, tmp_path):
    voc, classes = data / "voc2007", {"aeroplane", "sofa", "cat"}
    for name in "Annotations", "JPEGImages":
        (tmp_path / name).symlink_to(voc / name)
    samples = zoomscout.read_dataset(voc, "test").samples
    chosen = [x.path.stem for x in samples if classes & {label.name for label in x.labels}]
    (tmp_path / "ImageSets/Main").mkdir(parents=True)
    (tmp_path / "ImageSets/Main/test.txt").write_text("\n".join(chosen))
    figures = scored(tmp_path, "--metric", "voc07", "--classes", ",".join(classes))
    assert set(figures["per_class"]) == classes
    assert min(figures["per_class"].values()) > 0.6


def test_a_table_saved_again_is_read_or_its_fault_named(tmp_path):
    dataset = Dataset([Sample(Path("a.jpg"))], [])
    text = (
        "Image, Label, Score, X1, Y1, X2, Y2\r\n  \r\na.jpg, dog, 0.9, 1, 2, 3.5, 4\r\n,,,,,,\r\n"
    )
    (found,) = read_predictions(put(tmp_path / "a.csv", text), dataset)
    assert (found.labels.tolist(), found.boxes.tolist()) == (["dog"], [[1, 2, 3.5, 4]])
    for old, new, message in [(",", ";", "between commas"), ("dog", "", "without a label")]:
        with pytest.raises(ZoomscoutError, match=message):
            read_predictions(put(tmp_path / "a.csv", text.replace(old, new)), dataset)
