import json
import os
import resource
import socket
import subprocess
import time
from functools import partial

import numpy as np
import pytest
from PIL import Image

from tests.helpers import (
    ROOT,
    assert_one_line,
    bright,
    counting,
    scattered,
    scene,
    stand_in,
    stand_in_line,
)
from tests.media import write_raster, write_video
from zoomscout import Finder, Progress, ResultsFile, ZoomscoutError
from zoomscout.writers.reading import read_records
from zoomscout.writers.records import key_of, to_record

SIZE = 1400, 900


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """Eight photos, a video of 20 frames, and a raster of three blocks."""
    folder, random = tmp_path_factory.mktemp("inputs"), np.random.default_rng(0)
    for number in range(8):
        Image.fromarray(scene(SIZE, scattered(random, SIZE, 9))).save(folder / f"{number}.png")
    write_video(
        folder / "a.mp4", (scene((320, 240), [(9 * n, 50, 9 * n + 30, 80)]) for n in range(20))
    )
    write_raster(folder / "b.tif", (9000, 400), scattered(random, (9000, 400), 30))
    return sorted(map(str, folder.iterdir()))


def finds(records):
    return [(key_of(each), json.loads(json.dumps(each["detections"]))) for each in records]


@pytest.fixture(scope="module")
def expected(inputs):
    return finds(map(to_record, Finder(bright, zoom="tiles").stream(inputs)))


@pytest.mark.parametrize("suffix", [".jsonl", ".json"])
def test_after_kills_every_input_appears_once(inputs, expected, tmp_path, suffix):
    out = tmp_path / f"found{suffix}"
    journal = out if suffix == ".jsonl" else tmp_path / "found.json.partial.jsonl"
    arguments = "detect", *inputs, "--zoom", "tiles", "--out", out
    for lines, later in (2, 0), (12, 0.01), (28, 0.25):  # in the photos, the video and the raster
        run = subprocess.Popen(
            stand_in_line(*arguments), cwd=ROOT, env=os.environ | {"SLOW": "0.03"}
        )
        while run.poll() is None and not (
            journal.exists() and journal.read_text().count("\n") >= lines
        ):
            time.sleep(0.005)
        time.sleep(later)
        run.kill()
        assert run.wait() == -9
        with journal.open("a") as file:
            file.write('{"image": "torn')
    done = stand_in(*arguments)
    assert "Going on after" in done.stderr
    assert f"{sum(len(found) for _, found in expected)} objects in 29 images" in done.stderr
    assert finds(read_records(out)) == expected
    assert out.read_text().count('"looks"') == len(expected)
    assert list(tmp_path.iterdir()) == [out]


def stopped(finder, inputs, folder, after):
    """Ends after so many photos, frames and blocks, as on an error."""
    outcomes = []
    finder.on_outcome = lambda each: outcomes.append(each) or 1 / (after - len(outcomes))
    with pytest.raises(ZeroDivisionError), Progress(folder) as progress:
        list(finder.stream(inputs, progress=progress))


def test_finished_blocks_are_not_searched_again(inputs, expected, tmp_path):
    detector, crops = counting()
    whole = Finder(detector, zoom="tiles")(inputs[-1])
    crops.clear()
    stopped(Finder(detector, zoom="tiles"), inputs[-1:], tmp_path, 2)
    with Progress(tmp_path) as progress:
        results = list(Finder(detector, zoom="tiles").stream(inputs[-1:], progress=progress))
    assert finds(map(to_record, results)) == expected[-1:]
    assert len(crops) == whole.coverage.looks


def test_evidence_is_resumed_but_other_options_and_changed_files_are_not(inputs, tmp_path):
    stopped(first := Finder(bright), inputs[:8], tmp_path, 3)

    def resumed(finder):
        with pytest.raises(KeyError), Progress(tmp_path) as progress:
            finder.on_outcome = lambda _: None if progress.resumed else {}[0]
            for _ in finder.stream(inputs[:3], progress=progress):
                pass
            raise KeyError
        return progress.resumed

    assert resumed(second := Finder(bright)) == 3
    assert second.evidence == first.evidence
    assert len(first.evidence)
    assert resumed(Finder(bright, min_score=0.6)) == 0
    os.utime(inputs[1], ns=(1, 1))
    assert resumed(Finder(bright)) == 2


def test_resuming_keeps_another_jobs_results(inputs, tmp_path):
    ours, theirs = (Finder(bright)(path) for path in inputs[:2])
    with ResultsFile(tmp_path / "a.jsonl") as file:
        file.write(theirs)
    with ResultsFile(tmp_path / "a.jsonl", resume=True) as file:
        file.write(ours)
    kept = [read_records(tmp_path / name) for name in ("a.jsonl", "a.1.jsonl")]
    assert [[each["image"] for each in records] for records in kept] == [inputs[:1], inputs[1:2]]


def test_two_runs_cannot_share_their_progress(inputs, tmp_path):
    with Progress(tmp_path) as first, Progress(tmp_path) as second:
        next(Finder(bright).stream(inputs, progress=first))
        with pytest.raises(ZoomscoutError, match="another run"):
            next(Finder(bright).stream(inputs, progress=second))


def test_a_full_disk_gets_one_line_and_loses_nothing(inputs, expected, tmp_path):
    arguments = "detect", *inputs, "--zoom", "tiles", "--out", tmp_path / "found.jsonl"
    done = stand_in(
        *arguments, preexec_fn=partial(resource.setrlimit, resource.RLIMIT_FSIZE, (90_000, 90_000))
    )
    assert done.returncode == 1
    assert [
        line for line in done.stderr.splitlines() if "zoomscout:" in line
    ] == done.stderr.splitlines()[1:]
    kept = finds(read_records(tmp_path / "found.jsonl"))
    assert 0 < len(kept) < len(expected)
    assert kept == expected[: len(kept)]
    assert stand_in(*arguments).returncode == 0
    assert finds(read_records(tmp_path / "found.jsonl")) == expected


@pytest.fixture(scope="module")
def cluster():
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, scheduler_port=0, **options) as started:
        yield started


def test_a_cluster_gives_the_same_boxes_though_a_worker_is_killed(inputs, expected, cluster):
    finder, records = Finder(bright, zoom="tiles", scheduler=cluster.scheduler_address), []
    for result in finder.stream([*inputs]):
        if not records:
            os.kill(next(iter(cluster.workers.values())).pid, 9)
        records.append(to_record(result))
    assert finds(records) == expected


def test_workers_share_evidence_and_load_the_model_once(inputs, cluster, tmp_path):
    class Noted:
        """Each copy that is used leaves one file."""

        def __call__(self, crops):
            (tmp_path / f"{os.getpid()}-{id(self)}").touch()
            return bright(crops)

    (tmp_path / ".broken.png").write_bytes(b"")
    errors, finder = [], Finder(Noted(), scheduler=cluster.scheduler_address)
    results = list(finder.stream([*inputs[:8], tmp_path / ".broken.png"], errors.append))
    assert [each.image for each in results] == inputs[:8]
    assert ".broken.png" in str(*errors)
    assert len(finder.evidence) > 9
    workers = [each.name.split("-")[0] for each in tmp_path.glob("[0-9]*")]
    assert 1 <= len(workers) == len(set(workers)) <= 2


def test_an_unreachable_scheduler_gets_one_line(inputs):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        done = stand_in("detect", inputs[0], "--scheduler", f"127.0.0.1:{deaf.getsockname()[1]}")
    assert_one_line(done, "no Dask scheduler")
