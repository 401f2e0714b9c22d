"""`zoomscout eval`."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from zoomscout.cli import flags
from zoomscout.cli.terminal import Skips, progress_bar, tell
from zoomscout.errors import ZoomscoutError
from zoomscout.options import (
    DEFAULT_MIN_SCORE,
    DEFAULT_MODEL,
    DEFAULT_RECALL,
    EVALUATION_FLOOR,
)


def evaluate(
    dataset: flags.Dataset,
    results: Annotated[Path | None, Option(metavar="FILE", help="Results to score.")] = None,
    model: Annotated[
        str | None, Option(help=f"Or a model to run and score. [default: {DEFAULT_MODEL}]")
    ] = None,
    split: flags.ScoredSplit = None,
    metric: flags.MetricName = "coco",
    iou: Annotated[float, Option(help="For VOC's AP, precision and recall.")] = 0.5,
    classes: flags.Classes = None,
    min_score: flags.MinScore = None,
    top: flags.Top = None,
    zoom: flags.ZoomMode = "auto",
    scout: flags.ScoutFile = None,
    teach: flags.Teach = True,
    recall: flags.Recall = DEFAULT_RECALL,
    budget: flags.Budget = None,
    device: flags.Device = "auto",
    as_json: Annotated[bool, Option("--json", help="Print the figures as JSON.")] = False,
) -> None:
    """Score a model or a results file against labels."""
    from zoomscout.datasets.layouts import read_dataset
    from zoomscout.detections import Detections
    from zoomscout.detectors.base import match_classes, split_classes
    from zoomscout.detectors.load import class_names, stored_selection
    from zoomscout.detectors.model_folder import trained_folder
    from zoomscout.detectors.selection import Selection
    from zoomscout.evaluation import scores
    from zoomscout.evaluation.predictions import read_predictions
    from zoomscout.finder import Finder

    if results and model:
        raise ZoomscoutError("give --results or --model, not both")
    if not 0 < iou <= 1:
        raise ZoomscoutError(f"--iou must be above 0 and at most 1, not {iou}")
    labelled = read_dataset(dataset, split)
    if wanted := split_classes(classes):
        labelled = scores.only_classes(
            labelled, match_classes(wanted, labelled.classes, "data set")
        )
    skip = Skips("counted as missed:")
    # A results file is already its model's answer, whatever scores that took.
    usual = Selection(0) if results and metric == "accuracy" else Selection()
    selection = (stored_selection(model) if model else usual).unless(min_score, top)
    if results:
        found = read_predictions(results, labelled)
    else:
        paths = [sample.path for sample in labelled.samples]
        if missing := [path for path in paths if not path.is_file()]:
            raise ZoomscoutError(f"{missing[0]}: no such image ({len(missing)} are missing)")
        model = model or DEFAULT_MODEL
        shared = scores.shared_classes(class_names(model, labelled.classes), labelled.classes)
        own_floor = trained_folder(model)
        finder = Finder(
            model,
            classes=None if selection.of_all_classes else shared,
            min_score=DEFAULT_MIN_SCORE if selection.top else selection.min_score,
            floor=0 if own_floor else min(EVALUATION_FLOOR, selection.min_score),
            zoom=zoom,
            scout=scout,
            teach=teach,
            recall=recall,
            budget=budget,
            device=device,
        )
        by_image: dict[str | None, Detections] = {}
        with progress_bar(len(paths)) as advance:
            for result in finder.stream(paths, on_error=skip):
                if result.image not in by_image:
                    advance()
                by_image[result.image] = result
        tell(finder.summary)
        found = [by_image.get(str(path), Detections()) for path in paths]
    figures = scores.evaluate(labelled, found, metric, iou, selection.min_score, selection.top)
    print(json.dumps(figures) if as_json else _table(figures))
    skip.exit()


def _table(figures: dict[str, Any]) -> str:
    def row(name: str, value: float | None) -> str:
        return f"{name:<20}{'-' if value is None else f'{value * 100:.1f}':>6}"

    lines = [
        f"{figures['images']} images, {figures['objects']} objects; {figures['metric']} metric"
    ]
    if cap := figures.get("max_detections"):
        lines[0] += f"; up to {cap} boxes a class and image"
    lines += [row(name, value) for name, value in figures.items() if name.startswith(("AP", "AR"))]
    best = f", the best {figures['top']} an image" if "top" in figures else ""
    lines.append(f"\nAt score {figures['min_score']:g} and IoU {figures['iou']:g}{best}")
    names = "accuracy", "accuracy_per_image", "precision", "recall"
    lines += [row(name.replace("_", " "), figures[name]) for name in names if name in figures]
    lines += ["\nAP by class"] * bool(figures["per_class"])
    lines += [row(name, value) for name, value in figures["per_class"].items()]
    return "\n".join(lines)
