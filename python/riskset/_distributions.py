"""Tail areas and quantiles. SciPy is imported on first use, to keep `import riskset` quick."""

from __future__ import annotations

from functools import cache
from importlib import import_module
from statistics import NormalDist
from typing import Any

import numpy as np

from ._errors import check_number
from ._types import Floats

_NORMAL = NormalDist()


@cache
def _special() -> Any:
    return import_module("scipy.special")


def chi_square_p(statistic: Any, df: Any) -> Floats:
    """The upper tail; NaN where there are no degrees of freedom."""
    return np.where(np.greater(df, 0), _special().chdtrc(df, np.maximum(statistic, 0)), np.nan)


def two_sided_p(z: Any) -> Floats:
    return np.asarray(2 * _special().ndtr(-np.abs(z)), float)


def critical_value(level: float) -> float:
    return _NORMAL.inv_cdf(0.5 + check_number("level", level, 0, 1, strict=True) / 2)
