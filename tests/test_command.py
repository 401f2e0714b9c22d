import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from PIL import Image
from skimage.data import astronaut

from tests.helpers import assert_one_line, command
from zoomscout import boxes
from zoomscout.sources.demo_scene import SUBJECTS

pytestmark = pytest.mark.usefixtures("person_detector")  # so that the export is cached

# Refuses and records every use of the network, in the command and in the processes it starts.
NO_NETWORK = """
import os, sys
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto", "urllib.Request"):
        open(os.environ["ATTEMPTS"], "a").write(f"{event} {arguments}\\n")
        raise OSError("no network")
sys.addaudithook(refuse)
open(os.environ["ATTEMPTS"], "a").write("watching\\n")
"""


@pytest.fixture
def photo(tmp_path):
    (tmp_path / "photos").mkdir()
    Image.fromarray(astronaut()).save(tmp_path / "photos/a.jpg")
    return tmp_path / "photos/a.jpg"


def test_the_demo_finds_every_subject(tmp_path):
    done = command("demo", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    found = json.loads((tmp_path / "demo/found.jsonl").read_text())["detections"]
    for _, label, side, (x, y) in SUBJECTS:
        middles = boxes.centres(
            boxes.as_boxes([row["box"] for row in found if row["label"] == label])
        )
        assert ((middles > (x, y)) & (middles < (x + side, y + side))).all(axis=1).any()
    assert (tmp_path / "demo/look/composed-scene.jpg").exists()
    assert "composed" in done.stderr


def test_a_drone_photo_to_standard_output(data):
    done = command("detect", data / "samples/drone/DJI_0033.JPG", "--zoom", "hints")
    record = json.loads(done.stdout)
    assert (record["width"], record["height"]) == (4000, 2250)
    assert record["camera_position"]["latitude"] == pytest.approx(46.84, abs=0.01)
    assert record["looks"] > 1
    assert record["detections"]
    assert "recall: unknown" in done.stderr


def test_broken_images_are_named_and_the_rest_finished(photo, tmp_path):
    folder = photo.parent
    (folder / "żółć 图").mkdir()
    shutil.copy(photo, folder / "żółć 图/a.jpg")
    (folder / "0 cut.jpg").write_bytes(photo.read_bytes()[:9000])
    for name in ("empty.jpg", ".DS_Store", "._a.jpg", "notes.txt"):
        (folder / name).touch()
    done = command("detect", folder, "--out", tmp_path / "out.jsonl", "--draw", folder / "look")
    records = list(map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines()))
    assert done.returncode == 1
    assert [record["image"] for record in records] == [str(photo), str(folder / "żółć 图/a.jpg")]
    assert all(record["detections"][0]["label"] == "person" for record in records)
    first, second, summary = done.stderr.splitlines()
    assert "0 cut.jpg" in first
    assert "empty.jpg" in second
    assert "in 2 images" in summary
    assert len(list((folder / "look").rglob("*.jpg"))) == 2


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--classes", "persn"], ["persn", "person"]),
        (["missing.jpg"], ["missing.jpg", "no such file"]),
        (["--out", "found.xlsx"], ["found.xlsx", ".jsonl"]),
        (["--draw", "photos"], ["another folder"]),
        (["--min-score", "50"], ["0 to 1"]),
        (["--model", "photos"], ["config.json"]),
        (["--device", "abacus"], ["abacus"]),
    ],
)
def test_bad_options_get_one_line(photo, tmp_path, arguments, words):
    assert_one_line(command("detect", photo, *arguments, cwd=tmp_path), *words)


def test_a_model_that_cannot_be_downloaded_gets_one_line(photo):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}"}
        done = command("detect", photo, "--model", "no/such-model", env=os.environ | hub)
    assert_one_line(done, "no/such-model", "network")


@pytest.mark.parametrize("name", ["out.jsonl", "out.json"])
def test_ctrl_c_leaves_a_valid_file(photo, tmp_path, name):
    for number in range(200):
        shutil.copy(photo, photo.with_stem(str(number)))
    line = [sys.executable, "-m", "zoomscout", "detect", photo.parent, "--out", tmp_path / name]
    with subprocess.Popen(
        line,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as run:
        while not any(path.stat().st_size for path in tmp_path.glob("out*")) and run.poll() is None:
            time.sleep(0.05)
        run.send_signal(signal.SIGINT)
        assert "Traceback" not in run.stderr.read()
    assert run.returncode == 130
    documents = list(map(json.loads, (tmp_path / name).read_text().splitlines()))
    assert 1 <= len(documents[0].get("images", documents)) < 200


def test_nothing_is_sent_while_exporting_or_running(photo, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(NO_NETWORK)
    (tmp_path / "home").mkdir()
    environment = {
        "PYTHONPATH": tmp_path,
        "ATTEMPTS": tmp_path / "attempts",
        "HOME": tmp_path / "home",
        "HF_HOME": os.environ.get("HF_HOME", Path.home() / ".cache/huggingface"),
    }
    done = command("detect", photo, "--device", "cpu", env=environment)
    assert "person" in done.stdout, done.stderr
    attempts = (tmp_path / "attempts").read_text().splitlines()
    assert len(attempts) >= 2
    assert set(attempts) == {"watching"}
    assert not (tmp_path / "home/intel").exists()


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [(["--help"], "numpy"), (["detect", "photos", "--device", "cpu"], "torch")],
)
def test_heavy_libraries_are_not_imported(photo, tmp_path, arguments, unwanted):
    done = command(*arguments, cwd=tmp_path, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0
    assert "typer" in imported
    assert unwanted not in imported
