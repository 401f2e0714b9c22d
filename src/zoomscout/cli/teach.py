"""`zoomscout teach`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from zoomscout.cli import flags
from zoomscout.cli.terminal import Skips, phase_bar, tell
from zoomscout.options import DEFAULT_MODEL, DEFAULT_RECALL, TEACHING_STEPS


def teach(
    inputs: Annotated[
        list[Path], Argument(metavar="INPUT...", help="Photos, videos, rasters or folders.")
    ],
    out: Annotated[Path, Option(metavar="FILE", help="A new .safetensors file for the scout.")],
    model: flags.Model = DEFAULT_MODEL,
    classes: flags.Classes = None,
    min_score: flags.MinScore = None,
    recall: flags.Recall = DEFAULT_RECALL,
    labels: Annotated[bool, Option(help="Use the labels of an input that is a data set.")] = True,
    images: Annotated[
        int | None, Option(help="How many to tile. [default: about 125 megapixels]")
    ] = None,
    steps: Annotated[int, Option(help="Of training.")] = TEACHING_STEPS,
    area: flags.Area = None,
    bands: flags.Bands = None,
    stretch: flags.Stretch = None,
    device: flags.Device = "auto",
) -> None:
    """Teach a scout where zooming pays on your scenes. It needs no labels."""
    from zoomscout.teaching import teach

    skip = Skips("skipped")
    with phase_bar() as report:
        teaching = teach(
            inputs,
            out,
            model,
            classes=classes,
            min_score=min_score,
            recall=recall,
            labels=labels,
            images=images,
            steps=steps,
            area=area,
            bands=bands,
            stretch=stretch,
            device=device,
            on_progress=report,
            on_error=skip,
        )
    tell(teaching)
    if teaching.repaid_after:
        tell(f"Use it with: zoomscout detect PHOTOS --model {model} --scout {out}")
    skip.exit()
