"""Recognise a data set's layout from its contents."""

from pathlib import Path

from zoomscout.datasets.coco import coco_splits, read_coco
from zoomscout.datasets.dataset import HELD_OUT, Dataset, choose_split
from zoomscout.datasets.orientation import as_displayed
from zoomscout.datasets.uec import read_uec
from zoomscout.datasets.voc import read_voc
from zoomscout.datasets.yolo import find_settings, is_yaml, read_yolo
from zoomscout.errors import ZoomscoutError
from zoomscout.sources.files import files_under


def read_dataset(path: str | Path, split: str | None = None) -> Dataset:
    """Without `split`: the only one, or else the one held out from training."""
    dataset = _read(Path(path), split)
    if not any(sample.labels for sample in dataset.samples):
        raise ZoomscoutError(f"{path}: no labelled objects in COCO, VOC or YOLO layout")
    return as_displayed(dataset)


def _read(path: Path, split: str | None) -> Dataset:
    if not path.exists():
        raise ZoomscoutError(f"{path}: no such file or folder")
    if path.is_file():
        if is_yaml(path):
            return read_yolo(path, split)
        if split and split not in str(path):
            raise ZoomscoutError(f"{path}: a COCO file is one split; name its folder to choose")
        return read_coco(path)
    if (path / "category.txt").is_file():
        return read_uec(path, split)
    if files := coco_splits(path):
        return read_coco(files[choose_split(list(files), split, path)])
    if (path / "Annotations").is_dir() and (path / "ImageSets").is_dir():
        return read_voc(path, split)
    if settings := find_settings(path):
        return read_yolo(settings, split)
    if folders := [name for name in ("train", *HELD_OUT, split) if name and (path / name).is_dir()]:
        return _read(path / choose_split(list(dict.fromkeys(folders)), split, path), None)
    return read_voc(path, split) if files_under(path, [".xml"]) else read_yolo(path, split)
