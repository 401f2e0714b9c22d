"""COCO JSON: boxes are x, y, width, height from 0."""

import json
from pathlib import Path, PurePosixPath
from typing import Any

from zoomscout.datasets.dataset import Dataset, Label, Sample, parsing, read_text, stated_size
from zoomscout.errors import ZoomscoutError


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
        categories = {as_id(each["id"]): str(each["name"] or "") for each in document["categories"]}
        names = [as_path(image["file_name"]) for image in document["images"]]
        paths = _locate(names, path)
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
            box = corners(annotation["bbox"])
            label = Label(categories[category], box, False, crowd, float(area or 0) or None, place)
            samples[image].labels.append(label)
    if not samples:
        raise ZoomscoutError(f"{path}: lists no images")
    return Dataset(list(samples.values()), list(dict.fromkeys(categories.values())), categories)


def corners(bbox: Any) -> tuple[float, float, float, float]:
    x, y, width, height = map(float, bbox)
    return x, y, x + width, y + height


def as_id(value: object) -> str:
    """1, 1.0 and "1" are one id."""
    return str(value).removesuffix(".0")


def as_path(name: str) -> PurePosixPath:
    return PurePosixPath(name.replace("\\", "/"))


def _split_name(path: Path) -> str:
    return path.stem.removeprefix("instances_")


def _has_labels(path: Path) -> bool:
    """Tells labels from the settings and results that lie beside them, without parsing each."""
    text = path.read_bytes()
    return b'"categories"' in text and b'"looked_at"' not in text


def _locate(names: list[PurePosixPath], labels: Path) -> list[Path]:
    """Where the images are: in the usual folder that holds most of the first few."""
    here, split = labels.absolute().parent, _split_name(labels)
    folders = [
        parent / inner
        for parent in (here, here.parent)
        for inner in (f"images/{split}", split, "images", "data", ".")
    ]
    # A path from another machine is of use only for its last part.
    options = [(folder, parts) for parts in (slice(None), slice(-1, None)) for folder in folders]
    folder, parts = max(
        options,
        key=lambda option: sum(
            option[0].joinpath(*name.parts[option[1]]).is_file() for name in names[:20]
        ),
    )
    return [folder.joinpath(*name.parts[parts]) for name in names]
