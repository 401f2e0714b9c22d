"""Ultralytics' checkpoints and exports, against its own predictions."""

import os
import subprocess
import sys
from importlib.util import find_spec

import cv2
import pytest
import torch
from PIL import Image

from tests.helpers import command
from tests.test_adapters import NAMES, PHOTO, as_tensor, assert_among, lively
from tests.test_command import NO_NETWORK
from zoomscout import Detections, ZoomscoutError, load_detector
from zoomscout.detectors import ultralytics_network
from zoomscout.detectors.load import class_names
from zoomscout.detectors.openvino_runtime import import_openvino

SIDE = 384
HEADS = {
    "yolo": ("Detect", ["nc"]),
    "two-heads": ("Detect", ["nc"]),
    "segment": ("Segment", ["nc", 8, 16]),
    "rtdetr": ("RTDETRDecoder", ["nc", 32, 30, 2, 2, 1, 32]),
    "obb": ("OBB", ["nc", 1]),
}


@pytest.fixture(autouse=True)
def ultralytics():
    if not find_spec("ultralytics"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Ultralytics")
    import_openvino()  # before Ultralytics' exporter does
    with ultralytics_network.confined_ultralytics():
        import ultralytics

        yield ultralytics


def checkpoint(kind, path):
    from ultralytics.nn import tasks

    torch.manual_seed(0)
    backbone = [[-1, 1, "Conv", [16, 3, 2]] for _ in range(5)]
    settings = {"nc": 3, "backbone": backbone, "head": [[[2, 3, 4], 1, *HEADS[kind]]]}
    maker = {"segment": "Segmentation", "rtdetr": "RTDETRDetection", "obb": "OBB"}
    model = getattr(tasks, f"{maker.get(kind, 'Detection')}Model")(
        settings | {"end2end": kind == "two-heads"}, verbose=False
    )
    for name, weights in model.model[-1].named_parameters():
        if ("cv3" in name and name.endswith("2.weight")) or "score_head" in name:
            torch.nn.init.normal_(weights, std=0.4)
    lively(model, as_tensor(PHOTO)[None])
    model.names, task = dict(enumerate(NAMES)), kind if kind in ("segment", "obb") else "detect"
    torch.save({"model": model, "train_args": {"imgsz": SIDE, "task": task}}, path)
    return path


def predicted(model, **options):
    (result,) = model.predict(PHOTO[..., ::-1], conf=0.002, device="cpu", **options)
    found = result.boxes
    return Detections(found.xyxy, found.conf, [NAMES[int(each)] for each in found.cls])


@pytest.mark.parametrize("kind", ["yolo", "two-heads", "segment", "rtdetr"])
def test_a_checkpoint_agrees_with_its_own_predictor(kind, tmp_path, ultralytics):
    path = checkpoint(kind, tmp_path / "a.pt")
    theirs = predicted(ultralytics.YOLO(path))
    (ours,) = load_detector(path, device="torch-cpu")([PHOTO])
    assert_among(ours.best(20), theirs)
    if kind != "rtdetr":  # of which the library gives each box under several classes
        assert_among(theirs.best(20), ours)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("yolo", {}),
        ("yolo", {"dynamic": True}),
        ("yolo", {"nms": True, "conf": 0.002}),
        ("yolo", {"format": "openvino"}),
        ("two-heads", {"nms": False}),
        ("segment", {}),
        ("rtdetr", {}),
    ],
)
def test_an_export_agrees_with_the_predictor(kind, options, tmp_path, ultralytics):
    path = checkpoint(kind, tmp_path / "a.pt")
    dynamic = options.get("dynamic", False)
    theirs = predicted(ultralytics.YOLO(path), rect=dynamic, nms=options.get("nms"))
    onnx = {} if "format" in options else {"format": "onnx", "simplify": False}
    file = ultralytics.YOLO(path).export(**onnx, **options)
    detector = load_detector(file, device="torch-cpu")
    assert_among(detector([PHOTO])[0].best(20), theirs)
    assert (detector.optics.side, detector.optics.flexible) == (SIDE, dynamic)
    assert class_names(str(file)) == NAMES
    if kind == "yolo":
        effort = load_detector(path, device="torch-cpu").optics.effort
        assert detector.optics.effort == pytest.approx(effort, rel=0.05)


def test_nothing_is_sent_and_the_search_runs_without_the_library(tmp_path, ultralytics):
    # Ultralytics itself would take this name for yolov5su.pt, and download that.
    path = checkpoint("yolo", tmp_path / "yolov5s.pt")
    Image.fromarray(PHOTO).save(tmp_path / "a.png")
    (tmp_path / "sitecustomize.py").write_text(NO_NETWORK)
    environment = {"PYTHONPATH": tmp_path, "ATTEMPTS": tmp_path / "attempts", "HOME": tmp_path}
    arguments = "detect", tmp_path / "a.png", "--model", path, "--min-score", 0.05
    done = command(*arguments, "--device", "cpu", env=environment)
    assert done.stdout.startswith("{") and '"label"' in done.stdout, done.stderr
    assert "runs in torch" not in done.stderr
    assert (tmp_path / "attempts").read_text().split() == ["watching"] * 2

    script = (
        "import sys, zoomscout; zoomscout.load_detector(sys.argv[1], device='cpu'); "
        "assert not {'torch', 'ultralytics'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, path], env=environment, check=True)


def test_a_missing_module_is_not_installed(tmp_path, monkeypatch):
    monkeypatch.setattr("ultralytics.utils.checks.AUTOINSTALL", True)
    monkeypatch.setattr("ultralytics.utils.checks.ONLINE", True)
    started = []
    monkeypatch.setattr(subprocess, "Popen", lambda *line, **_: started.append(line))
    (tmp_path / "a.pt").write_bytes(b"cno_such_module\nLayer\n.")
    with pytest.raises(ZoomscoutError, match="no_such_module"):
        load_detector(tmp_path / "a.pt", device="torch-cpu")
    assert not started


def test_the_library_leaves_pillow_and_opencv_as_they_were():
    assert Image.open.__module__ == "PIL.Image"
    assert hasattr(cv2, "xfeatures2d") and hasattr(cv2, "ximgproc")


def test_unusable_checkpoints_are_refused(tmp_path, ultralytics, monkeypatch):
    path = checkpoint("obb", tmp_path / "a.pt")
    with pytest.raises(ZoomscoutError, match="task is obb"):
        load_detector(path, device="torch-cpu")
    with pytest.raises(ZoomscoutError, match=r"path of its \.pt"):
        load_detector(ultralytics.YOLO(path))
    path.write_bytes(path.read_bytes()[:1000])
    with pytest.raises(ZoomscoutError, match=r"a\.pt: not a usable"):
        load_detector(path, device="torch-cpu")
    monkeypatch.setattr(ultralytics_network, "find_spec", lambda _: None)
    with pytest.raises(ZoomscoutError, match=r"zoomscout\[ultralytics\]"):
        load_detector(path, device="torch-cpu")
