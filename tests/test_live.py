import json
import signal
import socket
import ssl
import subprocess
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler
from itertools import islice

import numpy as np
import pytest

from tests.helpers import (
    ROOT,
    assert_boxes,
    assert_one_line,
    bright,
    scene,
    stand_in,
    stand_in_line,
)
from tests.media import camera, rtsp_camera, serving, write_video
from zoomscout import Finder, ImageError, Progress
from zoomscout.sources.addresses import redacted

SIZE, SQUARE = (1280, 720), (900, 500, 940, 540)
PICTURE = scene(SIZE, [SQUARE])


@pytest.mark.parametrize(
    ("address", "name"),
    [
        ("rtsp://ann:se@c/r#et@cam:554/live", "rtsp://cam:554/live"),
        ("http://cam/video?user=ann&pwd=secret&n=2", "http://cam/video?user=ann&pwd=***&n=2"),
        ("rtsp://cam/user=ann_password=secret_channel=1", "rtsp://cam/user=ann_password=***"),
        ("https://cam/a.m3u8?access_token=secret", "https://cam/a.m3u8?access_token=***"),
        ("http://cam/a?user=ann@x.org&pwd=se@c;ret", "http://cam/a?user=ann@x.org&pwd=***"),
        ("srt://cam:9?streamid=ann:secret", "srt://cam:9?streamid=***"),
        ("rtsp:/ann:secret@cam", "rtsp:/cam"),
        ("photos/a@2x.jpg", "photos/a@2x.jpg"),
    ],
)
def test_secrets_are_taken_out_of_an_address(address, name):
    assert redacted(address) == name


def test_a_slow_search_takes_the_newest_frame_and_counts_the_rest():
    def slow(crops):
        time.sleep(0.1 * len(crops))
        return bright(crops)

    finder, results, late = Finder(slow, zoom="none"), [], []
    with camera(lambda _: PICTURE, rate=50) as host:
        for result in finder.stream(f"http://{host}/"):
            late.append(time.time() - result.time)
            results.append(result)
            if len(results) == 12:
                break
    assert_boxes(results[-1], [SQUARE], 2)
    assert finder.summary.dropped == results[-1].frame + 1 - 12 > 0
    assert np.all(np.diff([each.time for each in results])[1:] > np.median(late) / 4)


def test_it_reconnects_and_the_password_is_in_no_output(tmp_path):
    out, folders = (
        tmp_path / "found.csv",
        ["--draw", tmp_path / "look", "--crops", tmp_path / "crops"],
    )
    with camera(lambda _: PICTURE, frames_a_connection=5) as host:
        line = stand_in_line(
            "detect", f"http://ann:x#/hunter2@{host}/a?pwd=hunter2", "--out", out, *folders
        )
        run = subprocess.Popen(
            [*line, "--budget", "1s"], cwd=ROOT, stderr=subprocess.PIPE, text=True
        )
        said = run.stderr.readline() + run.stderr.readline()
        time.sleep(0.5)
        run.send_signal(signal.SIGTERM)
        said += run.communicate(timeout=60)[1]
    assert said.count("broke off") >= 2
    assert int(out.read_text().splitlines()[-1].split(",")[-2]) >= 5
    assert len(list(tmp_path.glob("look/*.mp4"))) == 1
    files = [each for each in tmp_path.rglob("*") if each.is_file()]
    assert "hunter2" not in said + repr(files)
    assert not any(b"hunter2" in each.read_bytes() for each in files)


def test_evidence_survives_a_restart(tmp_path):
    with camera(lambda _: PICTURE) as host:
        first, second = (Finder(bright, sweep="0.5s") for _ in range(2))
        with Progress(tmp_path) as progress:
            for _ in first.stream(f"http://{host}/", progress=progress):
                if len(first.evidence):
                    break
        with Progress(tmp_path) as progress:
            next(second.stream(f"http://{host}/", progress=progress))
    assert set(first.evidence.trials) <= set(second.evidence.trials)


def test_a_run_ends_after_its_duration():
    with camera(lambda _: PICTURE) as host:
        done = stand_in("detect", f"http://{host}/", "--duration", "1s")
    assert done.returncode == 0
    assert json.loads(done.stdout.splitlines()[0])["time"] == pytest.approx(time.time(), abs=60)


def test_an_rtsp_camera_gets_its_password_as_typed(tmp_path):
    clip = write_video(tmp_path / "a.ts", [PICTURE] * 30)
    with rtsp_camera(clip, "ann:p@ss#/word") as host:
        found = next(Finder(bright).stream(f"rtsp://ann:p@ss#/word@{host}/live"))
        with pytest.raises(ImageError, match="401"):
            next(Finder(bright).stream(f"rtsp://ann:wrong@{host}/live"))
    assert found.image == f"rtsp://{host}/live"
    assert_boxes(found, [SQUARE], 2)


def test_a_playlists_segment_is_played_at_its_own_pace(tmp_path):
    write_video(tmp_path / "0.ts", [PICTURE] * 30)
    (tmp_path / "a.m3u8").write_text("#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\n0.ts\n")
    with serving(partial(SimpleHTTPRequestHandler, directory=tmp_path)) as host:
        first, *_, last = islice(Finder(bright, zoom="none").stream(f"http://{host}/a.m3u8"), 4)
    assert last.time - first.time > 0.5 * (last.frame - first.frame) / 10
    assert_boxes(last, [SQUARE], 2)


def test_a_certificate_must_be_trusted(tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    line = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1"
    more = "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate
    subprocess.run([*line.split(), *more], check=True, capture_output=True)
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate, key)
    with camera(lambda _: PICTURE, tls=tls) as host:
        with pytest.raises(ImageError, match="cannot open the stream"):
            next(Finder(bright).stream(f"https://{host}/"))
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert_boxes(next(Finder(bright).stream(f"https://{host}/")), [SQUARE], 2)


@pytest.mark.parametrize("scheme", ["rtsp", "http"])
def test_an_unreachable_stream_gets_one_line(scheme):
    with socket.socket() as deaf:  # bound, so that nothing else can be there
        deaf.bind(("127.0.0.1", 0))
        done = stand_in("detect", f"{scheme}://ann:hunter2@127.0.0.1:{deaf.getsockname()[1]}/a")
    assert_one_line(done, "cannot open the stream", "refused")
    assert "hunter2" not in done.stderr
