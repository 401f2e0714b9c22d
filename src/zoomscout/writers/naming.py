"""Names for the files that are written for each input."""

import itertools
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from urllib.parse import urlsplit

from zoomscout.sources.addresses import is_address, redacted

NAME_BYTES = 200  # of the usual 255, which leaves room for a number and a suffix
_UNSAFE = re.compile(r'[\x00-\x1f/\\:*?"<>|%]|^\.|[. ]$')


def stems_of(inputs: Iterable[str | Path]) -> dict[str, Path]:
    """Each input's path below the folder that all of them share, without its suffix.

    A stream is named by its host and path, as the rest of an address may hold a password.
    """
    stems, files = {}, {}
    for name in map(str, inputs):
        if is_address(name):
            address = urlsplit(redacted(name))
            parts = address.hostname, *os.path.splitext(address.path)[0].split("/")  # noqa: PTH122
            stems[name] = Path(safe_name("_".join(filter(None, parts))))
        else:
            files[name] = os.path.abspath(name)  # noqa: PTH100 - links keep their names
    folders = {os.path.dirname(file) for file in files.values()}  # noqa: PTH120 - the faster
    root = len(os.path.commonpath(folders).rstrip(os.sep)) + 1 if folders else 0
    return stems | {name: Path(file[root:]).with_suffix("") for name, file in files.items()}


def claim(stem: str, taken: set[str], is_free: Callable[[str], bool]) -> str:
    """The first of STEM, STEM-2, ... that is free and not `taken`, which it joins.

    Case does not count, as on some file systems.
    """
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    name = next(name for name in names if name.casefold() not in taken and is_free(name))
    taken.add(name.casefold())
    return name


def safe_name(text: str) -> str:
    """One visible part of a path, whatever the text: `../a` becomes `%2E.%2Fa`."""
    escaped = _UNSAFE.sub(lambda unsafe: f"%{ord(unsafe[0]):02X}", text)
    if len(encoded := os.fsencode(escaped)) > NAME_BYTES:
        return "~" + encoded[-NAME_BYTES:].decode(errors="ignore")
    return escaped or "_"
