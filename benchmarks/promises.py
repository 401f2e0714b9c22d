"""Accuracy and time under a budget, through a change of scene, and on the fast runtime."""

import tempfile
from dataclasses import replace
from pathlib import Path
from statistics import mean

from benchmarks.scenes import Scenes, fogged, halved
from benchmarks.systems import Ours, print_table, side_by_side
from zoomscout import Finder, load_detector

BUDGETS = (0.25, 0.5, 1, 2, 4)


def budgets(scenes: Scenes) -> None:
    detector, rows = load_detector(classes=[scenes.label]), []
    Finder(detector, zoom="hints")(scenes.paths[0])  # warm-up
    for seconds in BUDGETS:
        run = Ours(detector, classes=scenes.label, budget=seconds)
        side_by_side([run], scenes.paths)
        on_time = mean(ms <= 1100 * seconds for ms in run.ms)
        times = [f"{mean(run.ms):,.0f}", f"{max(run.ms):,.0f}", f"{on_time:.0%}"]
        rows.append([f"{seconds} s", *times, f"{run.score(scenes).ap50():.1f}"])
    print_table(f"Budget, {scenes.name}", "Budget|Mean ms|Longest|Within 1.1x|AP50", rows)


def shifts(scenes: Scenes) -> None:
    detector, rows, half = load_detector(classes=[scenes.label]), [], len(scenes.samples) // 2
    for harder in (fogged, halved):
        with tempfile.TemporaryDirectory() as folder:
            later = [harder(sample, Path(folder)) for sample in scenes.samples[half:]]
            changed = replace(scenes, samples=scenes.samples[:half] + later)
            tiles, auto = (Ours(detector, classes=scenes.label, zoom=z) for z in ("tiles", "auto"))
            side_by_side([tiles, auto], changed.paths)
        after = auto.skipped[half:]
        scores = tiles.score(changed), auto.score(changed)
        rows.append(
            [
                harder.__name__,
                f"{sum(auto.skipped[:half])} of {half}",
                after.index(False) if False in after else "never",
                f"{sum(after)} of {len(after)}",
                auto.finder.summary.revised,
                f"{mean(tiles.ms) / mean(auto.ms):.2f}",
                f"{scores[0].ap50():.1f}",
                scores[1].against(scores[0]),
            ]
        )
    header = "Second half|Skipped before|Delay|Skipped after|Revised|x `tiles`|`tiles` AP50|`auto`"
    print_table(f"A change of scene, {scenes.name} (composed)", header, rows)


def runtimes(scenes: Scenes) -> None:
    runs = {
        device: Ours(
            load_detector(classes=[scenes.label], device=device), classes=scenes.label, zoom="hints"
        )
        for device in ("torch-cpu", "cpu")
    }
    side_by_side(list(runs.values()), scenes.paths)
    exact = runs["torch-cpu"].score(scenes)
    rows = [
        ["torch fp32", f"{mean(runs['torch-cpu'].ms):,.0f}", f"{exact.ap50():.1f}"],
        ["OpenVINO", f"{mean(runs['cpu'].ms):,.0f}", runs["cpu"].score(scenes).against(exact)],
    ]
    print_table(f"The runtime alone: `hints` on {scenes.name}", "Runtime|ms|AP50", rows)
