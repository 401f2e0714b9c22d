"""CVAT's own XML, for images or for video: one file, with continuous coordinates from 0."""

import math
from collections.abc import Iterable
from pathlib import Path
from xml.etree.ElementTree import Element

from zoomscout.datasets.coco import as_path, corners, locate
from zoomscout.datasets.dataset import (
    Box,
    Dataset,
    Label,
    Sample,
    choose_split,
    class_name,
    parsing,
    rotated,
    stated_size,
)
from zoomscout.datasets.markup import Lines, parse_xml
from zoomscout.sources.files import IMAGE_SUFFIXES, files_under

FILE = "annotations.xml"
SHAPES = "box", "polygon", "mask", "ellipse"  # points, lines and tags enclose nothing


def is_cvat(path: Path) -> bool:
    """A VOC file starts with <annotation>."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return b"<annotations" in file.read(1024)


def cvat_splits(path: Path) -> list[str]:
    with parsing(path):
        return _subsets(parse_xml(path)[0])


def read_cvat(path: Path, split: str | None) -> Dataset:
    with parsing(path):
        root, lines = parse_xml(path)
        subsets = _subsets(root)
        subset = choose_split(subsets, split, path) if subsets or split else ""
        if root.find("track") is None:
            samples = _images(root, lines, path, subset)
        else:
            samples = _frames(root, lines, path)
    listed = [class_name(each.text) for each in root.findall("meta/*/labels/label/name")]
    used = [label.name for sample in samples for label in sample.labels]
    return Dataset(samples, list(dict.fromkeys(listed + used)))


def _subsets(root: Element) -> list[str]:
    return sorted({image.get("subset", "") for image in root.findall("image")} - {""})


def _images(root: Element, lines: Lines, path: Path, subset: str) -> list[Sample]:
    images = [each for each in root.findall("image") if each.get("subset", "") == subset]
    paths = locate([as_path(image.attrib["name"]) for image in images], path, subset)
    return [
        Sample(
            found,
            [_label(shape, shape, f"{path}, line {lines[shape]}") for shape in _shapes(image)],
            size=stated_size(image.get("width"), image.get("height")),
            place=f"{path}, line {lines[image]}",
        )
        for image, found in zip(images, paths, strict=True)
    ]


def _frames(root: Element, lines: Lines, path: Path) -> list[Sample]:
    """An export holds a track's shape in every frame, not in the key frames alone."""
    if len(root.findall("meta/project/tasks/task")) > 1:
        raise ValueError("holds several videos: export the project as CVAT for images")
    size = stated_size(*(root.findtext(f".//original_size/{side}") for side in ("width", "height")))
    folder = path.parent / "images"
    saved = files_under(folder, IMAGE_SUFFIXES) if folder.is_dir() else []
    frames = {image.stem: Sample(image, size=size, place=str(path)) for image in saved}
    for track in root.findall("track"):
        for shape in _shapes(track):
            stem = f"frame_{int(shape.attrib['frame']):06d}"
            if stem not in frames:
                frames[stem] = Sample(folder / f"{stem}.png", size=size, place=str(path))
            frames[stem].labels.append(_label(shape, track, f"{path}, line {lines[shape]}"))
    return [frames[stem] for stem in sorted(frames)]


def _shapes(parent: Element) -> Iterable[Element]:
    return (shape for shape in parent if shape.tag in SHAPES and shape.get("outside") != "1")


def _label(shape: Element, named: Element, place: str) -> Label:
    with parsing(place):
        return Label(class_name(named.attrib["label"]), _box(shape.tag, shape.attrib), place=place)


def _box(kind: str, given: dict[str, str]) -> Box:
    degrees = float(given.get("rotation", 0))
    if kind == "box":
        x1, y1, x2, y2 = (float(given[edge]) for edge in ("xtl", "ytl", "xbr", "ybr"))
        return rotated((x1, y1, x2, y2), degrees)
    if kind == "mask":
        return corners([given[name] for name in ("left", "top", "width", "height")])
    if kind == "ellipse":
        x, y, a, b = (float(given[name]) for name in ("cx", "cy", "rx", "ry"))
        cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
        across, down = math.hypot(a * cos, b * sin), math.hypot(a * sin, b * cos)
        return x - across, y - down, x + across, y + down
    points = (map(float, point.split(",")) for point in given["points"].split(";"))
    xs, ys = zip(*points, strict=True)
    return min(xs), min(ys), max(xs), max(ys)
