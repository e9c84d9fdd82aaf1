"""Errors, warnings and the checks on plain arguments."""

from __future__ import annotations

import difflib
import math
import numbers
import sys
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice
from types import FrameType

import numpy as np


class FormulaError(ValueError):
    """A formula is malformed, or names something that does not exist."""


class DataError(ValueError):
    """The data or an argument cannot be used as given."""


class UnusableColumnError(DataError):
    """Raised by the engine, with the position of a column that is not finite."""


class RisksetWarning(UserWarning):
    """The base of every warning from riskset."""


class DataWarning(RisksetWarning):
    """The data may not mean what was intended, or some rows were left out."""


class AliasWarning(RisksetWarning):
    """A column is a combination of earlier ones, so it has no coefficient."""


class ConvergenceWarning(RisksetWarning):
    """A fit or a path did not reach a finite optimum."""


class InferenceWarning(RisksetWarning):
    """A test or a choice is less trustworthy than it looks."""


for _public in (FormulaError, DataError, RisksetWarning, *RisksetWarning.__subclasses__()):
    _public.__module__ = "riskset"


_COLLECTED: ContextVar[list[RisksetWarning] | None] = ContextVar("collected", default=None)


@contextmanager
def collecting_warnings() -> Iterator[list[RisksetWarning]]:
    """Gather this thread's warnings in a list. `catch_warnings` is not safe across threads."""
    collected: list[RisksetWarning] = []
    token = _COLLECTED.set(collected)
    try:
        yield collected
    finally:
        _COLLECTED.reset(token)


def warn(message: str, category: type[RisksetWarning]) -> None:
    """Warn at the first line outside this package."""
    if (collected := _COLLECTED.get()) is not None:
        collected.append(category(message))
        return
    frame: FrameType | None = sys._getframe()
    level = 1
    inside = ("riskset", "functools", "contextlib")
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in inside:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


@contextmanager
def blaming(what: str) -> Iterator[None]:
    """Report any failure on the content of a file as damage to `what`."""
    try:
        yield
    except (DataError, FormulaError):
        raise
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        ArithmeticError,
        RecursionError,
    ) as error:
        raise DataError(f"{what} is damaged: {error!s:.200}.") from None


def shorten(text: str, width: int = 80) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def listing(items: Collection[object], most: int = 8) -> str:
    """Quote the first few items."""
    shown = ", ".join(shorten(repr(item)) for item in islice(items, most))
    return shown + (f" and {len(items) - most:,} more" if len(items) > most else "")


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or nothing."""
    by_folded = {option.casefold().strip(): option for option in islice(known, 20_000)}
    nearest = difflib.get_close_matches(name.casefold()[:200], by_folded, n=1)
    return f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""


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
    if isinstance(value, (float, numbers.Real)) and value < 1e308 and not value < -1e308:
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
    if isinstance(value, (int, numbers.Integral)) and low <= int(value) <= high:
        return int(value)
    raise DataError(
        f"{name} must be a whole number from {low} to {high:,}, not {shorten(repr(value))}."
    )
