import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import assert_boxes
from zoomscout import Detections, boxes
from zoomscout.search.frontier import search
from zoomscout.search.looks import Look
from zoomscout.search.merge import merge
from zoomscout.search.windows import Window

SIZE = 1000, 600
OVERVIEW = Window((0, 0, 1000, 600), 0.5)
LEFT, RIGHT = Window((0, 0, 600, 600), 1.5), Window((400, 0, 1000, 600), 1.5)

any_box = st.builds(
    lambda x, y, w, h: (x, y, x + w, y + h), *[st.integers(0, 100)] * 2, *[st.integers(1, 60)] * 2
)


def look(window, *rows):
    labels = [row[2] if len(row) > 2 else "a" for row in rows]
    return Look(window, Detections([row[0] for row in rows], [row[1] for row in rows], labels))


def test_neighbours_that_one_look_told_apart_stay_apart():
    first, second = (450, 100, 500, 200), (464, 100, 514, 200)
    looks = [look(LEFT, (first, 0.95)), look(RIGHT, (first, 0.9), (second, 0.8))]
    assert_boxes(merge(looks, SIZE, 0.5), [first, second])


def test_pieces_are_stitched_when_no_look_saw_the_whole():
    looks = [look(LEFT, ((300, 100, 600, 200), 0.9)), look(RIGHT, ((400, 100, 750, 200), 0.8))]
    found = merge(looks, SIZE, 0.5)
    assert_boxes(found, [(300, 100, 750, 200)])
    assert found.scores.tolist() == [0.9]


def test_a_closer_look_overrules_only_what_the_overview_saw_poorly():
    small, large = (100, 100, 120, 120), (200, 200, 500, 500)
    looks = [look(OVERVIEW, (small, 0.8), (large, 0.8)), look(LEFT)]
    assert_boxes(merge(looks, SIZE, 0.5), [large])
    assert_boxes(merge(looks[:1], SIZE, 0.5), [small, large])


def test_a_blur_of_two_objects_gives_way_to_them():
    pair = (100, 100, 110, 120), (112, 100, 122, 120)
    looks = [look(OVERVIEW, ((100, 100, 122, 120), 1.0)), look(LEFT, *((box, 0.9) for box in pair))]
    assert_boxes(merge(looks, SIZE, 0.1), pair)


def test_one_object_under_two_names_is_one_box():
    box = (450, 100, 500, 200)
    found = merge([look(LEFT, (box, 0.7, "car")), look(RIGHT, (box, 0.9, "truck"))], SIZE, 0.5)
    assert found.labels.tolist() == ["truck"]


@given(st.lists(any_box, max_size=12), st.randoms())
def test_a_second_view_of_the_same_boxes_adds_nothing(shapes, random):
    rows = [(np.add(shape, [420, 50] * 2), 0.5 + random.random() / 2) for shape in shapes]
    once = merge([look(LEFT, *rows)], SIZE, 0.5)
    kept = list(zip(once.boxes, once.scores, strict=True))
    twice = merge([look(LEFT, *kept), look(RIGHT, *((b, s - 0.5) for b, s in kept))], SIZE, 0)
    assert_boxes(twice, once.boxes)
    assert (np.diff(twice.scores) <= 0).all()


@given(st.lists(any_box, max_size=20), st.lists(any_box, max_size=20))
def test_touching_pairs_are_those_of_the_full_matrix(a, b):
    a, b = boxes.as_boxes(a), boxes.as_boxes(b)
    shared = boxes.intersection(a[:, None], b[None])
    expected = np.argwhere((shared[..., 2:] >= shared[..., :2]).all(axis=-1))
    for pairs in (boxes.touching_pairs(a, b), boxes.pairs_with(b)(a)):
        assert sorted(zip(*pairs, strict=True)) == list(map(tuple, expected))


def test_a_crowd_merges_in_rounds_as_it_would_at_once(monkeypatch):
    random = np.random.default_rng(0)
    places = boxes.around(random.uniform((400, 50), (600, 300), (300, 2)), np.full(2, 30.0))
    looks = []
    for view in (OVERVIEW, LEFT, RIGHT):
        seen = boxes.intersection(places + random.normal(0, 2, places.shape), view.box)
        looks.append(Look(view, Detections(seen, random.random(300), random.choice([*"aab"], 300))))
    monkeypatch.setattr(boxes, "FEW_PAIRS", 900**2)
    at_once = merge(looks, SIZE, 0.1)
    monkeypatch.setattr(boxes, "FEW_PAIRS", 0)
    assert 100 < len(at_once) < 500
    assert np.array_equal(merge(looks, SIZE, 0.1).boxes, at_once.boxes)


def test_a_pile_on_one_object_is_one_box():
    """Its 400 million pairs would not fit in memory."""
    pile = np.random.default_rng(0).random((20_000, 4)) + np.array([100, 100, 200, 200])
    found = Detections(pile, np.full(len(pile), 0.9), ["a"] * len(pile))
    assert_boxes(merge([Look(LEFT, found)], SIZE, 0.5), pile[:1])


@given(any_box, any_box)
def test_iou_counts_pixels(a, b):
    masks = np.zeros((2, 160, 160), bool)
    for mask, (x1, y1, x2, y2) in zip(masks, (a, b), strict=True):
        mask[y1:y2, x1:x2] = True
    expected = masks.all(axis=0).sum() / masks.any(axis=0).sum()
    assert np.isclose(boxes.iou(np.array(a, float), np.array(b, float)), expected)


def test_the_frontier_goes_by_priority_and_returns_what_is_left():
    def place(priority):
        return Window((0, 0, 1, 1), 1, priority)

    answers = iter([1, 1, 1, 0])
    seen, left = search(
        [place(1), place(3), place(2)],
        look=lambda batch: [each.priority for each in batch],
        expand=lambda found: [place(9)] if found == [3] else [],
        stop=lambda frontier: next(answers),
    )
    assert seen == [3, 9, 2]
    assert [each.priority for each in left] == [1]


@pytest.mark.parametrize(("score", "label"), [(0.2, "a"), (0.6, "b")])
def test_a_weak_or_misnamed_piece_completes_a_strong_one(score, label):
    pieces = ((300, 100, 600, 200), 0.7), ((400, 100, 750, 200), score, label)
    found = merge([look(LEFT, pieces[0]), look(RIGHT, pieces[1])], SIZE, 0.5)
    assert_boxes(found, [(300, 100, 750, 200)])
    assert (found.scores.tolist(), found.labels.tolist()) == ([0.7], ["a"])


def test_a_piece_that_nothing_completes_keeps_its_score():
    found = merge([look(LEFT, ((300, 100, 600, 200), 0.6)), look(RIGHT)], SIZE, 0.5)
    assert found.scores.tolist() == [0.6]


def test_a_stitched_object_inside_a_larger_one_is_kept():
    frame = look(OVERVIEW, ((100, 50, 900, 550), 0.99))
    pieces = look(LEFT, ((380, 100, 600, 115), 0.9)), look(RIGHT, ((400, 100, 620, 115), 0.9))
    assert_boxes(merge([frame, *pieces], SIZE, 0.5), [(100, 50, 900, 550), (380, 100, 620, 115)])


@given(st.lists(st.tuples(st.sampled_from([OVERVIEW, LEFT, RIGHT]), any_box, st.floats(0, 1))))
def test_a_lower_floor_changes_nothing_above_the_minimum_score(rows):
    looks = [
        look(
            view,
            *(
                (boxes.intersection(np.add(box, [380, 0] * 2) * [1, 1, 1.2, 1], view.box), score)
                for seen, box, score in rows
                if seen == view
            ),
        )
        for view in (OVERVIEW, LEFT, RIGHT)
    ]
    with_weak = merge(looks, SIZE, 0.05)
    assert_boxes(merge(looks, SIZE, 0.5), with_weak.boxes[with_weak.scores >= 0.5])
