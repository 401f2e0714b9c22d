"""What a run skipped, in all: the closing summary."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from zoomscout.auto.evidence import Estimate
from zoomscout.results import Result
from zoomscout.writers.records import Record, from_record


@dataclass(frozen=True)
class Summary:
    """A run so far. Recall is against what `tiles` finds and a second look confirms.

    `recall` is None if something was skipped without evidence. Else `misses` is the estimated
    number of objects in skipped areas, and `most_misses` its bound at 90% confidence.
    Both assume that the cue held in the last `unaudited` images, which no audit has cleared yet.
    `longest_unseen` is in images, and is kept only under a budget. `frames` are those of the
    `images` that came from video, where no area went more than `longest_wait` seconds unseen.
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
    frames: int
    dropped: int
    longest_wait: float

    def __str__(self) -> str:
        noun = "frame" if self.frames == self.images else "image"
        text = (
            f"{_count(self.objects, 'object')} in {_count(self.images, noun)}. "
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
            text += f" The budget cut {_count(self.cut_short, noun)} short."
        if self.cut_short and self.longest_unseen:
            text += f" Some area went unseen for {_count(self.longest_unseen, 'image')} in a row."
        if self.longest_wait:
            text += f" No part of a video's picture went unseen for over {self.longest_wait:.1f} s."
        if self.dropped:
            text += f" Dropped {_count(self.dropped, 'frame')} to keep up."
        return text


@dataclass(frozen=True)
class Entry:
    """One image's part in the totals."""

    objects: int
    pixels: int
    share: float
    estimate: Estimate | None
    cut_short: bool
    is_frame: bool

    @classmethod
    def of(cls, result: Result) -> Self:
        coverage = result.coverage
        return cls(
            len(result) - coverage.weak,
            result.width * result.height,
            coverage.share,
            Estimate(*coverage.recall) if coverage.recall else None,
            coverage.cut_short,
            result.time is not None,
        )


class Account:
    def __init__(self) -> None:
        self._totals: dict[str, float] = defaultdict(float)
        self._looks = self._revised = self._dropped = 0
        self._longest_wait = 0.0
        self._in_video: Estimate | None = None  # the latest, whose trials are of all frames so far

    def add(self, result: Result) -> None:
        coverage = result.coverage
        self.book(Entry.of(result), 1)
        self._looks += coverage.looks
        self._revised += coverage.revised
        self._dropped += coverage.dropped
        self._longest_wait = max(self._longest_wait, coverage.unseen)
        if result.time is not None and coverage.recall:
            self._in_video = Estimate(*coverage.recall)

    def book(self, entry: Entry, sign: int) -> None:
        """-1 takes it out of the totals again."""
        for name, value in _terms(entry).items():
            self._totals[name] += sign * value

    def summary(self, unaudited: int = 0, longest_unseen: int | None = None) -> Summary:
        totals = self._totals
        objects = round(totals["objects"])
        recall = misses = most = None
        if not totals["unknown"] and (self._in_video or not totals["in_video"]):
            video = _missed(totals["in_video"], self._in_video)
            misses = max(totals["misses"] + video[0], 0)
            most = max(totals["most_misses"] + video[1], 0)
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
            unaudited=unaudited,
            recall=recall,
            misses=misses,
            most_misses=most,
            longest_unseen=longest_unseen,
            frames=round(totals["frames"]),
            dropped=self._dropped,
            longest_wait=self._longest_wait,
        )


def summary_of(records: Iterable[Record]) -> Summary:
    """Of a results file's latest records, which do not say what the audit has cleared."""
    account = Account()
    for record in records:
        account.add(from_record(record))
    return account.summary()


def _terms(entry: Entry) -> dict[str, float]:
    partial = entry.share < 1 or entry.cut_short
    misses, most = _missed(0 if entry.is_frame else entry.objects, entry.estimate)
    return {
        "images": 1,
        "frames": entry.is_frame,
        "objects": entry.objects,
        "pixels": entry.pixels,
        "seen": entry.pixels * entry.share,
        "skipped": entry.share < 1,
        "cut_short": entry.cut_short,
        "unknown": partial and not (entry.estimate or entry.is_frame),
        "in_video": entry.objects * (partial and entry.is_frame),
        "misses": misses,
        "most_misses": most,
    }


def _missed(objects: float, estimate: Estimate | None) -> tuple[float, float]:
    """Beside so many found: the expected number, and the most."""
    estimate = estimate or Estimate(1, 1)
    return objects * (1 / estimate.recall - 1), objects * (1 / estimate.lower - 1)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
