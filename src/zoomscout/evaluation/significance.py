"""Differences between two runs, paired by image. The t-tests' null hypothesis is equality."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import stats

from zoomscout.boxes import Floats
from zoomscout.evaluation.accuracy import accuracy_of

RESAMPLES = 2000


@dataclass(frozen=True)
class Difference:
    """The mean of the differences, and its two-sided 95% interval."""

    mean: float
    low: float
    high: float
    p: float


def pooled_interval(first: Floats, second: Floats) -> tuple[float, float]:
    """The 95% bootstrap interval of the difference in accuracy, from each image's TP, FP, FN."""
    random = np.random.default_rng(0)
    draws = (random.integers(len(first), size=len(first)) for _ in range(RESAMPLES))
    gaps = [accuracy_of(first[rows].sum(0)) - accuracy_of(second[rows].sum(0)) for rows in draws]
    low, high = np.percentile(gaps, [2.5, 97.5])
    return float(low), float(high)


def paired(
    first: Floats, second: Floats, alternative: Literal["two-sided", "less"] = "two-sided"
) -> Difference | None:
    """`first` less `second`; None for a single pair."""
    differences = np.subtract(first, second)
    if len(differences) < 2:
        return None
    mean = float(differences.mean())
    if np.ptp(differences) == 0:  # the statistic would be 0/0 or infinite
        return Difference(
            mean, mean, mean, float(mean >= 0 if alternative == "less" else mean == 0)
        )
    low, high = stats.ttest_1samp(differences, 0).confidence_interval()
    p = stats.ttest_1samp(differences, 0, alternative=alternative).pvalue
    return Difference(mean, float(low), float(high), float(p))
