"""Search a frame from the one before: look where objects or the picture have changed."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from zoomscout import boxes
from zoomscout.boxes import Floats
from zoomscout.cues.hints import CONTEXT, REACHES, Plan, hint_windows, scale_for
from zoomscout.cues.motion import moved
from zoomscout.cues.tiles import divide_full, tiles_meeting
from zoomscout.cues.tracks import RIM, Track
from zoomscout.detections import Detections, concatenate
from zoomscout.search.looks import Look, shown_whole
from zoomscout.search.merge import PART_OF, merge
from zoomscout.search.scan import Scan
from zoomscout.search.windows import CLOSER, Layout, Window
from zoomscout.sources.photo import Photo

TRACKED = 0.2  # the score from which a box is worth following
PATIENCE = 0.5  # seconds for which a moving object is followed by its pixels alone
SAME_OBJECT = 0.3  # IoU
HALO = 6  # pixels around an object that its movement explains
MOST_WINDOWS = 24  # beyond which tiles are cheaper, and quicker to plan
WORTH_TILING = 0.6  # of the cost of the tiles that they meet, from which windows save too little
OBJECT, CHANGE = 0.9, 0.5  # how much a window is wanted


class LastFrame:
    """The objects of the last frame, put on this one.

    `kept` look as they did when the detector saw them. The rest, `lost`, need it again.
    """

    def __init__(self, tracks: Sequence[Track], photo: Photo, camera: Floats | None, period: float):
        self.photo, self.time = photo, photo.time or 0.0
        self.kept: list[Track] = []
        self.lost: list[Track] = []
        explained = []
        for track in tracks:
            if followed := track.followed(photo, camera):
                explained += [moved(track.box[None], camera)[0], followed.box]
            # The sweep sees a small object within one period.
            if followed and self.time - track.seen < (
                PATIENCE if followed.travelled else 2 * period
            ):
                self.kept.append(followed)
            else:
                there = Detections(track.expected(camera), track.found.scores, track.found.labels)
                self.lost.append(followed or replace(track, found=there))
        self._targets = boxes.as_boxes([])  # what the windows are placed on
        self.explained = boxes.as_boxes(explained) + HALO * boxes.OUTWARD

    def windows(self, changes: Floats, layout: Layout, swept: Sequence[Window]) -> list[Window]:
        """On what `swept` will not show."""
        targets = boxes.intersection(np.r_[_places(self.lost), changes], layout.whole.box)
        self._targets = targets
        wanted = np.repeat([OBJECT, CHANGE], [len(self.lost), len(changes)])
        scales = scale_for(targets, layout)
        large = scales < layout.tile_scale
        needed = ~shown_whole(targets, scales / CLOSER, swept, layout.size) | large
        needed &= boxes.area(targets) > 0
        tiles = _tiles_holding(targets[needed], layout)
        if needed.sum() > MOST_WINDOWS:
            return [*tiles, layout.overview]
        plan = Plan(layout, CONTEXT)
        # A large change may be a crowd of small things, or one large one.
        crowds = _tiles_holding(targets[large & (wanted == CHANGE)], layout)
        needed &= large | ~shown_whole(targets, scales / CLOSER, crowds, layout.size)
        for row in np.flatnonzero(needed):
            plan.add(targets[row], float(scales[row]), float(wanted[row]))
        if plan.cost + layout.cost(*crowds) < WORTH_TILING * layout.cost(*tiles, layout.overview):
            return [*plan.windows, *crowds]
        return [*tiles, *[layout.overview] * bool(large.any())]

    def search(self, scan: Scan, windows: Sequence[Window], min_score: float) -> Detections:
        """A small window can lack the context that a tile has, so a tile has the last word."""
        scan.run(windows, self._follow)
        found, count, layout = self._merged(scan), scan.count, scan.layout
        sure = _places([track for track in self.lost if track.found.scores[0] >= min_score])
        missing = sure[~matched(sure, found[found.scores >= min_score].boxes)]
        missing = boxes.intersection(missing, layout.whole.box)
        settled = shown_whole(missing, np.zeros(len(missing)), scan.seen_tiles, layout.size)
        unsettled = missing[~settled & (boxes.area(missing) > 0)]
        scan.run(_tiles_holding(unsettled, layout), self._follow)
        return found if scan.count == count else self._merged(scan)

    def tracks(self, scan: Scan, found: Detections) -> list[Track]:
        """For the next frame."""
        carried = {track.box.tobytes(): track for track in self._unseen(scan)}
        return [
            carried.get(found.boxes[row].tobytes()) or Track.of(found[row], self.photo, self.time)
            for row in np.flatnonzero(found.scores >= TRACKED).tolist()
        ]

    def _follow(self, scan: Scan, looks: list[Look]) -> list[Window]:
        """Quarters of full looks, and windows on the strong boxes that a look cut off."""
        windows, known = divide_full(scan, looks), _places(self.kept)
        self._targets = np.r_[self._targets, boxes.as_boxes([each.region for each in windows])]
        for look in () if scan.looked_everywhere else looks:
            if not look.full and look.window != scan.layout.overview:
                found = self._news(look, scan.layout).found
                shared = boxes.shared_area(found.boxes[:, None], known).max(axis=1, initial=0)
                unknown = replace(look, found=found[shared < PART_OF * boxes.area(found.boxes)])
                planned = [*scan.planned, *windows]
                if further := hint_windows(unknown, scan.layout, REACHES[0], planned):
                    strong = unknown.found.boxes[unknown.found.scores >= TRACKED]
                    self._targets = np.r_[self._targets, strong]
                    windows += further
        return windows

    def _news(self, look: Look, layout: Layout) -> Look:
        """A small window speaks only of what it was placed on: the rest is as tiles last saw it."""
        if look.window in layout.tiles:
            return look
        met = boxes.shared_area(look.found.boxes[:, None], self._targets).any(axis=1)
        return replace(look, found=look.found[np.flatnonzero(met)])

    def _unseen(self, scan: Scan) -> list[Track]:
        """The kept objects that no tile has shown anew. A large one may need more context."""
        places, layout = _places(self.kept), scan.layout
        tiles = [tile for tile in scan.seen_tiles if not scan.looks[tile].full]
        shown = shown_whole(places + RIM * boxes.OUTWARD, np.zeros(len(places)), tiles, layout.size)
        shown &= scale_for(places, layout) >= layout.tile_scale
        return [track for track, again in zip(self.kept, shown, strict=True) if not again]

    def _merged(self, scan: Scan) -> Detections:
        """An object that is carried over counts as a look at just that object."""
        layout = scan.layout
        looks = [self._news(look, layout) for look in scan.looks.values()]
        for track in self._unseen(scan):
            extent = boxes.sides(track.box) + 2 * HALO + 16 / layout.tile_scale
            region = layout.region_about(boxes.centres(track.box), extent)
            looks.append(Look(Window(region, layout.tile_scale), track.found))
        return merge(looks, layout.size, 0) if looks else Detections()


def matched(targets: Floats, found: Floats) -> np.ndarray:
    """Whether each target has a box of about its place and size."""
    return np.asarray((boxes.iou(targets[:, None], found) >= SAME_OBJECT).any(axis=1))


def _places(tracks: Sequence[Track]) -> Floats:
    return concatenate(track.found for track in tracks).boxes


def _tiles_holding(targets: Floats, layout: Layout) -> list[Window]:
    """For each target the tile that has it furthest inside, or else all that meet it."""
    regions = boxes.as_boxes([tile.region for tile in layout.tiles])
    regions += np.where(regions == layout.whole.box, math.prod(layout.size), 0) * boxes.OUTWARD
    room = boxes.clearance(targets[:, None], regions).min(axis=2)
    held = room.max(axis=1) > HALO
    best = (layout.tiles[index] for index in room.argmax(axis=1)[held])
    tiles = dict.fromkeys([*best, *tiles_meeting(targets[~held], layout)])
    return [replace(tile, priority=1 + CHANGE) for tile in tiles]
