"""A way to stop: spend a time budget on the best windows that still fit."""

import time
from collections.abc import Iterable

BATCH_SHARE = 0.3  # of what is left, so that a wrong guess at the pace is mended in time
RESERVE = 0.005  # seconds kept for merging
MEMORY = 0.7


class Pace:
    """Input pixels a second, as lately measured on this machine."""

    def __init__(self) -> None:
        self._seconds = self._pixels = 0.0

    def record(self, pixels: float, seconds: float) -> None:
        self._pixels = MEMORY * self._pixels + pixels
        self._seconds = MEMORY * self._seconds + seconds

    def pixels_before(self, deadline: float) -> float:
        return (deadline - RESERVE - time.perf_counter()) * self._pixels / max(self._seconds, 1e-9)


def affordable(costs: Iterable[float], left: float) -> int:
    """How many of `costs`, from the first, to spend next; 0 if the first is more than is left."""
    count, spent = 0, 0.0
    for cost in costs:
        spent += cost
        if spent > (left * BATCH_SHARE if count else left):
            break
        count += 1
    return count
