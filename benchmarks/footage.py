"""Video against `tiles` on every frame, and a live stream on loopback."""

import itertools
import json
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import mean

import numpy as np
import psutil

from benchmarks import composed, scenes
from benchmarks.footprint import COMMAND
from benchmarks.systems import print_table
from zoomscout import Finder, Result, boxes, load_detector

FRAMES, TILED_EVERY = 120, 8  # tiling costs the same on each frame
CONFIDENT = 0.9, 0.7, 0.5
LIVE_MINUTES, KDRP_SECONDS = 10, 30
CYCLE, VISIT = 120, 6  # seconds, of which a boat is there for the last so many


def video(data: Path, work: Path, split: str = "val") -> None:
    boats, uav = (scenes.load(data, name).only(split) for name in ("boats", "uav"))
    clips = {
        "Boats, composed": ("boat", composed.boats_passing(boats, FRAMES)),
        "People, composed": ("person", composed.people_walking(uav, FRAMES)),
        "The same, panning": ("person", composed.people_walking(uav, FRAMES, pan=3.3)),
    }
    rows = []
    for number, (title, (label, frames)) in enumerate(clips.items()):
        path = composed.write_clip(work / f"clip-{split}-{number}.mp4", frames)
        rows.append([title, *_beside_tiles(path, label, TILED_EVERY)])
    crowded = data / "samples" / "video" / "TrafficHD_short.mp4"
    rows.append(["Motorway, real", *_beside_tiles(crowded, "car", 1)])
    header = "Clip|`tiles` ms|`auto` ms|x `tiles`|Kept, from 0.9|0.7|0.5|Not in `tiles`"
    print_table("Video", header, rows)


def _beside_tiles(path: Path, label: str, every: int) -> list[str]:
    detector = load_detector(classes=[label])
    next(Finder(detector, zoom="tiles").stream(path))  # warm-up
    streams = (
        Finder(detector, zoom="tiles", stride=every).stream(path),
        Finder(detector).stream(path),
    )
    tiles, ours, seconds = [], [], [0.0, 0.0]
    while not ours or len(ours) == every * len(tiles):
        start = time.perf_counter()
        if (reference := next(streams[0], None)) is None:
            break
        tiles.append(reference)
        middle = time.perf_counter()
        ours += itertools.islice(streams[1], every)
        seconds = [seconds[0] + middle - start, seconds[1] + time.perf_counter() - middle]
    # The stride's decoding is no part of tiling one frame.
    theirs, own = (
        min(seconds[0] * 1000 / len(tiles), mean(x.ms for x in tiles)),
        seconds[1] * 1000 / len(ours),
    )
    pairs = list(zip(tiles, ours[::every], strict=True))
    kept = [_shared(pairs, score) for score in CONFIDENT]
    found, total = _shared([pair[::-1] for pair in pairs], 0)
    counts = (f"{found} of {total}" for found, total in [*kept, (total - found, total)])
    return [f"{theirs:,.0f}", f"{own:,.0f}", f"{theirs / own:.1f}", *counts]


def _shared(pairs: list[tuple[Result, Result]], score: float) -> tuple[int, int]:
    """Of the first's boxes from `score` up: how many the second has at IoU 0.5, and all."""
    matched = np.concatenate(
        [(boxes.iou(a.boxes[a.scores >= score, None], b.boxes) >= 0.5).any(1) for a, b in pairs]
    )
    return int(matched.sum()), len(matched)


def live(data: Path, work: Path) -> None:
    with _camera(data, work) as address:
        options = "--classes", "boat", "--duration", f"{LIVE_MINUTES}min"
        lines = list(_watched(address, *options))
    # The camera's clock, by the frame that came soonest: the first ones wait in a buffer.
    start = min(each["time"] - each["frame"] / composed.RATE for each, _, _ in lines)
    record, rows = lines[-1][0], []
    for minute in 1, LIVE_MINUTES // 2, LIVE_MINUTES:
        part = [line for line in lines if minute - 1 <= (line[0]["time"] - start) / 60 < minute]
        delays = [when - start - each["frame"] / composed.RATE for each, when, _ in part]
        rows.append([minute, len(part), f"{mean(delays):.2f}", f"{max(delays):.2f}", part[-1][2]])
    print_table("Live, `--budget 1s`", "Minute|Frames searched|Mean delay, s|Longest|MB", rows)
    waits = []
    for arrival in range(CYCLE - VISIT, int(record["time"] - start) - 1, CYCLE):
        there = (x for x in lines if 0 <= x[0]["frame"] / composed.RATE - arrival < VISIT)
        seen = (when - start - arrival for each, when, _ in there if each["detections"])
        waits.append(next((f"{wait:.1f} s" for wait in seen), "never"))
    empty = [x for x, _, _ in lines if x["frame"] / composed.RATE % CYCLE < CYCLE - VISIT]
    print(f"\nA new boat was reported after: {', '.join(waits)}.")
    print(f"{sum(bool(x['detections']) for x in empty)} of {len(empty)} empty frames had a box.")


def live_kdrp(data: Path, work: Path) -> None:
    """With the model that the part `cub` leaves."""
    with _camera(data, work) as address:
        options = "--model", work / "cub" / "kdrp", "--duration", str(KDRP_SECONDS)
        times = [record["ms"] for record, _, _ in _watched(address, *options)]
    row = [len(times), f"{mean(times):.0f}", f"{max(times):.0f}"]
    print_table("Live, KDRP, `--budget 1s`", "Frames|Mean ms|Most ms", [row])


def _watched(address: str, *options: object) -> Iterator[tuple[dict, float, int]]:
    """Each line of the command, when it came, and the megabytes then held."""
    line = [*COMMAND, "detect", address, "--budget", "1s", *options]
    with psutil.Popen(line, stdout=subprocess.PIPE) as run:
        for text in run.stdout:
            yield json.loads(text), time.time(), run.memory_info().rss // 10**6


@contextmanager
def _camera(data: Path, work: Path) -> Iterator[str]:
    ground, (boat, *_) = composed.harbour(scenes.load(data, "boats").only("val"))

    def visit() -> Iterator[np.ndarray]:
        for number in range(VISIT * composed.RATE):
            boat.paste(frame := ground.copy(), 700 + 1.3 * number, boat.top)
            yield frame

    empty = composed.write_clip(work / "empty.mp4", itertools.repeat(ground, VISIT * composed.RATE))
    clips = [empty] * (CYCLE // VISIT - 1) + [composed.write_clip(work / "visit.mp4", visit())]
    line = [sys.executable, "-m", "benchmarks.camera", *clips]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.kill()
