"""Tail areas and quantiles. SciPy is imported on first use, to keep `import riskset` quick."""

from __future__ import annotations

from statistics import NormalDist
from typing import Any

import numpy as np

from ._arguments import check_number
from ._types import Floats


def chi_square_p(statistic: Any, df: Any) -> Floats:
    """The upper tail; NaN where there are no degrees of freedom."""
    from scipy.special import chdtrc

    return np.where(np.greater(df, 0), chdtrc(df, np.maximum(statistic, 0)), np.nan)


def hotelling_p(statistic: Any, df: Any, count: int) -> Floats:
    """The upper tail of a Wald statistic whose variance is a sum over `count` clusters."""
    from scipy.special import fdtrc

    with np.errstate(all="ignore"):
        spare = count - np.asarray(df, float)
        return np.asarray(fdtrc(df, spare, np.maximum(statistic, 0) * spare / count / df))


def two_sided_p(z: Any) -> Floats:
    from scipy.special import ndtr

    return np.asarray(2 * ndtr(-np.abs(z)), float)


def critical_value(level: float) -> float:
    return NormalDist().inv_cdf(0.5 + check_number("level", level, 0, 1, strict=True) / 2)
