"""The AZ-Net paper's analysis of one model or proposer, and tables of several."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from zoomscout.boxes import Floats
from zoomscout.datasets.dataset import Dataset
from zoomscout.detections import Detections
from zoomscout.evaluation.recall import SIZES, coverage_of
from zoomscout.evaluation.scores import evaluate
from zoomscout.options import Metric

IOUS = [step / 20 for step in range(10, 20)]
COUNTS = 1, 2, 3, 5, 10, 20, 30, 50, 100, 200, 300, 500, 1000, 2000
PLOTS = "recall-by-iou", "recall-by-count", "recall-by-size", "anchors"


@dataclass(frozen=True)
class Observation:
    """One image's outcome. A proposer has no detections, and a one-stage detector no proposals."""

    ms: float
    found: Detections | None = None
    proposals: Floats | None = None
    anchors: int = 0
    proposer_ms: float | None = None


@dataclass(frozen=True)
class Figures:
    """Times and counts are means over the images. Scores and recalls run from 0 to 1."""

    images: int
    ms: float
    ap: float | None = None
    ap_by_class: dict[str, float] = field(default_factory=dict)
    proposer_ms: float | None = None
    proposals: float | None = None
    anchors: float | None = None
    images_by_anchors: dict[int, int] = field(default_factory=dict)
    recall_by_iou: dict[float, float | None] = field(default_factory=dict)
    recall_by_count: dict[int, float] = field(default_factory=dict)
    recall_by_size: dict[str, float | None] = field(default_factory=dict)


def analyse(dataset: Dataset, seen: Sequence[Observation], metric: Metric, count: int) -> Figures:
    """Recall is over the first `count` proposals of each image."""
    figures: dict[str, Any] = {"images": len(seen), "ms": _mean(each.ms for each in seen)}
    if found := [each.found for each in seen if each.found is not None]:
        scores = evaluate(dataset, found, metric)
        figures |= {"ap": scores["AP"], "ap_by_class": scores["per_class"]}
    if proposals := [each.proposals for each in seen if each.proposals is not None]:
        covered = coverage_of(dataset.samples, [each[:count] for each in proposals])
        counts = [*(each for each in COUNTS if each < count), count]
        anchors = [each.anchors for each in seen if each.anchors]
        figures |= {
            "proposer_ms": _mean(each.proposer_ms or 0 for each in seen),
            "proposals": _mean(map(len, proposals)),
            "anchors": _mean(anchors) if anchors else None,
            "images_by_anchors": dict(sorted(Counter(anchors).items())),
            "recall_by_iou": {iou: covered.recall(iou) for iou in IOUS},
            "recall_by_count": {each: covered.recall_within(each) for each in counts},
            "recall_by_size": {size: covered.recall(size=size) for size in SIZES},
        }
    return Figures(**figures)


def summary_table(figures: dict[str, Figures]) -> str:
    header = ["", "mAP", "Anchors", "Proposals", "Recall at 10", "Recall", "ms", "Proposer's ms"]
    rows = [
        [
            name,
            _cell(each.ap, 100),
            _cell(each.anchors),
            _cell(each.proposals, digits=0),
            _cell(each.recall_by_count.get(10), digits=3),
            _cell(each.recall_by_iou.get(0.5), digits=3),
            _cell(each.ms, digits=0),
            _cell(each.proposer_ms),
        ]
        for name, each in figures.items()
    ]
    return _markdown([header, *rows])


def write_tables(figures: dict[str, Figures], out: Path) -> None:
    """`figures.json` holds every number, and `report.md` shows them."""
    document = {name: asdict(each) for name, each in figures.items()}
    (out / "figures.json").write_text(json.dumps(document, indent=1) + "\n")
    parts = ["# Comparison", summary_table(figures)]
    for title, key, factor, digits in (
        ("AP by class", "ap_by_class", 100, 1),
        ("Recall by IoU", "recall_by_iou", 1, 3),
        ("Recall at IoU 0.5 by number of proposals", "recall_by_count", 1, 3),
        ("Recall at IoU 0.5 by size (cuts at 32² and 96² pixels)", "recall_by_size", 1, 3),
    ):
        if columns := {name: each[key] for name, each in document.items() if each[key]}:
            rows = [
                [str(row), *(_cell(each.get(row), factor, digits) for each in columns.values())]
                for row in dict.fromkeys(row for each in columns.values() for row in each)
            ]
            parts += [f"## {title}", _markdown([["", *columns], *rows])]
    if any(each.recall_by_iou for each in figures.values()):
        parts += ["## Plots", *(f"![{name}]({name}.png)" for name in PLOTS)]
    (out / "report.md").write_text("\n\n".join(parts) + "\n", "utf-8", "backslashreplace")


def _mean(values: Iterable[float]) -> float:
    return float(np.mean(list(values)))


def _cell(value: float | None, factor: int = 1, digits: int = 1) -> str:
    return "-" if value is None else f"{value * factor:.{digits}f}"


def _markdown(rows: list[list[str]]) -> str:
    """Names stay text: markup in them is escaped."""
    rows = [
        [re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", " ".join(x.split())) for x in row] for row in rows
    ]
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)
