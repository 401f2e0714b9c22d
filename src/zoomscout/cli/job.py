"""What `detect` and `propose` share: photos in; lines, files and pictures out."""

import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path

from PIL import Image
from typer import Exit

from zoomscout.cli.terminal import complain, progress_bar
from zoomscout.errors import ImageError
from zoomscout.results import Result
from zoomscout.sources.files import list_images
from zoomscout.writers import formats, pictures, records
from zoomscout.writers.results_file import ResultsFile

Stream = Callable[[list[Path], Callable[[ImageError], None]], Iterable[Result]]


class Job:
    """Making one checks the paths, which is quicker to fail than loading a model."""

    def __init__(self, inputs: list[Path], out: Path | None, draw: Path | None):
        self._images = list_images(inputs, leave_out=draw)
        self._drawings = pictures.picture_paths(self._images, draw) if draw else {}
        self._file = ResultsFile(out) if out else None

    def run(self, stream: Stream, picture_of: Callable[[str, Result], Image.Image]) -> None:
        broken = []

        def skip(error: ImageError) -> None:
            broken.append(str(error))
            complain(f"skipped {error}")
            advance()

        with ExitStack() as stack:
            if self._file:
                stack.enter_context(self._file)
            advance = stack.enter_context(progress_bar(len(self._images)))
            for result in stream(self._images, skip):
                if self._file:
                    self._file.write(result)
                else:
                    sys.stdout.writelines(formats.json_lines([records.to_record(result)]))
                    sys.stdout.flush()
                if result.image in self._drawings:
                    picture = picture_of(result.image, result)
                    pictures.save_picture(picture, self._drawings[result.image], result.image)
                if not result.coverage.revised:
                    advance()
        if broken:
            raise Exit(1)
