"""What a run skipped: the closing summary, and the images that a failed audit reopens."""

import math
from collections import deque
from dataclasses import dataclass

from zoomscout.auto.evidence import Estimate
from zoomscout.auto.policy import CLEAN_RUN, Verdict
from zoomscout.results import Result

MOST_UNCLEARED = 100_000


@dataclass(frozen=True)
class Summary:
    """A run so far. Recall is against what `tiles` finds and a second look confirms.

    `recall` is None if something was skipped without evidence. Else `misses` is the estimated
    number of objects in skipped areas, and `most_misses` its bound at 90% confidence.
    Both assume that the cue held in the last `unaudited` images, which no audit has cleared yet.
    `longest_unseen` is in images, and is kept only under a budget.
    """

    images: int
    objects: int
    looks: int
    share: float
    skipped: int
    cut_short: int
    revised: int
    unaudited: int
    recall: Estimate | None
    misses: float | None
    most_misses: float | None
    longest_unseen: int | None

    def __str__(self) -> str:
        text = (
            f"{_count(self.objects, 'object')} in {_count(self.images, 'image')}. "
            f"Looked closely at {self.share:.0%} of the area, in {_count(self.looks, 'look')}. "
        )
        if not self.recall:
            text += "Estimated recall: unknown."
        elif not self.skipped:
            text += "Nothing was skipped: recall 1.00, and 0 misses against full tiling."
        else:
            text += (
                f"Estimated recall {self.recall.recall:.2f} against full tiling (90% interval "
                f"{math.floor(self.recall.lower * 100) / 100:.2f} to 1): about {self.misses:.0f} "
                f"missed, at most {math.ceil(self.most_misses or 0)}."
            )
        if self.recall and self.unaudited:
            text += (
                f" This assumes no change in the last {_count(self.unaudited, 'image')} with "
                "skipped areas, which no audit has cleared yet."
            )
        if self.revised:
            text += f" Searched {_count(self.revised, 'image')} again after a failed audit."
        if self.cut_short:
            text += f" The budget cut {_count(self.cut_short, 'image')} short."
        if self.cut_short and self.longest_unseen:
            text += f" Some area went unseen for {_count(self.longest_unseen, 'image')} in a row."
        return text


@dataclass(frozen=True)
class Entry:
    """One image's part in the totals."""

    image: str | None
    objects: int
    pixels: int
    share: float
    estimate: Estimate | None
    cut_short: bool


class Account:
    def __init__(self) -> None:
        self._totals: dict[str, float] = dict.fromkeys(_terms(Entry(None, 0, 0, 0, None, False)), 0)
        self._looks = self._revised = self._catches = 0
        self._uncleared: deque[tuple[int, Entry]] = deque(maxlen=MOST_UNCLEARED)
        self.reopened: deque[Entry] = deque()

    def add(self, result: Result, verdict: Verdict, min_score: float) -> None:
        coverage = result.coverage
        objects = int((result.scores >= min_score).sum())
        pixels = result.width * result.height
        estimate = verdict.estimate if coverage.share < 1 else None
        entry = Entry(result.image, objects, pixels, coverage.share, estimate, coverage.cut_short)
        self._book(entry, 1)
        self._looks += coverage.looks
        self._revised += coverage.revised
        self._catches += verdict.catches
        while self._uncleared and (verdict.failed or self._is_cleared(self._uncleared[0][0])):
            _, earlier = self._uncleared.popleft()
            if verdict.failed:
                self._reopen(earlier)
        if estimate:
            self._uncleared.append((self._catches, entry))

    def withdraw(self, entry: Entry) -> None:
        """Take a reopened image out of the totals, as a new result replaces it."""
        self._book(entry, -1)

    def summary(self, longest_unseen: int | None) -> Summary:
        totals = self._totals
        objects = round(totals["objects"])
        recall = misses = most = None
        if not totals["unknown"]:
            misses = max(totals["misses"], 0)
            most = max(totals["most_misses"], 0)
            recall = Estimate(*(objects / (objects + n) if n else 1.0 for n in (misses, most)))
            if totals["skipped"] and not objects:
                recall = misses = most = None
        return Summary(
            images=round(totals["images"]),
            objects=objects,
            looks=self._looks,
            share=totals["seen"] / max(totals["pixels"], 1),
            skipped=round(totals["skipped"]),
            cut_short=round(totals["cut_short"]),
            revised=self._revised,
            unaudited=len(self._uncleared),
            recall=recall,
            misses=misses,
            most_misses=most,
            longest_unseen=longest_unseen,
        )

    def _is_cleared(self, catches_then: int) -> bool:
        return self._catches - catches_then >= CLEAN_RUN

    def _reopen(self, entry: Entry) -> None:
        """Its estimate no longer holds, and stays unknown unless the file is searched again."""
        doubted = Entry(entry.image, entry.objects, entry.pixels, entry.share, None, False)
        self._book(entry, -1)
        self._book(doubted, 1)
        if entry.image:
            self.reopened.append(doubted)

    def _book(self, entry: Entry, sign: int) -> None:
        for name, value in _terms(entry).items():
            self._totals[name] += sign * value


def _terms(entry: Entry) -> dict[str, float]:
    estimate = entry.estimate or Estimate(1, 1)
    return {
        "images": 1,
        "objects": entry.objects,
        "pixels": entry.pixels,
        "seen": entry.pixels * entry.share,
        "skipped": entry.share < 1,
        "cut_short": entry.cut_short,
        "unknown": (entry.share < 1 or entry.cut_short) and not entry.estimate,
        "misses": entry.objects * (1 / estimate.recall - 1),
        "most_misses": entry.objects * (1 / estimate.lower - 1),
    }


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
