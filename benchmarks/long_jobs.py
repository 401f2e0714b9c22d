"""A gigapixel raster, a cluster, and a job that is killed again and again."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import composed, scenes
from benchmarks.footprint import COMMAND
from benchmarks.peak import peak_gigabytes
from benchmarks.scoring import Score
from benchmarks.systems import print_table
from zoomscout import Finder, boxes, load_detector
from zoomscout.sources.pieces import Reader
from zoomscout.writers.reading import read_records
from zoomscout.writers.records import detections_of

MOSAICS, SHARE = {"small": (4, 4), "large": (16, 10)}, 0.1  # in scenes of 2560 px
CLUSTER_IMAGES, KILLS = 12, 12


def raster(data: Path, work: Path) -> None:
    """With the model that the part `tanks` leaves. `tiles` costs the same on every block."""
    tanks, rows, tiling = scenes.load(data, "tanks").only("val"), [], None
    grounds = composed.empty_ground(tanks, Finder(work / "tanks", zoom="tiles", min_score=0.2))
    with tempfile.TemporaryDirectory() as folder:
        for name, zoom in ("small", "tiles"), ("small", "auto"), ("large", "auto"):
            path, out = Path(folder, f"{name}.tif"), Path(folder, f"{name}-{zoom}.jsonl")
            sample = composed.write_mosaic(path, tanks, grounds, MOSAICS[name], SHARE)
            options = "--model", work / "tanks", "--zoom", zoom, "--floor", "0.05", "--out", out
            start, gigapixels = time.perf_counter(), np.prod(sample.size) / 1e9
            peak = peak_gigabytes([*COMMAND, "detect", path, *options])
            seconds, (record,) = time.perf_counter() - start, read_records(out)
            tiling, found = tiling or seconds / gigapixels, detections_of(record)
            ap50 = Score(replace(tanks, samples=[sample]), [found]).ap50()
            figures = f"{seconds:.0f}", f"{tiling * gigapixels / seconds:.1f}", f"{peak:.2f}"
            seams = _at_seams(found[found.scores >= 0.5].boxes, sample, path)
            rows.append([f"{gigapixels:.2f}", f"`{zoom}`", *figures, f"{ap50:.1f}", *seams])
    header = "Gigapixels|Zoom|s|x `tiles`|GB|AP50|Tanks on an edge: doubled, too small|The others"
    print_table("A composed mosaic of `tanks/val`", header, rows)


def _at_seams(found: np.ndarray, sample, path: Path) -> list[str]:
    """Of the objects that a block's edge crosses; and, as the model errs too, of the others."""
    blocks = boxes.as_boxes([piece.block.region for piece in Reader().pieces(path)])
    truth = sample.boxes[:, None]
    shown = boxes.shared_area(truth, blocks)
    crossed = ((shown > 0) & (shown < boxes.area(truth))).any(1)
    inside = boxes.shared_area(truth, found) > 0.7 * boxes.area(found)
    whole = boxes.iou(truth, found) >= 0.5
    doubled, small = (inside | whole).sum(1) > 1, inside.any(1) & ~whole.any(1)
    return [
        f"{rows.sum():,}: {doubled[rows].sum()}, {small[rows].sum()}"
        for rows in (crossed, ~crossed)
    ]


def cluster(data: Path, _: Path) -> None:
    """Against the same cores without Dask."""
    paths, rows = scenes.load(data, "boats").paths[:CLUSTER_IMAGES], []
    options = {"classes": "boat", "zoom": "tiles"}
    alone, seconds = _timed(Finder(load_detector(classes=["boat"]), **options), paths)
    rows.append(["One process", f"{seconds:.1f}", "", ""])
    cores = sorted(os.sched_getaffinity(0))
    for title, shares in ("One worker", [cores]), ("Two workers", [cores[::2], cores[1::2]]):
        with _cluster(shares) as (address, workers):
            finder = Finder(**options, scheduler=address)
            runs = {title: _timed(finder, paths)}
            if len(workers) > 1:
                runs["The same, one killed"] = _timed(finder, paths[:8], workers[0].kill)
        for name, (results, took) in runs.items():
            same = sum(
                np.array_equal(a.boxes, b.boxes) for a, b in zip(results, alone, strict=False)
            )
            timing = [f"{took:.1f}", f"{took / seconds - 1:+.0%}"] if name == title else ["", ""]
            rows.append([name, *timing, f"{same} of {len(results)}"])
    print_table(f"Dask, {len(paths)} boats frames", "|s|Overhead|Identical results", rows)


def _timed(finder: Finder, paths: list[str], after_first=lambda: None) -> tuple[list, float]:
    list(finder.stream(paths[:4]))  # each worker loads the model
    start, results = time.perf_counter(), []
    for result in finder.stream(paths):
        results.append(result)
        if len(results) == 1:
            after_first()
    return results, time.perf_counter() - start


@contextmanager
def _cluster(shares: list[list[int]]) -> Iterator[tuple[str, list[subprocess.Popen]]]:
    from distributed import Client, LocalCluster

    with ExitStack() as stack:
        options = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None}
        address = stack.enter_context(LocalCluster(n_workers=0, **options)).scheduler_address
        line = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--nthreads", "1"]
        line += ["--no-nanny", "--no-dashboard", "--host", "127.0.0.1", "--memory-limit", "0"]
        workers = [subprocess.Popen(line, stderr=subprocess.DEVNULL) for _ in shares]
        for worker, cores in zip(workers, shares, strict=True):
            os.sched_setaffinity(worker.pid, cores)
            stack.callback(worker.kill)
        with Client(address) as client:
            client.wait_for_workers(len(shares))
        yield address, workers


def resume(data: Path, _: Path) -> None:
    """`kill -9` at random moments, from the start-up on."""
    paths, random, kills = scenes.load(data, "boats").paths, np.random.default_rng(0), 0
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "found.jsonl")
        line = [*COMMAND, "detect", *paths, "--classes", "boat", "--zoom", "none", "--out", out]
        while kills < KILLS:
            try:
                subprocess.run(line, capture_output=True, timeout=random.uniform(0.5, 4))
                break
            except subprocess.TimeoutExpired:
                kills += 1
        else:
            subprocess.run(line, capture_output=True, check=True)
        lines, files = out.read_text().count("\n"), len(list(Path(folder).iterdir()))
        different = len({record["image"] for record in read_records(out)} & {*paths})
    row = [kills, len(paths), lines, different, files]
    print_table("Resuming", "Kills|Inputs|Lines|Inputs in them|Files left", [row])
