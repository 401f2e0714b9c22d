import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import zoomscout
from tests.helpers import assert_boxes, bright, scene
from zoomscout import Finder, ImageError
from zoomscout.datasets.dataset import Label, Sample
from zoomscout.datasets.orientation import turned
from zoomscout.sources.files import list_inputs
from zoomscout.sources.photo import open_photo, read_header

SQUARE = 704, 304, 736, 336
DISPLAYED = {
    1: (10, 20, 30, 40),
    2: (370, 20, 390, 40),
    3: (370, 160, 390, 180),
    4: (10, 160, 30, 180),
    5: (20, 10, 40, 30),
    6: (160, 10, 180, 30),
    7: (160, 370, 180, 390),
    8: (20, 370, 40, 390),
}


@pytest.mark.parametrize("suffix", [".jpg", ".tif", ".png", ".webp", ".heic"])
@pytest.mark.parametrize("orientation", DISPLAYED)
def test_exif_orientation(tmp_path, orientation, suffix):
    exif, path = Image.Exif(), tmp_path / f"a{suffix}"
    exif[0x0112] = orientation
    Image.fromarray(scene((400, 200), [DISPLAYED[1]])).save(path, exif=exif.tobytes(), quality=95)
    size = (200, 400) if orientation > 4 else (400, 200)
    with Image.open(path) as opened:
        for found in map(Finder(bright), (path, opened)):
            assert (found.width, found.height) == size
            assert_boxes(found, [DISPLAYED[orientation]])
    assert read_header(path)[0] == size
    stored = Sample(path, [Label("a", DISPLAYED[1])])
    assert turned(stored, size, orientation).labels[0].box == DISPLAYED[orientation]
    x1, y1, x2, y2 = DISPLAYED[orientation]
    picture = zoomscout.draw(path, found)
    assert picture.width == size[0]
    assert min(picture.getpixel(((x1 + x2) // 2, y2 - 2))) > 200
    assert picture.getpixel((x2 + 2, (y1 + y2) // 2)) != (0, 0, 0)


def test_channel_order(tmp_path):
    image = scene((1200, 900), [SQUARE], (255, 0, 0)) + scene(
        (1200, 900), [(9, 9, 49, 49)], (0, 0, 255)
    )
    Image.fromarray(image).save(tmp_path / "a.png")
    for given in (tmp_path / "a.png", str(tmp_path / "a.png"), Image.fromarray(image), image):
        assert_boxes(zoomscout.detect(given, model=bright), [SQUARE])


@pytest.mark.parametrize("zoom", ["tiles", "auto"])
@pytest.mark.parametrize(
    "name", ["L.png", "LA.png", "P.png", "RGBA.png", "1.png", "CMYK.jpg", "RGB.webp", "RGB.heic"]
)
def test_pixel_modes(tmp_path, name, zoom):
    Image.fromarray(scene((1200, 900), [SQUARE])).convert(name.split(".")[0]).save(tmp_path / name)
    assert_boxes(Finder(bright, zoom=zoom)(tmp_path / name), [SQUARE])


@pytest.mark.parametrize(
    ("name", "background", "shape", "dtype"),
    [
        ("a.png", 511, 51200, np.uint16),
        ("a.tif", 511, 51200, np.uint16),
        ("a.tif", 300, 3900, np.uint16),
        ("a.tif", 0.02, 0.9, np.float32),
    ],
)
def test_deep_pixels(tmp_path, name, background, shape, dtype):
    values = np.where(scene((1200, 900), [SQUARE])[..., 0], shape, background).astype(dtype)
    Image.fromarray(values).save(tmp_path / name)
    assert_boxes(Finder(bright)(tmp_path / name), [SQUARE])


def test_what_is_transparent_is_not_seen():
    image = np.dstack(
        [scene((200, 200), [(10, 10, 30, 30), (90, 90, 99, 99)]), np.zeros((200, 200))]
    )
    image[:50, :, 3] = 255
    assert_boxes(Finder(bright)(image.astype(np.uint8)), [(10, 10, 30, 30)])


def test_a_photo_past_the_limit_is_refused_from_its_header(tmp_path):
    def chunk(kind, body):
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 20000, 20000, 8, 2, 0, 0, 0))
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", b""))
    limit = Image.MAX_IMAGE_PIXELS
    with pytest.raises(ImageError, match="20000x20000 is over the limit of 300 megapixels"):
        open_photo(tmp_path / "a.png")
    assert limit == Image.MAX_IMAGE_PIXELS


@pytest.mark.parametrize(
    "array", [np.zeros((9, 9, 3)), np.zeros((3, 9, 9), "u1"), np.zeros((0, 9, 3), "u1")]
)
def test_an_array_that_is_no_image_is_refused(array):
    with pytest.raises(ImageError):
        open_photo(array)


def test_a_stream_may_refill_one_array():
    frame = scene((100, 100), [])

    def frames():
        for x in (10, 40, 70):
            frame[:] = scene((100, 100), [(x, 10, x + 10, 20)])
            yield frame

    assert [found.boxes[0, 0] for found in Finder(bright).stream(frames())] == [10, 40, 70]


def test_folders_are_listed_once_in_counting_order(tmp_path):
    for name in ("10.jpg", "2.JPG", "._2.jpg", ".hidden/1.jpg", "notes.txt", "look/1.jpg"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "loop").symlink_to(tmp_path)
    listed = list(map(Path, list_inputs([tmp_path, tmp_path / "2.JPG"], [tmp_path / "look"])))
    assert [path.name for path in listed] == ["2.JPG", "10.jpg"]


def test_the_camera_position_of_a_drone_photo(data):
    camera = open_photo(data / "samples/drone/DJI_0033.JPG").camera
    assert (camera.latitude, camera.longitude) == pytest.approx((46.842, -91.994), abs=0.002)
    assert 150 < camera.altitude < 250
    assert open_photo(next((data / "boats/val/images").iterdir())).camera is None


def test_a_mistyped_exif_tag_does_not_stop_the_turn(tmp_path):
    turn, resolution_as_text = (0x0112, 3, 1, b"\0\6\0\0"), (0x011A, 2, 3, b"72\0\0")
    tags = b"".join(struct.pack(">HHI4s", *tag) for tag in (turn, resolution_as_text))
    exif = b"Exif\0\0MM\0*\0\0\0\x08\0\2" + tags + bytes(4)
    Image.fromarray(scene((400, 200), [DISPLAYED[1]])).save(tmp_path / "a.jpg", exif=exif)
    assert_boxes(Finder(bright)(tmp_path / "a.jpg"), [DISPLAYED[6]])


def test_a_hot_pixel_does_not_darken_a_12_bit_image():
    values = np.full((600, 600), 2000, np.uint16)
    values[0, 0] = 65535
    assert open_photo(Image.fromarray(values)).pixels[9, 9, 0] == 125
