"""The one HTML file: the files in `page/`, the pictures, and the data."""

import base64
import hashlib
import itertools
import json
from importlib.resources import files
from string import Template
from typing import Any, TextIO

SCRIPTS = "job", "decisions", "scene", "grid", "viewer", "download", "app"


class Document:
    """Pictures go to the file as they come, so that memory does not grow with them."""

    def __init__(self, file: TextIO):
        self._file, self._numbers = file, itertools.count()
        style, script = _read("style.css"), "\n".join(_read(f"{name}.js") for name in SCRIPTS)
        page = Template(_read("index.html")).substitute(
            style=style, script=script, style_hash=_hash(style), script_hash=_hash(script)
        )
        head, self._middle, self._tail = page.split("<!-- filled in -->")
        file.write(head)

    def embed(self, picture: bytes) -> int:
        self._file.write(f'<script type="text/plain">{_base64(picture)}</script>\n')
        return next(self._numbers)

    def finish(self, job: dict[str, Any]) -> None:
        # Without a "<", no name can end the element that it is in.
        data = json.dumps(job, separators=(",", ":")).replace("<", "\\u003c")
        self._file.writelines([self._middle, data, self._tail])


def _read(name: str) -> str:
    return (files("zoomscout.review") / "page" / name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return f"sha256-{_base64(hashlib.sha256(text.encode()).digest())}"


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
