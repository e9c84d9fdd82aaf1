"""Checks on plain arguments."""

from __future__ import annotations

import math
import numbers
from collections.abc import Collection

import numpy as np

from ._errors import DataError, listing, shorten


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise DataError(f"{name} must be one of {listing(choices)}, not {shorten(repr(value))}.")


def check_number(
    name: str,
    value: object,
    low: float = -math.inf,
    high: float = math.inf,
    *,
    strict: bool = False,
) -> float:
    """Return a finite number between the bounds, which are excluded if `strict`."""
    if isinstance(value, numbers.Real) and value < 1e308 and not value < -1e308:
        number = float(value)
        if (low < number < high) if strict else (low <= number <= high):
            return number
    above = f" {'above' if strict else 'of at least'} {low:g}" if low > -math.inf else ""
    below = f" and {'below' if strict else 'at most'} {high:g}" if high < math.inf else ""
    raise DataError(f"{name} must be a finite number{above}{below}, not {shorten(repr(value))}.")


def check_flag(name: str, value: object, *, optional: bool = False) -> None:
    if not ((optional and value is None) or isinstance(value, (bool, np.bool_))):
        raise DataError(f"{name} must be True or False, not {shorten(repr(value))}.")


def check_count(name: str, value: object, low: int = 1, high: int = 1_000_000) -> int:
    if isinstance(value, numbers.Integral) and low <= int(value) <= high:
        return int(value)
    raise DataError(
        f"{name} must be a whole number from {low} to {high:,}, not {shorten(repr(value))}."
    )
