"""Tail areas and quantiles. SciPy is imported on first use, to keep `import riskset` quick."""

from __future__ import annotations

from statistics import NormalDist
from typing import Any

import numpy as np

from ._errors import check_number
from ._types import Floats


def chi_square_p(statistic: Any, df: Any) -> Floats:
    """The upper tail; NaN where there are no degrees of freedom."""
    from scipy.special import chdtrc

    return np.where(np.greater(df, 0), chdtrc(df, np.maximum(statistic, 0)), np.nan)


def two_sided_p(z: Any) -> Floats:
    from scipy.special import ndtr

    return np.asarray(2 * ndtr(-np.abs(z)), float)


def critical_value(level: float) -> float:
    return NormalDist().inv_cdf(0.5 + check_number("level", level, 0, 1, strict=True) / 2)


def quadratic_form(vector: Floats, variance: Floats) -> tuple[float, int]:
    """`v' V^- v` and the rank of `V`, whatever the units of its columns."""
    if len(vector) == 1:
        return (float(vector[0] ** 2 / variance[0, 0]), 1) if variance[0, 0] > 0 else (0.0, 0)
    scale = np.sqrt(np.abs(np.diag(variance)))
    kept = np.flatnonzero(np.isfinite(scale) & (scale > 0))
    values, vectors = np.linalg.eigh(
        variance[np.ix_(kept, kept)] / np.outer(scale[kept], scale[kept])
    )
    positive = values > 1e-11
    rotated = (vector[kept] / scale[kept]) @ vectors[:, positive]
    return float(np.sum(rotated**2 / values[positive])), int(positive.sum())
