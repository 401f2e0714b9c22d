"""A comparison's figures as Markdown and JSON."""

import json
import re
from dataclasses import asdict
from pathlib import Path

from zoomscout.evaluation.comparison import Figures
from zoomscout.evaluation.significance import Difference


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


def accuracy_table(figures: dict[str, Figures]) -> str:
    header = ["", "Accuracy", "First less this", "Per image", "First less this", "p"]
    header += ["Proposer's share", "First's ms less this", "p (faster)"]
    rows = [
        [
            name,
            _cell(each.accuracy, 100),
            " to ".join(f"{100 * end:+.1f}" for end in each.accuracy_interval or ()) or "-",
            _cell(each.accuracy_per_image, 100),
            *_interval(each.accuracy_test, 100),
            f"{each.proposer_ms / each.ms:.0%}" if each.proposer_ms else "-",
            *_interval(each.time_test, 1),
        ]
        for name, each in figures.items()
    ]
    return _markdown([header, *rows])


def write_tables(figures: dict[str, Figures], out: Path) -> None:
    """`figures.json` holds every number, and `report.md` shows them and the plots in `out`."""
    document = {name: asdict(each) for name, each in figures.items()}
    (out / "figures.json").write_text(json.dumps(document, indent=1) + "\n")
    parts = ["# Comparison", summary_table(figures), "## Accuracy and time, paired by image"]
    parts += [
        accuracy_table(figures),
        "Differences are the first row less each, with 95% intervals.",
    ]
    for title, key, factor, digits in (
        ("AP by class", "ap_by_class", 100, 1),
        ("Accuracy by number of regions", "accuracy_by_count", 100, 1),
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
    parts += [f"![{plot.stem}]({plot.name})" for plot in sorted(out.glob("*.png"))]
    (out / "report.md").write_text("\n\n".join(parts) + "\n", "utf-8", "backslashreplace")


def _interval(difference: Difference | None, factor: int) -> list[str]:
    if not difference:
        return ["-", "-"]
    mean, low, high = (factor * x for x in (difference.mean, difference.low, difference.high))
    return [f"{mean:+.1f} ({low:+.1f} to {high:+.1f})", f"{difference.p:.2g}"]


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
