"""PASCAL VOC XML: boxes count from 1 and include their last pixel."""

from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element

from zoomscout.datasets.coco import as_path
from zoomscout.datasets.dataset import (
    Dataset,
    Label,
    Sample,
    choose_split,
    class_name,
    parsing,
    read_lines,
    rotated,
    stated_size,
)
from zoomscout.datasets.markup import parse_xml
from zoomscout.errors import ZoomscoutError
from zoomscout.sources.files import IMAGE_SUFFIXES, files_under

EDGES = "xmin", "ymin", "xmax", "ymax"


def voc_splits(folder: Path, split: str | None = None) -> dict[str, Path]:
    return {
        path.stem: path
        for path in sorted((folder / "ImageSets" / "Main").glob("[!.]*.[tT][xX][tT]"))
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
    images = files_under(pictures, IMAGE_SUFFIXES)
    by_id = {_id(image, pictures): image for image in reversed(images)}
    by_stem = {image.stem: image for image in reversed(images)}

    samples = []
    for path in files:
        sample = read_voc_file(path)
        name, key = sample.path, _id(path, labels)
        image = (
            by_id.get(key)
            or by_stem.get(path.stem)
            or by_id.get(key.removesuffix(path.stem) + name.stem)
            or by_stem.get(name.stem)
        )
        samples.append(replace(sample, path=image or pictures / name))
    classes = sorted({label.name for each in samples for label in each.labels})
    return Dataset(samples, classes, declared=_declared(folder, classes))


def read_voc_file(path: Path) -> Sample:
    """The path is the file name that the XML gives. Parts of objects are not objects."""
    with parsing(path):
        root, lines = parse_xml(path)
        if root.tag != "annotation":
            raise ValueError(f"not a VOC label file: it starts with <{root.tag}>")
        name = as_path((root.findtext("filename") or "").strip()).name or f"{path.stem}.jpg"
        size = stated_size(root.findtext("size/width"), root.findtext("size/height"))
    labels, offsets = [], _offsets(root)
    for element in root.findall("object"):
        with parsing(place := f"{path}, line {lines[element]}"):
            labels.append(_label(element, offsets, place))
    return Sample(Path(name), labels, size=size, place=str(path))


def _offsets(root: Element) -> tuple[int, int]:
    """What the tool that signed the file added to the near edges, and to the far ones."""
    if (source := root.find("source")) is not None:
        # supervision signs as Roboflow too, but follows VOC, and gives no path.
        if source.findtext("database") == "roboflow.ai" and root.find("path") is not None:
            return 1, 1
        unknown = source.findtext("annotation") == source.findtext("image") == "Unknown"
        if unknown and root.find("object/occluded") is not None:  # CVAT
            return 0, 0
    return 1, 0


def _label(element: Element, offsets: tuple[int, int], place: str) -> Label:
    if (edges := element.find("bndbox")) is None:
        raise ValueError("an object has no <bndbox>")
    x1, y1, x2, y2 = (float(_text(edges, edge)) for edge in EDGES)
    near, far = offsets
    box = x1 - near, y1 - near, x2 - far, y2 - far
    for attribute in element.iter("attribute"):
        if attribute.findtext("name") == "rotation":
            box = rotated(box, float(attribute.findtext("value") or 0))
    difficult = (element.findtext("difficult") or "").strip().lower() in ("1", "true")
    return Label(class_name(_text(element, "name")), box, difficult, place=place)


def _id(path: Path, folder: Path) -> str:
    """As a split's list names it."""
    return "/".join((*path.parts[len(folder.parts) : -1], path.stem))


def _declared(folder: Path, used: list[str]) -> list[str]:
    """The classes that have lists of their own, if most do."""
    lists = (folder / "ImageSets" / "Main").glob("*_*.txt")
    names = {path.stem.rpartition("_")[0] for path in lists}
    return sorted(names) if 2 * len(names.intersection(used)) > len(used) else []


def _text(element: Element, tag: str) -> str:
    if not (text := (element.findtext(tag) or "").strip()):
        raise ValueError(f"an object has no <{tag}>")
    return text


def _listed(listing: Path, files: list[Path], labels: Path) -> list[Path]:
    by_id = {_id(path, labels): path for path in files}
    ids = dict.fromkeys(line.replace("\\", "/") for line in read_lines(listing))
    if missing := [name for name in ids if name not in by_id]:
        raise ZoomscoutError(f"{listing}: {missing[0]!r} has no XML file in {labels}")
    return [by_id[name] for name in ids]
