"""COCO JSON: boxes are x, y, width, height from 0."""

import json
from pathlib import Path, PurePosixPath
from typing import Any

from zoomscout.datasets.dataset import (
    Box,
    Dataset,
    Label,
    Sample,
    class_name,
    parsing,
    read_text,
    rotated,
    stated_size,
)
from zoomscout.errors import ZoomscoutError

PROBED = 20


def coco_splits(folder: Path) -> dict[str, Path]:
    """The COCO label files in `folder` or its `annotations`, by split name."""
    candidates = [
        path
        for parent in (folder, folder / "annotations")
        for path in sorted(parent.glob("*.[jJ][sS][oO][nN]"))
        if not path.name.startswith((".", "captions_", "person_keypoints_")) and _has_labels(path)
    ]
    return {_split_name(path): path for path in candidates}


def read_coco(path: Path) -> Dataset:
    with parsing(path):
        document = json.loads(read_text(path))
        categories = {
            as_id(each["id"]): class_name(each["name"]) for each in document["categories"]
        }
        names = [as_path(image["file_name"]) for image in document["images"]]
        paths = locate(names, path, _split_name(path))
        ids = [as_id(image["id"]) for image in document["images"]]
        sizes = [stated_size(each.get("width"), each.get("height")) for each in document["images"]]
        samples = {
            key: Sample(image, id=key, size=size, place=f"{path}, image {key}")
            for key, image, size in zip(ids, paths, sizes, strict=True)
        }
        if len(samples) < len(ids):
            raise ValueError("two images have the same id")
        annotations = document["annotations"]
    for number, annotation in enumerate(annotations, 1):
        with parsing(place := f"{path}, annotation {number}"):
            image, category = as_id(annotation["image_id"]), as_id(annotation["category_id"])
            if image not in samples or category not in categories:
                raise ValueError(f"image {image} or category {category} is not listed")
            crowd, area = bool(int(annotation.get("iscrowd") or 0)), annotation.get("area")
            box = rotated(corners(annotation["bbox"]), _degrees(annotation))
            label = Label(categories[category], box, False, crowd, float(area or 0) or None, place)
            samples[image].labels.append(label)
    if not samples:
        raise ZoomscoutError(f"{path}: lists no images")
    return Dataset(list(samples.values()), _classes(document), categories)


def corners(bbox: Any) -> Box:
    x, y, width, height = map(float, bbox)
    return x, y, x + width, y + height


def as_id(value: object) -> str:
    """1, 1.0 and "1" are one id."""
    return str(value).removesuffix(".0")


def as_path(name: str) -> PurePosixPath:
    return PurePosixPath(name.replace("\\", "/"))


def _degrees(annotation: dict[str, Any]) -> float:
    attributes = annotation.get("attributes")
    return float(attributes.get("rotation") or 0) if isinstance(attributes, dict) else 0


def _classes(document: dict[str, Any]) -> list[str]:
    """Roboflow lists the project's name as a category above the others, which is no class."""
    categories = document["categories"]
    used = {as_id(each["category_id"]) for each in document["annotations"]}
    parents = {str(each.get("supercategory")) for each in categories}
    names = (
        class_name(each["name"])
        for each in categories
        if as_id(each["id"]) in used
        or not (each.get("supercategory") == "none" and str(each["name"]) in parents)
    )
    return list(dict.fromkeys(names))


def _split_name(path: Path) -> str:
    return path.stem.removeprefix("instances_")


def _has_labels(path: Path) -> bool:
    """Tells labels from the settings and results that lie beside them, without parsing each."""
    text = path.read_bytes()
    utf16 = '"categories"'.encode("utf-16-le")[:-1] in text  # so that its refusal names the cause
    return (b'"categories"' in text or utf16) and b'"looked_at"' not in text


def locate(names: list[PurePosixPath], labels: Path, split: str) -> list[Path]:
    """Where the images are: in the usual folder that holds most of a few of them."""
    here, some = labels.absolute().parent, names[:: len(names) // PROBED + 1]
    folders = [
        parent / inner
        for parent in (here, here.parent)
        for inner in (f"images/{split}", split, "images", "data", ".")
    ]
    # A path from another machine is of use only for its ending: the longer, the surer.
    depth = max((len(name.parts) for name in some), default=0)
    endings = [*(slice(start, None) for start in range(depth + 1)), slice(-1, None)]
    folder, ending = max(
        ((folder, ending) for ending in endings for folder in folders),
        key=lambda option: sum(option[0].joinpath(*x.parts[option[1]]).is_file() for x in some),
    )
    paths = [folder.joinpath(*name.parts[ending]) for name in names]
    if len(set(paths)) < len(set(names)):
        raise ValueError("images in different folders share a name: keep those folders")
    return paths
