"""Student's t-tests, paired by image, with equality as the null hypothesis."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import stats

from zoomscout.boxes import Floats


@dataclass(frozen=True)
class Difference:
    """The mean of the differences, and its two-sided 95% interval."""

    mean: float
    low: float
    high: float
    p: float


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
