"""UEC FOOD-100: a folder a class, boxes from 0 on the stored pixels, and no splits."""

from collections.abc import Iterator
from pathlib import Path

from zoomscout.datasets.dataset import Dataset, Label, Sample, choose_split, parsing, read_text
from zoomscout.datasets.orientation import turned
from zoomscout.sources.photo import read_header


def read_uec(folder: Path, split: str | None) -> Dataset:
    if split:
        choose_split([], split, folder)
    names = {words[0]: " ".join(words[1:]) for _, words in _rows(folder / "category.txt")}
    present = {key: name for key, name in names.items() if (folder / key / "bb_info.txt").is_file()}
    photos: dict[str, Sample] = {}  # a photo of several dishes is in several folders
    for key, name in present.items():
        for place, (photo, *edges) in _rows(folder / key / "bb_info.txt"):
            with parsing(place):
                x1, y1, x2, y2 = map(float, edges)
                label = Label(name, (x1, y1, x2, y2), place=place)
            photos.setdefault(photo, Sample(folder / key / f"{photo}.jpg")).labels.append(label)
    samples = [turned(sample, *read_header(sample.path)) for sample in photos.values()]
    return Dataset(samples, list(present.values()))


def _rows(path: Path) -> Iterator[tuple[str, list[str]]]:
    """Each line that starts with a number, with its place. The others are headers."""
    with parsing(path):
        lines = read_text(path).splitlines()
    for number, line in enumerate(lines, 1):
        if (words := line.split()) and words[0].isdigit():
            yield f"{path}, line {number}", words
