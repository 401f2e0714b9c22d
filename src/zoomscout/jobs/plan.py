"""The pieces of a job that are still to be searched."""

import os
from collections.abc import Iterable, Iterator, Sized
from dataclasses import replace

from zoomscout.errors import ImageError
from zoomscout.jobs.outcome import Outcome
from zoomscout.sources.photo import ImageInput
from zoomscout.sources.pieces import Block, Piece, Reader


class Plan:
    """`left` is the number of photos and blocks to come, if the inputs can be counted."""

    def __init__(self, images: Iterable[ImageInput], reader: Reader):
        self._images, self._reader = images, replace(reader)
        self._inputs = len(images) if isinstance(images, Sized) else None
        self._blocks = 0
        self._done: set[tuple[str | None, Block | None]] = set()
        self._last_frames: dict[str | None, int] = {}

    @property
    def left(self) -> int | None:
        return None if self._inputs is None else self._inputs + self._blocks + 1

    def tick(self, outcome: Outcome) -> None:
        """Off, as done by an earlier run."""
        if outcome.result.frame is None:
            self._done.add((outcome.result.image, outcome.block))
        else:
            self._last_frames[outcome.result.image] = outcome.result.frame

    def pieces(self) -> Iterator[Piece]:
        for image in self._images:
            self._inputs = self._inputs and self._inputs - 1
            path = os.fspath(image) if isinstance(image, str | os.PathLike) else None
            try:
                pieces = [
                    x for x in self._reader.pieces(image) if (path, x.block) not in self._done
                ]
            except ImageError as error:
                pieces = [Piece(str(path), error=error)]
            for self._blocks, piece in zip(reversed(range(len(pieces))), pieces, strict=True):
                if (frames := piece.frames) and path in self._last_frames:
                    piece = replace(
                        piece, frames=frames[self._last_frames[path] // frames.step + 1 :]
                    )
                yield piece
