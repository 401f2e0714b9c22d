"""Decode the next photo, frame or block while this one is searched."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

from zoomscout.errors import ImageError
from zoomscout.sources.photo import Photo
from zoomscout.sources.pieces import Piece, Reader

Read = tuple[Piece, Photo | ImageError]


def read_ahead(pieces: Iterable[Piece], reader: Reader) -> Iterator[Read]:
    """Only files are read early: a caller may refill one array, and a live frame would age."""
    with ThreadPoolExecutor(1) as pool:
        ready: Read | None = None
        for piece in pieces:
            reads = _reads(piece, reader)
            if not piece.is_stored:
                yield from [ready] if ready else []
                ready = None
                yield from reads
            while piece.is_stored:
                following = pool.submit(next, reads, None)
                yield from [ready] if ready else []
                ready = following.result()
                if not ready or piece.frames is None:
                    break
        yield from [ready] if ready else []


def _reads(piece: Piece, reader: Reader) -> Iterator[Read]:
    try:
        for photo in reader.photos(piece):
            yield piece, photo
    except ImageError as error:
        yield piece, error
