"""On a clock that only the detector moves."""

import time

import pytest

from tests.helpers import assert_boxes, bright, scene
from zoomscout import Finder, ZoomscoutError

SIZE, SQUARE = (3840, 2160), (3300, 1900, 3330, 1930)


@pytest.fixture
def slow(monkeypatch):
    """The stand-in, at 100 ms a look."""
    now = [0.0]
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])

    def detector(crops):
        now[0] += 0.1 * len(crops)
        return bright(crops)

    return detector


@pytest.mark.parametrize("zoom", ["auto", "tiles"])
def test_it_stops_on_time_with_the_promising_region_seen(slow, zoom):
    finder = Finder(slow, zoom=zoom, budget="1s")
    found = finder(scene(SIZE, [SQUARE]))
    assert 800 <= found.ms <= 1000
    assert found.coverage.cut_short
    assert_boxes(found, [SQUARE])
    assert "unknown" in str(finder.summary)
    assert "cut 1 image short" in str(finder.summary)


def test_an_ample_budget_cuts_nothing(slow):
    coverage = Finder(slow, budget=60)(scene(SIZE, [SQUARE])).coverage
    assert (coverage.cut_short, coverage.share) == (False, 1)


def test_a_budget_below_one_look_still_gives_the_overview(slow):
    found = Finder(slow, budget="10ms")(scene(SIZE, [SQUARE]))
    assert (found.coverage.looks, len(found), found.coverage.cut_short) == (1, 1, True)


@pytest.mark.parametrize("zoom", ["auto", "tiles"])
def test_the_rest_is_swept_in_turn(slow, zoom):
    finder, speck = Finder(slow, zoom=zoom, budget=1.55), scene(SIZE, [(3701, 2001, 3702, 2002)])
    assert any([len(finder(speck)) for _ in range(12)])  # noqa: C419 - every frame is searched
    assert 1 <= finder.summary.longest_unseen <= 5


@pytest.mark.parametrize("budget", ["soon", "0s", -1, "1 day"])
def test_a_bad_budget_is_refused(budget):
    with pytest.raises(ZoomscoutError, match="budget"):
        Finder(bright, budget=budget)
