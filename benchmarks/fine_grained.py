"""The KDRP paper's experiment, on CUB and UEC."""

import time
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import mean

import numpy as np
from PIL import Image

import zoomscout
from benchmarks.systems import print_table
from benchmarks.trainings import a_core_each, every, scored, trained_whole
from zoomscout.evaluation.scores import only_classes
from zoomscout.evaluation.tables import accuracy_table
from zoomscout.sources.photo import open_photo

PROPOSERS = "kdrp", "selective", "aznet", "random"
LEAST_PHOTOS = 20
TIMED_IMAGES = 40


def cub(data: Path, work: Path) -> None:
    figures = scored(zoomscout.read_dataset(data / "CUB_200_2011"), _birds(data, work))
    print(f"\n### CUB, {figures['kdrp'].images} test images\n")
    # The models shared their backbone's pass, so these times would mislead.
    untimed = {name: replace(x, proposer_ms=None, time_test=None) for name, x in figures.items()}
    print(accuracy_table(untimed))


def cub_counts(data: Path, work: Path) -> None:
    """By the recipe in which the region alone is classified, as in the paper."""
    test = every(zoomscout.read_dataset(data / "CUB_200_2011"), 5)
    models = {name: _bird_model(data, work, name, recipe="fast") for name in ("kdrp", "random")}
    models["kdrp, with variants"] = f"{models['kdrp']}@variants=true"
    models["kdrp"] += "@count=10000"
    _print_counts(f"CUB, {len(test.samples)} test images", scored(test, models, by_count=True))


def cub_times(data: Path, work: Path) -> None:
    test = zoomscout.read_dataset(data / "CUB_200_2011")
    test = every(test, len(test.samples) // TIMED_IMAGES)
    models = _birds(data, work)
    figures = zoomscout.compare(
        test, work / f"cub-times-{time.time():.0f}", models=list(models.values())
    )
    figures = dict(zip(models, figures.values(), strict=True))
    rows = [
        [name, f"{each.ms:.0f}", f"{each.proposer_ms:.1f}", f"{each.ms / figures['kdrp'].ms:.1f}"]
        for name, each in figures.items()
    ]
    print_table(f"CUB, {len(test.samples)} images", "Proposer|ms|Proposer's ms|x KDRP", rows)
    print(accuracy_table(figures))

    finder = zoomscout.Finder(models["kdrp"], budget="250ms")
    times = [finder(sample.path).ms for sample in test.samples]
    print_table(
        "`--budget 250ms`", "Mean ms|Most ms", [[f"{mean(times):.0f}", f"{max(times):.0f}"]]
    )


def proposer_times(data: Path, _: Path) -> None:
    """From decoded pixels to boxes."""
    test = zoomscout.read_dataset(data / "CUB_200_2011")
    photos = [
        open_photo(x.path).pixels for x in every(test, len(test.samples) // TIMED_IMAGES).samples
    ]
    kdrp, selective = map(zoomscout.RegionFinder, ("kdrp", "selective"))
    # In runs of their own, as selective search leaves the caches cold.
    ours, theirs = (
        mean([finder(x).ms for x in [photos[0], *photos]][1:]) for finder in (kdrp, selective)
    )
    row = [f"{ours:.1f}", f"{theirs:.0f}", f"{theirs / ours:.0f}"]
    print_table(f"Proposals, {len(photos)} CUB photos", "KDRP ms|Selective search ms|Ratio", [row])
    sizes = [(1500, 1000), (3000, 2000), (6000, 4000)]
    large = [np.asarray(Image.fromarray(photos[0]).resize(size)) for size in sizes]
    row = [f"{mean(kdrp(each).ms for _ in range(5)):.1f}" for each in large]
    print_table("KDRP's ms on an enlarged photo", "1.5 MP|6 MP|24 MP", [row])


def uec(data: Path, work: Path) -> None:
    folder = data / "UECFOOD100"
    whole = zoomscout.read_dataset(folder, "all")
    photos = Counter(name for each in whole.samples for name in {x.name for x in each.labels})
    classes = [name for name in whole.classes if photos[name] >= LEAST_PHOTOS]
    options = ["--recipe", "fast", "--proposer", "kdrp", "--classes", ",".join(classes)]
    cost = trained_whole(folder, work, "uec/kdrp", options)
    test = only_classes(zoomscout.read_dataset(folder), classes)
    model = f"{work}/uec/kdrp"
    figures = scored(test, {"kdrp": model, "kdrp, more": f"{model}@count=10000"}, by_count=True)
    own, threshold = figures["kdrp"], zoomscout.Finder(model).min_score
    row = [threshold, f"{100 * own.accuracy:.1f}", f"{100 * own.accuracy_per_image:.1f}"]
    title = f"UEC, {len(classes)} classes, {len(test.samples)} test images"
    print_table(
        title,
        "Threshold|Accuracy|Per image|Training minutes",
        [[*map(str, row), f"{cost['minutes']:.0f}"]],
    )
    _print_counts(title, {"kdrp": figures["kdrp, more"]})


def _print_counts(title: str, figures: dict) -> None:
    counts = list(figures["kdrp"].accuracy_by_count)
    rows = [
        [
            name,
            *(
                f"{100 * x.accuracy_by_count[n]:.1f}" if n in x.accuracy_by_count else ""
                for n in counts
            ),
        ]
        for name, x in figures.items()
    ]
    print_table(f"Accuracy by regions: {title}", "|".join(["Proposer", *map(str, counts)]), rows)


def _birds(data: Path, work: Path) -> dict[str, str]:
    return a_core_each({name: partial(_bird_model, data, work, name) for name in PROPOSERS})


def _bird_model(
    data: Path, work: Path, proposer: str, core: int | None = None, recipe: str = "subject"
) -> str:
    name = f"cub/{proposer}" if recipe == "subject" else f"cub/{proposer}-{recipe}"
    options = ["--recipe", recipe, "--proposer", proposer, "--top", "1"]
    trained_whole(data / "CUB_200_2011", work, name, options, core)
    return f"{work}/{name}"
