"""What zoomscout itself costs: around a free detector, and on small inputs against large ones."""

import itertools
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import zoomscout
from benchmarks.sahi_free import OVERLAP, SIDE, free_boxes, median_ms
from benchmarks.sahi_peer import sahi_python
from benchmarks.systems import print_table
from zoomscout import Detections, Finder, Result, boxes
from zoomscout.datasets.dataset import Dataset, Label, Sample
from zoomscout.evaluation.predictions import read_predictions
from zoomscout.results import Coverage
from zoomscout.search.looks import Look
from zoomscout.search.merge import merge
from zoomscout.search.windows import Layout, Optics
from zoomscout.sources.photo import open_photo
from zoomscout.training.labels import gather

SIZES = {"640 px": (640, 480), "4K": (3840, 2160), "100 MP": (12_000, 8400)}
FEW, MANY = 10, 100_000
FILES, IMAGES = (10, 10_000, MANY), (10, 1000, 10_000)

Tasks = Iterator[tuple[str, Callable[[], object]]]


def around_a_detector(data: Path, work: Path) -> None:
    """Every system gets tiles of the same size and overlap, and the same boxes from each.

    Only zoomscout shrinks the overview itself, and the slicer, which has none, copies no tile. The
    column on pixels gives the time of that work, which the others leave to the detector.
    """
    cases = [(name, True, count) for name in SIZES for count in (0, 10)]
    cases += [("4K", True, 80), *((name, False, 10) for name in SIZES)]
    paths = {name: str(_photo(data, work, size)) for name, size in SIZES.items()}
    asked = json.dumps([(paths[name], *rest) for name, *rest in cases])
    line = [sahi_python(), "-P", Path(__file__).with_name("sahi_free.py"), asked]
    sahi = subprocess.run(line, check=True, stdout=subprocess.PIPE, text=True).stdout.split()
    rows = []
    for (name, decoded, count), sahi_ms in zip(cases, map(float, sahi), strict=True):
        image = open_photo(paths[name]).pixels if decoded else paths[name]
        ours = median_ms(partial(Finder(partial(_free, count), zoom="tiles"), image))
        slicer = median_ms(partial(_slicer(count), image))
        pixels = median_ms(partial(_cut_out, image))
        times = [f"{ms:,.1f}" for ms in (ours, pixels, sahi_ms, slicer)]
        shares = f"{ours / sahi_ms:.2f}", f"{ours / slicer:.2f}"
        rows.append([name, "array" if decoded else "JPEG", count, *times, *shares])
    header = "Image|From|Boxes a look|`tiles`|On pixels|SAHI|Slicer|Of SAHI's|Of the slicer's"
    print_table("Milliseconds around a detector that costs nothing", header, rows)


def by_pixels(data: Path, work: Path) -> None:
    photos = {name: _photo(data, work, SIZES[name]) for name in ("640 px", "100 MP")}
    _compare("One photo", {name: partial(_on_photo, path) for name, path in photos.items()})


def by_boxes(data: Path, work: Path) -> None:
    counts = FEW, MANY // 10, MANY
    _compare("Boxes in one image", {f"{count:,}": partial(_on_boxes, count) for count in counts})


def by_files(data: Path, work: Path) -> None:
    _compare("Labelled images", {f"{count:,}": partial(_on_files, work, count) for count in FILES})


def by_images(data: Path, work: Path) -> None:
    counts = {f"{count:,}": partial(_on_images, work, count) for count in IMAGES}
    _compare("Small images", counts)


def _compare(title: str, inputs: dict[str, Callable[[Path], Tasks]]) -> None:
    rows: dict[str, list[str]] = {}
    for tasks_in in inputs.values():
        with tempfile.TemporaryDirectory() as scratch:
            for name, task in tasks_in(Path(scratch)):
                if name not in rows:
                    task()  # the imports
                rows.setdefault(name, [name]).append(f"{median_ms(task, _cpu_seconds):,.1f}")
    print_table(f"{title}: CPU milliseconds", "|".join(["Task", *inputs]), list(rows.values()))


def _cpu_seconds() -> float:
    """Of this process and the commands that it ran."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def _command(*arguments: object) -> Callable[[], object]:
    line = [sys.executable, "-m", "zoomscout", *map(str, arguments)]
    return partial(subprocess.run, line, check=True, capture_output=True)


def _on_photo(path: Path, scratch: Path) -> Tasks:
    photo, detector = open_photo(path), partial(_free, 2)
    yield "`zoomscout --help`", _command("--help")
    yield "decoding", partial(open_photo, path)
    for zoom in ("none", "tiles", "hints", "auto"):
        yield f"`detect`, {zoom}", partial(zoomscout.detect, photo, detector, zoom=zoom)
    found = zoomscout.detect(path, detector, zoom="tiles")
    yield "`draw`", partial(zoomscout.draw, photo, found)
    yield "`Crops`", partial(zoomscout.Crops(scratch, []).write, found, photo)
    yield "`report`", lambda: zoomscout.report([found], scratch / "found.html").unlink()
    yield "`propose`, KDRP", partial(zoomscout.propose, photo, "kdrp")
    yield "`zoomscout propose`, KDRP", _command("propose", path, "--proposer", "kdrp")


def _on_boxes(count: int, scratch: Path) -> Tasks:
    size = SIZES["100 MP"]
    found = _scattered(count, size)
    yield "merging", partial(merge, _looks_at(count, size), size, 0.5)
    result = Result(found, "scene.jpg", size, Coverage())
    labels = map(Label, found.labels.tolist(), map(tuple, (found.boxes + 1).tolist()))
    dataset = Dataset([Sample(Path("scene.jpg"), list(labels))], np.unique(found.labels).tolist())
    for suffix in ("jsonl", "json", "csv"):
        path = scratch / f"found.{suffix}"
        yield f"writing .{suffix}", partial(_write, path, [result])
        yield f"reading .{suffix}", partial(read_predictions, path, dataset)
    for writer in (zoomscout.YoloLabels, zoomscout.VocLabels):
        yield f"`{writer.__name__}`", partial(writer(scratch, []).write, result, None)
    yield "`to_supervision`", partial(zoomscout.to_supervision, found)
    yield "`from_supervision`", partial(zoomscout.from_supervision, zoomscout.to_supervision(found))
    yield "`draw`", partial(zoomscout.draw, np.zeros((*size[::-1], 3), np.uint8), result)
    for metric in ("coco", "voc", "accuracy"):
        yield f"`evaluate`, {metric}", partial(zoomscout.evaluate, dataset, [found], metric)


def _on_files(work: Path, count: int, scratch: Path) -> Tasks:
    folder = _labelled(work / f"labelled-{count}", count)
    yield "`read_dataset`, YOLO", partial(zoomscout.read_dataset, folder / "data.yaml")
    yield "`read_dataset`, VOC", partial(zoomscout.read_dataset, folder / "voc")
    coco = folder / "found.json"
    yield "`read_dataset`, COCO", partial(zoomscout.read_dataset, coco)
    yield "`zoomscout eval`, coco", _command("eval", coco, "--results", coco)


def _on_images(work: Path, count: int, scratch: Path) -> Tasks:
    folder, numbers = _labelled(work / f"labelled-{count}", count), itertools.count()
    coco, paths = folder / "found.json", sorted((folder / "images").iterdir())

    def search() -> None:
        out = zoomscout.ResultsFile(scratch / f"{next(numbers)}.json")
        with zoomscout.Progress(scratch / "progress") as progress, out:
            for result in Finder(partial(_free, 2)).stream(paths, progress=progress):
                out.write(result)

    def anew(work: Callable[..., object], suffix: str = "", **options: object) -> None:
        work(coco, scratch / f"{next(numbers)}{suffix}", **options)

    yield "`Finder.stream`, resumable, into COCO", search
    yield "`report`", partial(anew, zoomscout.report, ".html")
    yield "`compare`, random regions", partial(anew, zoomscout.compare, proposers=["random"])
    yield "`train`'s label checks", partial(gather, coco, None, [], None)


def _labelled(folder: Path, count: int) -> Path:
    """Three objects an image, in every layout. It is kept, as it is slow to make."""
    if not (folder / "found.json").exists():
        size, found = (64, 48), _scattered(3, (64, 48))
        picture = cv2.imencode(".jpg", np.zeros((*size[::-1], 3), np.uint8))[1].tobytes()
        first = Result(found, "0.jpg", size, Coverage())
        zoomscout.YoloLabels(folder, []).write(first, None)
        zoomscout.VocLabels(folder / "voc", []).write(first, None)
        (folder / "images").mkdir(exist_ok=True)
        (folder / "images/0.jpg").write_bytes(picture)
        for name in ("images/{}.jpg", "labels/{}.txt", "voc/Annotations/{}.xml"):
            content = (folder / name.format(0)).read_bytes()
            for number in range(1, count):
                (folder / name.format(number)).write_bytes(content)
        if not (link := folder / "voc/JPEGImages").exists():
            link.symlink_to("../images")
        paths = (str(folder / f"images/{number}.jpg") for number in range(count))
        _write(folder / "found.json", [Result(found, path, size, Coverage()) for path in paths])
    return folder


def _write(path: Path, results: list[Result]) -> None:
    path.unlink(missing_ok=True)
    with zoomscout.ResultsFile(path) as file:
        for result in results:
            file.write(result)


def _scattered(count: int, size: tuple[int, int]) -> Detections:
    random = np.random.default_rng(0)
    corners = random.random((count, 2)) * np.subtract(size, 40)
    places = np.hstack([corners, corners + random.uniform(8, 40, (count, 2))])
    return Detections(places, random.uniform(0.5, 1, count), random.choice(["boat", "buoy"], count))


def _looks_at(count: int, size: tuple[int, int]) -> list[Look]:
    """`count` boxes in all: each tile reports what it shows of some objects, whole or cut."""
    found, tiles = _scattered(count, size), Layout(size, Optics()).tiles
    regions = boxes.as_boxes([tile.region for tile in tiles])
    rows, owners = boxes.touching_pairs(found.boxes, regions)
    first = np.argsort(rows, kind="stable")[:count]
    seen, owners = found[rows[first]], owners[first]
    seen.boxes = boxes.intersection(seen.boxes, regions[owners])
    return [Look(tile, seen[owners == index]) for index, tile in enumerate(tiles)]


def _photo(data: Path, work: Path, size: tuple[int, int]) -> Path:
    """A drone photo, repeated to that size."""
    path = work / f"photo-{size[0]}x{size[1]}.jpg"
    if not path.exists():
        pixels = cv2.imread(str(data / "samples" / "drone" / "DJI_0033.JPG"))
        work.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(path), np.tile(pixels, (4, 3, 1))[: size[1], : size[0]])
    return path


def _free(count: int, crops: list[np.ndarray]) -> list[Detections]:
    return [Detections(*free_boxes(crop.shape, count), ["thing"] * count) for crop in crops]


def _cut_out(image: str | np.ndarray) -> None:
    photo = open_photo(image)
    layout = Layout(photo.size, Optics())
    for window in (layout.overview, *layout.tiles):
        photo.read(window.region, layout.crop_size(window))


def _slicer(count: int) -> Callable[[str | np.ndarray], object]:
    import supervision

    def look(crop: np.ndarray) -> supervision.Detections:
        found, scores = free_boxes(crop.shape, count)
        return supervision.Detections(found, confidence=scores, class_id=np.zeros(count, int))

    slicer = supervision.InferenceSlicer(look, slice_wh=SIDE, overlap_wh=round(OVERLAP * SIDE))
    return lambda image: slicer(cv2.imread(image) if isinstance(image, str) else image)
