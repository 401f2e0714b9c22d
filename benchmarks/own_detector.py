"""The zoom modes around a YOLO, which applies a score cut-off and NMS, in each form it comes in."""

import math
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import cv2
import numpy as np
import torch
from safetensors.torch import load_file

from benchmarks.scenes import Scenes, load
from benchmarks.systems import Ours, print_table, side_by_side
from zoomscout import Detector, Finder, boxes, load_detector
from zoomscout.detectors.ultralytics_network import confined_ultralytics
from zoomscout.networks import hub
from zoomscout.networks.devices import mixed_precision
from zoomscout.options import SMALL_BACKBONE

SETS, ZOOMS = ("boats", "uav"), ("tiles", "hints", "auto")
CUT_OFF = 0.25  # Ultralytics' default, which an export with NMS keeps for good
STEPS, BATCH, CROP, SIDE = (2000, 600), 16, 160, 640
MINED = 16  # images of a set that are searched for errors
SCALES = 0.5, 1.6
# YOLOv8's neck and head, on ResNet-18 to stride 16: from scratch, minutes would not be enough.
ARCHITECTURE = {
    "backbone": [
        [-1, 1, "TorchVision", [256, "resnet18", None, True, 3, True]],
        [0, 1, "Index", [128, 6]],
        [0, 1, "Index", [256, 7]],
        [-1, 1, "SPPF", [96, 5]],
    ],
    "head": [
        [-1, 1, "nn.Upsample", [None, 2, "nearest"]],
        [[-1, 1], 1, "Concat", [1]],
        [-1, 1, "C2f", [64]],
        [[6, 3], 1, "Detect", ["nc"]],
    ],
}


class Example(NamedTuple):
    image: np.ndarray
    truth: np.ndarray
    errors: np.ndarray


def yolo(data: Path, work: Path) -> None:
    weights = work / "own-detector/yolo.pt"
    if not weights.exists():
        _train(data, weights)
    if not (graph := weights.with_suffix(".onnx")).exists():
        with confined_ultralytics():
            from ultralytics import YOLO

            YOLO(weights).export(format="onnx", nms=True, conf=CUT_OFF, simplify=False)
    forms = {"`.pt`": (weights, ZOOMS), f"`.onnx`, cut at {CUT_OFF}": (graph, ZOOMS[:2])}
    rows = []
    for name in SETS:
        val = load(data, name).only("val")
        for form, (path, zooms) in forms.items():
            detector = load_detector(path, [val.label])
            rows += [[name, form, *row] for row in _modes(detector, val, zooms)]
    header = "Set|Model|Zoom|Looks|ms|Times faster|AP50|Against tiles|Precision|Recall"
    print_table("A YOLO trained on the train splits, on val", header, rows)


def _modes(detector: Detector, scenes: Scenes, zooms: tuple[str, ...]) -> list[list[str]]:
    systems = {zoom: Ours(detector, zoom=zoom, classes=scenes.label, teach=False) for zoom in zooms}
    side_by_side(list(systems.values()), scenes.paths)
    scores = {zoom: system.score(scenes) for zoom, system in systems.items()}
    return [
        [
            zoom,
            f"{np.mean([found.coverage.looks for found in system.found.values()]):.1f}",
            f"{np.mean(system.ms):.0f}",
            f"{sum(systems['tiles'].ms) / sum(system.ms):.1f}",
            f"{scores[zoom].ap50():.1f}",
            scores[zoom].against(scores["tiles"]),
            *(f"{share:.2f}" for share in scores[zoom].precision_recall()),
        ]
        for zoom, system in systems.items()
    ]


def _train(data: Path, out: Path) -> None:
    """Once on random places, and again with those where that model errs."""
    sets = [load(data, name).only("train") for name in SETS]
    torch.manual_seed(0)
    with confined_ultralytics():
        from ultralytics.nn.tasks import DetectionModel

        model = DetectionModel(ARCHITECTURE | {"nc": len(sets)}, verbose=False)
    model.names = dict(enumerate(each.label for each in sets))
    _pretrain(model.model[0].m)
    out.parent.mkdir(parents=True, exist_ok=True)
    draft, finder = out.with_stem("draft"), None
    for steps, file in zip(STEPS, (draft, out), strict=True):
        _fit(model, [_examples(each, finder) for each in sets], steps)
        torch.save({"model": model.eval(), "train_args": {"imgsz": SIDE}}, file)
        finder = Finder(draft, zoom="tiles", min_score=0.2)


def _examples(scenes: Scenes, finder: Finder | None) -> list[Example]:
    examples, every = [], math.ceil(len(scenes.samples) / MINED)
    for number, sample in enumerate(scenes.samples):
        image, errors = cv2.imread(str(sample.path), cv2.IMREAD_COLOR_RGB), boxes.as_boxes([])
        if finder and number % every == 0:
            found = finder(image).boxes
            errors = found[(boxes.iou(found[:, None], sample.boxes) < 0.5).all(axis=1)]
        examples.append(Example(image, sample.boxes, errors))
    return examples


def _fit(model: torch.nn.Module, sets: list[list[Example]], steps: int) -> None:
    random = np.random.default_rng(0)
    model.args = SimpleNamespace(box=7.5, cls=0.5, dfl=1.5)
    model.train().to(memory_format=torch.channels_last)
    groups = [{"params": part.parameters()} for part in (model.model[0], model.model[1:])]
    optimiser = torch.optim.AdamW(groups, weight_decay=0.01, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, [1e-3, 4e-3], steps, pct_start=0.1)
    loss = model.init_criterion()
    for _ in range(steps):
        batch = _batch(sets, random)
        with mixed_precision(torch.device("cpu")):
            seen = model(batch["img"])
        optimiser.zero_grad()
        seen |= {key: seen[key].float() for key in ("boxes", "scores")}
        loss(seen, batch)[0].sum().backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 10)
        optimiser.step()
        schedule.step()
    model.args = {}


def _pretrain(trunk: torch.nn.Sequential) -> None:
    import torchvision

    resnet = torchvision.models.resnet18()
    resnet.load_state_dict(load_file(hub.locate(SMALL_BACKBONE, ()) / "model.safetensors"))
    trunk.load_state_dict(torch.nn.Sequential(*resnet.children())[: len(trunk)].state_dict())
    trunk[:5].requires_grad_(False)


def _batch(sets: list[list[Example]], random: np.random.Generator) -> dict[str, torch.Tensor]:
    crops, rows = [], []
    for index in range(BATCH):
        kind = index % len(sets)
        crop, found = _crop(*_place(sets[kind], random), random)
        crops.append(crop)
        rows += [(index, kind, *boxes.centres(box), *boxes.sides(box)) for box in found / CROP]
    table = torch.tensor(rows, dtype=torch.float32).view(-1, 6)
    pixels = torch.from_numpy(np.stack(crops)).permute(0, 3, 1, 2) / 255
    return {"img": pixels, "batch_idx": table[:, 0], "cls": table[:, 1], "bboxes": table[:, 2:]}


def _place(examples: list[Example], random: np.random.Generator) -> tuple[Example, np.ndarray]:
    """On an object, on an error, or anywhere."""
    draw = random.random()
    marked = [(x, box) for x in examples for box in (x.truth if draw < 0.5 else x.errors)]
    if marked and draw < 0.85:
        example, box = marked[random.integers(len(marked))]
        return example, boxes.centres(box)
    example = examples[random.integers(len(examples))]
    return example, random.uniform(0, example.image.shape[1::-1])


def _crop(example: Example, near: np.ndarray, random: np.random.Generator) -> tuple:
    """At any scale, mirrored or not, and the objects in it."""
    image, truth, _ = example
    scale = np.exp(random.uniform(*np.log(SCALES))) * np.array([random.choice([-1, 1]), 1])
    centre = near + random.uniform(-0.4, 0.4, 2) * CROP / scale
    shift = CROP / 2 - centre * scale
    matrix = np.column_stack([np.diag(scale), shift + (scale - 1) / 2])
    crop = cv2.warpAffine(image, matrix, (CROP, CROP), borderValue=(114, 114, 114))
    crop = crop * random.uniform(0.7, 1.3) * random.uniform(0.9, 1.1, 3) + random.uniform(-20, 20)
    moved = np.sort(truth.reshape(-1, 2, 2) * scale + shift, axis=1).reshape(-1, 4)
    shown = moved.clip(0, CROP)
    return crop.clip(0, 255).astype(np.uint8), shown[boxes.area(shown) > 0.4 * boxes.area(moved)]
