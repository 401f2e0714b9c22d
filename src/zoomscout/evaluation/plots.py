"""Figures 8 to 11 of the AZ-Net paper and figure 5 of KDRP's, for any proposers."""

from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from zoomscout.evaluation.comparison import Figures
from zoomscout.evaluation.recall import SIZES


def write_plots(figures: dict[str, Figures], out: Path) -> None:
    for name, plot, needs in (
        ("recall-by-iou", _by_iou, "recall_by_iou"),
        ("recall-by-count", _by_count, "recall_by_count"),
        ("recall-by-size", _by_size, "recall_by_size"),
        ("anchors", _anchors, "images_by_anchors"),
        ("accuracy-by-count", _accuracy, "accuracy_by_count"),
    ):
        if not (proposers := {key: each for key, each in figures.items() if getattr(each, needs)}):
            continue
        # A dollar sign in a name is not mathematics.
        with matplotlib.rc_context(
            {"text.parse_math": False, "axes.grid": True, "grid.alpha": 0.3}
        ):
            figure = Figure((6, 4.2), layout="constrained")
            axes = figure.subplots()
            for place, each in enumerate(proposers.values()):
                plot(axes, each, place, len(proposers))
            lines = [Patch(color=f"C{n}") for n in range(len(proposers))]
            figure.legend(lines, list(proposers), loc="outside lower center")
            figure.savefig(out / f"{name}.png", dpi=110)


def _by_iou(axes: Axes, figures: Figures, place: int, _: int) -> None:
    curve = figures.recall_by_iou
    axes.plot(list(curve), np.array(list(curve.values()), float), f"C{place}.-")
    axes.set(xlabel="IoU", ylabel="Recall", ylim=(0, 1))


def _by_count(axes: Axes, figures: Figures, place: int, _: int) -> None:
    curve = figures.recall_by_count
    axes.semilogx(list(curve), list(curve.values()), f"C{place}.-")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set(xlabel="Proposals", ylabel="Recall at IoU 0.5", ylim=(0, 1))


def _accuracy(axes: Axes, figures: Figures, place: int, _: int) -> None:
    curve = figures.accuracy_by_count
    axes.semilogx(list(curve), list(curve.values()), f"C{place}.-")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set(xlabel="Regions", ylabel="Accuracy")


def _by_size(axes: Axes, figures: Figures, place: int, count: int) -> None:
    middles, width = np.arange(len(SIZES)), 0.8 / count
    heights = np.array(list(figures.recall_by_size.values()), float)
    axes.bar(middles + (place + 0.5) * width - 0.4, heights, width, color=f"C{place}")
    axes.set_xticks(middles, list(SIZES))
    axes.set(xlabel="Object size", ylabel="Recall at IoU 0.5", ylim=(0, 1))


def _anchors(axes: Axes, figures: Figures, place: int, _: int) -> None:
    counts = figures.images_by_anchors
    edges = np.unique(np.floor(1.25 ** np.arange(np.log(max(counts)) / np.log(1.25) + 2)))
    bins, weights = [*edges, edges[-1] + 1], list(counts.values())
    axes.hist(list(counts), bins, weights=weights, color=f"C{place}", alpha=0.6)
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter("")
    axes.set(xlabel="Anchors an image", ylabel="Images")
