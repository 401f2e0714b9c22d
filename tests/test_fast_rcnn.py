"""Pooling, Fast R-CNN's batches and decoding, and the networks of the `paper` recipe."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision.ops import roi_align

from tests.helpers import tensor, truth_of
from zoomscout.networks import fast_rcnn
from zoomscout.networks import regions as geometry
from zoomscout.networks.design import Design, Inference, Lessons
from zoomscout.networks.pooling import average_pool, max_pool
from zoomscout.networks.regions import View
from zoomscout.training.loop import optimiser_for, rate_at
from zoomscout.training.recipes import PAPER

OBJECT = [100, 100, 200, 200]


def shifted(count=400):
    return tensor(OBJECT) + torch.linspace(0, 150, count)[:, None] * torch.tensor([1, 0, 1, 0])


@given(
    st.floats(1, 6), st.floats(1, 4), st.floats(0.2, 8), st.floats(0.2, 6), st.sampled_from([1, 7])
)
def test_average_pooling_is_roi_align_with_many_samples(x, y, width, height, bins):
    features = torch.randn(1, 3, 12, 16, generator=torch.Generator().manual_seed(0))
    cells = tensor([x, y, x + width, y + height])
    expected = roi_align(features, [cells], bins, sampling_ratio=100, aligned=True)
    assert torch.allclose(
        average_pool(features, cells, bins).permute(0, 3, 1, 2), expected, atol=5e-3
    )


def test_max_pooling_takes_the_regions_own_cells():
    features = torch.arange(400.0).view(1, 1, 20, 20)
    pooled = max_pool(features, tensor([2, 4, 16, 18]))[0, ..., 0]
    assert torch.equal(pooled, torch.max_pool2d(features[..., 4:18, 2:16], 2)[0, 0])


def test_a_batch_is_a_quarter_objects_and_the_rest_near_misses():
    regions, classes, offsets = fast_rcnn.sample(shifted(), truth_of(OBJECT), Lessons())
    overlap = geometry.iou(regions, tensor(OBJECT))
    assert classes.tolist() == [1] * 32 + [0] * 96
    assert (overlap[:32] >= 0.5).all() and ((overlap[32:] >= 0.1) & (overlap[32:] < 0.5)).all()
    assert torch.allclose(geometry.decode(regions[:32], offsets[:32]), tensor(OBJECT), atol=1e-3)


def test_an_empty_image_is_all_background():
    assert fast_rcnn.sample(shifted(), truth_of(), Lessons())[1].tolist() == [0] * 128


@pytest.mark.parametrize("kind", ["difficult", "crowds"])
def test_difficult_objects_and_crowds_are_not_background(kind):
    regions, _, _ = fast_rcnn.sample(shifted(), truth_of(**{kind: [OBJECT]}), Lessons())
    assert len(regions) == 128 and (geometry.iou(regions, tensor(OBJECT)) < 0.5).all()


def test_each_class_has_its_own_regression_and_suppression():
    head = fast_rcnn.FastRCNN(Design(hidden=8), 2, classes=2).eval()
    for weight in head.parameters():
        torch.nn.init.zeros_(weight)
    head.scale.mean[2, 0] = 0.1
    view = View(torch.zeros(1, 2, 9, 9), (500, 300))
    proposals = tensor(OBJECT, OBJECT, [400, 0, 500, 99])
    boxes, scores, classes = head.detect(view, proposals, Inference())
    assert sorted(
        zip(classes.tolist(), boxes[:, 0].tolist(), boxes[:, 2].tolist(), strict=True)
    ) == [
        (1, 100, 200),
        (1, 400, 500),
        (2, 110, 210),
        (2, 410, 500),
    ]
    assert scores.tolist() == pytest.approx([1 / 3] * 4)
    assert set(head.detect(view, proposals, Inference(regress=False))[0][:, 0].tolist()) == {
        100,
        400,
    }
    assert len(head.detect(view, tensor(), Inference(vote=0.5))[0]) == 0
    voted = head.detect(
        view, tensor(OBJECT, [110, 100, 210, 200]), Inference(regress=False, vote=0.5)
    )
    assert voted[0].flatten().tolist() == pytest.approx([105, 100, 205, 200] * 2)


def test_the_papers_optimiser_and_schedule():
    weights, biases = optimiser_for([torch.nn.Linear(2, 2)], PAPER.schedule).param_groups
    assert (weights["weight_decay"], weights["momentum"], weights["pace"]) == (5e-4, 0.9, 1)
    assert (biases["weight_decay"], biases["pace"]) == (0, 2)
    rates = [rate_at(step / 80_000, PAPER.schedule) for step in (0, 59_999, 60_000, 79_999)]
    assert rates == pytest.approx([1e-3, 1e-3, 1e-4, 1e-4])
    assert PAPER.design.scale((500, 375)) == 1.6 == PAPER.design.scale((500, 333))
