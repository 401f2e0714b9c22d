"""Notice when a search's finds grow fewer or smaller: an audit alone is slow to."""

import numpy as np

from zoomscout import boxes
from zoomscout.detections import Detections

FEWER, SMALLER = 0.3, 0.7  # shares of the usual count and size below which alarm builds up
SIZE_ALARM = 2.5
WEIGHED = 5  # finds an image: more of them are not independent
LEARNING = 0.3


class Drift:
    """Two cumulative sums, against what images searched whole have held."""

    def __init__(self, count: float | None = None, log_size: float | None = None):
        self._count, self._log_size = count, log_size
        self._shortfall = self._shrinkage = 0.0

    def learn(self, found: Detections) -> None:
        """From an image searched whole."""
        self._count = _blend(self._count, len(found))
        if len(found):
            self._log_size = _blend(self._log_size, log_size_of(found))
        self._shortfall = self._shrinkage = 0.0

    def alarmed_by(self, found: Detections) -> bool:
        """After an image that was partly skipped."""
        if self._count is None:  # evidence brought from another run
            self.learn(found)
            return False
        self._shortfall = max(0, self._shortfall + FEWER * self._count - len(found))
        if len(found) and self._log_size is not None:
            step = self._log_size + np.log(SMALLER) - log_size_of(found)
            self._shrinkage = max(0, self._shrinkage + step * min(len(found), WEIGHED))
        return self._shortfall > max(3, self._count / 2) or self._shrinkage > SIZE_ALARM


def _blend(old: float | None, new: float) -> float:
    return new if old is None else old + LEARNING * (new - old)


def log_size_of(found: Detections) -> float:
    return float(np.log(boxes.area(found.boxes)).mean() / 2)
