"""A run's time limit."""

import math
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

Item = TypeVar("Item")


@dataclass(frozen=True)
class Clock:
    """`start` is on the monotonic clock, and set back by what earlier runs used."""

    start: float
    limit: float = math.inf

    @property
    def used(self) -> float:
        return time.monotonic() - self.start

    def left(self, share: float) -> float:
        """Seconds until that share of the limit is used."""
        return share * self.limit - self.used


def until(items: Iterable[Item], seconds: float) -> Iterator[Item]:
    """The first item, and the rest while there is time."""
    deadline = time.monotonic() + seconds
    for item in items:
        yield item
        if time.monotonic() > deadline:
            return
