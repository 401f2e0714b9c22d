"""Teaching a scout, searching by it, and `auto` teaching itself."""

import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy
from PIL import Image

import zoomscout
from tests.helpers import assert_boxes, assert_one_line, bright, command, scattered, scene
from tests.media import write_raster, write_video
from zoomscout import Detections, Detector, Evidence, Finder, Optics, ZoomscoutError, boxes
from zoomscout.auto.scout import KEY, load_scout, read_scout
from zoomscout.datasets.dataset import Label, Sample
from zoomscout.training.scout import apprentice
from zoomscout.training.scout.calibration import School
from zoomscout.writers.records import detections_of

SIZE = 2400, 1600
SHAPES = Detector(bright, Optics(flexible=True), ("shape", "other"), name="shapes", digest="1")


def squares(seed, count=6):
    places = scattered(np.random.default_rng(seed), SIZE, count)
    return scene(SIZE, places), places


def saved(folder, images):
    folder.mkdir(exist_ok=True)
    for number, image in enumerate(images):
        Image.fromarray(image).save(folder / f"{number}.png", compress_level=1)
    return folder


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("footage"), (squares(n)[0] for n in range(15)))


@pytest.fixture(scope="module")
def teaching(footage, tmp_path_factory):
    out = tmp_path_factory.mktemp("scout") / "scout.safetensors"
    return zoomscout.teach(footage, out, SHAPES, classes="shape", steps=40)


def test_a_scout_skips_from_the_first_image_and_finds_everything(teaching):
    finder = Finder(SHAPES, scout=teaching.path)
    for seed in range(100, 104):
        image, places = squares(seed)
        assert_boxes(found := finder(image), places, tolerance=1.5)
        assert found.coverage.share < 0.3
    assert finder.summary.recall.lower >= 0.9


def test_teaching_states_its_figures_and_leaves_the_images_alone(teaching, footage):
    assert (teaching.images, teaching.recall.lower >= 0.9) == (15, True)
    assert len(list(footage.iterdir())) == 15
    # This detector costs nothing, so nothing can speed it up.
    assert "does not help" in str(replace(teaching, tiles_seconds=teaching.scout_seconds))
    dear = replace(teaching, tiles_seconds=2.5, scout_seconds=0.5, seconds=101)
    assert "5.0 times" in str(dear) and "after 51 images" in str(dear)


def test_the_audit_goes_on_under_a_scout(teaching):
    crops = []
    watched = replace(SHAPES, predict=lambda given: crops.extend(given) or bright(given))
    finder = Finder(watched, scout=teaching.path, zoom="scout")
    results = [finder(squares(seed, 2)[0]) for seed in range(12)]
    assert all(result.coverage.share < 1 for result in results)
    assert sum(min(crop.shape[:2]) > 700 for crop in crops) >= 0.02 * 12 * 12


def test_a_stored_miss_is_no_fresh_one(teaching):
    scout = load_scout(teaching.path, SHAPES, "cpu")
    trials = *scout.card.trials, replace(scout.card.trials[0], reach=None)
    evidence = replace(scout, card=replace(scout.card, trials=trials)).evidence_for([], 0.5)
    assert evidence.is_clean(0)
    assert evidence.estimate(0) == Evidence(trials).estimate(0)


def test_a_crowded_first_image_is_audited_harder(teaching):
    def tiles_seen(count):
        found = Finder(SHAPES, scout=teaching.path)(squares(7, count)[0])
        return (boxes.sides(found.coverage.regions).min(1) > 600).sum()

    assert (tiles_seen(3), tiles_seen(14)) == (1, 2)


def test_fog_is_searched_whole_at_once(teaching):
    finder, (image, places) = Finder(SHAPES, scout=teaching.path), squares(200)
    assert finder(image).coverage.share < 1
    found = finder((image * 0.3 + 100).astype(np.uint8))
    assert found.coverage.share == 1
    assert_boxes(found, places, tolerance=1.5)


def test_a_blind_scout_is_noticed_and_the_earlier_files_are_searched_again(teaching, tmp_path):
    weights = read_scout(teaching.path)[1]
    weights["out.bias"] = weights["out.bias"] - np.float32([30, 0, 0])
    with safetensors.safe_open(teaching.path, "numpy") as file:
        safetensors.numpy.save_file(weights, tmp_path / "blind.safetensors", file.metadata())
    close_only = replace(SHAPES, predict=lambda crops: bright(crops, smallest=20))
    finder = Finder(close_only, scout=tmp_path / "blind.safetensors")
    paths = sorted(saved(tmp_path / "new", (squares(300 + n)[0] for n in range(6))).iterdir())
    latest = {result.image: result for result in finder.stream(paths)}
    assert [len(result) for result in latest.values()] == [6] * 6


def test_weaker_objects_than_it_was_tried_on_must_earn_skipping_anew(teaching):
    assert Finder(SHAPES, scout=teaching.path, min_score=0.3)(squares(0)[0]).coverage.share == 1


def test_a_scouts_evidence_does_not_vouch_for_hints(teaching):
    evidence = Evidence.from_json(Finder(SHAPES, scout=teaching.path).evidence.to_json())
    assert len(evidence) >= 22
    assert Finder(SHAPES, evidence=evidence)(squares(0)[0]).coverage.share == 1


def test_evidence_of_format_1_opens():
    (trial,) = Evidence.from_json('{"format": 1, "trials": [["a", [1, 2, 3, 4], 0, [5]]]}').trials
    assert (trial.box, trial.reach, trial.cue) == ((1, 2, 3, 4), 0, "hints")


@pytest.mark.parametrize(
    ("model", "options", "words"),
    [
        (SHAPES, {"classes": "other"}, "taught to find shape, not other"),
        (replace(SHAPES, digest="2"), {}, "taught by other weights"),
        (bright, {}, "taught by shapes.*is bright"),
        (SHAPES, {"zoom": "tiles"}, "uses no scout"),
    ],
)
def test_a_scout_for_something_else_is_refused(teaching, model, options, words):
    with pytest.raises(ZoomscoutError, match=words):
        Finder(model, scout=teaching.path, **options)


def test_a_damaged_newer_or_missing_scout_gets_one_line(teaching, footage, tmp_path):
    (tmp_path / "cut").write_bytes(teaching.path.read_bytes()[:100_000])
    safetensors.numpy.save_file({"a": np.zeros(1)}, tmp_path / "weights")
    safetensors.numpy.save_file({}, tmp_path / "newer", {KEY: '{"format": 99}'})
    causes = {"cut": "cut short", "weights": "not a scout", "newer": "upgrade", "none": "no such"}
    for name, cause in causes.items():
        assert_one_line(command("detect", footage, "--scout", tmp_path / name), cause)
    with pytest.raises(ZoomscoutError, match="needs a scout"):
        Finder(bright, zoom="scout")


@pytest.mark.parametrize(
    ("images", "words"),
    [
        ([squares(0)[0]] * 3, "4 images or more"),
        ([scene((300, 200), [(10, 10, 30, 30)])] * 5, "large enough"),
        ([scene(SIZE, [])] * 5, "hold 0 different objects"),
        ([squares(0)[0]] * 8, "hold 6 different objects"),
    ],
)
def test_too_little_to_learn_from_gives_no_scout(tmp_path, images, words):
    with pytest.raises(ZoomscoutError, match=words):
        zoomscout.teach(saved(tmp_path / "few", images), tmp_path / "a.safetensors", bright)
    assert [path.name for path in tmp_path.iterdir()] == ["few"]


def test_an_existing_file_is_never_replaced(teaching, footage):
    with pytest.raises(ZoomscoutError, match="new file"):
        zoomscout.teach(footage, teaching.path, SHAPES)


def test_an_interrupted_teaching_keeps_its_tiling(footage, tmp_path):
    looks = []
    counted = replace(SHAPES, predict=lambda crops: looks.append(1) or bright(crops), digest="3")

    def looks_until(phase, share):
        def stop(now, done):
            if now == phase and done >= share:
                raise KeyboardInterrupt

        looks.clear()
        with pytest.raises(KeyboardInterrupt):
            zoomscout.teach(footage, tmp_path / "a.safetensors", counted, on_progress=stop)
        return len(looks)

    assert looks_until("Tiling", 0.3) > 0
    assert looks_until("Tiling", 0.3) == 0
    assert looks_until("Tiling", 0.5) > 0


def test_labels_take_the_place_of_tiling(footage, tmp_path):
    folder = shutil.copytree(footage, tmp_path / "set")
    labels = [
        (n, boxes.to_xywh(np.array(box)).tolist()) for n in range(15) for box in squares(n)[1]
    ]
    document = {
        "images": [{"id": n, "file_name": f"{n}.png"} for n in range(15)],
        "annotations": [{"image_id": n, "category_id": 1, "bbox": box} for n, box in labels],
        "categories": [{"id": 1, "name": "Shape"}],
    }
    (folder / "annotations.json").write_text(json.dumps(document))
    phases = set()
    taught = zoomscout.teach(
        folder,
        tmp_path / "a.safetensors",
        SHAPES,
        steps=30,
        device="torch-cpu",
        on_progress=lambda phase, _: phases.add(phase),
    )
    assert "Tiling" not in phases
    image, places = squares(400)
    found = Finder(SHAPES, scout=taught.path, device="torch-cpu")(image)
    assert_boxes(found, places, tolerance=1.5)
    assert found.coverage.share < 1


def test_auto_teaches_itself_only_on_a_job_that_repays_it(monkeypatch):
    monkeypatch.setattr(apprentice, "STEPS", 40)
    optics = Optics(flexible=True, effort=600)
    close_only = Detector(lambda crops: bright(crops, smallest=20), optics)  # hints are blind
    images = [squares(seed)[0] for seed in range(26)]
    short, unasked, long = (Finder(close_only, teach=teach) for teach in (True, False, True))
    assert all(result.coverage.share == 1 for result in short.stream(images[:14]))
    assert all(result.coverage.share == 1 for result in unasked.stream(images))
    results = list(long.stream(images))
    assert [len(result) for result in results] == [6] * 26
    assert all(result.coverage.share < 0.4 for result in results[-10:])
    assert (short.scout, unasked.scout, bool(long.scout)) == (None, None, True)


def test_the_commands_on_a_real_camera(data, tmp_path):
    scout = tmp_path / "boats.safetensors"
    options = "--classes", "boat", "--no-labels", "--images", 14, "--steps", 100, "--recall", 0.8
    done = command("teach", data / "boats/train", "--out", scout, *options)
    assert re.search(r"Recall on \d+ .*paid for itself after \d+ images", done.stderr), done.stderr

    others = zoomscout.read_dataset(data / "boats/train")
    others = replace(others, samples=sorted(others.samples, key=lambda x: x.path)[5::14])
    paths = [sample.path for sample in others.samples]
    done = command("detect", *paths, "--scout", scout, "--recall", 0.8)
    records = [json.loads(line) for line in done.stdout.splitlines()]
    assert np.median([record["looked_at"] for record in records]) < 0.9
    found = [detections_of(record) for record in records]
    assert zoomscout.evaluate(others, found, "voc", iou=0.3)["recall"] >= 0.7


@pytest.mark.parametrize("kind", ["raster", "video"])
def test_one_raster_or_video_is_enough_to_teach_on(tmp_path, kind):
    images = [squares(seed, 16)[0] for seed in range(6)]
    if kind == "video":
        path = write_video(tmp_path / "a.mp4", images)
    else:
        strip = np.hstack(images).clip(min=9)[None, ..., 0]
        path = write_raster(tmp_path / "a.tif", strip.shape[:0:-1], fill=strip)
    taught = zoomscout.teach(path, tmp_path / "a.safetensors", SHAPES, steps=20, device="torch-cpu")
    assert (taught.images, taught.recall.lower >= 0.9) == (6, True)


def test_a_scout_that_has_failed_is_not_trusted_again_on_its_stored_trials(teaching):
    stored = Finder(SHAPES, scout=teaching.path).evidence.trials
    misses = Evidence(tuple(replace(trial, reach=None) for trial in stored[:2]))
    assert Finder(SHAPES, scout=teaching.path, evidence=misses)(squares(0)[0]).coverage.share == 1


def low(crops):
    """Places boxes 5 pixels too low on a sheet."""
    results = bright(crops)
    for crop, found in zip(crops, results, strict=True):
        found.boxes[:, 1::2] += 5 * (crop.shape[1] == 576)
    return results


def test_a_scout_puts_right_the_detectors_offset_on_sheets(teaching, tmp_path):
    scout = load_scout(teaching.path, SHAPES, "cpu")
    replace(scout, card=replace(scout.card, offset=(0, 5))).save(tmp_path / "scout")
    image, places = squares(500)
    assert_boxes(Finder(replace(SHAPES, predict=low), scout=tmp_path / "scout")(image), places, 1.2)


def test_calibration_finds_out_what_the_detector_makes_of_sheets(teaching, footage):
    def calibrated(predict):
        school = School(replace(SHAPES, predict=predict), ["shape"], 0.5, 0.95, "cpu")
        return school.calibrated(load_scout(teaching.path, SHAPES, "cpu"), lessons).card

    def careless(crops):
        pairs = zip(crops, bright(crops), strict=True)
        return [found[: 0 if crop.shape[1] == 576 else None] for crop, found in pairs]

    labels = [[Label("shape", box) for box in squares(n)[1]] for n in range(5)]
    samples = [Sample(footage / f"{n}.png", own, size=SIZE) for n, own in enumerate(labels)]
    lessons = School(SHAPES, [], 0.5, 0.95, "cpu").labelled(samples)
    assert (calibrated(bright).packed, calibrated(careless).packed) == (True, False)
    assert calibrated(low).offset == pytest.approx((0, 5), abs=0.6)
    with pytest.raises(ZoomscoutError, match="finds only 0%"):
        calibrated(lambda crops: [Detections() for _ in crops])
