"""Which files a job is about, and decoding them ahead of the search."""

import logging
import os
import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from zoomscout.errors import ImageError, ZoomscoutError
from zoomscout.sources.photo import ImageInput, Photo, open_photo

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".tif", ".tiff", ".webp", ".heic", ".heif"}
    | {".avif", ".bmp", ".gif", ".jp2", ".ppm", ".pgm"}
)
RAW_SUFFIXES = frozenset({".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2"})
SIGNATURE = b"drawn by zoomscout "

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


def list_images(inputs: Iterable[Path], leave_out: Path | None = None) -> list[Path]:
    """The named files and the images in the named folders, each once; none under `leave_out`."""
    images: dict[Path, Path] = {}
    excluded = leave_out.resolve() if leave_out else None
    for given in inputs:
        if not given.exists():
            raise ZoomscoutError(f"{given}: no such file or folder")
        paths = _photos_in(given) if given.is_dir() else [given]
        if not paths:
            raise ZoomscoutError(f"{given}: no images in this folder")
        if excluded and given.resolve().is_relative_to(excluded):
            raise ZoomscoutError(f"{leave_out} holds the input {given}: draw into another folder")
        for path in paths:
            real = path.resolve()
            if not (excluded and real.is_relative_to(excluded)):
                images.setdefault(real, path)
    return list(images.values())


def read_ahead(images: Iterable[ImageInput]) -> Iterator[Future[Photo]]:
    """Each image in turn, while the next one is being decoded."""
    with ThreadPoolExecutor(1) as pool:
        current = None
        for image in images:
            # A caller may refill one array for every frame, so only files are read early.
            is_file = isinstance(image, str | os.PathLike)
            following = pool.submit(open_photo, image)
            if current:
                yield current
            current = following if is_file else None
            if not is_file:
                yield following
        if current:
            yield current


def readable(read: Callable[[], Photo], on_error: OnError) -> Photo | None:
    try:
        return read()
    except ImageError as error:
        if not on_error:
            raise
        on_error(error)
        return None


def require_empty(folder: Path) -> None:
    """For a folder that is about to be filled. It need not exist."""
    if folder.exists() and (not folder.is_dir() or any(folder.glob("[!.]*"))):
        raise ZoomscoutError(f"{folder} is not an empty folder: choose another")


def signature_of(path: Path) -> bytes:
    """What one of our own pictures says of its source; empty for any other file."""
    with suppress(OSError), path.open("rb") as file:  # the decoder will report an unreadable one
        if signed := re.search(SIGNATURE + rb"\w{8}", file.read(128)):
            return signed[0]
    return b""


def _photos_in(folder: Path) -> list[Path]:
    files = files_under(folder, IMAGE_SUFFIXES | RAW_SUFFIXES)
    if raw := [path for path in files if path.suffix.lower() in RAW_SUFFIXES]:
        log.warning("Left out %d camera raw files, such as %s.", len(raw), raw[0])
    return [
        path for path in files if path.suffix.lower() in IMAGE_SUFFIXES and not signature_of(path)
    ]


def _counting_order(path: Path) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path))


def _refuse(error: OSError) -> None:
    raise error
