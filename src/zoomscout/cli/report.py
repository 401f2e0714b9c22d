"""`zoomscout report`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from zoomscout.cli.terminal import Skips, phase_bar, tell


def report(
    results: Annotated[Path, Argument(help="A .jsonl, .json (COCO) or .csv file from detect.")],
    out: Annotated[Path, Option(metavar="FILE.html", help="The page to write.")],
) -> None:
    """Write one page on which to check the finds, and to turn them into labels."""
    from zoomscout.reporting import report

    skip = Skips("left out")
    with phase_bar() as progress:
        report(results, out, on_progress=progress, on_error=skip)
    tell(f"Open {out} ({out.stat().st_size / 1e6:.1f} MB) in a browser.")
    skip.exit()
