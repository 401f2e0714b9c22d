"""AZ-Net's geometry, labels, losses and search, against the worked examples of the method."""

import math
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.overrides import TorchFunctionMode

from tests.helpers import tensor, truth_of
from zoomscout.networks import regions as geometry
from zoomscout.networks.design import Design, Inference, Lessons
from zoomscout.networks.regions import View
from zoomscout.proposals.aznet import labels, mining, threshold
from zoomscout.proposals.aznet.division import distinct, divide, most_levels
from zoomscout.proposals.aznet.network import AZNet
from zoomscout.proposals.rpn import RPN

SMALL = Design(hidden=32, pooling="average", dropout=0)
some_box = st.tuples(*[st.integers(0, 200)] * 2, *[st.integers(20, 300)] * 2).map(
    lambda v: (v[0], v[1], v[0] + v[2], v[1] + v[3])
)


def untrained(seed=0):
    torch.manual_seed(seed)
    return AZNet(SMALL, 4).eval(), View(torch.randn(1, 4, 12, 16), (500, 375))


def rows(boxes):
    return sorted(tuple(round(value, 3) for value in box) for box in boxes.tolist())


def test_division_of_a_photo():
    assert rows(divide(tensor([0, 0, 500, 375]))) == [
        (0, 0, 250, 187.5),
        (0, 187.5, 250, 375),
        (125, 93.75, 375, 281.25),
        (250, 0, 500, 187.5),
        (250, 187.5, 500, 375),
    ]
    assert len(divide(tensor([0, 0, 500, 333]))) == 8
    assert len(divide(tensor([0, 0, 500, 333]), five=True)) == 5


@pytest.mark.parametrize("size", [(600, 200), (200, 600)])
def test_a_long_region_is_divided_into_squares(size):
    children = divide(tensor([0, 0, *size]))
    assert len(set(rows(children))) == 17
    assert torch.allclose(geometry.sides(children), torch.tensor(100.0))


@given(st.lists(some_box, min_size=1, max_size=4))
def test_children_stay_inside_and_the_grid_covers_its_parent(parents):
    parents = tensor(*parents) * 2
    each = [divide(parent[None]) for parent in parents]
    assert rows(divide(parents)) == rows(torch.cat(each))
    for parent, children in zip(parents, each, strict=True):
        grid = children[: 2 * (len(children) + 1) // 3]
        assert torch.allclose(geometry.overlap(children, parent), geometry.area(children))
        assert torch.isclose(geometry.area(grid).sum(), geometry.area(parent), rtol=1e-4)


def test_duplicates_go_and_order_stays():
    regions = tensor([90, 0, 200, 50], [0, 0, 50, 50], [92, 1, 198, 53], [0, 0, 50, 60])
    assert distinct(regions).tolist() == regions[[0, 1, 3]].tolist()


def test_levels_when_always_zooming():
    network, view = untrained()
    found = network.propose(view, Inference(threshold=0))
    assert most_levels(view.size) == 6
    assert [len(level) for level in found.levels] == [1, 5, 21, 85, 341, 1365]
    assert len(found.boxes) == 300 and (found.scores.diff() <= 0).all()
    assert geometry.large_enough(found.boxes).all()
    assert torch.equal(found.boxes, geometry.clip(found.boxes, view.size))
    assert len(network.propose(view, Inference(threshold=0, depth=3)).levels) == 3


def test_the_root_is_always_divided_and_only_high_scores_after_it():
    network, view = untrained()
    assert [len(x.zoom) for x in network.search(view, Inference(threshold=1))] == [1, 5]
    second = network.search(view, Inference(threshold=0))[1]
    best = Inference(threshold=second.zoom.max().sigmoid().item())
    expected = divide(second.asked.regions[second.zoom.argmax()][None])
    assert rows(network.search(view, best)[2].asked.regions) == rows(expected)


def test_inverse_matches():
    target = tensor([200, 100, 260, 220])
    regions = labels.inverse_matches(target)[0]
    assert regions[[6, 1, 8]].tolist() == [
        [140, 100, 260, 220],
        [230, 100, 290, 220],
        [200, -20, 260, 220],
    ]
    offsets = geometry.encode(regions, target)
    assert offsets[6].tolist() == pytest.approx([0.25, 0, -0.6931, 0], abs=1e-4)
    assert offsets[1].tolist() == pytest.approx([-0.5, 0, 0, 0])


@given(some_box, some_box)
def test_templates_undo_inverse_matches_and_decoding_undoes_encoding(box, region):
    box, region = tensor(box), tensor(region)
    templates = labels.template_boxes(labels.inverse_matches(box)[0])
    assert torch.allclose(templates[range(11), range(11)], box, atol=1e-3)
    assert torch.allclose(geometry.decode(region, geometry.encode(region, box)), box, atol=1e-2)


@pytest.mark.parametrize(
    ("box", "zoom"),
    [
        ((50, 50, 150, 150), True),
        ((50, 50, 151, 150), False),
        ((170, 0, 230, 60), True),
        ((171, 0, 231, 60), False),
    ],
)
def test_zoom_label(box, zoom):
    assert labels.zoom_labels(tensor([0, 0, 200, 200]), tensor(box)).item() is zoom


def test_greedy_matching():
    objects = tensor([0, 0, 50, 100], [0, 0, 60, 100], [0, 0, 30, 30])
    matches = labels.greedy_matches(tensor([0, 0, 100, 100]), objects)
    assert matches.tolist() == [[1, -1, -1, -1, -1, 0, -1, -1, -1, -1, -1]]


@given(some_box, st.lists(some_box, max_size=14))
def test_matching_is_that_of_a_plain_loop(region, objects):
    region, objects = tensor(region), tensor(*objects)
    fits = geometry.iou(labels.template_boxes(region)[0, :, None], objects).tolist()
    near = [n for n, fit in enumerate(fits[0]) if fit >= 0.1]
    expected = [-1] * 11
    for _, template, target in sorted((-fits[t][n], t, n) for t in range(11) for n in near):
        if expected[template] < 0 and target not in expected:
            expected[template] = target
    assert labels.greedy_matches(region, objects).tolist() == [expected]


def test_mining_keeps_true_labels_and_errs_three_times_in_ten():
    truth = truth_of([200, 100, 260, 220])
    mined = mining.mine((500, 375), truth, Lessons())
    assert mined.levels.bincount()[:2].tolist() == [11, 40] and mined.levels.max() == 6
    assert 1000 < len(mined.regions) < 5000
    assert torch.equal(mined.zoom, labels.zoom_labels(mined.regions, truth.boxes))
    assert torch.equal(mined.regions, geometry.clip(mined.regions, (500, 375)))
    assert torch.equal(mined.regions, mining.mine((500, 375), truth, Lessons()).regions)

    counts = mining.mine((500, 375), truth_of(), Lessons(mining_runs=200)).levels.bincount()
    assert counts[2] / counts[1] / 5 == pytest.approx(0.3, abs=0.04)


def test_a_batch_is_half_regions_with_something_to_predict():
    truth = truth_of([200, 100, 260, 220], [20, 20, 60, 50])
    mined = mining.mine((500, 375), truth, Lessons())
    batch = mining.sample(mined, truth, Lessons())
    matched = labels.candidates(mined.regions, truth.boxes).any(1)
    assert len(set(batch.tolist())) == 128
    assert (matched | mined.zoom)[batch[:64]].all() and not (matched & mined.zoom)[batch[64:]].any()


def test_nothing_in_a_crowd_is_mined():
    truth = truth_of(crowds=[[0, 0, 250, 375]])
    regions = mining.mine((500, 375), truth, Lessons()).regions
    assert len(regions) and (regions[:, 0] + regions[:, 2] > 500 - 1e-3).all()


def test_the_score_loss_is_summed_over_templates_and_averaged_over_regions():
    network, view = untrained()
    for weight in network.parameters():
        torch.nn.init.zeros_(weight)
    losses, _ = network.losses(view, truth_of([200, 100, 260, 220]), Lessons())
    assert losses["zoom"].item() == pytest.approx(math.log(2), rel=1e-4)
    assert losses["score"].item() == pytest.approx(11 * math.log(2), rel=1e-4)
    assert losses["box"] > 0 == network.losses(view, truth_of(), Lessons())[0]["box"]


def test_offsets_are_standardised_by_template():
    network, _ = untrained()
    boxes = [[40 * n, 20 * n, 50 * n + 60, 25 * n + 80] for n in range(8)]
    network.calibrate([((500, 375), truth_of(box)) for box in boxes], Lessons())
    across, down = network.scale.mean[:, 0], network.scale.mean[:, 1]
    assert across[1] < across[5] < 0 < across[6] < across[2] and down[3] < 0 < down[4]


@torch.no_grad()
def test_thresholds():
    network, view = untrained()
    views = [replace(view, features=torch.randn_like(view.features)) for _ in range(3)]
    scores = torch.cat([x.zoom for each in views for x in network.search(each, Inference())])
    paper = threshold.for_zooms(network, views, Inference(), 20)
    assert (scores.sigmoid() >= paper).sum() == 60

    def anchors(value):
        levels = [x for each in views for x in network.search(each, Inference(threshold=value))]
        return sum(len(level.zoom) for level in levels) / len(views)

    value = threshold.for_anchors(network, views, Inference(), 45)
    assert anchors(value) <= 45 < anchors(value - 2**-threshold.HALVINGS)


class NoCopies(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        assert function.__name__ not in ("cpu", "numpy", "tolist", "item", "__array__")
        return function(*args, **(kwargs or {}))


def test_the_search_stays_on_the_features_device():
    """With another default device, a tensor made without naming one would break the search."""
    network, view = untrained()
    inference = Inference(threshold=0, depth=4, proposal_nms=0.7)
    expected = network.propose(view, inference)
    with torch.device("meta"), NoCopies():
        found = network.propose(view, inference)
    assert torch.equal(found.boxes, expected.boxes)


def test_rpn_anchors_span_the_image_and_it_learns_from_an_empty_one():
    _, view = untrained()
    rpn = RPN(4)
    found = rpn.propose(view, Inference())
    (cells,) = found.levels
    assert len(cells) == 12 * 16 and len(found.boxes) == 300
    assert ((cells[-1, :2] + cells[-1, 2:]) / 2).tolist() == pytest.approx([484.375, 359.375])
    for truth in truth_of(), truth_of([9, 9, 200, 200]), truth_of(crowds=[[-999, -999, 999, 999]]):
        assert all(loss.isfinite() for loss in rpn.losses(view, truth, Lessons())[0].values())
