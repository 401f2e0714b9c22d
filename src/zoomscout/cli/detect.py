"""`zoomscout detect`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from zoomscout.cli import flags
from zoomscout.options import DEFAULT_MODEL, DEFAULT_RECALL, DEFAULT_SWEEP


def detect(
    inputs: Annotated[
        list[str],
        Argument(metavar="INPUT...", help="Photos, videos, rasters or folders; or one stream."),
    ],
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
    area: flags.Area = None,
    bands: flags.Bands = None,
    stretch: flags.Stretch = None,
    stride: Annotated[int, Option(metavar="N", help="Search every Nth frame of a video.")] = 1,
    sweep: Annotated[
        str, Option(metavar="TIME", help="The longest that part of a video may go unseen.")
    ] = DEFAULT_SWEEP,
    duration: Annotated[
        str | None, Option(metavar="TIME", help="Stop reading a live stream after this long.")
    ] = None,
    out: flags.Out = None,
    draw: flags.Draw = None,
    crops: Annotated[
        Path | None, Option(metavar="DIR", help="Save a picture of each find.")
    ] = None,
    yolo: Annotated[Path | None, Option(metavar="DIR", help="Write a YOLO data set.")] = None,
    voc: Annotated[Path | None, Option(metavar="DIR", help="Write a VOC data set.")] = None,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Write a page for reviewing the finds.")
    ] = None,
    resume: Annotated[bool, Option(help="Go on where a stopped run into --out left off.")] = True,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Search on the workers of a Dask cluster.")
    ] = None,
    device: flags.Device = "auto",
) -> None:
    """Find objects in photos, videos, live streams and map rasters."""
    from zoomscout.cli.detect_job import DetectJob, Outputs
    from zoomscout.finder import Finder

    job = DetectJob(inputs, Outputs(out, draw, crops, yolo, voc, report))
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
        area=area,
        bands=bands,
        stretch=stretch,
        stride=stride,
        sweep=sweep,
        duration=duration,
        scheduler=scheduler,
    )
    job.run(finder, resume)
