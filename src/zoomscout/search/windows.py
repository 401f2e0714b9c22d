"""Where a look goes and how much it is enlarged."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress

import cv2
import numpy as np

from zoomscout import boxes
from zoomscout.boxes import Floats, Mask, Region, Size

OVERLAP = 0.2
TILES_ALONG = 4
ENLARGEMENTS = 1.25, 1.4  # the least and the most that a tile is enlarged
SURVEY_SCALE = 0.6
LONE_SCALE = 0.5  # an overview this fine is survey enough
SURVEY_SIDE = 1.1  # of the detector's: in larger looks, weak hints are crowded out
SURVEY_OVERLAP = 0.02
CLOSER = 1.3  # a look must enlarge this much more than another to show anything new
LOOK_OVERHEAD = 20_000  # the fixed cost of a look, in input pixels
STRIDE = 32  # backbones work in cells of this many input pixels
SHAPE_STEP = 64  # a runtime prepares each input shape once, so windows come in few shapes


@dataclass(frozen=True)
class Optics:
    """What the search must know of a detector.

    side, long_side: the shorter and the longest input side that it was made for.
    flexible: it takes crops of any size as they are, at a cost that follows their pixels.
        Otherwise it resizes each crop itself, and every look costs the same.
    capacity: the most boxes that it returns from one look.
    hint_floor: the score below which its boxes are noise.
    tile_scale: input pixels an image pixel in a tile, for a detector that knows its own scale.
    effort: its arithmetic an input pixel, in thousands of operations. Where that is unknown, so is
        what a scout would save, and `auto` teaches none.
    """

    side: int = 800
    long_side: int = 1333
    flexible: bool = False
    capacity: int = 100
    hint_floor: float = 0.001
    tile_scale: float | None = None
    effort: float | None = None


@dataclass(frozen=True)
class Window:
    """A region of the image, to be seen at `scale` input pixels an image pixel."""

    region: Region
    scale: float
    priority: float = field(default=0.0, compare=False)

    @property
    def box(self) -> Floats:
        return np.array(self.region, dtype=np.float64)

    @property
    def windows(self) -> tuple["Window", ...]:
        """As a Sheet has."""
        return (self,)

    @property
    def size(self) -> Size:
        x1, y1, x2, y2 = self.region
        return x2 - x1, y2 - y1


@dataclass(frozen=True)
class Sheet:
    """Each window is drawn into its slot, in input pixels. What is left over is black."""

    windows: tuple[Window, ...]
    slots: tuple[Region, ...]
    size: Size

    @property
    def priority(self) -> float:
        return max(window.priority for window in self.windows)


class Layout:
    """The windows that one detector uses on an image of one size.

    whole: the image as the detector alone would see it.
    tiles: the exhaustive search; none if they would be no closer than `whole`.
    survey: the cheapest looks in which what tiles find still leaves a hint.
    overview: the first look. Where there are tiles it need not be as fine as `whole`.

    With `ground`, the pixels that show something, there are no windows on the rest.
    """

    def __init__(self, size: Size, optics: Optics, ground: Mask | None = None):
        self.size, self.optics, self._ground = size, optics, ground
        self.has_gaps = ground is not None
        self.is_blank = ground is not None and not ground.any()
        image = (0, 0, *size)
        fit = min(optics.side / min(size), optics.long_side / max(size))
        if optics.flexible and optics.tile_scale:  # its sides are a tile's, in the image's pixels
            fit = min(fit, 1) * optics.tile_scale
        self.whole = self.overview = Window(image, fit)
        self.survey = [self.whole]
        usual = float(np.clip(TILES_ALONG * optics.side / max(size), *ENLARGEMENTS))
        self.tile_scale = optics.tile_scale or usual
        coarser = min(1, self.tile_scale / ENLARGEMENTS[0])
        survey_scale, lone_scale = SURVEY_SCALE * coarser, LONE_SCALE * coarser
        # Context helps, but a detector that resizes for itself enlarges only a smaller tile.
        side = optics.side if optics.flexible else round(optics.side / self.tile_scale)
        worth_tiling = self.tile_scale >= CLOSER * fit
        self.tiles = self._covering(side, OVERLAP, self.tile_scale) if worth_tiling else []
        small = min(fit, optics.side / max(size))
        if worth_tiling and optics.flexible and fit > lone_scale:
            self.overview = Window(image, max(lone_scale, small))
            self.survey = [self.overview]
        elif fit < lone_scale:
            self.overview = Window(image, small)
            side = round(SURVEY_SIDE * optics.side / survey_scale)
            self.survey = self._covering(side, SURVEY_OVERLAP, survey_scale) or [self.overview]

    def shows(self, places: Floats) -> Mask:
        """Whether each box holds any ground."""
        if self._ground is None:
            return np.ones(len(places), bool)
        edges = (np.ceil(places * boxes.OUTWARD) * boxes.OUTWARD).clip(min=0).astype(int).tolist()
        return np.array([self._ground[y1:y2, x1:x2].any() for x1, y1, x2, y2 in edges], bool)

    def _covering(self, side: int, overlap: float, scale: float) -> list[Window]:
        """Of the ground, with windows no smaller than those of the whole image."""
        parts = grid((0, 0, *self.size), side, overlap)
        if self._ground is not None:
            x, y, width, height = cv2.boundingRect(self._ground.view(np.uint8))
            extent = np.maximum(np.add((width, height), 2 * STRIDE), parts[0][2:])
            bounds = self.region_about(np.array([x + width / 2, y + height / 2]), extent)
            parts = grid(bounds, side, overlap)
        return [Window(x, scale) for x in compress(parts, self.shows(boxes.as_boxes(parts)))]

    @cached_property
    def tiling_cost(self) -> float:
        return self.cost(self.overview, *self.tiles)

    def crop_size(self, window: Window) -> Size:
        """A detector that resizes for itself gets the image's own pixels, or fewer."""
        scale, step = (window.scale, STRIDE) if self.optics.flexible else (min(window.scale, 1), 1)
        width, height = (max(1, round(side * scale / step)) * step for side in window.size)
        return width, height

    def cost(self, *places: Window | Sheet) -> float:
        """In input pixels, so that decisions do not depend on the clock."""
        if not self.optics.flexible:
            return len(places) * self.optics.side**2
        sizes = (each.size if isinstance(each, Sheet) else self.crop_size(each) for each in places)
        return sum(math.prod(size) + LOOK_OVERHEAD for size in sizes)

    def window_on(self, box: Floats, scale: float) -> Window:
        """The smallest usual window that holds `box`, centred as far as the image allows."""
        needed = boxes.sides(box)
        if self.optics.flexible:
            extent = np.ceil(needed * scale / SHAPE_STEP - 1e-6) * SHAPE_STEP / scale
        else:
            extent = np.full(2, max(needed.max(), self.optics.side / scale))
            scale = self.optics.side / extent[0]
        return Window(self.region_about(boxes.centres(box), extent), scale)

    def region_about(self, centre: Floats, extent: Floats) -> Region:
        extent = np.clip(np.round(extent), 1, self.size)
        corner = np.clip(np.round(centre - extent / 2), 0, self.size - extent)
        x1, y1, x2, y2 = (int(edge) for edge in (*corner, *(corner + extent)))
        return x1, y1, x2, y2


def grid(region: Region, side: int, overlap: float = OVERLAP) -> list[Region]:
    """The fewest equal tiles of at most `side` that cover `region`, shrunk to just that overlap."""
    x1, y1, x2, y2 = region
    columns = _spans(x1, x2, side, overlap)
    return [
        (left, top, right, bottom)
        for top, bottom in _spans(y1, y2, side, overlap)
        for left, right in columns
    ]


def _spans(start: int, end: int, side: int, overlap: float) -> list[tuple[int, int]]:
    length = end - start
    steps = max(0, math.ceil((length - side) / (side * (1 - overlap)) - 1e-9))
    fitted = math.ceil(length / (1 + steps * (1 - overlap)) - 1e-9)
    starts = np.linspace(start, end - fitted, steps + 1).round()
    return [(int(first), int(first) + fitted) for first in starts]
