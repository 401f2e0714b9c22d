"""KDRP's keypoints and regions, its measure, and the choice of boxes."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import stats

import zoomscout
from tests.helpers import assert_one_line, bright, command, scene
from zoomscout import Detections, ZoomscoutError, boxes
from zoomscout.datasets.dataset import Label, Sample
from zoomscout.detectors import region_budget
from zoomscout.evaluation.accuracy import accuracy_of, tally
from zoomscout.evaluation.significance import paired, pooled_interval
from zoomscout.proposals.kdrp import KDRP, Density, draw_regions
from zoomscout.proposals.keypoints import METHODS, find_keypoints, grey_of


@pytest.fixture(scope="module")
def bird(data):
    return zoomscout.read_dataset(data / "cub200").samples[0].path


def left_half():
    """The method's worked example: two points in each cell of the left half."""
    cells = np.array([(x, y) for x in range(0, 80, 10) for y in range(0, 160, 10)], float)
    return Density([cells + 2, cells + 7], (160, 160))


def test_the_worked_example():
    density = left_half()
    assert (density.mean, density.deviation) == pytest.approx((0.01, 0.01))
    regions = np.array([(0, 0, 80, 160), (80, 0, 160, 160), (0, 0, 160, 160)])
    assert density.chance(regions) == pytest.approx([0.8413, 0.1587, 0.5], abs=1e-4)


@given(st.integers(0, 99), st.integers(17, 90), st.integers(17, 90))
def test_the_integral_image_counts_as_a_plain_loop_does(seed, width, height):
    points = np.random.default_rng(seed).integers(0, [2 * width, 2 * height], (80, 2)) / 2
    density = Density([points], (width, height))
    regions, chances = draw_regions(density, 20, seed)
    for region, chance in zip(regions, chances, strict=True):
        inside = ((region[:2] <= points) & (points < region[2:])).all(axis=1).sum()
        score = (inside / boxes.area(region) - density.mean) / density.deviation
        assert chance == pytest.approx(stats.norm.cdf(score))


def test_regions_are_kept_at_their_chance():
    regions, _ = draw_regions(left_half(), 50_000, 0)
    left, right = (regions[:, 2] <= 80).sum(), (regions[:, 0] >= 80).sum()
    assert left / right == pytest.approx(0.8413 / 0.1587, rel=0.15)
    assert (boxes.sides(regions).min(), boxes.sides(regions).max()) == (16, 160)


def test_the_likeliest_rejected_regions_fill_a_hopeless_draw():
    density = left_half()
    density.mean = 0.08  # six deviations above any region's
    regions, chances = draw_regions(density, 50, 0)
    assert len(regions) == 50 and (np.diff(chances) <= 0).all()
    assert boxes.centres(regions)[:, 0].max() < 80


def test_seeded_and_a_prefix_is_a_smaller_run(bird):
    many = zoomscout.propose(bird, "kdrp")
    assert len(many) == 2250 and set(many.coverage.keypoints) == {"shi-tomasi", "orb", "star"}
    assert np.array_equal(many.boxes[:7], zoomscout.propose(bird, "kdrp", 7).boxes)
    assert not np.array_equal(many.boxes, zoomscout.propose(bird, "kdrp@region_seed=1").boxes)
    assert (zoomscout.propose(bird, "random").scores == 0.5).all()


def test_variants_share_a_centre_and_count_toward_the_total(bird):
    plain = zoomscout.propose(bird, "kdrp", 41).boxes
    varied = zoomscout.propose(bird, "kdrp@variants=true", 203)
    assert len(varied) == 203 and np.allclose(varied.boxes[::5], plain)
    families, image = varied.boxes[:200].reshape(40, 5, 4), [0, 0, varied.width, varied.height]
    family = families[(boxes.clearance(families, np.array(image)) > 0).all(axis=(1, 2))][0]
    assert np.allclose(boxes.centres(family), boxes.centres(family[0]))
    assert boxes.area(family) / boxes.area(family[0]) == pytest.approx([1, 0.64, 1.5625, 1, 1])
    shapes = np.divide(*boxes.sides(family).T)
    assert shapes / shapes[0] == pytest.approx([1, 1, 1, 0.5, 2])


def test_all_eight_methods_find_points_of_their_own(bird):
    points = find_keypoints(grey_of(np.asarray(Image.open(bird))), METHODS)
    assert len({each.tobytes() for each in points.values() if len(each)}) == 8


@given(
    st.sampled_from([1, 2, 15, 16, 17, 40, 130, 3000]),
    st.integers(1, 130),
    st.booleans(),
    st.booleans(),
)
def test_any_image_gives_as_many_valid_regions_as_asked(long, short, upright, blank):
    size = (short, long) if upright else (long, short)
    noise = np.random.default_rng(0).integers(0, 1 if blank else 256, (*size[::-1], 3), np.uint8)
    found = KDRP(list(METHODS), variants=upright)(noise, 33)
    assert found.boxes.shape == (33, 4) and (boxes.area(found.boxes) > 0).all()
    assert (found.boxes >= 0).all() and (found.boxes <= size * 2).all()


def test_the_command_draws_keypoints_and_regions(bird, tmp_path):
    done = command("propose", bird, "--proposer", "kdrp", "--count", 2250, "--draw", tmp_path)
    assert len(json.loads(done.stdout)["detections"]) == 2250
    picture = np.asarray(Image.open(tmp_path / bird.name)).astype(int)
    for colour in (255, 0, 0), (0, 255, 0):
        assert (np.abs(picture - colour).max(axis=2) < 60).sum() > 20
    assert_one_line(command("propose", bird, "--proposer", "kdrp", "--count", 0), "from 1")
    assert_one_line(command("propose", bird, "--proposer", "kdrp@keypoints=surf"), "surf", "sift")


@pytest.mark.parametrize("proposer", ["kdrp", "selective"])
def test_an_opencv_without_contrib_is_named_with_the_cure(monkeypatch, proposer):
    monkeypatch.delattr(cv2, "xfeatures2d")
    monkeypatch.delattr(cv2, "ximgproc")
    with pytest.raises(ZoomscoutError, match=r"contrib modules.*reinstall"):
        zoomscout.propose(scene((64, 64), []), proposer)


def test_keypoint_methods_by_cross_validation(data):
    done = command("keypoints", data / "cub200", "--images", 10, "--count", 5)
    assert set(done.stdout.strip().split("+")) <= set(METHODS) and "folds chose" in done.stderr
    choice = zoomscout.choose_keypoints(data / "cub200", images=5)
    # Every set covers every bird, so the tie goes to the fastest single method.
    assert choice.recall == 1 and "+" not in choice.keypoints and len(choice.by_fold) == 5


def counts(labels, *found, cuts=(0.0,)):
    rows = Detections(*zip(*found, strict=True)) if found else Detections()
    return tally(Sample(Path(), labels), rows, np.array(cuts)).tolist()


def test_accuracy_counts():
    a, b = (0, 0, 100, 100), (20, 0, 120, 100)
    one = [Label("x", a)]
    assert counts(one, (a, 0.9, "y")) == counts(one, ((0, 0, 50, 100), 0.9, "x")) == [[0, 1, 1]]
    twice = (a, 0.9, "x"), (a, 0.6, "x")
    assert counts(one, *twice, cuts=(0.5, 0.7, 0.95)) == [[1, 1, 0], [1, 0, 0], [0, 0, 1]]
    # Unlike in VOC's matching, the second box may take the object that is still free.
    assert counts([*one, Label("x", b)], *twice) == [[2, 0, 0]]
    assert counts([Label("x", a, difficult=True)], *twice) == counts([]) == [[0, 0, 0]]
    assert accuracy_of(np.array([[0.0, 0, 0], [2, 1, 1]])).tolist() == [1, 0.5]


def test_paired_tests_agree_with_scipy():
    a, b = np.random.default_rng(0).normal([[0], [0.5]], size=(2, 30))
    ours, theirs = paired(a, b), stats.ttest_rel(a, b)
    assert (ours.p, ours.low, ours.high) == pytest.approx(
        (theirs.pvalue, *theirs.confidence_interval())
    )
    assert paired(a, b, "less").p == pytest.approx(theirs.pvalue / 2)
    assert paired(a, a).p == 1 and paired(a[:1], b[:1]) is None


def test_the_pooled_interval_holds_the_difference():
    first = np.tile([1.0, 0, 0], (400, 1))
    second = np.where(np.arange(400)[:, None] < 40, [0, 1, 1], first)
    low, high = pooled_interval(first, second)
    assert 0.12 < low < 1 - 360 / 440 < high < 0.24 and pooled_interval(second, second) == (0, 0)


def test_top_k_for_any_model_takes_boxes_of_any_score():
    def weak(crops):
        return [Detections(x.boxes, x.boxes[:, 0] / 1000, x.labels) for x in bright(crops)]

    image = scene((800, 600), [(x, 10, x + 20, 30) for x in (100, 200, 300)])
    assert len(zoomscout.detect(image, weak, zoom="none")) == 0
    assert zoomscout.detect(image, weak, zoom="none", top=2).boxes[:, 0].tolist() == [300, 200]
    assert len(zoomscout.detect(image, weak, zoom="none", top=2, min_score=0.25)) == 1
    with pytest.raises(ZoomscoutError, match="top must be"):
        zoomscout.detect(image, weak, top=0)


@pytest.mark.parametrize("curve", [0, 1e-9])
def test_the_count_is_the_largest_that_fits(monkeypatch, curve):
    def cost(count):
        return 0.1 + 1e-5 * count + curve * count**2

    clock = [0.0]
    monkeypatch.setattr(region_budget.time, "perf_counter", lambda: clock[0])

    def run(count):
        clock[0] += cost(count)

    count = region_budget.largest_count(run, 0.3, spent=0.02)
    assert 0.22 < 0.02 + cost(count) <= 0.3
    with pytest.raises(ZoomscoutError, match=r"cannot be met.*allow more time"):
        region_budget.largest_count(run, 0.11, spent=0.02)
