"""Skipping is earned, audited and taken back."""

from functools import partial

import numpy as np
import pytest
from PIL import Image

from tests.helpers import assert_boxes, bright, scattered, scene, shapes_in, skipping_finder
from zoomscout import Detections, Detector, Evidence, Finder, Optics, boxes
from zoomscout.auto.evidence import Estimate, Trial
from zoomscout.search.windows import Layout

SIZE = 2560, 2560  # surveyed at half scale


def evidence(caught, missed=0, label="a"):
    reaches = [None] * missed + [0] * caught
    return Evidence(tuple(Trial(label, (n, 0, n + 1, 1), r, (0,)) for n, r in enumerate(reaches)))


def faint(crops):
    """Also sees green squares, but only from 16 px up: hints are blind to them."""
    results = []
    for crop, plain in zip(crops, bright(crops), strict=True):
        green = shapes_in((crop[..., 1] > 127) & (crop[..., 0] < 127))
        green = green[boxes.sides(green).min(axis=1) >= 16]
        labels = [*plain.labels, *["shape"] * len(green)]
        results.append(
            Detections([*plain.boxes, *green], [*plain.scores, *[0.9] * len(green)], labels)
        )
    return results


def mixed(random, easy, hard):
    squares = scattered(random, SIZE, easy + hard)
    image = scene(SIZE, squares)
    for x1, y1, x2, y2 in squares[easy:]:
        image[y1:y2, x1:x2] = 0, 255, 0
    return image, squares


def test_22_objects_without_a_miss_earn_skipping():
    assert not evidence(21).supports(0, 0.95)
    assert evidence(22).supports(0, 0.95)
    assert not evidence(36, 1).supports(0, 0.95)
    assert evidence(37, 1).supports(0, 0.95)
    assert evidence(9).supports(0, 0.8)


def test_a_missed_class_is_not_hidden_by_a_common_one():
    assert evidence(200, 2).supports(0, 0.95)
    assert not evidence(200).merge(evidence(0, 2, "rare")).supports(0, 0.95)


@pytest.mark.parametrize(("recall", "count"), [(0.8, 22), (0.9, 40), (0.95, 100), (0.97, 500)])
def test_the_lower_bound_covers(recall, count):
    draws = np.random.default_rng(0).binomial(count, recall, 4000)
    assert np.mean([Estimate.from_counts(n, count).lower <= recall for n in draws]) >= 0.9


def test_the_stated_interval_covers_in_whole_runs():
    """A cue that is blind to 1 object in 12, under a rule that lets it skip."""
    size, covered, runs = (1600, 1600), 0, 20
    for seed in range(runs):
        random, finder, placed = np.random.default_rng(seed), Finder(faint, recall=0.8), 0
        for _ in range(16):
            squares = scattered(random, size, 5, side=16)
            image = scene(size, squares)
            for x1, y1, x2, y2 in squares:
                image[y1:y2, x1:x2, 0] = 255 * (random.random() > 1 / 12)
            finder(image)
            placed += len(squares)
        summary = finder.summary
        assert summary.skipped
        covered += not summary.recall or summary.recall.lower <= summary.objects / placed
    assert covered >= 0.9 * runs


def test_evidence_is_saved_merged_and_used():
    learnt = skipping_finder(SIZE).evidence
    restored = Evidence.from_json(learnt.to_json())
    assert restored == learnt == learnt.merge(restored)
    found = Finder(bright, evidence=restored)(scene(SIZE, [(50, 50, 70, 70)]))
    assert found.coverage.share < 0.2
    assert len(found) == 1


def test_a_single_photo_is_searched_whole_for_little_more_than_tiles():
    image = scene(SIZE, scattered(np.random.default_rng(0), SIZE, 60))
    tiles, auto = Finder(bright, zoom="tiles")(image), Finder(bright)(image)
    assert auto.coverage.share == 1
    assert auto.coverage.looks <= 1.12 * tiles.coverage.looks
    assert np.array_equal(auto.boxes, tiles.boxes)


def test_the_same_objects_again_earn_nothing():
    finder, squares = Finder(bright), np.array(scattered(np.random.default_rng(0), SIZE, 5))
    assert all(finder(scene(SIZE, squares + n)).coverage.share == 1 for n in range(10))
    assert len(finder.evidence) == 5


def test_a_blind_cue_never_skips():
    finder, random = Finder(partial(bright, smallest=16)), np.random.default_rng(0)
    for _ in range(20):
        squares = scattered(random, SIZE, 6)
        assert_boxes(finder(scene(SIZE, squares)), squares)
    assert finder.summary.skipped == 0
    assert finder.evidence.trials
    assert finder.evidence.estimate(2).recall < 0.5


def test_what_no_second_look_confirms_is_no_evidence():
    tile_shape = (*Layout(SIZE, Optics()).tiles[0].size[::-1], 3)

    def fickle(crops):
        phantom = Detections([(200, 200, 220, 220)], [0.9], ["shape"])
        return [phantom if crop.shape == tile_shape else Detections() for crop in crops]

    finder = Finder(fickle)
    assert len(finder(scene(SIZE, []))) == 25
    assert not finder.evidence


def test_the_audit_goes_on_and_runs_repeat_exactly():
    def run():
        finder, random = skipping_finder(SIZE), np.random.default_rng(5)
        return [finder(scene(SIZE, scattered(random, SIZE, 2))).coverage for _ in range(30)]

    first, second = run(), run()
    tiles = {tile.region for tile in Layout(SIZE, Optics()).tiles}
    assert all(each.share < 1 for each in first)
    audited = sum(tuple(region) in tiles for each in first for region in each.regions)
    assert audited >= 0.02 * 30 * len(tiles)
    assert all(np.array_equal(a.regions, b.regions) for a, b in zip(first, second, strict=True))


def test_a_change_of_appearance_is_searched_whole_at_once():
    finder = skipping_finder(SIZE)
    assert finder(scene(SIZE, [(50, 50, 70, 70)]).clip(min=90)).coverage.share == 1
    assert finder(scene(SIZE, [(90, 50, 110, 70)])).coverage.share < 1


@pytest.mark.parametrize("easy", [0, 3])
def test_a_failed_audit_searches_the_earlier_files_again(tmp_path, easy):
    finder, random, truth = skipping_finder(SIZE, faint), np.random.default_rng(2), {}
    for number in range(25):
        image, truth[str(tmp_path / f"{number}.tif")] = mixed(random, easy, 3)
        Image.fromarray(image).save(tmp_path / f"{number}.tif", compression="packbits")
    results = list(finder.stream(truth))
    assert any(result.coverage.revised for result in results)
    for result in {result.image: result for result in results}.values():
        assert_boxes(result, truth[result.image])
    assert results[-1].coverage.share == 1


def test_arrays_cannot_be_searched_again_so_their_recall_is_unknown():
    finder, random = skipping_finder(SIZE, faint), np.random.default_rng(2)
    assert finder.summary.recall.lower > 0.9
    for _ in range(15):
        finder(mixed(random, 0, 3)[0])
    assert "unknown" in str(finder.summary)


def test_shrinking_objects_prompt_a_whole_search():
    finder, random = skipping_finder(SIZE), np.random.default_rng(3)
    shares = [finder(scene(SIZE, scattered(random, SIZE, 4, 8))).coverage.share for _ in range(3)]
    assert 1 in shares


def test_a_crowded_job_costs_about_what_tiles_do():
    detector, random = Detector(bright, Optics(capacity=1000)), np.random.default_rng(0)
    images = [scene(SIZE, scattered(random, SIZE, 300)) for _ in range(12)]
    tiles, auto = (
        sum(result.coverage.looks for result in Finder(detector, zoom=zoom).stream(images))
        for zoom in ("tiles", "auto")
    )
    assert auto <= 1.15 * tiles


@pytest.mark.parametrize("seed", range(6))
def test_one_hidden_person_among_30_cars_stops_the_skipping(seed):
    def named(crops):
        pairs = zip(faint(crops), map(len, bright(crops)), strict=True)
        return [
            Detections(d.boxes, d.scores, ["car"] * cars + ["person"] * (len(d) - cars))
            for d, cars in pairs
        ]

    finder, random = Finder(Detector(named, Optics(capacity=1000))), np.random.default_rng(seed)
    for _ in range(6):
        assert "person" in finder(mixed(random, 30, 1)[0]).labels
    assert any(trial.label == "person" for trial in finder.evidence.trials)


def test_the_summary_says_what_no_audit_has_cleared():
    finder = skipping_finder(SIZE)
    finder(scene(SIZE, []))
    assert "no change in the last 2 images" in str(finder.summary)
