"""Which files a job is about."""

import logging
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from zoomscout.errors import ImageError, ZoomscoutError
from zoomscout.sources.addresses import is_address, redacted

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".tif", ".tiff", ".webp", ".heic", ".heif"}
    | {".avif", ".bmp", ".gif", ".jp2", ".ppm", ".pgm", ".btf", ".gtiff"}
)
VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mts", ".m2ts", ".ts", ".mpg", ".mpeg"}
    | {".wmv", ".asf", ".flv", ".ogv", ".mxf", ".3gp", ".h264", ".264", ".h265", ".265", ".hevc"}
)
RAW_SUFFIXES = frozenset({".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2"})
GOLDEN = (5**0.5 - 1) / 2
SIGNATURE = b"drawn by zoomscout "

Read = TypeVar("Read")
OnError = Callable[[ImageError], None] | None

log = logging.getLogger(__name__)


def files_under(folder: Path, suffixes: Iterable[str]) -> list[Path]:
    """At any depth, without hidden files, in the order people count: 2.jpg before 10.jpg."""
    wanted, found, visited = tuple(suffixes), [], set()
    for parent, folders, names in os.walk(folder, onerror=_refuse, followlinks=True):
        real = os.path.realpath(parent)
        if real in visited:  # a link led back here
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        found += [
            Path(parent, name)
            for name in names
            if name.lower().endswith(wanted) and not name.startswith(".")
        ]
    return sorted(found, key=_counting_order)


def list_inputs(
    inputs: Iterable[str | Path], leave_out: Sequence[Path] = (), videos: bool = False
) -> list[str]:
    """The named files and those in the named folders, each once; none under `leave_out`.

    With `videos`, also those in the folders, or else one stream's address.
    """
    inputs = list(inputs)
    if videos and (streams := [str(each) for each in inputs if is_address(each)]):
        if len(inputs) > 1:
            raise ZoomscoutError("a live stream never ends, so it needs a run of its own")
        return streams
    found: dict[Path, Path] = {}
    excluded = {folder.resolve(): folder for folder in leave_out}
    for name, given in zip(inputs, map(Path, inputs), strict=True):
        if not given.exists():
            raise ZoomscoutError(f"{redacted(str(name))}: no such file or folder")
        for folder in filter(given.resolve().is_relative_to, excluded):
            raise ZoomscoutError(
                f"{excluded[folder]} holds the input {given}: choose another folder"
            )
        paths = _inputs_in(given, videos) if given.is_dir() else [given]
        if not paths:
            raise ZoomscoutError(f"{given}: no images in this folder")
        for path in paths:
            if not any(map((real := path.resolve()).is_relative_to, excluded)):
                found.setdefault(real, path)
    return list(map(str, found.values()))


def readable(read: Callable[[], Read], on_error: OnError) -> Read | None:
    try:
        return read()
    except ImageError as error:
        raise_or_pass(on_error, error)
        return None


def raise_or_pass(on_error: OnError, error: ImageError) -> None:
    if not on_error:
        raise error
    on_error(error)


def is_video(path: str | Path) -> bool:
    return Path(path).suffix.lower() in VIDEO_SUFFIXES


def spread(count: int) -> Iterator[int]:
    """Every place once, in an order of which any beginning covers the whole evenly."""
    # Steps of the golden ratio fall into no pattern with the rows of a grid.
    yield from sorted(range(count), key=lambda place: place * GOLDEN % 1)


def require_empty(folder: Path) -> None:
    """For a folder that is about to be filled. It need not exist."""
    if folder.exists() and (not folder.is_dir() or any(folder.glob("[!.]*"))):
        raise ZoomscoutError(f"{folder} is not an empty folder: choose another")


def signature_of(path: Path) -> bytes:
    """What one of our own pictures says of its source; empty for any other file."""
    with suppress(OSError), path.open("rb") as file:  # the decoder will report an unreadable one
        if signed := re.search(SIGNATURE + rb"\w{8}", file.read(1024)):
            return signed[0]
    return b""


def _inputs_in(folder: Path, videos: bool) -> list[Path]:
    """A VRT is searched only if it is named, as it may stand for the files beside it."""
    wanted = IMAGE_SUFFIXES | VIDEO_SUFFIXES if videos else IMAGE_SUFFIXES
    files = files_under(folder, wanted | RAW_SUFFIXES)
    if raw := [path for path in files if path.suffix.lower() in RAW_SUFFIXES]:
        log.warning("Left out %d camera raw files, such as %s.", len(raw), raw[0])
    return [path for path in files if path.suffix.lower() in wanted and not signature_of(path)]


def _counting_order(path: Path) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path))


def _refuse(error: OSError) -> None:
    raise error
