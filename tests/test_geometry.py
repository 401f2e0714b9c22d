"""Seams, scales and crowds: under tiles, the default, and a Finder that has begun to skip."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import assert_boxes, bright, scattered, scene, skipping_finder
from zoomscout import Detections, Detector, Finder, Optics, boxes
from zoomscout.search.windows import Layout, grid

MODES = ["tiles", "auto", "hints", "skipping"]


def find(mode, image, model=bright, side=20):
    if mode != "skipping":
        return Finder(model, zoom=mode)(image)
    found = skipping_finder(model=model, side=side)(image)
    assert found.coverage.share < 1
    return found


@pytest.mark.parametrize("mode", MODES)
def test_squares_on_seams_are_whole(mode):
    x, y = Layout((960, 960), Optics()).tiles[0].size
    squares = [(500, 100, 540, 140), (x - 20, y - 20, x + 20, y + 20)]
    found = find(mode, scene((960, 960), squares))
    assert_boxes(found, squares, tolerance=1)


@pytest.mark.parametrize("mode", MODES)
def test_large_beside_small(mode):
    found = find(mode, scene((2048, 2048), [(200, 200, 1500, 900), (1800, 1700, 1812, 1712)]))
    assert_boxes(found, [(200, 200, 1500, 900), (1800, 1700, 1812, 1712)], tolerance=1.5)


@pytest.mark.parametrize("zoom", ["tiles", "auto", "hints", "none"])
def test_nested_boxes_of_one_look_are_unchanged(zoom):
    nested = Detections([(100, 100, 400, 400), (150, 150, 190, 190)], [0.9, 0.8], ["a", "a"])
    found = Finder(lambda crops: [nested] * len(crops), zoom=zoom)(scene((500, 500), []))
    assert_boxes(found, nested.boxes)
    assert found.scores.tolist() == [0.9, 0.8]


@pytest.mark.parametrize("mode", MODES)
def test_a_shape_inside_a_frame_is_kept(mode):
    image = scene((2048, 2048), [(100, 100, 400, 400)])
    image[120:380, 120:380] = 0
    image[150:190, 150:190] = 255
    assert_boxes(find(mode, image), [(100, 100, 400, 400), (150, 150, 190, 190)], tolerance=1.5)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("size", [(100, 80), (500, 500), (501, 500), (800, 800), (801, 801)])
def test_small_images(mode, size):
    finder = skipping_finder() if mode == "skipping" else Finder(bright, zoom=mode)
    assert_boxes(finder(scene(size, [(10, 10, 30, 30)])), [(10, 10, 30, 30)], tolerance=1)
    assert finder(scene((1, 1), [])).boxes.shape == (0, 4)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("upright", [False, True])
def test_extreme_aspect(mode, upright):
    image, square = scene((30000, 12), [(29980, 2, 29988, 10)]), (29980, 2, 29988, 10)
    if upright:
        image, square = image.transpose(1, 0, 2), (2, 29980, 10, 29988)
    found = find(mode, image)
    assert_boxes(found, [square])
    assert boxes.sides(found.coverage.regions).max(axis=1).min() > 300


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("step", [14, 28])
def test_a_full_look_is_a_reason_to_zoom(mode, step):
    corners = [(30 + step * (n % 50), 30 + step * (n // 50)) for n in range(2000)]
    squares = [(x, y, x + 8, y + 8) for x, y in corners]
    found = find(mode, scene((4096, 4096), squares), partial(bright, limit=100), side=8)
    assert_boxes(found, squares, tolerance=1.5)


def test_a_crowd_in_an_image_too_small_for_tiles():
    squares = [(x, y, x + 6, y + 6) for x in range(5, 390, 12) for y in range(5, 390, 12)]
    assert_boxes(Finder(partial(bright, limit=100))(scene((400, 400), squares)), squares)


@pytest.mark.parametrize("mode", MODES)
def test_half_precision_boxes_far_from_the_origin(mode):
    def half(crops):
        return [Detections(d.boxes.astype(np.float16), d.scores, d.labels) for d in bright(crops)]

    tiles = Layout((72000, 100), Optics()).tiles
    x = tiles[-1].region[0] + 41  # where the last two tiles overlap
    found = find(mode, scene((72000, 100), [(x, 40, x + 21, 61)]), half)
    assert x > 70000
    assert_boxes(found, [(x, 40, x + 21, 61)], tolerance=0)


def test_a_flexible_detector_gets_enlarged_windows_of_few_shapes():
    shapes = set()

    def recording(crops):
        shapes.update(crop.shape for crop in crops)
        return bright(crops)

    squares = scattered(np.random.default_rng(0), (3840, 2160), 6)
    finder = Finder(Detector(recording, Optics(flexible=True)), zoom="hints")
    found = finder(scene((3840, 2160), squares))
    assert_boxes(found, squares, tolerance=1)
    assert found.coverage.share < 0.1
    assert all(height % 32 == width % 32 == 0 for height, width, _ in shapes)


@given(st.integers(1, 9000), st.integers(1, 9000), st.integers(100, 900))
def test_a_grid_covers_its_region_with_equal_overlapping_tiles(width, height, side):
    tiles = boxes.as_boxes(grid((7, 9, 7 + width, 9 + height), side))
    assert boxes.covered_area(tiles) == width * height
    assert (boxes.clearance(tiles, np.array([7, 9, 7 + width, 9 + height])) >= 0).all()
    (extent,) = np.unique(boxes.sides(tiles), axis=0)
    assert extent.max() <= side
    assert (np.diff(np.unique(tiles[:, 0])) <= 0.8 * extent[0] + 1).all()


@st.composite
def separate_shapes(draw):
    """A shape of any size and place in each quarter of a 2400x1800 image."""
    shapes = []
    for left, top in [(0, 0), (1200, 0), (0, 900), (1200, 900)]:
        width, height = draw(st.integers(8, 900)), draw(st.integers(8, 700))
        x, y = left + draw(st.integers(0, 1180 - width)), top + draw(st.integers(0, 880 - height))
        shapes.append((x, y, x + width, y + height))
    return shapes


@given(separate_shapes(), st.sampled_from(["tiles", "hints"]), st.booleans())
def test_any_separate_shapes_give_one_whole_box_each(shapes, zoom, flexible):
    finder = Finder(Detector(bright, Optics(flexible=flexible)), zoom=zoom)
    assert_boxes(finder(scene((2400, 1800), shapes)), shapes, tolerance=3)
