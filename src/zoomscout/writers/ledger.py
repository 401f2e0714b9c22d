"""A folder of output that remembers which files are ours, and which image each is for."""

import hashlib
import json
import logging
import os
import uuid
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from zoomscout.errors import ZoomscoutError
from zoomscout.results import Result
from zoomscout.safe_files import drafted
from zoomscout.sources.addresses import is_address
from zoomscout.writers.naming import claim, safe_name, stems_of

log = logging.getLogger(__name__)


class Ledger:
    """A label file has no room for a signature, so a hidden file lists checksums instead.

    A file is ours while it holds what we wrote: one that a person has corrected is theirs.
    An owner is the name of an image's output, without folder or suffix.
    """

    def __init__(self, folder: Path, kind: str, inputs: Sequence[str]):
        if folder.exists() and not folder.is_dir():
            raise ZoomscoutError(f"{folder}: exists, and is not a folder")
        self.folder, self.path = folder, folder / f".zoomscout-{kind}.jsonl"
        self._stems, self._run = stems_of(inputs), uuid.uuid4().hex
        self._owners: dict[str, str] = {}
        self._files: dict[str, dict[str, set[int]]] = defaultdict(dict)  # by owner, then path
        for line in self.path.read_bytes().splitlines() if self.path.exists() else []:
            with suppress(json.JSONDecodeError):  # the last line of a killed run
                self._learn(*json.loads(line))
        self._taken = {owner.casefold() for owner in self._owners.values()}

    def owner_of(
        self, result: Result, stem: str = "", is_free: Callable[[str], bool] = lambda _: True
    ) -> str:
        """The same for an image in every run, and never the same for two."""
        if (image := result.image) is None:
            raise ZoomscoutError("this result has no file name: set its `image` before writing it")
        # A stream counts its frames anew in each run, but they are other pictures.
        where = self._run + image if is_address(image) else os.path.realpath(image)
        key = hashlib.sha256(os.fsencode(f"{where}\0{result.frame}")).hexdigest()[:24]
        if key not in self._owners:
            parts = (self._stems.get(image) or stems_of([image])[image]).parts
            stem = stem or safe_name("_".join(parts))
            stem += "" if result.frame is None else f"_{result.frame:06d}"
            self._note("image", claim(stem, self._taken, is_free), key)
        return self._owners[key]

    def replace(self, owner: str, files: Iterable[tuple[str, bytes]]) -> None:
        """Write (path, content) pairs, and remove what else was written for `owner`."""
        stale = set(self._files[owner])
        for name, content in files:
            stale.discard(name)
            path = self.folder / name
            if not self.may_write(owner, name):
                log.warning("%s is not as zoomscout wrote it, so it is left as it is", path)
                continue
            self._note("file", owner, name, zlib.crc32(content))  # first, in case of a kill
            path.parent.mkdir(parents=True, exist_ok=True)
            with drafted(path) as draft:
                draft.write_bytes(content)
        for name in stale:
            if self.may_write(owner, name):
                (self.folder / name).unlink(missing_ok=True)

    def may_write(self, owner: str, name: str) -> bool:
        path = self.folder / name
        if not os.path.lexists(path):
            return True
        return path.is_file() and zlib.crc32(path.read_bytes()) in self._files[owner].get(name, ())

    def _note(self, kind: str, owner: str, name: str, checksum: int = 0) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        with self.path.open("a", encoding="ascii") as file:
            file.write("\n" + json.dumps([kind, owner, name, checksum]))
        self._learn(kind, owner, name, checksum)

    def _learn(self, kind: str, owner: str, name: str, checksum: int) -> None:
        if kind == "image":
            self._owners[name] = owner
        else:
            self._files[owner].setdefault(name, set()).add(checksum)
