"""Real models and runtimes, and the checks on a callable."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import torch
import transformers
from skimage.data import astronaut

from tests.helpers import assert_boxes, scene
from zoomscout import (
    Detections,
    Finder,
    ZoomscoutError,
    boxes,
    evaluate,
    load_detector,
    read_dataset,
)
from zoomscout.detectors import cache
from zoomscout.detectors.torch_runtime import TorchRuntime, load_network
from zoomscout.networks import hub
from zoomscout.options import DEFAULT_MODEL

SMALL = {"d_model": 32, "encoder_layers": 1, "decoder_layers": 1, "num_queries": 20}
NAMES = {"id2label": {0: "ant", 1: "bee", 2: "cow"}}


def tiny_model(kind, folder, seed=0):
    torch.manual_seed(seed)
    stages = [2, 3, 4] if kind == "RTDetr" else [4]
    backbone = transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=[8, 16, 32, 64], depths=[1] * 4, out_indices=stages
    )
    settings = {**SMALL, "backbone_config": backbone}
    size = {"shortest_edge": 256, "longest_edge": 384}
    if kind == "RTDetr":
        settings |= {"encoder_hidden_dim": 32, "encoder_in_channels": [16, 32, 64]}
        settings |= {"decoder_in_channels": [32] * 3, "initializer_range": 0.2}
        size = {"height": 256, "width": 384}
    if kind == "Yolos":
        settings = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
        settings |= {"num_detection_tokens": 20, "intermediate_size": 32, "initializer_range": 0.2}
    config = getattr(transformers, f"{kind}Config")(**settings, **NAMES)
    model = transformers.AutoModelForObjectDetection.from_config(config).eval()
    processor = getattr(transformers, f"{kind}ImageProcessor")(size=size)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return model, processor


def by_the_library(model, processor, image, threshold):
    with torch.no_grad():
        outputs = model(**processor(images=image, return_tensors="pt"))
    (found,) = processor.post_process_object_detection(outputs, threshold, [image.shape[:2]])
    names = [model.config.id2label[label] for label in found["labels"].tolist()]
    return Detections(found["boxes"], found["scores"], names)


@pytest.mark.parametrize("kind", ["Detr", "ConditionalDetr", "RTDetr", "Yolos"])
def test_other_architectures_agree_with_their_own_post_processing(kind, tmp_path):
    image = np.ascontiguousarray(astronaut()[:256, :384])
    theirs = by_the_library(*tiny_model(kind, tmp_path), image, 0.0)
    (exact,) = load_detector(tmp_path, device="torch-cpu")([image])
    assert len(exact) >= 10
    for box, score, label in zip(exact.boxes, exact.scores, exact.labels, strict=True):
        same = (np.abs(theirs.boxes - box).max(axis=1) < 0.1) & (theirs.labels == label)
        assert np.abs(theirs.scores[same] - score).min() < 1e-3
    (fast,) = load_detector(tmp_path, device="cpu")([image])
    assert fast.scores.max() == pytest.approx(exact.scores.max(), abs=0.1)
    assert Finder(tmp_path, device="cpu", zoom="tiles")(scene((900, 700), [])).coverage.looks > 4


@pytest.mark.parametrize(("device", "tolerance"), [("torch-cpu", 0.1), ("cpu", 6)])
def test_detr_agrees_with_its_own_post_processing(device, tolerance):
    folder = hub.locate(DEFAULT_MODEL)
    image = np.ascontiguousarray(astronaut().repeat(2, 0).repeat(2, 1)[:800, :800])
    model = transformers.AutoModelForObjectDetection.from_pretrained(folder)
    theirs = by_the_library(
        model, transformers.AutoImageProcessor.from_pretrained(folder), image, 0.9
    )
    (ours,) = load_detector(device=device)([image])
    assert "person" in theirs.labels
    assert_boxes(ours[ours.scores > 0.9], theirs.boxes, tolerance)


def test_batches_of_mixed_shapes_in_half_precision_keep_their_order(tmp_path):
    """The code that CUDA runs, on the CPU."""
    tiny_model("Yolos", tmp_path)
    runtime = TorchRuntime(load_network(tmp_path), "cpu")
    crops = [astronaut()[n * 50 : n * 50 + 64, : 64 + n % 2 * 32] for n in range(7)]
    singly = runtime(crops)
    runtime.half, runtime.batch_pixels = True, 3 * 64 * 64
    for (scores, shapes), (half_scores, half_shapes) in zip(singly, runtime(crops), strict=True):
        assert 0 < np.abs(scores - half_scores).max() < 0.01
        assert np.abs(shapes - half_shapes).max() < 0.01


def test_the_cache_notices_a_changed_model_and_a_damaged_export(tmp_path):
    def exported():
        folder = tmp_path / "model"
        return cache.exported(folder, load_detector(folder, device="cpu").digest)

    tiny_model("Detr", tmp_path / "model")
    _, graph = exported()
    made = graph.stat().st_mtime_ns
    assert exported()[1].stat().st_mtime_ns == made
    weights = graph.with_suffix(".bin")
    whole = weights.read_bytes()
    weights.write_bytes(whole[:100])
    assert exported()[1].with_suffix(".bin").stat().st_size == len(whole)

    before = (tmp_path / "model/model.safetensors").stat()
    tiny_model("Detr", tmp_path / "model", seed=1)
    os.utime(tmp_path / "model/model.safetensors", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert exported()[1].with_suffix(".bin").read_bytes() != whole


def test_the_cache_survives_a_killed_export_and_concurrent_ones(tmp_path, monkeypatch):
    monkeypatch.setenv("ZOOMSCOUT_CACHE", str(tmp_path / "cache"))
    tiny_model("Detr", tmp_path / "model")
    script = "import sys, zoomscout; zoomscout.load_detector(sys.argv[1], device='cpu')"
    line = [sys.executable, "-c", script, tmp_path / "model"]
    with subprocess.Popen(line, start_new_session=True) as killed:
        while not list(tmp_path.glob("cache/*/export")) and killed.poll() is None:
            time.sleep(0.05)
        os.killpg(killed.pid, signal.SIGKILL)
    assert [run.wait() for run in [subprocess.Popen(line) for _ in range(2)]] == [0, 0]
    (entry,) = tmp_path.glob("cache/*/")
    assert (entry / cache.GRAPH).exists()


def test_pickled_or_incomplete_weights_are_refused(tmp_path):
    tiny_model("Detr", tmp_path)
    settings = json.loads((tmp_path / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(settings | {"decoder_layers": 2}))
    with pytest.raises(ZoomscoutError, match="weights are missing"):
        load_detector(tmp_path, device="cpu")
    shutil.move(tmp_path / "model.safetensors", tmp_path / "pytorch_model.bin")
    with pytest.raises(ZoomscoutError, match="safetensors"):
        load_detector(tmp_path)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ([], "list as long"),
        ([None], "not zoomscout.Detections"),
        ([Detections([0, 0, np.nan, 1], [1], ["a"])], "NaN"),
        ([Detections([5, 5, 1, 1], [1], ["a"])], "inverted"),
    ],
)
def test_a_faulty_callable_is_named(answer, message):
    with pytest.raises(ZoomscoutError, match=message):
        Finder(lambda crops: answer)(scene((50, 50), []))


def test_classes_filter_a_callable():
    both = Detections([(1, 1, 9, 9), (20, 20, 30, 30)], [0.9, 0.9], ["Boat", "car"])
    found = Finder(lambda crops: [both], classes=["boat"])(scene((50, 50), []))
    assert found.labels.tolist() == ["Boat"]


def test_auto_learns_to_skip_on_drone_photos_and_keeps_the_people(data, person_detector):
    dataset = read_dataset(data / "uav", "train")
    finder = Finder(person_detector, classes="person", floor=0.05)
    results = {result.image: result for result in finder.stream(s.path for s in dataset.samples)}
    figures = evaluate(dataset, list(results.values()))
    assert finder.summary.skipped >= 4
    assert figures["AP50"] > 0.75
    assert figures["recall"] > 0.8


def test_zooming_finds_aircraft_that_the_whole_image_hides(data):
    sample = read_dataset(data / "airport").samples[0]
    detector, hits = load_detector(classes=["airplane"], device="cpu"), {}
    for zoom in ("none", "auto"):
        found = Finder(detector, classes="airplane", zoom=zoom)(sample.path)
        hits[zoom] = (boxes.iou(sample.boxes[:, None], found.boxes[None]) > 0.5).any(axis=1).sum()
    assert hits["auto"] >= hits["none"] + 5
