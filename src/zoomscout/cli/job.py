"""What `detect` and `propose` share: inputs in; lines, files and pictures out."""

import signal
import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Protocol

from zoomscout.boxes import Pixels, Region, Size
from zoomscout.cli.terminal import Skips, progress_bar
from zoomscout.errors import ImageError
from zoomscout.results import Result
from zoomscout.safe_files import naming
from zoomscout.sources.addresses import is_address, redacted
from zoomscout.sources.files import list_inputs
from zoomscout.sources.reopening import Picture
from zoomscout.writers import formats, records
from zoomscout.writers.drawings import Draw, Drawings
from zoomscout.writers.results_file import ResultsFile

Stream = Callable[[Callable[[ImageError], None]], Iterable[Result]]


class Folder(Protocol):
    def write(self, result: Result, source: Picture) -> None: ...


@dataclass
class _Deferred:
    """Most results need no pixels, and those of a resumed run would have to be decoded again."""

    size: Size
    open: Callable[[], Picture]

    def read(self, region: Region, size: Size) -> Pixels:
        return self.open().read(region, size)


class Job:
    """Making one checks the paths, which is quicker to fail than loading a model.

    `names` are the inputs as results name them. `folders` also get each result, with its pixels.
    """

    def __init__(self, inputs: list[str], out: Path | None, folders: list[Path], videos: bool):
        self.inputs = list_inputs(inputs, folders, videos)
        self.names = [redacted(each) if is_address(each) else each for each in self.inputs]
        self.file = ResultsFile(out) if out else None
        self.folders: list[Folder] = []
        self.skips = Skips("skipped" if len(self.inputs) > 1 else "")
        self.status: Callable[[str], None] = lambda _: None
        self._stack = ExitStack()

    def draw_into(self, folder: Path, draw: Draw) -> None:
        self.folders.append(self._stack.enter_context(closing(Drawings(folder, self.names, draw))))

    def run(self, stream: Stream, picture_of: Callable[[Result], Picture]) -> None:
        # A service manager stops a run this way, and its files should close as after Ctrl-C.
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a script's & turns it off
        signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
        with self._stack as stack:
            if self.file:
                stack.enter_context(self.file)
            advance, previous = stack.enter_context(progress_bar(len(self.inputs))), None
            self.status = lambda text: advance(advance=0, description=text)
            for result in stream(self.skips):
                self._write(result, picture_of)
                if not result.coverage.revised and result.image != previous:
                    advance()
                previous = result.image

    def _write(self, result: Result, picture_of: Callable[[Result], Picture]) -> None:
        """The line comes last, so that a result which has one was drawn as it now stands."""
        picture = _Deferred((result.width, result.height), cache(partial(picture_of, result)))
        try:
            for folder in self.folders:
                drawn = isinstance(folder, Drawings) and folder.has(result)
                if not (drawn and self.file and self.file.holds(result)):
                    folder.write(result, picture)
        except ImageError as error:
            self.skips(error)
        if self.file:
            self.file.write(result)
            return
        with naming(Path("standard output")):
            sys.stdout.writelines(formats.json_lines([records.to_record(result)]))
            sys.stdout.flush()
