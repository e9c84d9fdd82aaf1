"""Errors, warnings and the wording of their messages."""

from __future__ import annotations

import difflib
import inspect
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice


class FormulaError(ValueError):
    """A formula is malformed, or names something that does not exist."""


class DataError(ValueError):
    """The data or an argument cannot be used as given."""


class UnknownArgumentError(DataError, TypeError):
    """A keyword that the function does not have."""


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
    frame, level = inspect.currentframe(), 1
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
