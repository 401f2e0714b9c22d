"""Training runs through the command, kept so that a benchmark can be stopped and continued."""

import json
import os
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import numpy as np

from benchmarks.footprint import COMMAND
from zoomscout.comparing import as_contender, observe
from zoomscout.datasets.dataset import Dataset
from zoomscout.detectors.load import load_model
from zoomscout.detectors.trained import TrainedModel
from zoomscout.evaluation.comparison import Figures, analyse

COST = "cost.json"


def trained(data: Path, out: Path, *options: str, core: int | None = None) -> dict[str, float]:
    """Minutes and peak GB. Features that an earlier run left count at the time they took then."""
    if not (out / COST).exists():
        start = time.perf_counter()
        run = subprocess.Popen([*COMMAND, "train", data, "--out", out, *options])
        if core is not None:
            os.sched_setaffinity(run.pid, {core})
        _, status, usage = os.wait4(run.pid, 0)
        if status:
            raise SystemExit(f"training {out} failed")
        saved = json.loads((out / "training.json").read_text())["seconds_saved"]
        minutes = (time.perf_counter() - start + saved) / 60
        (out / COST).write_text(json.dumps({"minutes": minutes, "gb": usage.ru_maxrss / 1e6}))
    return json.loads((out / COST).read_text())


def trained_whole(data: Path, work: Path, name: str, options: list[str], core: int | None = None):
    shared = ["--holdout", "0", "--features", f"{work}/features"]
    return trained(data, work / name, *shared, *options, core=core)


def every(dataset: Dataset, step: int) -> Dataset:
    return replace(dataset, samples=dataset.samples[::step])


def a_core_each(runs: dict[str, Callable[..., Any]]) -> dict[str, Any]:
    """Two runs on a core each get more done than one run on both."""
    cores = SimpleQueue()
    for core in sorted(os.sched_getaffinity(0)):
        cores.put(core)

    def on_a_core(name: str) -> Any:
        core = cores.get()
        try:
            return runs[name](core=core)
        finally:
            cores.put(core)

    with ThreadPoolExecutor(cores.qsize()) as pool:
        return dict(zip(runs, pool.map(on_a_core, runs), strict=True))


def scored(dataset: Dataset, models: dict[str, str], by_count: bool = False) -> dict[str, Figures]:
    """`compare`'s figures, less the times: the models share one pass of their frozen backbone."""
    loaded: dict[str, TrainedModel] = {}
    for name, folder in models.items():
        loaded[name] = model = load_model(folder)
        first = next(iter(loaded.values()))
        assert model.card.design.backbone == first.card.design.backbone
        model.trunk = _remembering(model.trunk) if model is first else first.trunk
    contenders = {
        name: as_contender(model, model.card.selection, model.card.classes, by_count)
        for name, model in loaded.items()
    }
    dataset, seen = observe(dataset, contenders, lambda *_: None)
    return analyse(dataset, seen, "voc07", 300)


def _remembering(trunk: Callable) -> Callable:
    last = [None, None]

    def run(pixels: np.ndarray):
        if not np.array_equal(pixels, last[0]):
            last[:] = pixels, trunk(pixels)
        return last[1]

    return run
