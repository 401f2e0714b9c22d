"""Windows packed into one look, and the search that a scout's peaks steer."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import assert_boxes, bright, scattered, scene
from zoomscout import Detections, Optics, boxes
from zoomscout.cues.covering import covering, led_to, levels
from zoomscout.cues.peaks import first_looks, search_peaks
from zoomscout.search.scan import Observer, Scan
from zoomscout.search.sheets import pack
from zoomscout.search.windows import Layout
from zoomscout.sources.photo import Photo

OPTICS = Optics(), Optics(flexible=True), Optics(640, 640), Optics(192, 192, True, tile_scale=2)
SIZES = st.sampled_from([(1920, 1080), (2160, 3840), (30000, 12), (40, 9000), (2049, 2047)])


def peaks_on(places):
    places = boxes.as_boxes(places)
    return Detections(places, -np.arange(len(places)) / 100, [""] * len(places))


def random_peaks(size, count, seed):
    random = np.random.default_rng(seed)
    rough = boxes.around(random.uniform(0, size, (count, 2)), random.uniform(4, 150, (count, 2)))
    return peaks_on(boxes.intersection(rough, np.array([0, 0, *size])))


def searched(size, shapes, peaks, optics, packed=True, detector=bright):
    scan = Scan(Photo(scene(size, shapes)), Layout(size, optics), Observer(detector))
    search_peaks(scan, first_looks(peaks_on(peaks), -50, scan.layout, packed), packed)
    return scan


@given(SIZES, st.sampled_from(OPTICS), st.integers(0, 60), st.integers(0, 99))
def test_slots_lie_apart_on_their_sheet_and_hold_their_patches(size, optics, count, seed):
    layout = Layout(size, optics)
    (peaks := random_peaks(size, count, seed)).scores += seed / 150  # some are likely, some not
    patches = list(covering(peaks, layout, packed=True))
    sheets = pack(patches, layout)
    for sheet in sheets:
        slots = boxes.as_boxes(sheet.slots)
        assert (boxes.clearance(slots, np.array([0, 0, *sheet.size])) >= 0).all()
        assert boxes.covered_area(slots) == boxes.area(slots).sum() >= len(slots)
        assert optics.flexible or sheet.size == (optics.side, optics.side)
    grown = [window for sheet in sheets for window in sheet.windows][1:]
    for patch, window in zip(patches, grown, strict=True):
        assert (boxes.clearance(patch.box, window.box) >= -1).all()
        assert (boxes.clearance(window.box, layout.whole.box) >= 0).all()


@given(st.sampled_from(OPTICS), st.booleans(), st.integers(0, 99))
def test_an_object_is_shown_from_its_level_down(optics, packed, seed):
    layout, peaks = Layout((3840, 2160), optics), random_peaks((3840, 2160), 40, seed)
    targets = peaks.boxes[::5] + 3
    for target, level in zip(targets, levels(targets, peaks, layout, packed), strict=True):
        if level > -np.inf:
            windows = [
                x for each in first_looks(peaks, level, layout, packed) for x in each.windows
            ]
            assert led_to(target[None], windows, layout).any()


@pytest.mark.parametrize("optics", OPTICS[:2])
@pytest.mark.parametrize("packed", [True, False])
def test_each_peak_gives_one_box_in_its_place(optics, packed):
    squares = [(0, 0, 20, 20), (3820, 2140, 3840, 2160)]
    squares += scattered(np.random.default_rng(0), (3700, 2100), 20)
    scan = searched((3840, 2160), squares, squares, optics, packed)
    assert_boxes(scan.merged(0.5), squares, tolerance=1.5)
    assert scan.spent < scan.layout.tiling_cost * (0.25 if packed else 0.9)


@pytest.mark.parametrize("packed", [True, False])
def test_what_the_scout_missed_or_misjudged_is_followed_up(packed):
    large, long, unseen = (200, 200, 1500, 900), (2000, 1500, 2300, 1530), (3000, 300, 3060, 360)
    scan = searched(
        (3840, 2160), [large, long, unseen], [(2000, 1500, 2030, 1530)], OPTICS[1], packed
    )
    found = scan.merged(0.5)
    assert_boxes(found, [large, long, unseen], tolerance=8)
    assert_boxes(found[boxes.area(found.boxes) < 5000], [unseen], tolerance=1.5)


@pytest.mark.parametrize("side", [10, 14, 16, 20, 30, 50, 90])
def test_a_sheet_and_a_tile_never_overrule_each_other(side):
    square = 900, 900, 900 + side, 900 + side
    scan = searched((1920, 1080), [square], [square], OPTICS[1])
    scan.run(scan.layout.tiles)
    assert_boxes(scan.merged(0.5), [square], tolerance=1.5)


def test_second_looks_at_a_crowd_give_way_to_tiles():
    crowd = [(x, y, x + 50, y + 50) for x in range(60, 3700, 330) for y in range(60, 2100, 330)]
    scan = searched((3840, 2160), crowd, crowd, Optics())
    assert scan.looked_everywhere
    assert_boxes(scan.merged(0.5), crowd, tolerance=1.5)


def test_a_full_sheet_is_searched_again_in_tiles():
    squares = [(x, y, x + 5, y + 5) for x in range(900, 1140, 12) for y in range(900, 1140, 12)]

    def limited(crops):
        return bright(crops, limit=100, smallest=4)

    scan = searched((3840, 2160), squares, squares[::7], OPTICS[1], detector=limited)
    found = scan.merged(0.5)
    assert (boxes.iou(boxes.as_boxes(squares)[:, None], found.boxes).max(1) > 0.5).all()
    assert len(found) == len(squares)


def test_peaks_everywhere_cost_no_more_than_tiles():
    layout = Layout((1920, 1080), OPTICS[1])
    everywhere = [(x, y, x + 8, y + 8) for x in range(0, 1900, 40) for y in range(0, 1060, 40)]
    assert searched(layout.size, [], everywhere, OPTICS[1]).spent == layout.tiling_cost


@pytest.mark.parametrize(("packed", "side"), [(False, 140), (True, 230)])
def test_more_large_objects_than_the_first_look_holds_are_all_found(packed, side):
    size, step = (2400, 1600), side + 10
    squares = [
        (x, y, x + side, y + side)
        for x in range(5, 2400 - step, step)
        for y in range(5, 1600 - step, step)
    ]
    optics = Optics(flexible=True, capacity=40)
    scan = searched(size, squares, squares, optics, packed, partial(bright, limit=40))
    assert (boxes.iou(boxes.as_boxes(squares)[:, None], scan.merged(0.5).boxes).max(1) > 0.9).all()


@pytest.mark.parametrize("side", [100, 500, 1000, 2500, 9000])
@pytest.mark.parametrize("scale", [0.25, 2])
def test_a_model_with_a_scale_of_its_own_sees_every_image_at_about_that(side, scale):
    tile = round(256 / scale)
    layout = Layout((side, side), Optics(tile, tile, True, tile_scale=scale))
    assert scale / 1.3 <= (layout.tiles or [layout.overview])[0].scale <= scale


def test_unlikely_peaks_share_fewer_sheets():
    layout, places = (
        Layout((3840, 2160), OPTICS[1]),
        scattered(np.random.default_rng(0), (3700, 2100), 45),
    )
    unlikely, likely = peaks_on(places), peaks_on(places)
    likely.scores += 5
    assert [len(first_looks(x, -50, layout, True)) for x in (unlikely, likely)] == [2, 4]


def test_a_look_with_context_overrules_a_sheet():
    def fooled_on_sheets(crops):
        return [
            x if min(crop.shape[:2]) > 500 else x[:0]
            for crop, x in zip(crops, bright(crops), strict=True)
        ]

    square, others = (900, 900, 950, 950), scattered(np.random.default_rng(0), (3700, 500), 8)
    scan = searched((3840, 2160), [square], [square, *others], OPTICS[1], True, fooled_on_sheets)
    (seen,) = (look.found for look in list(scan.looks.values())[1:] if len(look.found))
    assert scan.merged(0).scores.max() < seen.scores[0]


def test_an_object_that_fills_its_patch_gets_a_second_look_with_context():
    cramped, roomy = (900, 900, 950, 950), (2900, 900, 2920, 920)
    others = scattered(np.random.default_rng(0), (3700, 500), 7)  # so that no patch can grow
    scan = searched((3840, 2160), [cramped, roomy], [cramped, roomy, *others], OPTICS[1])
    (alone,) = (look.window for look in scan.looks.values() if not look.packed)
    assert boxes.clearance(np.array(cramped), alone.box).min() * alone.scale > 150
    assert_boxes(scan.merged(0.5), [cramped, roomy], tolerance=1.5)
