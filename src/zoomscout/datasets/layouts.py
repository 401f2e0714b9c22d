"""Recognise a data set's layout from its contents."""

from collections.abc import Callable
from pathlib import Path

from zoomscout.datasets import cub, cvat, uec
from zoomscout.datasets.coco import coco_splits, read_coco
from zoomscout.datasets.dataset import HELD_OUT, TRAINING, Dataset, choose_split, in_any_case
from zoomscout.datasets.orientation import as_displayed
from zoomscout.datasets.voc import read_voc, voc_splits
from zoomscout.datasets.yolo import find_settings, is_yaml, read_yolo, yolo_splits
from zoomscout.errors import ZoomscoutError
from zoomscout.sources.files import files_under


def read_dataset(path: str | Path, split: str | None = None) -> Dataset:
    """Without `split`: the only one, or else the one held out from training."""
    dataset = _read(Path(path), split)
    if not any(sample.labels for sample in dataset.samples):
        raise ZoomscoutError(
            f"{path}: no labelled objects in COCO, VOC, YOLO, CVAT, CUB or UEC layout"
        )
    return as_displayed(dataset)


def is_labelled(path: Path) -> bool:
    """Whether it is a label file, or a folder that reads as a data set."""
    if path.is_file():
        return path.suffix.lower() in (".json", ".xml") or is_yaml(path)
    try:
        return any(x.labels for x in _read(path, next(iter(splits_of(path)), None)).samples)
    except ZoomscoutError:
        return False


def splits_of(path: Path) -> list[str]:
    return _layout(path, None)[0]


def _read(path: Path, split: str | None) -> Dataset:
    return _layout(path, split)[1]()


def _layout(path: Path, split: str | None) -> tuple[list[str], Callable[[], Dataset]]:
    """The splits that there are, and how to read `split`."""
    if not path.exists():
        raise ZoomscoutError(f"{path}: no such file or folder")
    if cvat.is_cvat(xml := path if path.is_file() else in_any_case(path / cvat.FILE)):
        return cvat.cvat_splits(xml), lambda: cvat.read_cvat(xml, split)
    if path.is_file() and not is_yaml(path):
        if split and split not in str(path):
            raise ZoomscoutError(f"{path}: a COCO file is one split; name its folder to choose")
        return [], lambda: read_coco(path)
    if in_any_case(path / uec.CLASSES).is_file():
        return uec.SPLITS, lambda: uec.read_uec(path, split)
    if in_any_case(path / cub.BOXES).is_file():
        return list(cub.SPLITS), lambda: cub.read_cub(path, split)
    if files := coco_splits(path):
        return list(files), lambda: read_coco(files[choose_split(list(files), split, path)])
    if (path / "Annotations").is_dir() and (path / "ImageSets").is_dir():
        return list(voc_splits(path)), lambda: read_voc(path, split)
    if settings := path if path.is_file() else find_settings(path):
        return yolo_splits(settings), lambda: read_yolo(settings, split)
    if years := sorted(found.parents[1] for found in path.glob("VOC*/ImageSets/Main")):
        if len(years) > 1:
            raise ZoomscoutError(f"{path}: holds several data sets; name one, such as {years[0]}")
        return _layout(years[0], split)
    inner = sorted(each.name for each in path.glob("*/"))
    folders = [name for name in inner if name.casefold() in (*TRAINING, *HELD_OUT)]
    folders += [split] if split and split not in folders and (path / split).is_dir() else []
    if folders:
        return folders, lambda: _read(path / choose_split(folders, split, path), None)
    if files_under(path, [".xml"]):
        return [], lambda: read_voc(path, split)
    return yolo_splits(path), lambda: read_yolo(path, split)
