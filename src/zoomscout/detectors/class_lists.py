"""A model's class names, in the forms in which they are stored."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from zoomscout.detectors.card import NO_CLASS
from zoomscout.errors import ZoomscoutError


def in_order(stored: Any, owner: object) -> list[str]:
    """From a list, a mapping from each class's number, or the text of either."""
    try:
        stored = yaml.load(stored, yaml.BaseLoader) if isinstance(stored, str) else stored
        if isinstance(stored, Mapping):
            numbered = {int(number): name for number, name in stored.items()}
            stored = [numbered.get(number, NO_CLASS) for number in range(max(numbered) + 1)]
    except (yaml.YAMLError, ValueError):
        stored = None
    if not stored or not isinstance(stored, list | tuple):
        raise ZoomscoutError(f"{owner}: its class names are not a list; add @names=FILE")
    return list(map(str, stored))


def read_names(file: str) -> list[str]:
    """One a line."""
    try:
        lines = Path(file).expanduser().read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise ZoomscoutError(f"{file}: not a readable text file of class names") from error
    if not (names := [line.strip() for line in lines if line.strip()]):
        raise ZoomscoutError(f"{file}: holds no class names")
    return names
