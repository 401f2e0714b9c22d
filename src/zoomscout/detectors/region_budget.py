"""The most regions that a flat proposer's model can classify in a given time."""

import time
from collections.abc import Callable
from statistics import median

from zoomscout.errors import ZoomscoutError

FEW, MANY = 100, 3000
MOST = 100_000
REPEATS = 3
MARGIN = 0.95  # of the budget, as times vary from image to image


def largest_count(run: Callable[[int], object], budget: float, spent: float) -> int:
    """Fit seconds = a + b * count, then confirm by measuring. `spent` goes on other work."""

    def seconds(count: int) -> float:
        times = []
        for _ in range(REPEATS):
            start = time.perf_counter()
            run(count)
            times.append(time.perf_counter() - start)
        return spent + median(times)

    run(FEW)  # the first call is slow
    few, many, allowed = seconds(FEW), seconds(MANY), MARGIN * budget
    each = max(many - few, 1e-4) / (MANY - FEW)
    fixed = few - each * FEW
    count = min(int((allowed - fixed) / each), MOST)
    while count >= 1:
        if (taken := seconds(count)) <= allowed:
            return count
        count = int(count * min(0.95, (allowed - fixed) / (taken - fixed)))
    raise ZoomscoutError(
        f"a budget of {budget * 1000:.0f} ms cannot be met: this model takes {few * 1000:.0f} ms "
        f"here with only {FEW} regions; allow more time, or train with a smaller backbone or side"
    )
