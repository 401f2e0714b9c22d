"""`zoomscout detect`."""

from typing import Annotated

from typer import Option

from zoomscout.cli import flags
from zoomscout.cli.terminal import tell
from zoomscout.options import DEFAULT_MODEL, DEFAULT_RECALL


def detect(
    inputs: flags.Inputs,
    model: flags.Model = DEFAULT_MODEL,
    classes: flags.Classes = None,
    min_score: flags.MinScore = None,
    top: flags.Top = None,
    floor: Annotated[
        float | None, Option(help="Also write boxes down to this score, as AP needs.")
    ] = None,
    zoom: flags.ZoomMode = "auto",
    scout: flags.ScoutFile = None,
    teach: flags.Teach = True,
    recall: flags.Recall = DEFAULT_RECALL,
    budget: flags.Budget = None,
    out: flags.Out = None,
    draw: flags.Draw = None,
    device: flags.Device = "auto",
) -> None:
    """Find objects in photos."""
    from zoomscout.cli.job import Job
    from zoomscout.finder import Finder
    from zoomscout.writers import pictures

    job = Job(inputs, out, draw)
    finder = Finder(
        model,
        classes=classes,
        min_score=min_score,
        top=top,
        floor=floor,
        zoom=zoom,
        scout=scout,
        teach=teach,
        recall=recall,
        budget=budget,
        device=device,
    )
    try:
        job.run(finder.stream, pictures.draw)
    finally:
        if finder.summary.images:
            tell(finder.summary)
