"""What is known of the cue's recall on this job, and the rule for skipping."""

import json
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import astuple, dataclass
from typing import Self

import numpy as np
from scipy.special import bdtrc, betaincinv

from zoomscout import boxes
from zoomscout.auto.appearance import Appearance, speaks_for

CONFIDENCE = 0.9
MARGIN = 0.05  # how far below the wanted recall the lower bound, or any one class, may lie
KEPT = 600  # the newest trials
SURPRISE, RECENT = 0.01, 30
CLEAN_RUN = 3  # catches in a row that make an audit clean
FORMAT = 2
HINTS = "hints"


@dataclass(frozen=True)
class Trial:
    """One confirmed object. `reach` is the first of the cue's reaches that led to it, if any.

    `cue` is "hints", "video", or a scout's digest.
    """

    label: str
    box: tuple[float, ...]
    reach: int | None
    appearance: Appearance
    cue: str = HINTS

    def caught(self, reach: int) -> bool:
        return self.reach is not None and self.reach <= reach

    def overlaps(self, other: "Trial") -> bool:
        """The same outcome for a box on top of another: no independent trial."""
        same = (self.label, self.reach) == (other.label, other.reach)
        return same and bool(boxes.iou(np.array(self.box), np.array(other.box)) > 0.1)

    def repeats(self, other: "Trial") -> bool:
        """The same outcome for what is probably the same object in another frame."""
        if (self.label, self.reach) != (other.label, other.reach):
            return False
        small, large = sorted(math.dist(box[:2], box[2:]) for box in (self.box, other.box))
        return large <= 1.5 * small and math.dist(self.box, other.box) <= 2 * large


@dataclass(frozen=True)
class Estimate:
    """A recall, and the bound that the true one exceeds with 90% confidence."""

    recall: float
    lower: float

    @classmethod
    def from_counts(cls, caught: int, total: int) -> Self:
        """Jeffreys's estimate, which no finite run makes 1, and Clopper and Pearson's bound."""
        if not caught:
            return cls(0.0, 0.0)
        lower = betaincinv(caught, total - caught + 1, 1 - CONFIDENCE)
        return cls((caught + 0.5) / (total + 1), float(lower))

    def __str__(self) -> str:
        return f"{self.recall:.2f} (90% interval {math.floor(self.lower * 100) / 100:.2f} to 1)"

    def suffices(self, recall: float) -> bool:
        return self.lower >= recall - MARGIN


def chance_of(misses: int, trials: int, recall: float) -> float:
    """That there are so many misses or more."""
    return float(bdtrc(misses - 1, trials, 1 - recall)) if misses else 1.0


@dataclass(frozen=True)
class Evidence:
    """Trials, oldest first. It holds for one detector, set of classes and minimum score."""

    trials: tuple[Trial, ...] = ()

    def __len__(self) -> int:
        return len(self.trials)

    def merge(self, other: "Evidence") -> "Evidence":
        """Both, with the trials that they share counted once."""
        return Evidence(tuple(dict.fromkeys(self.trials + other.trials))[-KEPT:])

    def like(self, appearance: Appearance, cue: str = HINTS) -> "Evidence":
        own = (each for each in self.trials if each.cue == cue)
        return Evidence(tuple(each for each in own if speaks_for(each.appearance, appearance)))

    def without(self, trials: Iterable[Trial]) -> "Evidence":
        dropped = set(trials)
        return Evidence(tuple(each for each in self.trials if each not in dropped))

    def is_clean(self, reach: int) -> bool:
        return all(trial.caught(reach) for trial in self.trials[-CLEAN_RUN:])

    def settled(self) -> "Evidence":
        """For trials that have no order in time, so that none counts as a fresh miss."""
        last = [each for each in self.trials if each.caught(0)][-CLEAN_RUN:]
        return Evidence((*self.without(last).trials, *last))

    def estimate(self, reach: int) -> Estimate:
        return Estimate.from_counts(sum(each.caught(reach) for each in self.trials), len(self))

    def supports(self, reach: int, recall: float) -> bool:
        """The rule for skipping."""
        caught = sum(each.caught(reach) for each in self.trials)
        return (
            caught >= recall * len(self)
            and self.estimate(reach).suffices(recall)
            and not self.refutes(reach, recall)
        )

    def refutes(self, reach: int, recall: float) -> bool:
        """Whether any class falls short by more than the margin."""
        totals = Counter(each.label for each in self.trials)
        caught = Counter(each.label for each in self.trials if each.caught(reach))
        return any(caught[label] / total < recall - MARGIN for label, total in totals.items())

    def outdated(self, reach: int, recall: float, shortest: int = 1) -> tuple[Trial, ...]:
        """The trials before a recent run with more misses than `recall` can explain."""
        misses = 0
        for count, trial in enumerate(reversed(self.trials[-RECENT:]), 1):
            misses += not trial.caught(reach)
            if misses > 1 and count >= shortest and chance_of(misses, count, recall) < SURPRISE:
                return self.trials[:-count]
        return ()

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, "trials": [astuple(each) for each in self.trials]})

    @classmethod
    def from_json(cls, text: str) -> Self:
        stored = json.loads(text)
        if stored["format"] > FORMAT:
            raise ValueError(f"evidence of format {stored['format']} needs a newer zoomscout")
        return cls(
            tuple(
                Trial(label, tuple(box), reach, tuple(appearance), *cue)
                for label, box, reach, appearance, *cue in stored["trials"]
            )
        )
