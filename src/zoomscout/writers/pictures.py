"""A picture of a result: what was found, where the search looked, and close-ups of small finds."""

import os
import zlib

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from zoomscout import boxes
from zoomscout.boxes import Floats
from zoomscout.results import Result
from zoomscout.sources.photo import ImageInput, open_photo
from zoomscout.sources.reopening import Picture, Reopener

LONG_SIDE = 2400
RING = 22  # radius in picture pixels, drawn around anything smaller
CLOSE_UP, CLOSE_UP_ROWS = 150, 2
CAPTIONS = 60  # more would hide the picture
COLOURS = ("#ffe119", "#ff4fd8", "#4dff4d", "#ff8c1a", "#ff5050", "#c9a0ff", "#aaffc3")
WINDOW_COLOUR = "#38c8ff"


def draw(image: ImageInput | Picture, result: Result) -> Image.Image:
    """Skipped areas are dimmed, windows outlined in blue, and small finds ringed and enlarged.

    A video's frames must be alike, so they are not dimmed and get no close-ups.
    """
    photo = picture_of(image, result)
    scale, still = min(1, LONG_SIDE / max(photo.size)), result.time is None
    width, height = (max(1, round(side * scale)) for side in photo.size)
    scene = Image.fromarray(photo.read((0, 0, *photo.size), (width, height)))
    windows = result.coverage.regions * scale
    if still and result.coverage.share < 1:
        shade = Image.new("L", scene.size, 110)
        for window in windows.tolist():
            ImageDraw.Draw(shade).rectangle(window, fill=0)
        scene.paste("black", mask=shade)

    small = np.flatnonzero(boxes.sides(result.boxes).max(axis=1) * scale < CLOSE_UP / 2)
    columns = width // CLOSE_UP
    enlarged = small[: columns * CLOSE_UP_ROWS * still].tolist()
    rows = -(-len(enlarged) // max(columns, 1))
    picture = Image.new("RGB", (width, height + rows * CLOSE_UP))
    picture.paste(scene)
    pen = ImageDraw.Draw(picture)
    pen.font = ImageFont.load_default(16)
    for window in windows.tolist():
        pen.rectangle(window, outline=WINDOW_COLOUR)
    for row in reversed(range(len(result))):
        caption = f"{row + 1}" if row in enlarged else _caption(result, row)
        colour = _colour(result.labels[row])
        _mark(pen, result.boxes[row] * scale, colour, caption if row < CAPTIONS else "")
    for place, row in enumerate(enlarged):
        corner = place % columns * CLOSE_UP, height + place // columns * CLOSE_UP
        picture.paste(_close_up(photo, result.boxes[row], _colour(result.labels[row])), corner)
        _write(pen, corner, f"{row + 1} {_caption(result, row)}", "white")
    return picture


def picture_of(image: ImageInput | Picture, result: Result) -> Picture:
    if isinstance(image, str | os.PathLike):
        return Reopener()(os.fspath(image), result.frame, result.rendering)
    return open_photo(image) if isinstance(image, Image.Image | np.ndarray) else image


def _mark(pen: ImageDraw.ImageDraw, box: Floats, colour: str, caption: str) -> None:
    outline = box + 2 * boxes.OUTWARD
    pen.rectangle(outline.tolist(), outline=colour, width=2)
    if boxes.sides(box).max() < RING:
        outline = boxes.around(boxes.centres(box), np.full(2, 2.0 * RING))
        pen.ellipse(outline.tolist(), outline=colour, width=3)
    _write(pen, (max(outline[0], 0), max(outline[1] - 20, 0)), caption, colour)


def _close_up(photo: Picture, box: Floats, colour: str) -> Image.Image:
    side = min(max(2 * boxes.sides(box).max(), 40), *photo.size)
    corner = np.clip(boxes.centres(box) - side / 2, 0, np.subtract(photo.size, side)).astype(int)
    x, y, side = int(corner[0]), int(corner[1]), int(side)
    tile = Image.fromarray(photo.read((x, y, x + side, y + side), (CLOSE_UP, CLOSE_UP)))
    pen = ImageDraw.Draw(tile)
    pen.rectangle(((box - [x, y, x, y]) * CLOSE_UP / side).tolist(), outline=colour)
    pen.rectangle((0, 0, CLOSE_UP - 1, CLOSE_UP - 1), outline="black", width=2)
    return tile


def _write(pen: ImageDraw.ImageDraw, corner: tuple[float, float], text: str, colour: str) -> None:
    pen.text((corner[0] + 3, corner[1]), text, fill=colour, stroke_width=2, stroke_fill="black")


def _caption(result: Result, row: int) -> str:
    return f"{result.labels[row]} {result.scores[row]:.2f}"


def _colour(label: str) -> str:
    return COLOURS[zlib.crc32(label.encode(errors="replace")) % len(COLOURS)]
