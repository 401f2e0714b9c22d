"""YOLO text: a line an object, as class, centre and size in fractions of the image."""

from pathlib import Path
from typing import Any

import yaml

from zoomscout.boxes import Size
from zoomscout.datasets.coco import as_path
from zoomscout.datasets.dataset import Dataset, Label, Sample, choose_split, parsing, read_text
from zoomscout.errors import ZoomscoutError
from zoomscout.sources.files import IMAGE_SUFFIXES, files_under
from zoomscout.sources.photo import read_header

NAME_FILES = ("classes.txt", "obj.names", "classes.names", "labels/classes.txt")
SLACK = 0.05  # how far outside the image a fraction may lie


def find_settings(folder: Path) -> Path | None:
    """The YAML file in `folder` that names the classes."""
    candidates = sorted(path for path in folder.glob("[!.]*") if is_yaml(path))
    return next((path for path in candidates if "names" in _settings(path)), None)


def is_yaml(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")


def yolo_splits(path: Path) -> list[str]:
    if path.is_file():
        return _listed_splits(_settings(path)) or yolo_splits(path.parent)
    return sorted(each.name for each in (path / "images").glob("[!.]*/"))


def read_yolo(path: Path, split: str | None) -> Dataset:
    """`path` is a data set's YAML file, or a folder with images and labels."""
    source: Path | None
    if path.is_file():
        source, images = path, _split_images(path, split)
    else:
        if (path / "images").is_dir():
            splits = yolo_splits(path)
            chosen = choose_split(splits, split, path) if splits or split else ""
            images = files_under(path / "images" / chosen, IMAGE_SUFFIXES)
        else:
            images = files_under(path / (split or ""), IMAGE_SUFFIXES)
        source = _names_file(path)
    names = _names(source) if source else {}
    pose = bool(source and is_yaml(source) and "kpt_shape" in _settings(source))
    label_files = {
        file.with_suffix(""): file
        for folder in {_label_stem(image).parent for image in images}
        for file in folder.glob("*.[tT][xX][tT]")
    }
    samples = []
    for image in images:
        file = label_files.get(_label_stem(image))
        labels = read_yolo_file(file, read_header(image)[0], names, pose) if file else []
        samples.append(Sample(image, labels))
    seen = {label.name for sample in samples for label in sample.labels}
    return Dataset(
        samples, list(names.values()) or sorted(seen), orphans=_orphans(label_files, images)
    )


def read_yolo_file(
    path: Path, size: Size, names: dict[int, str], pose: bool = False
) -> list[Label]:
    """Without `names`, a class is called by its number. With `pose`, keypoints follow the box."""
    with parsing(path):
        lines = read_text(path).splitlines()
    labels = []
    for number, line in enumerate(lines, 1):
        if line.strip():
            with parsing(place := f"{path}, line {number}"):
                numbers = [float(word) for word in line.split()]
                labels.append(_label(numbers[:5] if pose else numbers, size, names, place))
    return labels


def _label(numbers: list[float], size: Size, names: dict[int, str], place: str) -> Label:
    index, *values = numbers
    if len(values) in (4, 5):  # a fifth value is a score
        x, y, width, height = values = values[:4]
        box = x - width / 2, y - height / 2, x + width / 2, y + height / 2
    elif len(values) >= 6 and len(values) % 2 == 0:  # an outline, or a turned box
        box = min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])
    else:
        raise ValueError(f"expected a class and 4 numbers, found {len(values)}")
    if not all(-SLACK <= value <= 1 + SLACK for value in values):
        raise ValueError("coordinates must be fractions of the image, from 0 to 1")
    if not index.is_integer() or index < 0 or (names and int(index) not in names):
        raise ValueError(f"class {index:g} is not one of the data set's classes")
    x1, y1, x2, y2 = (value * side for value, side in zip(box, size * 2, strict=True))
    return Label(names.get(int(index), f"{index:.0f}"), (x1, y1, x2, y2), place=place)


def _orphans(label_files: dict[Path, Path], images: list[Path]) -> list[Path]:
    """Only where the split is whole folders, and its labels have folders of their own."""
    folders = {image.absolute().parent for image in images}
    if sum(len(files_under(folder, IMAGE_SUFFIXES)) for folder in folders) > len(images):
        return []
    claimed = set(map(_label_stem, images))
    return sorted(
        file
        for stem, file in label_files.items()
        if stem not in claimed and stem.parent not in folders and stem.name != "classes"
    )


def _label_stem(image: Path) -> Path:
    """In `labels` for the last `images` in the path, if there is such a folder; else beside it."""
    stem = image.absolute().with_suffix("")
    for parent in stem.parents:
        if parent.name == "images" and parent.with_name("labels").is_dir():
            return parent.with_name("labels") / stem.relative_to(parent)
    return stem


def _settings(path: Path) -> dict[str, Any]:
    with parsing(path):
        try:
            # Every value stays text, so that a class may be called "no" or "1e3".
            settings = yaml.load(read_text(path), yaml.BaseLoader)
        except yaml.YAMLError as error:
            raise ValueError(" ".join(str(error).split())) from error
    return settings if isinstance(settings, dict) else {}


def _names(path: Path) -> dict[int, str]:
    with parsing(path):
        if not is_yaml(path):
            return dict(enumerate(filter(None, map(str.strip, read_text(path).splitlines()))))
        names = _settings(path)["names"]
        pairs = enumerate(names) if isinstance(names, list) else names.items()
        return {int(index): str(name) for index, name in pairs}


def _names_file(folder: Path) -> Path | None:
    for parent in (folder, folder.absolute().parent):
        lists = filter(Path.is_file, (parent / name for name in NAME_FILES))
        if found := find_settings(parent) or next(lists, None):
            return found
    return None


def _listed_splits(settings: dict[str, Any]) -> list[str]:
    return [name for name in ("train", "val", "valid", "test") if settings.get(name)]


def _split_images(path: Path, split: str | None) -> list[Path]:
    settings = _settings(path)
    splits = _listed_splits(settings)
    if not splits:
        return [sample.path for sample in read_yolo(path.parent, split).samples]
    entries = settings[choose_split(splits, split, path)]
    roots = [path.parent / settings.get("path", ""), path.parent]
    images = []
    for entry in entries if isinstance(entries, list) else [entries]:
        place = _existing(entry, roots, path)
        if place.is_dir():
            images += files_under(place, IMAGE_SUFFIXES)
        else:
            with parsing(place):
                lines = filter(None, map(str.strip, read_text(place).splitlines()))
            images += [_existing(line, [place.parent, *roots], place) for line in lines]
    return images


def _existing(entry: str, roots: list[Path], listed_in: Path) -> Path:
    # Roboflow writes ../valid/images for a folder beside its YAML file.
    names = as_path(entry), as_path(entry.removeprefix("../"))
    for place in (root / name for name in names for root in roots):
        if place.exists():
            return place
    raise ZoomscoutError(f"{listed_in}: {entry} does not exist")
