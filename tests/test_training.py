"""Training on real VOC images: both recipes learn, and a run can be lived with."""

import json
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace

import pytest
import timm
import torch

import zoomscout
from tests.helpers import TINY, assert_one_line, command, few_images
from zoomscout import ZoomscoutError
from zoomscout.detectors.load import load_model
from zoomscout.networks.backbones import FineTuned, pretrained_backbone
from zoomscout.networks.design import Design
from zoomscout.networks.fast_rcnn import FastRCNN
from zoomscout.networks.weights import load_tensors
from zoomscout.training import run
from zoomscout.training.shelf import pack, unpack


def ap_on(dataset, model):
    finder = zoomscout.Finder(model, floor=0.01, device="torch-cpu")
    found = [finder(sample.path) for sample in dataset.samples]
    return zoomscout.evaluate(dataset, found, "voc")["AP"]


def weights_of(folder):
    return load_tensors(folder / "model.safetensors")[0]


def same(a, b):
    return a.keys() == b.keys() and all(torch.equal(a[name], b[name]) for name in a)


def stop_at(count, phase="Training"):
    calls = []

    def report(name, done):
        calls.extend([done] * name.startswith(phase))
        if len(calls) == count:
            raise KeyboardInterrupt

    return report


def test_the_default_recipe_overfits_a_few_images(data, model):
    assert ap_on(few_images(data), model) > 0.9
    history = json.loads((model / "training.json").read_text())
    first, last = history["losses"][0], history["losses"][-1]
    assert all(last[name] < first[name] / 2 for name in ("zoom", "score", "box", "class"))
    assert {path.name for path in model.iterdir()} == {
        *("zoomscout.json", "model.safetensors", "backbone.safetensors"),
        *("training.json", "loss.png"),
    }


def test_weights_are_as_readable_as_any_other_file(model):
    assert len({path.stat().st_mode for path in model.iterdir() if path.is_file()}) == 1


def test_the_paper_recipe_overfits_a_few_images(data, tmp_path):
    """The published network and losses, on small inputs and a short schedule."""
    dataset = few_images(data, 2)
    small = {"side": 96, "long_side": 128, "steps": 40, "depth": 3, "regions": 32, "mirror": False}
    zoomscout.train(dataset, tmp_path, recipe="paper", holdout=0, **small)
    assert ap_on(dataset, tmp_path) > 0.7
    losses = json.loads((tmp_path / "training.json").read_text())["losses"]
    scores = [row["score"] for row in losses if "score" in row]
    assert sum(scores[-4:]) < sum(scores[:4]) / 2

    weights = weights_of(tmp_path)
    original = load_tensors(pretrained_backbone("vgg16")[1] / "model.safetensors")[0]
    for neck in "neck", "proposer_neck":
        for layer, frozen in (0, True), (7, True), (10, False), (28, False):
            own = weights[f"{neck}.backbone.body.features_{layer}.weight"]
            assert torch.equal(own, original[f"features.{layer}.weight"]) is frozen
    fc6 = original["pre_logits.fc1.weight"].permute(0, 2, 3, 1).flatten(1)
    assert (weights["head.reader.layer.0.weight"] - fc6).std() < fc6.std() / 10
    layers = "reader.layer.0", "adjacency.0", "zoom.0.0", "scores", "offsets"
    assert [tuple(weights[f"proposer.{name}.weight"].shape) for name in layers] == [
        *((4096, 512 * 49), (1024, 4096), (256, 4096), (11, 1024), (44, 1024))
    ]


@pytest.mark.parametrize(
    "settings",
    [{"proposer": "rpn"}, {"proposer": "selective", "count": 500, "folds": 0}, {"shared": False}],
)
def test_the_baselines_and_separate_convolutions_learn(data, tmp_path, settings):
    dataset = few_images(data, 2)
    zoomscout.train(dataset, tmp_path, **TINY | {"steps": 80} | settings)
    assert ap_on(dataset, tmp_path) > 0.7


@pytest.mark.parametrize(("joint", "stop"), [(True, 5), (False, 11), (False, 20)])
def test_a_resumed_run_ends_with_the_same_weights(data, tmp_path, monkeypatch, joint, stop):
    monkeypatch.setattr(run, "CHECKPOINT_SECONDS", -1e9)
    dataset, settings = few_images(data, 3), TINY | {"steps": 8, "joint": joint, "depth": 3}
    whole = zoomscout.train(dataset, tmp_path / "whole", **settings)
    with pytest.raises(KeyboardInterrupt):
        zoomscout.train(dataset, tmp_path / "cut", on_progress=stop_at(stop), **settings)
    with pytest.raises(ZoomscoutError, match="unfinished"):
        zoomscout.Finder(tmp_path / "cut")
    with pytest.raises(ZoomscoutError, match="other labels or settings"):
        zoomscout.train(dataset, tmp_path / "cut", **settings | {"seed": 1})
    # It would be stopped again if it started over.
    left = 8 * (1 if joint else 4) - stop + 1
    cut = zoomscout.train(dataset, tmp_path / "cut", on_progress=stop_at(left + 1), **settings)
    assert same(weights_of(cut), weights_of(whole))
    assert not any(name.startswith("proposer_neck") for name in weights_of(cut))


def test_the_seed_decides_the_model_and_the_callers_random_numbers_are_untouched(data, tmp_path):
    before = torch.get_rng_state()
    a, b = (
        zoomscout.train(few_images(data, 2), tmp_path / str(seed), **TINY, steps=2, seed=seed)
        for seed in (0, 1)
    )
    assert not same(weights_of(a), weights_of(b))
    assert torch.equal(before, torch.get_rng_state())


def test_a_nan_loss_stops_the_run_and_keeps_the_last_good_checkpoint(data, tmp_path, monkeypatch):
    monkeypatch.setattr(run, "CHECKPOINT_SECONDS", -1e9)
    dataset, real, calls = few_images(data, 2), FastRCNN.losses, iter(range(99))

    def spoilt(*arguments):
        return real(*arguments) if next(calls) < 3 else {"class": torch.tensor(torch.nan)}

    with monkeypatch.context() as patch:
        patch.setattr(FastRCNN, "losses", spoilt)
        with pytest.raises(ZoomscoutError, match=r"NaN at step 4.*rate="):
            zoomscout.train(dataset, tmp_path, **TINY, steps=6)
    kept, note = load_tensors(tmp_path / "unfinished" / "checkpoint.safetensors")
    assert json.loads(note)["progress"]["step"] == 3
    assert all(each.isfinite().all() for each in kept.values())
    assert load_model(str(zoomscout.train(dataset, tmp_path, **TINY, steps=6, rate=1e-4)))


def test_the_command_survives_a_kill_and_fits_its_minutes(data, tmp_path):
    options = [f"--set={name}={TINY[name]}" for name in ("side", "neck", "hidden", "images")]
    options += ["--backbone", "resnet18", "--device", "torch-cpu", "--holdout", "10"]
    arguments = ["train", data / "voc2007", "--out", tmp_path, "--minutes", "0.5", *options]
    eager = "from zoomscout import cli; from zoomscout.training import run; "
    eager += "run.CHECKPOINT_SECONDS = 1; cli.main()"
    with subprocess.Popen([sys.executable, "-c", eager, *map(str, arguments)]) as first:
        while first.poll() is None and not list(tmp_path.glob("unfinished/checkpoint*")):
            time.sleep(0.1)
        first.send_signal(signal.SIGKILL)
    done = command(*arguments)
    assert done.returncode == 0 and "Resuming" in done.stderr and "held-out" in done.stderr
    history = json.loads((tmp_path / "training.json").read_text())
    assert history["losses"][-1]["at"] == 1 and history["validation"][-1]["images"] <= 10
    assert_one_line(command(*arguments), "already holds a model")


def test_other_folders_are_never_written_into(data, tmp_path):
    (tmp_path / "model.safetensors").write_text("someone's")
    for out in tmp_path, tmp_path / "model.safetensors":
        with pytest.raises(ZoomscoutError, match="not an empty folder"):
            zoomscout.train(few_images(data, 2), out, **TINY)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["someone's"]


def test_kept_features_are_reused_only_for_the_same_pixels(data, tmp_path):
    dataset = few_images(data, 2)
    copy = replace(dataset.samples[0], path=tmp_path / "a.jpg", size=None)
    dataset = replace(dataset, samples=[copy, dataset.samples[1]])

    def shelf_after(name):
        zoomscout.train(dataset, tmp_path / name, **TINY, steps=1, features=tmp_path / "kept")
        return {path: path.stat().st_mtime_ns for path in tmp_path.glob("kept/*/*")}

    shutil.copy(few_images(data, 2).samples[0].path, copy.path)
    first = shelf_after("first")
    assert len(first) == 2 and shelf_after("second") == first
    with copy.path.open("ab") as file:
        file.write(b"edited")
    assert len(shelf_after("third")) == 3


def test_packed_features_are_within_one_percent():
    features = torch.randn(1, 9, 9, 16) * torch.logspace(-3, 3, 16)
    error = (unpack(pack(features), torch.float32) - features).abs().amax((0, 1, 2))
    assert (error <= 0.01 * features.abs().amax((0, 1, 2))).all()


def test_coco_with_crowds_and_empty_images(data, tmp_path):
    dataset = zoomscout.read_dataset(data / "coco")
    odd = [x for x in dataset.samples if not x.labels or any(each.crowd for each in x.labels)]
    dataset = replace(dataset, samples=odd)
    zoomscout.train(dataset, tmp_path, **TINY, steps=2 * len(odd))
    found = list(zoomscout.Finder(tmp_path, device="torch-cpu").stream(x.path for x in odd))
    figures = zoomscout.evaluate(dataset, found)
    assert sum(name.startswith(("AP", "AR")) for name in figures) == 12


@pytest.mark.parametrize(
    ("architecture", "size", "stride"),
    [
        ("mobilenetv3_small_050", 224, 16),
        ("test_vit", 160, 16),
        ("swin_tiny_patch4_window7_224", 224, 16),
    ],
)
def test_timm_architectures_of_each_kind_give_features(tmp_path, architecture, size, stride):
    timm.models._hub.save_for_hf(timm.create_model(architecture), tmp_path, safe_serialization=True)
    backbone, _ = pretrained_backbone(str(tmp_path))
    width, height = Design(side=64).input_size((96, 64), backbone.blueprint)
    assert backbone.blueprint.stride == stride and backbone.blueprint.fixed_side in (None, size)
    pixels = torch.zeros(1, height, width, 3, dtype=torch.uint8)
    grid = height // stride, width // stride
    assert backbone(pixels).shape == (1, *grid, sum(backbone.blueprint.widths))
    assert FineTuned(backbone)(pixels).shape[2:] == grid


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--set", "nek=3"], ["no setting 'nek'", "neck"]),
        (["--set", "dropout=2"], ["dropout"]),
        (["--set", "dropout"], ["name=value"]),
        (["--minutes", "0"], ["above 0"]),
        (["--backbone", "resnet19"], ["resnet19"]),
    ],
)
def test_bad_options_get_one_line(data, tmp_path, options, words):
    assert_one_line(command("train", data / "voc2007", "--out", tmp_path, *options), *words)
