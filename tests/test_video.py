import json
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from tests.helpers import assert_boxes, assert_one_line, bright, counting, scene, stand_in
from tests.media import write_video
from zoomscout import Finder, ImageError, ZoomscoutError, boxes, load_detector
from zoomscout.sources.files import list_inputs
from zoomscout.sources.video import Video

HD, SMALL = (1920, 1080), (640, 360)
SQUARE = 100, 60, 140, 100


def square(x, y, side=30):
    return x, y, x + side, y + side


def ground(size, seed=0):
    """Textured, and too dark for the stand-in."""
    noise = np.random.default_rng(seed).integers(
        0, 120, (size[1] // 12, size[0] // 12, 3), np.uint8
    )
    return cv2.resize(noise, size)


def watched(frames, rate=10, **options):
    """Each frame's result, and the looks that it took over those that tiles would."""
    finder = Finder(bright, **options)
    results = [finder(frame, time=number / rate) for number, frame in enumerate(frames)]
    looks = [result.coverage.looks for result in results]
    return results, sum(looks[1:]) / (looks[0] * len(looks[1:])), finder


@pytest.mark.parametrize("zoom", ["tiles", "auto"])
def test_frames_have_their_true_times_and_colours(tmp_path, zoom):
    frame = scene(SMALL, [SQUARE], (255, 0, 0)) + scene(SMALL, [square(300, 200)], (0, 0, 255))
    times = [0, 0.04, 0.08, 2.0]
    results = list(
        Finder(bright, zoom=zoom).stream(write_video(tmp_path / "a.mp4", [frame] * 4, times))
    )
    assert [(each.frame, each.time) for each in results] == list(enumerate(times))
    for result in results:
        assert_boxes(result, [SQUARE], 1.5)


@pytest.mark.parametrize(
    ("degrees", "mirrored", "size", "box"),
    [
        (90, False, (360, 640), (60, 500, 100, 540)),
        (-90, False, (360, 640), (260, 100, 300, 140)),
        (180, False, SMALL, (500, 260, 540, 300)),
        (0, True, SMALL, (500, 60, 540, 100)),
    ],
)
def test_boxes_are_where_a_player_shows_them(tmp_path, degrees, mirrored, size, box):
    def turn(track):
        track.set_display_rotation(degrees, hflip=mirrored)

    path = write_video(tmp_path / "a.mp4", [scene(SMALL, [SQUARE])] * 2, prepare=turn)
    for result in Finder(bright).stream(path):
        assert (result.width, result.height) == size
        assert_boxes(result, [box], 1)


def test_wide_pixels_are_made_square(tmp_path):
    def widen(track):
        track.codec_context.sample_aspect_ratio = Fraction(3, 2)

    (result,) = Finder(bright).stream(
        write_video(tmp_path / "a.mp4", [scene(SMALL, [SQUARE])], prepare=widen)
    )
    assert result.width == 960
    assert_boxes(result, [(150, 60, 210, 100)], 1)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts", ".avi"])
def test_a_span_has_the_frames_that_reading_from_the_start_gives(tmp_path, suffix):
    frames = (scene((320, 64), [square(number, 9)]) for number in range(200))
    path = str(write_video(tmp_path / f"a{suffix}", frames))
    whole = list(Video(path).photos(range(10**9)))
    video = Video(path)
    assert len(whole) == len(video) == 200
    assert [each.time for each in whole] == pytest.approx(np.arange(200) / 10)
    for span in range(150, 160, 3), range(9, 12), range(190, 10**9):
        photos = list(video.photos(span))
        assert [each.frame for each in photos] == [n for n in range(200) if n in span]
        for photo in photos:
            assert photo.time == whole[photo.frame].time
            assert np.array_equal(photo.pixels, whole[photo.frame].pixels)


def test_a_cut_off_video_keeps_its_whole_frames(tmp_path):
    frames = [np.maximum(ground(SMALL), scene(SMALL, [SQUARE]))] * 30
    path = write_video(tmp_path / "a.avi", frames, codec="mjpeg")
    with av.open(path) as container:
        last = [packet for packet in container.demux() if packet.size][-1]
    path.write_bytes(path.read_bytes()[: last.pos + last.size // 2])
    done = stand_in("detect", path)
    assert done.returncode == 1
    assert "a.avi: cut off" in done.stderr
    assert [json.loads(line)["frame"] for line in done.stdout.splitlines()] == list(range(29))


@pytest.mark.parametrize("suffix", [".mkv", ".mp4"])
def test_other_cuts_are_reported_too(tmp_path, suffix):
    path = write_video(tmp_path / f"a{suffix}", (ground(SMALL, seed) for seed in range(40)))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(ImageError, match="cut off"):
        list(Finder(bright).stream(path))


def test_what_is_no_video_gets_one_line(tmp_path):
    with av.open(str(sound := tmp_path / "sound.mp4"), "w") as container:
        track = container.add_stream("aac", 8000, layout="mono")
        samples = av.AudioFrame.from_ndarray(np.zeros((1, 4096), np.float32), "fltp", "mono")
        samples.sample_rate = 8000
        container.mux(track.encode(samples) + track.encode())
    assert_one_line(stand_in("detect", sound), "sound.mp4", "no video track")
    (text := tmp_path / "text.mp4").write_text("ffconcat version 1.0\nfile sound.mp4\n")
    with pytest.raises(ImageError, match="not a video"):
        list(Finder(bright).stream(text))
    with pytest.raises(ZoomscoutError, match=r"Finder\.stream"):
        Finder(bright)(sound)


def test_the_command_strides_and_draws(tmp_path):
    path = write_video(
        tmp_path / "a.mov", [scene((322, 242), [square(9 * n, 90)]) for n in range(9)]
    )
    options = "--out", tmp_path / "found.csv", "--draw", tmp_path / "look", "--stride", 4
    assert "3 objects in 3 frames" in stand_in("detect", tmp_path, *options).stderr
    assert (tmp_path / "found.csv").read_text().splitlines()[-1].endswith(",8,0.8")
    drawn = list(Video(str(tmp_path / "look" / "a.mp4")).photos(range(99)))
    assert [each.time for each in drawn] == [0, 0.4, 0.8]
    assert (np.ptp(drawn[2].pixels[80:130, 60:110], axis=2) > 40).sum() > 100
    assert list_inputs([tmp_path], videos=True) == [str(path)]


def test_moving_growing_and_vanishing_objects_are_right_in_every_frame():
    def shapes(n):
        moving, growing = square(500 + 7 * n, 500 + n), square(1500, 200, 20 + n // 4 * 6)
        return [moving, growing, square(90, 900), *[square(1200, 800)] * (10 <= n < 25)]

    still = ground(HD)
    results, share, finder = watched(
        (np.maximum(still, scene(HD, shapes(n))) for n in range(40)), 30
    )
    for number, result in enumerate(results):
        assert_boxes(result, shapes(number), 1)
    assert share < 0.12
    assert finder.summary.recall.recall > 0.8


@pytest.mark.parametrize("sweep", [1, 3])
def test_an_object_that_shows_no_change_is_found_within_the_sweep(sweep):
    still, faint = np.full((1080, 1920, 3), 122, np.uint8), square(1800, 1000)
    frames = (np.maximum(still, scene(HD, [faint] * (n > 0), 130)) for n in range(11 * sweep + 2))
    results, share, finder = watched(frames, sweep=sweep)
    first = next(result.time for result in results if len(result))
    assert 0.2 < first <= sweep + 0.1
    assert all(len(result) == 1 for result in results if result.time >= first)
    assert share < 0.2
    assert sweep / 2 < finder.summary.longest_wait <= sweep + 1e-6
    assert finder.evidence.trials[0].reach is None  # the audit saw the miss


def test_a_moving_camera_is_followed():
    places = [square(700, 300), square(1500, 800), square(2000, 500)]
    world = np.maximum(ground((2400, 1200)), scene((2400, 1200), places))
    results, share, _ = watched((world[2 * n :, 9 * n :][:1080, :1920] for n in range(45)), 30)
    for n, result in enumerate(results):
        expected = boxes.as_boxes(places) - [9 * n, 2 * n] * 2
        if n < 8 or n > 32:  # the third comes into view, and is looked at a little later
            assert_boxes(result, expected[: 2 + (n > 8)], 1)
    assert share < 0.2


def test_a_pan_by_fractions_of_a_pixel_is_no_change():
    world = np.maximum(ground((2000, 1200)), scene((2000, 1200), [square(700, 300)]))
    pan = (cv2.getRectSubPix(world, HD, (960 + 3.3 * n, 540 + 0.7 * n)) for n in range(8))
    assert sum(result.coverage.looks for result in watched(pan, 100)[0][1:]) == 0


def test_frames_given_as_arrays_are_numbered():
    results, _, finder = watched([scene(HD, [SQUARE])] * 3)
    assert [(each.frame, each.time) for each in results] == [(0, 0), (1, 0.1), (2, 0.2)]
    assert (finder.summary.frames, finder.summary.unaudited) == (3, 0)


def test_a_cut_starts_afresh():
    shots = [np.maximum(ground(HD, seed), scene(HD, [square(500 * seed, 400)])) for seed in (1, 2)]
    results, _, _ = watched([shots[0]] * 3 + [shots[1]] * 2)
    assert [result.coverage.share == 1 for result in results] == [True, False, False, True, False]
    assert_boxes(results[3], [square(1000, 400)], 1)
    assert_boxes(results[4], [square(1000, 400)], 1)


def test_restless_water_stops_drawing_looks():
    random, still = np.random.default_rng(0), ground(HD) // 3

    def frame(n):
        waves = cv2.resize(random.integers(0, 60, (60, 240, 1), np.uint8), (1920, 480))
        return np.maximum(
            still + np.pad(waves, [(600, 0), (0, 0)])[..., None],
            scene(HD, [square(900, 700)] * (n > 35)),
        )

    results, _, _ = watched(map(frame, range(40)), 30)
    assert sum(result.coverage.looks for result in results[20:35]) <= 4
    assert_boxes(results[36], [square(900, 700)], 1)


def test_nothing_outside_the_area_is_looked_at_in_a_video():
    detector, crops = counting()
    finder = Finder(detector, area="0,0,900,500")
    for n in range(5):
        frame = scene(HD, [square(100 + 40 * n, 100)], 200) + scene(HD, [square(1500, 40 * n)])
        assert_boxes(finder(frame, time=n / 10), [square(100 + 40 * n, 100)], 1)
    assert max(crop.max() for crop in crops) == 200


def test_the_crowded_clip_is_as_with_tiles(data):
    path = data / "samples" / "video" / "TrafficHD_short.mp4"
    detector = load_detector(classes="car", device="cpu")
    tiles, auto = (
        list(Finder(detector, classes="car", zoom=x, stride=19).stream(path))
        for x in ("tiles", "auto")
    )
    assert [each.time for each in auto] == pytest.approx([0, 19 / 30], abs=0.01)
    assert len(tiles[1]) > 10
    assert (boxes.iou(tiles[1].boxes[:, None], auto[1].boxes).max(1) > 0.5).mean() >= 0.95
