"""`zoomscout train`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from zoomscout.cli import flags
from zoomscout.cli.terminal import phase_bar, tell
from zoomscout.options import ProposerName, RecipeName


def train(
    dataset: flags.Dataset,
    out: Annotated[Path, Option(metavar="DIR", help="A new folder, or a run to resume.")],
    recipe: Annotated[
        RecipeName, Option(help="auto is accurate on a GPU, and otherwise fast.")
    ] = "auto",
    proposer: ProposerName = "aznet",
    backbone: Annotated[
        str | None, Option(metavar="NAME", help="DINOv2 or timm. [default: the recipe's]")
    ] = None,
    minutes: Annotated[float | None, Option(help="Fit the schedule to this time.")] = None,
    split: flags.TrainingSplit = None,
    classes: flags.Classes = None,
    top: Annotated[
        int | None, Option(metavar="K", help="Every image holds K objects: report that many.")
    ] = None,
    holdout: Annotated[
        int | None, Option(help="Images to validate on. [default: 5%, at most 250]")
    ] = None,
    features: Annotated[
        Path | None, Option(metavar="DIR", help="Keep the backbone's features for later runs.")
    ] = None,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="Change the recipe.")
    ] = None,
    seed: int = 0,
    device: flags.Device = "auto",
) -> None:
    """Train a proposer and Fast R-CNN on labelled boxes."""
    from zoomscout.detectors.model_folder import parse_changes
    from zoomscout.training.recipes import recipe_for

    changes: dict[str, Any] = {"proposer": proposer, "backbone": backbone, "top": top}
    changes = {name: value for name, value in changes.items() if value is not None}
    changes |= parse_changes(settings or [])
    recipe_for(recipe, changes, on_gpu=False)  # a mistyped setting need not wait for torch
    from zoomscout.training.train import train

    with phase_bar() as report:
        train(
            dataset,
            out,
            recipe=recipe,
            split=split,
            classes=classes,
            minutes=minutes,
            holdout=holdout,
            features=features,
            seed=seed,
            device=device,
            on_progress=report,
            **changes,
        )
    tell(f"The model is in {out}. Use it with: zoomscout detect PHOTOS --model {out}")
