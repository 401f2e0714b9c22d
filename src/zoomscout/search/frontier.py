"""AZ-Net's Algorithm 1: look at regions, and let what was seen name the next ones."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar


class Ranked(Protocol):
    @property
    def priority(self) -> float: ...


Place = TypeVar("Place", bound=Ranked)
Seen = TypeVar("Seen")
Regions = TypeVar("Regions")


@dataclass(frozen=True)
class Batch(Generic[Regions]):
    """A level of a tree as one place, so that its regions can stay in one array."""

    regions: Regions
    level: int
    priority: float = 0.0


def search(
    roots: Iterable[Place],
    look: Callable[[list[Place]], list[Seen]],
    expand: Callable[[list[Seen]], Iterable[Place]],
    stop: Callable[[list[Place]], int] = len,
) -> tuple[list[Seen], list[Place]]:
    """Return everything seen, and the places left unvisited.

    `stop` is shown the frontier, highest priority first, and says after how many places the next
    batch stops; 0 ends the search. By default a batch is the whole frontier: one level of the tree.
    """
    frontier = list(roots)
    seen: list[Seen] = []
    while frontier:
        frontier.sort(key=lambda place: -place.priority)
        count = stop(frontier)
        if not count:
            break
        results = look(frontier[:count])
        seen += results
        frontier = [*frontier[count:], *expand(results)]
    return seen, frontier
