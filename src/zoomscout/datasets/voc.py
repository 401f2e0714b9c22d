"""PASCAL VOC XML: boxes count from 1 and include their last pixel."""

from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree
from xml.parsers import expat

from zoomscout.datasets.coco import as_path
from zoomscout.datasets.dataset import (
    Dataset,
    Label,
    Sample,
    choose_split,
    parsing,
    read_text,
    stated_size,
)
from zoomscout.errors import ZoomscoutError
from zoomscout.sources.files import IMAGE_SUFFIXES, files_under


def voc_splits(folder: Path, split: str | None = None) -> dict[str, Path]:
    return {
        path.stem: path
        for path in sorted((folder / "ImageSets" / "Main").glob("*.txt"))
        if "_" not in path.stem or path.stem == split  # the others list one class each
    }


def read_voc(folder: Path, split: str | None) -> Dataset:
    """The original layout, or any folder that holds images and an XML file for each."""
    labels = folder / "Annotations" if (folder / "Annotations").is_dir() else folder
    files = files_under(labels, [".xml"])
    lists = voc_splits(folder, split)
    if lists or split:
        # In VOC, val is a part of the training images.
        chosen = choose_split(list(lists), split or ("test" if "test" in lists else None), folder)
        files = _listed(lists[chosen], files, labels)
    pictures = folder / "JPEGImages" if (folder / "JPEGImages").is_dir() else folder
    by_stem: dict[str, list[Path]] = {}
    for image in files_under(pictures, IMAGE_SUFFIXES):
        by_stem.setdefault(image.stem, []).append(image)

    samples = []
    for path in files:
        sample = read_voc_file(path)
        name = sample.path
        same = by_stem.get(path.stem) or by_stem.get(name.stem) or [pictures / name]
        subfolder = path.parent.relative_to(labels).parts
        beside = [image for image in same if image.parent.relative_to(pictures).parts == subfolder]
        samples.append(replace(sample, path=(beside or same)[0]))
    classes = sorted({label.name for each in samples for label in each.labels})
    return Dataset(samples, classes, declared=_declared(folder, classes))


def read_voc_file(path: Path) -> Sample:
    """The path is the file name that the XML gives. Parts of objects are not objects."""
    with parsing(path):
        root, lines = _parse(path)
        if root.tag != "annotation":
            raise ValueError(f"not a VOC label file: it starts with <{root.tag}>")
        name = as_path((root.findtext("filename") or "").strip()).name or f"{path.stem}.jpg"
        size = stated_size(root.findtext("size/width"), root.findtext("size/height"))
    labels = []
    for element in root.findall("object"):
        with parsing(place := f"{path}, line {lines[element]}"):
            x1, y1, x2, y2 = (
                float(_text(element, f"bndbox/{edge}")) for edge in ("xmin", "ymin", "xmax", "ymax")
            )
            difficult = (element.findtext("difficult") or "").strip().lower() in ("1", "true")
            box = x1 - 1, y1 - 1, x2, y2
            labels.append(Label(_text(element, "name"), box, difficult, place=place))
    return Sample(Path(name), labels, size=size, place=str(path))


def _parse(path: Path) -> tuple[ElementTree.Element, dict[ElementTree.Element, int]]:
    """The tree and each element's line, which ElementTree's own parser does not tell."""
    builder, parser, lines = ElementTree.TreeBuilder(), expat.ParserCreate(), {}

    def start(tag: str, attributes: dict[str, str]) -> None:
        lines[builder.start(tag, attributes)] = parser.CurrentLineNumber

    parser.StartElementHandler, parser.EndElementHandler = start, builder.end
    parser.CharacterDataHandler = builder.data
    try:
        parser.Parse(path.read_bytes(), True)
    except expat.ExpatError as error:
        raise ValueError(error) from error
    return builder.close(), lines


def _declared(folder: Path, used: list[str]) -> list[str]:
    """The classes that have lists of their own, if most do."""
    lists = (folder / "ImageSets" / "Main").glob("*_*.txt")
    names = {path.stem.rpartition("_")[0] for path in lists}
    return sorted(names) if 2 * len(names.intersection(used)) > len(used) else []


def _text(element: ElementTree.Element, tag: str) -> str:
    if not (text := (element.findtext(tag) or "").strip()):
        raise ValueError(f"an object has no <{tag}>")
    return text


def _listed(listing: Path, files: list[Path], labels: Path) -> list[Path]:
    by_id = {path.relative_to(labels).with_suffix("").as_posix(): path for path in files}
    with parsing(listing):
        ids = dict.fromkeys(filter(None, map(str.strip, read_text(listing).splitlines())))
    if missing := [name for name in ids if name not in by_id]:
        raise ZoomscoutError(f"{listing}: {missing[0]!r} has no XML file in {labels}")
    return [by_id[name] for name in ids]
