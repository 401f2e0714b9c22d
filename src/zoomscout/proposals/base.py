"""What every proposer gives."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from zoomscout.boxes import Floats, Pixels, Size


@dataclass(frozen=True)
class Proposals:
    """`boxes` (N, 4) and `scores` (N,), best first, so that a prefix is a smaller run.

    `levels` hold the anchors, the regions that a network was asked about, by level of the search.
    """

    boxes: Floats
    scores: Floats
    levels: tuple[Floats, ...] = ()

    @property
    def anchors(self) -> int:
        return sum(map(len, self.levels))

    def resized(self, old: tuple[float, float], new: Size) -> "Proposals":
        stretch = np.tile(np.divide(new, old), 2)
        levels = tuple(level * stretch for level in self.levels)
        return Proposals(self.boxes * stretch, self.scores, levels)


# From an RGB image and the most boxes wanted, or None for the proposer's usual number.
Proposer = Callable[[Pixels, int | None], Proposals]
