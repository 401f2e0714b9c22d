"""The CUB and UEC readers, and the KDRP pipeline on birds."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import zoomscout
from tests.helpers import TINY, assert_one_line, command
from zoomscout import ZoomscoutError, read_dataset
from zoomscout.training import run
from zoomscout.training.labels import folds_of, gather

TWINS = (13882, 14577), (13992, 14651), (14368, 14588), (14372, 14592), (14499, 14575)
CLASSES = ["Cardinal", "Indigo Bunting"]


def birds(data, split, step):
    dataset = read_dataset(data / "cub200", split)
    samples = [each for each in dataset.samples if each.labels[0].name in CLASSES]
    return replace(dataset, samples=samples[::step], classes=CLASSES)


@pytest.fixture(scope="module")
def kdrp(data, tmp_path_factory):
    out = tmp_path_factory.mktemp("kdrp")
    return zoomscout.train(birds(data, "train", 1), out, **TINY, proposer="kdrp", top=1, steps=200)


def test_cub(data, tmp_path):
    train, test = read_dataset(data / "cub200", "train"), read_dataset(data / "cub200")
    assert (len(train.samples), len(test.samples), len(test.classes)) == (240, 235, 8)
    (first,) = test.samples[0].labels
    assert (first.name, first.box) == ("Black footed Albatross", (60, 27, 385, 331))
    assert len(gather(data / "cub200", None, [], 0).training) == 240

    for name in "images.txt", "bounding_boxes.txt", "train_test_split.txt":
        shutil.copyfile(data / "cub200" / name, tmp_path / name)
    assert read_dataset(tmp_path).classes == test.classes
    (tmp_path / "bounding_boxes.txt").write_text("1 60 27 325 304")
    with pytest.raises(ZoomscoutError, match=r"images\.txt, line 2"):
        read_dataset(tmp_path)


def test_no_uec_photo_is_on_both_sides_of_a_split_or_a_fold(data):
    train, test, whole = (read_dataset(data / "uecfood100", x) for x in ("train", None, "all"))
    assert len(train.samples) + len(test.samples) == len(whole.samples) == 150
    assert 20 < len(test.samples) < 50
    held = gather(data / "uecfood100", "all", [], 100).validation
    folds = dict(zip((x.path.stem for x in whole.samples), folds_of(whole.samples, 5), strict=True))
    for twins in (set(map(str, pair)) for pair in TWINS):
        for side in test.samples, held:
            assert len(twins & {each.path.stem for each in side}) in (0, 2)
        assert len({folds[name] for name in twins}) == 1


def test_a_resized_copy_shares_its_fold_and_files_of_one_length_do_not(data, tmp_path):
    samples = birds(data, "train", 10).samples
    for number, sample in enumerate(samples):
        Image.open(sample.path).resize((200, 150)).save(tmp_path / f"{number}.bmp")
    Image.open(samples[1].path).reduce(2).save(tmp_path / "copy.jpg", quality=60)
    files = [replace(samples[0], path=path) for path in sorted(tmp_path.iterdir())]
    assert folds_of(files, 6) == [0, 1, 2, 3, 4, 5, 1]


def test_a_results_file_scores_as_its_model_does(data, tmp_path):
    sample = read_dataset(data / "cub200").samples[0]
    row = {"label": sample.labels[0].name, "score": 0.1, "box": sample.labels[0].box}
    (tmp_path / "a.jsonl").write_text(json.dumps({"image": str(sample.path), "detections": [row]}))
    done = command(
        "eval", data / "cub200", "--results", tmp_path / "a.jsonl", "--metric=accuracy", "--json"
    )
    assert [json.loads(done.stdout)[name] for name in ("TP", "FP", "FN")] == [1, 0, 234]


def test_a_kdrp_model_names_one_bird_in_unseen_photos(data, kdrp):
    options = "--classes", ",".join(CLASSES), "--metric", "accuracy", "--json"
    done = command("eval", data / "cub200", "--model", kdrp, *options, "--device", "torch-cpu")
    figures = json.loads(done.stdout)
    assert figures["top"] == 1 and figures["TP"] / figures["objects"] > 0.7

    finder, photo = (
        zoomscout.Finder(kdrp, device="torch-cpu"),
        birds(data, "test", 1).samples[0].path,
    )
    pair = np.tile(Image.open(photo), (1, 2, 1))
    assert len(finder(pair)) == 1 < len(zoomscout.detect(pair, kdrp, floor=0, device="torch-cpu"))
    (other,) = set(CLASSES) - set(finder(photo).labels)
    assert not zoomscout.detect(photo, kdrp, classes=other, device="torch-cpu")
    assert finder(np.zeros((3000, 4000, 3), np.uint8)).coverage.looks == 1


def test_a_budget_sets_the_count_or_is_refused(data, kdrp):
    arguments = "detect", birds(data, "test", 1).samples[0].path, "--model", kdrp, "--budget"
    done = command(*arguments, "300ms", "--device", "torch-cpu")
    assert "The budget allows" in done.stderr and len(json.loads(done.stdout)["detections"]) == 1
    assert_one_line(command(*arguments, "1ms", "--device", "torch-cpu"), "cannot be met")


def test_the_threshold_is_cross_validated_stored_and_used(data, tmp_path, monkeypatch):
    monkeypatch.setattr(run, "CHECKPOINT_SECONDS", 0.5)
    phases, dataset = [], birds(data, "train", 3)

    def stop_once_in_fold_3(phase, done):
        phases.append(phase)
        if phases.count("Fold 3 of 5") == 1:
            phases.append(phase)
            raise KeyboardInterrupt

    settings = TINY | {"proposer": "kdrp", "steps": 30, "count": 300}
    with pytest.raises(KeyboardInterrupt):
        zoomscout.train(dataset, tmp_path, on_progress=stop_once_in_fold_3, **settings)
    zoomscout.train(dataset, tmp_path, on_progress=stop_once_in_fold_3, **settings)
    assert phases.count("Fold 1 of 5") == phases.count("Fold 5 of 5") == 30
    stored = json.loads((tmp_path / "zoomscout.json").read_text())["inference"]["min_score"]
    assert 0.01 <= stored <= 0.99
    assert zoomscout.Finder(tmp_path, device="torch-cpu").floor == stored


def test_the_papers_experiment(data, kdrp, tmp_path):
    models = [str(kdrp), f"{kdrp}@count=2"]
    figures = zoomscout.compare(
        birds(data, "test", 4), tmp_path, models=models, metric="accuracy", device="torch-cpu"
    )
    many, few = figures.values()
    assert list(many.accuracy_by_count) == [10, 30, 100, 250, 500, 1000, 2250]
    assert many.accuracy_by_count[2250] == many.accuracy > few.accuracy
    assert few.accuracy_test.mean == pytest.approx(many.accuracy_per_image - few.accuracy_per_image)
    assert many.accuracy_test is None and 0 <= few.time_test.p <= 1
    assert "accuracy-by-count.png" in (tmp_path / "report.md").read_text()


@pytest.mark.parametrize("backbone", ["dinov2", "resnet18"])
def test_the_whole_photo_names_its_one_subject(data, tmp_path, backbone):
    """Too few steps for the head to learn a class, so the names come from the summary."""
    training, test = (zoomscout.read_dataset(data / "cub200", x) for x in ("train", "test"))
    settings = {"backbone": backbone, "side": 168, "steps": 2, "count": 20, "holdout": 0}
    few = replace(training, samples=training.samples[::5])
    zoomscout.train(few, tmp_path, proposer="kdrp", top=1, device="torch-cpu", **settings)
    finder = zoomscout.Finder(tmp_path, device="torch-cpu")
    right = [finder(x.path).labels.tolist() == [x.labels[0].name] for x in test.samples[::8]]
    assert np.mean(right) >= 0.6
