"""YOLO text: a line an object, as class, centre and size in fractions of the image."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import yaml

from zoomscout.boxes import Size
from zoomscout.datasets.coco import as_path
from zoomscout.datasets.dataset import (
    HELD_OUT,
    TRAINING,
    Dataset,
    Label,
    Sample,
    choose_split,
    class_name,
    in_any_case,
    kind_of,
    parsing,
    read_lines,
    read_text,
)
from zoomscout.errors import ZoomscoutError
from zoomscout.sources.files import IMAGE_SUFFIXES, files_under
from zoomscout.sources.photo import read_header

NAME_FILES = ("classes.txt", "obj.names", "classes.names", "_darknet.labels", "labels/classes.txt")
SLACK = 0.05  # how far outside the image a fraction may lie


def find_settings(folder: Path) -> Path | None:
    """The YAML file in `folder` that names the classes."""
    candidates = sorted(filter(is_yaml, folder.glob("[!.]*.[yY]*")))
    return next((path for path in candidates if "names" in _settings(path)), None)


def is_yaml(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")


def yolo_splits(path: Path) -> list[str]:
    if path.is_file():
        return _listed_splits(_settings(path)) or yolo_splits(path.parent)
    return list(_split_folders(path))


def read_yolo(path: Path, split: str | None) -> Dataset:
    """`path` is a data set's YAML file, or a folder with images and labels."""
    source: Path | None
    if path.is_file():
        source, images = path, _split_images(path, split)
    else:
        source, images = _names_file(path), _images_in(_split_folder(path, split))
    names = _names(source) if source else {}
    if source and not names:
        raise ZoomscoutError(f"{source}: names no class")
    pose = bool(source and is_yaml(source) and "kpt_shape" in _settings(source))
    label_files, orphans = _label_files(images)
    samples = []
    for image in images:
        file = label_files.get(image)
        labels = read_yolo_file(file, read_header(image)[0], names, pose) if file else []
        samples.append(Sample(image, labels))
    seen = {label.name for sample in samples for label in sample.labels}
    return Dataset(samples, list(dict.fromkeys(names.values())) or sorted(seen), orphans=orphans)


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


def _split_folders(folder: Path) -> dict[str, Path]:
    """CVAT keeps a split in obj_NAME_data."""
    inner = {each.name: each for each in (folder / "images").glob("[!.]*/")}
    inner = inner or {each.name[4:-5]: each for each in folder.glob("obj_*_data/")}
    return dict(sorted(inner.items()))


def _split_folder(folder: Path, split: str | None) -> Path:
    splits = _split_folders(folder)
    if not splits and split and (folder / split).is_dir():
        return folder / split
    if splits or split:
        return splits[choose_split(list(splits), split, folder)]
    return folder / "images" if (folder / "images").is_dir() else folder


def _images_in(folder: Path) -> list[Path]:
    images = files_under(folder, IMAGE_SUFFIXES)
    if not images and files_under(folder, [".txt"]):
        raise ZoomscoutError(f"{folder}: has no images, and YOLO labels need their images' sizes")
    return images


def _label_files(images: list[Path]) -> tuple[dict[Path, Path], list[Path]]:
    """Each image's label file, and the label files that have no image.

    Those can be told only where the split is whole folders, and its labels have their own.
    """
    by_folder = defaultdict(list)
    for image in images:
        by_folder[image.parent].append(image)
    paired: dict[Path, Path] = {}
    orphans = []
    for folder, own in by_folder.items():
        labels = _label_folder(folder.absolute())
        files = {file.stem: file for file in labels.glob("[!.]*.[tT][xX][tT]")}
        paired |= {image: files[image.stem] for image in own if image.stem in files}
        if labels != folder.absolute():
            unclaimed = files.keys() - {image.stem for image in own} - {"classes"}
            orphans += [files[stem] for stem in unclaimed]
    if orphans and sum(len(files_under(x, IMAGE_SUFFIXES)) for x in by_folder) > len(images):
        return paired, []
    return paired, sorted(orphans)


def _label_folder(images: Path) -> Path:
    """In `labels` for the last `images` in the path, if there is such a folder; else the same."""
    for parent in (images, *images.parents):
        if parent.name.casefold() != "images":
            continue
        if (labels := in_any_case(parent.with_name("labels"))).is_dir():
            return labels / images.relative_to(parent)
    return images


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
            return dict(enumerate(map(class_name, read_lines(path))))
        names = _settings(path)["names"]
        pairs = enumerate(names) if isinstance(names, list) else names.items()
        return {int(index): class_name(name) for index, name in pairs}


def _names_file(folder: Path) -> Path | None:
    for parent in (folder, folder.absolute().parent):
        lists = filter(Path.is_file, (in_any_case(parent / name) for name in NAME_FILES))
        if found := find_settings(parent) or next(lists, None):
            return found
    return None


def _listed_splits(settings: dict[str, Any]) -> list[str]:
    return [key for key in settings if kind_of(key) in (*TRAINING, *HELD_OUT) and settings[key]]


def _split_images(path: Path, split: str | None) -> list[Path]:
    settings = _settings(path)
    splits = _listed_splits(settings)
    if not splits:
        return _images_in(_split_folder(path.parent, split))
    entries = settings[choose_split(splits, split, path)]
    roots = [path.parent / as_path(settings.get("path", "")), path.parent]
    images = []
    for entry in entries if isinstance(entries, list) else [entries]:
        place = _existing(entry, roots, path)
        if place.is_dir():
            images += _images_in(place)
        else:
            homes = list(dict.fromkeys([place.parent, *roots]))
            images += [_existing(line, homes, place) for line in read_lines(place)]
    return images


def _existing(entry: str, roots: list[Path], listed_in: Path) -> Path:
    """By its longest ending: Roboflow puts ../ before a path, CVAT data/, and Windows a drive."""
    parts = as_path(entry).parts
    # One last part alone, such as `images`, could be another split's.
    last = len(parts) - (1 if parts[:1] == ("..",) and len(parts) == 2 else 2)
    endings = (parts[start:] for start in range(max(last, 0) + 1))
    for place in (root.joinpath(*ending) for ending in endings for root in roots):
        if place.exists():
            return place
    raise ZoomscoutError(f"{listed_in}: {entry} does not exist")
