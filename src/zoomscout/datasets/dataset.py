"""A labelled data set, whatever layout it came in."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from zoomscout import boxes
from zoomscout.boxes import Floats, Size
from zoomscout.errors import ZoomscoutError, first_line

TRAINING, VALIDATION = ("trainval", "train", "training"), ("val", "valid", "validation")
HELD_OUT = (*VALIDATION, "test", "testing")

Box = tuple[float, float, float, float]


@dataclass(frozen=True)
class Label:
    """One object. Scoring ignores a `difficult` one, and any number of boxes on a `crowd`.

    `area` is the mask's, where the data set gives one.
    """

    name: str
    box: Box
    difficult: bool = False
    crowd: bool = False
    area: float | None = None
    place: str = field(default="", compare=False)  # the file and line that it came from

    def __post_init__(self) -> None:
        if not self.name:
            raise ValueError("its class has no name")
        x1, y1, x2, y2 = self.box
        if not 0 <= min(x2 - x1, y2 - y1) <= x2 - x1 + y2 - y1 < math.inf:
            raise ValueError(f"the box {self.box} of {self.name!r} is inverted or not a number")


@dataclass(frozen=True)
class Sample:
    """`path` need not exist: scoring a results file takes no pixels. `id` is COCO's, as text."""

    path: Path
    labels: list[Label] = field(default_factory=list)
    id: str | None = None
    size: Size | None = None  # of the pixels that were labelled, where the label file says
    place: str = field(default="", compare=False)  # where the image is listed

    @property
    def boxes(self) -> Floats:
        return boxes.as_boxes([label.box for label in self.labels])


@dataclass(frozen=True)
class Dataset:
    """`categories` maps COCO's category ids, as text, to names.

    `declared` are the classes that a VOC folder lists apart from its labels, if it does.
    `orphans` are YOLO label files whose image is missing.
    """

    samples: list[Sample]
    classes: list[str]
    categories: dict[str, str] = field(default_factory=dict)
    declared: list[str] = field(default_factory=list)
    orphans: list[Path] = field(default_factory=list)


def stated_size(width: Any, height: Any) -> Size | None:
    """Many tools leave the size out, or write 0."""
    size = round(float(width or 0)), round(float(height or 0))
    return size if all(size) else None


def class_name(text: object) -> str:
    """Without stray or non-breaking spaces, which would make one class two."""
    return "" if text is None else " ".join(str(text).split())


def rotated(box: Box, degrees: float) -> Box:
    """The upright box around one that CVAT stores unturned, with an angle."""
    x1, y1, x2, y2 = box
    if not degrees or x2 < x1 or y2 < y1:  # an inverted one is left for Label to refuse
        return box
    cos, sin = abs(math.cos(math.radians(degrees))), abs(math.sin(math.radians(degrees)))
    x, y, a, b = (x1 + x2) / 2, (y1 + y2) / 2, (x2 - x1) / 2, (y2 - y1) / 2
    across, down = a * cos + b * sin, a * sin + b * cos
    return x - across, y - down, x + across, y + down


def in_any_case(path: Path) -> Path:
    """The file that Windows would open by this name, if there is one."""
    if path.exists():
        return path
    names = os.listdir(path.parent) if path.parent.is_dir() else []  # noqa: PTH208 - the faster
    wanted = path.name.casefold()
    return next((path.with_name(name) for name in names if name.casefold() == wanted), path)


def read_text(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig")


def read_lines(path: Path) -> list[str]:
    """Those that are not blank."""
    with parsing(path):
        return list(filter(None, map(str.strip, read_text(path).splitlines())))


@contextmanager
def parsing(place: object) -> Iterator[None]:
    """Turn a failure to parse into one line that names the file, or the line in it."""
    try:
        yield
    except KeyError as error:
        raise ZoomscoutError(f"{place}: {error} is missing") from error
    except OSError as error:
        raise ZoomscoutError(f"{error.filename or place}: {error.strerror or error}") from error
    except UnicodeError as error:
        raise ZoomscoutError(f"{place}: not UTF-8 text; save it as UTF-8") from error
    except (ValueError, TypeError, AttributeError, IndexError, SyntaxError) as error:
        raise ZoomscoutError(f"{place}: {first_line(error)}") from error


def kind_of(split: str) -> str:
    """COCO adds a year, as in val2017."""
    return split.rstrip("0123456789").casefold()


def choose_split(
    available: Sequence[str], wanted: str | None, where: Path, usual: Sequence[str] = HELD_OUT
) -> str:
    """The named split; else the only one; else the first of the `usual` names."""
    if wanted is None and len(available) == 1:
        return available[0]
    for name in [wanted] if wanted else usual:
        exact = [split for split in available if split.casefold() == name.casefold()]
        dated = [split for split in available if kind_of(split) == name]
        if len(exact or dated) == 1:
            return (exact or dated)[0]
    problem = f"no split {wanted!r}" if wanted else "choose a split with --split"
    raise ZoomscoutError(f"{where}: {problem}; it has {', '.join(available) or 'no splits'}")


def numbered_rows(path: Path, splits: int = -1) -> Iterator[tuple[str, list[str]]]:
    """Each line that starts with a number, with its place. The others are headers."""
    with parsing(path := in_any_case(path)):
        lines = read_text(path).splitlines()
    for number, line in enumerate(lines, 1):
        if (words := line.split(maxsplit=splits)) and words[0].isdigit():
            yield f"{path}, line {number}", words
        elif words and words[0].lstrip('"')[:1].isdigit():
            raise ZoomscoutError(f"{path}, line {number}: expected a whole number, then a space")
