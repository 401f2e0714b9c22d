"""Long inputs composed from the labelled sets: real cut-outs over a real frame, and mosaics."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import av
import cv2
import numpy as np
import rasterio
from rasterio.windows import Window

from benchmarks.scenes import Scenes
from zoomscout import Finder, boxes
from zoomscout.datasets.dataset import Sample
from zoomscout.sources.photo import open_photo

RATE, HD = 30, (1920, 1080)
RIM, NOISE = 10, 2  # pixels over which a cut-out fades; grey levels of sensor noise
EMPTY_SIDE = 640


class CutOut:
    def __init__(self, sample: Sample, box: np.ndarray):
        pixels = open_photo(sample.path).pixels
        x1, y1, x2, y2 = (box + RIM * boxes.OUTWARD).round().astype(int).clip(min=0)
        self.pixels, self.top = pixels[y1:y2, x1:x2].astype(np.float32), y1
        ramps = (np.minimum(np.arange(n), np.arange(n)[::-1]) / RIM for n in self.pixels.shape[:2])
        self.alpha = np.minimum.outer(*ramps).clip(max=1).astype(np.float32)

    def paste(self, frame: np.ndarray, x: float, y: float) -> None:
        """At a fraction of a pixel, so that no two frames show it alike."""
        height, width = self.alpha.shape
        shift = np.array([[1, 0, x % 1], [0, 1, y % 1]])
        pixels, alpha = (
            cv2.warpAffine(each, shift, (width, height), borderMode=cv2.BORDER_REPLICATE)
            for each in (self.pixels, self.alpha)
        )
        place = frame[int(y) : int(y) + height, int(x) : int(x) + width]
        place[:] = place + (pixels - place) * alpha[..., None]


def harbour(boats: Scenes) -> tuple[np.ndarray, list[CutOut]]:
    """The frame with the largest boat, and that boat with the next largest of other bursts."""
    firsts = [boats.samples[rows[0]] for rows in boats.groups() if boats.samples[rows[0]].labels]
    firsts.sort(key=lambda sample: -boxes.area(sample.boxes).max())
    cut_outs = [CutOut(x, x.boxes[boxes.area(x.boxes).argmax()]) for x in firsts[:3]]
    return without_objects(firsts[0]), cut_outs


def without_objects(sample: Sample) -> np.ndarray:
    """Each is covered by what lies beside it."""
    pixels = open_photo(sample.path).pixels.copy()
    for x1, y1, x2, y2 in (sample.boxes + RIM * boxes.OUTWARD).astype(int).clip(min=0):
        beside = x1 - 1 if x1 else x2
        pixels[y1:y2, x1:x2] = pixels[y1:y2, beside : beside + 1]
    return pixels


def boats_passing(boats: Scenes, count: int) -> Iterator[np.ndarray]:
    """The third appears halfway through."""
    ground, cut_outs = harbour(boats)
    for number in range(count):
        frame = ground.copy()
        for place, (start, speed) in enumerate([(300, 1.3), (1500, -0.7), (900, 0.4)]):
            if place < 2 or number >= count // 2:
                cut_outs[place].paste(frame, start + speed * number, cut_outs[place].top)
        yield frame


def people_walking(uav: Scenes, count: int, pan: float = 0) -> Iterator[np.ndarray]:
    """Part of a drone's frame, which moves by `pan` pixels a frame."""
    sample = min((x for x in uav.samples if len(x.labels) >= 3), key=lambda x: len(x.labels))
    ground, people = without_objects(sample), [CutOut(sample, box) for box in sample.boxes[:3]]
    for number in range(count):
        world = ground.copy()
        for person, (x, y, dx, dy) in zip(
            people,
            [(1300, 700, 1.2, 0.3), (1700, 1300, -0.8, -0.9), (2300, 900, 0.2, 0.6)],
            strict=True,
        ):
            person.paste(world, x + dx * number, y + dy * number)
        yield cv2.getRectSubPix(world, HD, (1500 + pan * number, 1080 + pan * number / 5))


def write_clip(path: Path, frames: Iterator[np.ndarray]) -> Path:
    if path.exists():
        return path
    noise = np.random.default_rng(0).normal(0, NOISE, (HD[1] + 64, HD[0], 1)).astype(np.int16)
    with av.open(str(draft := path.with_stem("draft")), "w") as container:
        settings = {"preset": "veryfast", "crf": "20", "g": str(2 * RATE), "bf": "0"}
        track = container.add_stream("libx264", RATE, settings)
        track.codec_context.width, track.codec_context.height = HD
        for number, frame in enumerate(frames):
            noisy = (frame + noise[number * 7 % 64 :][: HD[1]]).clip(0, 255).astype(np.uint8)
            container.mux(track.encode(av.VideoFrame.from_ndarray(noisy)))
        container.mux(track.encode())
    return draft.rename(path)


def empty_ground(scenes: Scenes, finder: Finder) -> list[np.ndarray]:
    """Each scene's first part in which neither its labels nor `finder` have anything.

    It is mirrored to the scene's size, as seams between unlike parts would look like objects.
    """
    grounds = []
    for sample in scenes.samples:
        pixels, (width, height) = open_photo(sample.path).pixels, sample.size
        for x, y in _corners(sample.size, EMPTY_SIDE):
            if boxes.iou(sample.boxes, np.array([x, y, x + EMPTY_SIDE, y + EMPTY_SIDE])).any():
                continue
            margins = (0, height - EMPTY_SIDE), (0, width - EMPTY_SIDE), (0, 0)
            ground = np.pad(pixels[y:, x:][:EMPTY_SIDE, :EMPTY_SIDE], margins, "symmetric")
            if not len(finder(ground[: 5 * EMPTY_SIDE // 4, : 5 * EMPTY_SIDE // 4])):
                grounds.append(ground)
                break
    return grounds


def write_mosaic(
    path: Path, scenes: Scenes, grounds: list[np.ndarray], cells: tuple[int, int], share: float
) -> Sample:
    """`share` of the cells hold a whole scene, and the rest one of the `grounds`."""
    random, size = np.random.default_rng(0), scenes.samples[0].size
    pictures = [open_photo(sample.path).pixels for sample in scenes.samples]
    whole, count = (size[0] * cells[0], size[1] * cells[1]), cells[0] * cells[1]
    full, labels = random.permutation(count)[: int(share * count)].tolist(), []
    layout = {"tiled": True, "compress": "jpeg", "jpeg_quality": 92, "photometric": "ycbcr"}
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(1.5, 0, 5e5, 0, -1.5, 5e6)}
    with rasterio.open(path, "w", "GTiff", *whole, 3, dtype="uint8", **layout, **place) as raster:
        for cell, corner in enumerate(_corners(whole, size[0])):
            if cell in full:
                row = full.index(cell) % len(pictures)
                pixels = pictures[row]
                for label in scenes.samples[row].labels:
                    labels.append(replace(label, box=tuple(np.add(label.box, corner * 2))))
            else:
                pixels = grounds[random.integers(len(grounds))]
            raster.write(np.moveaxis(pixels, -1, 0), window=Window(*corner, *size))
    return Sample(path, labels, size=whole)


def _corners(size: tuple[int, int], side: int) -> list[tuple[int, int]]:
    return [(x, y) for y in range(0, size[1], side) for x in range(0, size[0], side)]
