"""CUB-200-2011: lists joined by image id, with one box an image as x, y, width, height."""

from pathlib import Path, PurePosixPath

from zoomscout.datasets.coco import as_path, corners
from zoomscout.datasets.dataset import Dataset, Label, Sample, choose_split, numbered_rows, parsing
from zoomscout.errors import ZoomscoutError

BOXES = "bounding_boxes.txt"
SPLITS = {"train": "1", "test": "0"}


def read_cub(folder: Path, split: str | None) -> Dataset:
    """An image's class is its folder, as some copies lack `image_class_labels.txt`."""
    wanted = SPLITS[choose_split(list(SPLITS), split, folder)]
    boxes, sides = (
        {words[0]: (place, words[1:]) for place, words in numbered_rows(folder / name)}
        for name in (BOXES, "train_test_split.txt")
    )
    samples = []
    classes: dict[str, None] = {}
    for listed, (key, *words) in numbered_rows(folder / "images.txt"):
        if key not in boxes or key not in sides:
            raise ZoomscoutError(f"{listed}: image {key} lacks a box or a split")
        if sides[key][1] not in ([each] for each in SPLITS.values()):
            raise ZoomscoutError(f"{sides[key][0]}: the split must be 1 or 0")
        path, (place, numbers) = as_path(" ".join(words)), boxes[key]
        with parsing(place):
            label = Label(_class_of(path), corners(numbers), place=place)
        classes[label.name] = None
        if sides[key][1] == [wanted]:
            samples.append(Sample(folder / "images" / path, [label], place=listed))
    return Dataset(samples, list(classes))


def _class_of(image: PurePosixPath) -> str:
    """001.Black_footed_Albatross is "Black footed Albatross"."""
    number, _, name = image.parent.name.partition(".")
    return (name if number.isdigit() and name else image.parent.name).replace("_", " ")
