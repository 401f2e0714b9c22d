import numpy as np
import pytest

from zoomscout import Detector, boxes, read_dataset
from zoomscout.detectors.eight_bit import Gauge, exported_of, faster
from zoomscout.sources.photo import open_photo


@pytest.fixture(scope="module")
def gauged(data, person_detector):
    """Three photos of people, and the ranges seen on the first two."""
    samples = read_dataset(data / "voc2007", "trainval").samples
    crops = [open_photo(x.path).pixels for x in samples if x.labels[0].name == "person"][:3]
    gauge = Gauge(person_detector.exported.runtime)
    person_detector.exported.on_runtime(gauge)(crops[:2])
    return crops, gauge.ranges


def test_eight_bits_find_the_same_people_on_another_photo(person_detector, gauged):
    crops, ranges = gauged
    (usual,), (coarse,) = person_detector(crops[2:]), faster(person_detector, ranges)(crops[2:])
    sure = usual[usual.scores > 0.9]
    assert len(sure)
    assert (boxes.iou(sure.boxes[:, None], coarse[coarse.scores > 0.5].boxes).max(1) > 0.8).all()
    changed = not np.array_equal(usual.scores, coarse.scores)
    assert changed == (person_detector.exported.runtime.precision == "bf16")


def test_ranges_of_another_export_are_not_applied(person_detector, gauged):
    crops, ranges = gauged
    other = faster(person_detector, {f"other/{name}": ends for name, ends in ranges.items()})
    assert np.array_equal(other(crops[:1])[0].scores, person_detector(crops[:1])[0].scores)


def test_a_wrapped_detector_is_not_bypassed(person_detector):
    wrapped = Detector(lambda crops: person_detector(crops), exported=person_detector.exported)
    assert exported_of(person_detector)
    assert not exported_of(wrapped)
