"""What every proposer gives."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from zoomscout.boxes import Floats, Pixels, Size


@dataclass(frozen=True)
class Proposals:
    """`boxes` (N, 4) and `scores` (N,), in an order such that a prefix is a smaller run.

    `levels` hold the anchors, the regions that a network was asked about, by level of the search.
    `keypoints` are KDRP's, (N, 2) for each method.
    """

    boxes: Floats
    scores: Floats
    levels: tuple[Floats, ...] = ()
    keypoints: dict[str, Floats] = field(default_factory=dict)

    @property
    def anchors(self) -> int:
        return sum(map(len, self.levels))

    def resized(self, old: tuple[float, float], new: Size) -> "Proposals":
        stretch = np.tile(np.divide(new, old), 2)
        levels = tuple(level * stretch for level in self.levels)
        points = {name: each * stretch[:2] for name, each in self.keypoints.items()}
        # Rounding must not carry an edge past the image's.
        return Proposals(np.minimum(self.boxes * stretch, new * 2), self.scores, levels, points)


# From an RGB image and the most boxes wanted, or None for the proposer's usual number.
Proposer = Callable[[Pixels, int | None], Proposals]
