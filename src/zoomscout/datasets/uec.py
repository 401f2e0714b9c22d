"""UEC FOOD-100: a folder a class, boxes from 0 on the stored pixels, and no splits of its own."""

import zlib
from pathlib import Path

from zoomscout.datasets.copies import originals
from zoomscout.datasets.dataset import (
    Dataset,
    Label,
    Sample,
    choose_split,
    in_any_case,
    numbered_rows,
    parsing,
)
from zoomscout.datasets.orientation import turned
from zoomscout.errors import ZoomscoutError
from zoomscout.sources.photo import read_header

CLASSES, BOXES = "category.txt", "bb_info.txt"
SPLITS = ["train", "test", "all"]
TEST_SHARE = 0.225  # as in the KDRP paper


def read_uec(folder: Path, split: str | None) -> Dataset:
    split = choose_split(SPLITS, split, folder)
    rows = (words for _, words in numbered_rows(folder / CLASSES, splits=1))
    names = {key: " ".join("".join(rest).partition("\t")[0].split()) for key, *rest in rows}
    present = {
        key: name for key, name in names.items() if in_any_case(folder / key / BOXES).exists()
    }
    if not present:
        raise ZoomscoutError(
            f"{folder / CLASSES}: no line begins with the number of a class folder"
        )
    photos: dict[str, Sample] = {}  # a photo of several dishes is in several folders
    for key, name in present.items():
        for place, (photo, *edges) in numbered_rows(folder / key / BOXES):
            with parsing(place):
                x1, y1, x2, y2 = map(float, edges)
                label = Label(name, (x1, y1, x2, y2), place=place)
            if photo not in photos:
                photos[photo] = Sample(in_any_case(folder / key / f"{photo}.jpg"))
            photos[photo].labels.append(label)
    samples = [turned(sample, *read_header(sample.path)) for sample in photos.values()]
    if split != "all":
        # By the contents of its first copy, as some photos are there under two ids.
        firsts = [samples[index].path for index in originals([each.path for each in samples])]
        tested = [zlib.crc32(path.read_bytes()) < TEST_SHARE * 2**32 for path in firsts]
        samples = [x for x, test in zip(samples, tested, strict=True) if test == (split == "test")]
    return Dataset(samples, list(present.values()))
