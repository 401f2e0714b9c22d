"""What the search of one image gives back."""

from dataclasses import dataclass, field

from zoomscout.boxes import Floats, Size, as_boxes
from zoomscout.detections import Detections
from zoomscout.sources.bands import Rendering
from zoomscout.sources.georeference import Georeference
from zoomscout.sources.gps import CameraPosition


@dataclass(frozen=True)
class Coverage:
    """Where one search looked.

    looks: crops given to the detector, audits and confirmations included.
    regions: (N, 4), the windows that were as close as tiles.
    share: the part of the image that they cover, not counting nodata or what is out of the area.
    cut_short: the time budget ended the search early.
    revised: this replaces an earlier result for the image, after a failed audit.
    levels: for proposals, how many of the regions belong to each level of the search.
    keypoints: for KDRP's proposals, each method's (N, 2) points.
    recall: the estimate and its lower bound, if areas were skipped on evidence.
    weak: the boxes under the minimum score, for which that does not speak.
    dropped: the frames of a live stream that were passed over just before this one.
    unseen: for a frame, the most seconds that any part of the picture had gone without a look.
    """

    looks: int = 0
    regions: Floats = field(default_factory=lambda: as_boxes([]))
    share: float = 0.0
    cut_short: bool = False
    revised: bool = False
    levels: tuple[int, ...] = ()
    keypoints: dict[str, Floats] = field(default_factory=dict)
    recall: tuple[float, float] | None = None
    weak: int = 0
    dropped: int = 0
    unseen: float = 0.0


class Result(Detections):
    """The objects in one image, best first, in its pixels as displayed.

    `image` is the path, if there was one. `ms` is wall time from file to boxes. A video's `frame`
    counts from 0, and its `time` is in seconds. A raster has a `rendering`, and may have a
    `georeference`.
    """

    frame: int | None = None
    time: float | None = None
    georeference: Georeference | None = None
    rendering: Rendering | None = None

    def __init__(
        self,
        found: Detections,
        image: str | None,
        size: Size,
        coverage: Coverage,
        ms: float = 0.0,
        camera: CameraPosition | None = None,
    ):
        super().__init__(found.boxes, found.scores, found.labels)
        self.image, self.coverage, self.ms, self.camera = image, coverage, ms, camera
        self.width, self.height = size
