"""`zoomscout propose`."""

from functools import partial
from typing import Annotated

from typer import Argument, Option

from zoomscout.cli import flags


def propose(
    inputs: Annotated[list[str], Argument(metavar="INPUT...", help="Photos, or folders of them.")],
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
    from zoomscout.sources.photo import open_photo
    from zoomscout.writers.search_pictures import draw_search

    job = Job(inputs, out, [draw] if draw else [], videos=False)
    finder = RegionFinder(proposer, count=count, device=device)
    if draw:
        job.draw_into(draw, draw_search)
    job.run(partial(finder.stream, job.inputs), lambda result: open_photo(str(result.image)))
    job.skips.exit()
