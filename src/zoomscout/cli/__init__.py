"""The `zoomscout` command. Each subcommand imports the library only when it runs."""

import io
import logging
import os
import sys
from typing import Annotated

import typer

from zoomscout import __version__
from zoomscout.cli.compare import compare
from zoomscout.cli.demo import demo
from zoomscout.cli.detect import detect
from zoomscout.cli.evaluate import evaluate
from zoomscout.cli.keypoints import keypoints
from zoomscout.cli.propose import propose
from zoomscout.cli.report import report
from zoomscout.cli.teach import teach
from zoomscout.cli.terminal import Notices, complain
from zoomscout.cli.train import train
from zoomscout.errors import ZoomscoutError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(detect)
app.command()(report)
app.command("eval")(evaluate)
app.command()(teach)
app.command()(train)
app.command()(propose)
app.command()(compare)
app.command()(keypoints)
app.command()(demo)


@app.callback(invoke_without_command=True)
def about(version: Annotated[bool, typer.Option("--version", help="Print it.")] = False) -> None:
    """Find small, sparse objects in large images by looking closely only where it pays."""
    if version:
        print(f"zoomscout {__version__}")
        raise typer.Exit


def main() -> None:
    log = logging.getLogger("zoomscout")
    log.setLevel(logging.INFO)
    log.handlers = [Notices()]
    # The hub client would add its own retries and bars to the one line that names a failure.
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="zoomscout")
    except ZoomscoutError as error:
        complain(error)
        sys.exit(1)
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}" if error.filename else error)
        sys.exit(1)
