"""The AZ-Net paper's VOC 2007 table, the ablations, and two small runs."""

import random
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import msgspec
import torch
import torchvision

import zoomscout
from benchmarks.systems import print_table
from benchmarks.trainings import a_core_each, every, scored, trained, trained_whole
from zoomscout.comparing import observe
from zoomscout.datasets.dataset import Dataset
from zoomscout.detectors.model_folder import CARD, parse_changes
from zoomscout.evaluation.comparison import Figures, Observation
from zoomscout.evaluation.plots import write_plots
from zoomscout.evaluation.tables import write_tables
from zoomscout.sources.photo import Photo
from zoomscout.training.recipes import PAPER

MODELS = {
    "fast": ["--recipe", "fast"],
    "accurate": ["--recipe", "accurate"],
    "accurate-rpn": ["--recipe", "accurate", "--proposer", "rpn"],
}
TIMED_IMAGES = 40
SHORT, PUBLISHED_STEPS = "steps=130", "steps=200"
# Each undoes one departure of the default from the published method.
TRAINED = {
    "default": "",
    "another seed": "",
    "last map only": "maps=1",
    "no neck": "neck=0",
    "separate convolutions": "shared=false",
    "max pooling": "pooling=max",
    "no context": "context=0",
    "all channels in the bins": "thin=0",
    "scores toward 1": "iou_scores=false",
    "published mining": "balanced=false mining_runs=8",
    "published background": "background_iou=0.1 difficult=false",
    "SGD": "optimiser=sgd decay=0.0005 clip=20",
    "four stages": "joint=false steps=65",
}
RUN = {
    "default": "",
    "always zoom": "@threshold=0",
    "never zoom past the root": "@threshold=1",
    "five children": "@five_children=true",
    "no NMS on proposals": "@proposal_nms=1",
    "no second pass": "@second_pass=0",
    "no box voting": "@vote=1",
}


def table(data: Path, work: Path) -> None:
    voc, test = data / "VOC2007", zoomscout.read_dataset(data / "VOC2007", "test")
    costs = _models(voc, work)
    figures = _kept(test, work, "fast") | _kept(test, work, "accurate", "accurate-rpn")
    write_plots(figures, work)
    write_tables(figures, work)
    rows = [
        [name, *_cells(figures[name]), f"{cost['minutes']:.0f}", f"{cost['gb']:.1f}"]
        for name, cost in costs.items()
    ]
    print_table("VOC 2007 test", f"Model|{COLUMNS}|Training minutes|Peak GB", rows)
    print(f"AP by class and the recall curves are in {work / 'report.md'}")


def times(data: Path, work: Path) -> None:
    test = zoomscout.read_dataset(data / "VOC2007", "test")
    test = every(test, len(test.samples) // TIMED_IMAGES)
    # Its weights hardly change its time: it always classifies 1,000 proposals.
    peer = torchvision.models.detection.fasterrcnn_resnet50_fpn(weights_backbone=None).eval()

    def run_peer(photo: Photo) -> Observation:
        start = time.perf_counter() - photo.decode_seconds
        with torch.inference_mode():
            peer([torch.tensor(photo.pixels).permute(2, 0, 1) / 255])
        return Observation(1000 * (time.perf_counter() - start))

    contenders = {"Faster R-CNN R50-FPN": run_peer}
    for name in _models(data / "VOC2007", work):
        finder = zoomscout.Finder(work / name)
        contenders[name] = lambda photo, finder=finder: Observation(finder(photo).ms)
    _, seen = observe(test, contenders, lambda *_: None)
    ms = {name: sum(each.ms for each in seen[name]) / len(test.samples) for name in seen}
    rows = [
        [name, f"{ms[name]:.0f}", f"{ms['Faster R-CNN R50-FPN'] / ms[name]:.1f}"] for name in ms
    ]
    print_table(
        f"File to boxes, {len(test.samples)} images in turn", "Model|ms|x Faster R-CNN", rows
    )


def ablations(data: Path, work: Path) -> None:
    voc = data / "VOC2007"
    test = every(zoomscout.read_dataset(voc, "test"), 16)
    trained_whole(voc, work, "fast", MODELS["fast"])

    training = every(zoomscout.read_dataset(voc, "trainval"), 5)
    models = {name: f"{work}/short/{name}" for name in TRAINED}
    for name, out in models.items():
        if not Path(out, CARD).exists():
            settings = {"seed": int(name == "another seed"), "features": work / "features"}
            settings |= parse_changes(f"{SHORT} {TRAINED[name]}".split())
            zoomscout.train(training, out, recipe="fast", holdout=0, **settings)
    models |= {f"`fast`, {name}": f"{work}/fast{changes}" for name, changes in RUN.items()}
    rows = [[name, *_cells(each)] for name, each in scored(test, models).items()]
    print_table(f"Ablations, {len(test.samples)} test images", f"Model|{COLUMNS}", rows)


def published(data: Path, work: Path) -> None:
    """Every value of the `paper` recipe but the backbone, its input size and the run's length."""
    voc = data / "VOC2007"
    frozen = f"backbone=dinov2-small frozen=true side=448 long_side=448 {PUBLISHED_STEPS}"
    cost = trained_whole(voc, work, "published", ["--recipe", "paper", *_set(frozen)])
    test = every(zoomscout.read_dataset(voc, "test"), 16)
    (figures,) = scored(test, {"published": f"{work}/published"}).values()
    title = f"The published method, {PUBLISHED_STEPS} of {PAPER.schedule.steps}"
    print_table(
        title, f"{COLUMNS}|Training minutes", [[*_cells(figures), f"{cost['minutes']:.0f}"]]
    )


def quick(data: Path, work: Path) -> None:
    cost = trained(data / "voc2007", work / "quick", "--minutes", "3")
    test = zoomscout.read_dataset(data / "voc2007", "test")
    (figures,) = scored(test, {"quick": f"{work}/quick"}).values()
    print_table(
        "`--minutes 3`", f"{COLUMNS}|Minutes", [[*_cells(figures), f"{cost['minutes']:.2f}"]]
    )


def coco(data: Path, work: Path) -> None:
    whole = zoomscout.read_dataset(data / "coco-500")
    samples = random.Random(0).sample(whole.samples, len(whole.samples))
    test = replace(whole, samples=samples[: len(samples) // 5])
    if not (work / "coco" / CARD).exists():
        training = replace(whole, samples=samples[len(test.samples) :])
        zoomscout.train(training, work / "coco", recipe="fast", holdout=0)
    finder = zoomscout.Finder(work / "coco", floor=0)
    figures = zoomscout.evaluate(test, list(finder.stream(each.path for each in test.samples)))
    twelve = {name: value for name, value in figures.items() if name.startswith(("AP", "AR"))}
    cells = [f"{value * 100:.1f}" for value in twelve.values()]
    print_table(f"COCO, {len(test.samples)} images held out", "|".join(twelve), [cells])


COLUMNS = "mAP|Anchors|Recall at 10|Recall at 300"


def _cells(each: Figures) -> list[str]:
    recalls = (f"{each.recall_by_count[count]:.3f}" for count in (10, 300))
    return [f"{each.ap * 100:.1f}", f"{each.anchors:.1f}", *recalls]


def _kept(test: Dataset, work: Path, *names: str) -> dict[str, Figures]:
    """Scoring takes as long as training, so its figures are kept with the model."""
    path = work / names[0] / "test-figures.json"
    if not path.exists():
        figures = scored(test, {name: f"{work}/{name}" for name in names})
        path.write_bytes(msgspec.json.encode(figures))
    return msgspec.json.decode(path.read_bytes(), type=dict[str, Figures])


def _models(voc: Path, work: Path) -> dict[str, dict[str, float]]:
    return a_core_each(
        {name: partial(trained_whole, voc, work, name, MODELS[name]) for name in MODELS}
    )


def _set(settings: str) -> list[str]:
    return [f"--set={each}" for each in settings.split()]
