"""`zoomscout propose`."""

from typing import Annotated

from typer import Option

from zoomscout.cli import flags


def propose(
    inputs: flags.Inputs,
    proposer: Annotated[
        str,
        Option(
            metavar="NAME|DIR", help="kdrp, selective, random, or the folder of a trained model."
        ),
    ],
    count: flags.Count = None,
    out: flags.Out = None,
    draw: flags.Draw = None,
    device: flags.Device = "auto",
) -> None:
    """Propose regions that may hold an object, of whatever class."""
    from zoomscout.cli.job import Job
    from zoomscout.proposing import RegionFinder
    from zoomscout.writers.search_pictures import draw_search

    job = Job(inputs, out, draw)
    job.run(RegionFinder(proposer, count=count, device=device).stream, draw_search)
