"""The papers' pictures of one image: the first boxes, and the anchors by level or the keypoints."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from zoomscout.boxes import Floats
from zoomscout.results import Result
from zoomscout.sources.reopening import Picture
from zoomscout.writers.pictures import COLOURS, WINDOW_COLOUR

PANEL, CAPTION, COLUMNS = 500, 24, 3
TOP = 10, 100
SHARE_CAPTION, KEYPOINT_CAPTION = "5% of the regions", "Keypoints: ORB red, STAR green, others blue"
KEYPOINT_COLOURS = {"orb": "red", "star": "lime"}


def draw_search(photo: Picture, result: Result) -> Image.Image:
    coverage = result.coverage
    panels: list[tuple[str, Floats, str]] = [
        (f"First {count} boxes", result.boxes[:count], COLOURS[0])
        for count in dict.fromkeys(min(count, len(result)) for count in TOP)
    ]
    if coverage.keypoints:
        panels[1:] = [(SHARE_CAPTION, result.boxes[: -(-len(result) // 20)], COLOURS[0])]
        panels.append((KEYPOINT_CAPTION, result.boxes[:0], ""))
    if coverage.levels:
        panels.append((f"All {coverage.looks} anchors", coverage.regions, WINDOW_COLOUR))
    if len(coverage.levels) > 1:
        levels = np.split(coverage.regions, np.cumsum(coverage.levels[:-1]))
        panels += [
            (f"Anchors of level {number}: {len(level)}", level, WINDOW_COLOUR)
            for number, level in enumerate(levels, 1)
        ]

    scale = PANEL / max(photo.size)
    width, height = (max(1, round(side * scale)) for side in photo.size)
    scene = Image.fromarray(photo.read((0, 0, *photo.size), (width, height)))
    across, down = max(width, PANEL // 2) + 4, height + CAPTION
    rows = -(-len(panels) // COLUMNS)
    sheet = Image.new("RGB", (across * min(COLUMNS, len(panels)), down * rows))
    for place, (caption, shown, colour) in enumerate(panels):
        panel, x, y = scene.copy(), place % COLUMNS * across, place // COLUMNS * down
        pen = ImageDraw.Draw(panel)
        for box in np.minimum(shown * scale, [width - 1, height - 1] * 2).tolist():
            pen.rectangle(box, outline=colour, width=2 if len(shown) <= 30 else 1)
        if caption in (SHARE_CAPTION, KEYPOINT_CAPTION):
            for name, points in coverage.keypoints.items():
                for point in (points * scale).tolist():
                    pen.circle(point, 1.5, KEYPOINT_COLOURS.get(name, WINDOW_COLOUR))
        sheet.paste(panel, (x, y + CAPTION))
        ImageDraw.Draw(sheet).text((x + 3, y + 3), caption, font=ImageFont.load_default(16))
    return sheet
