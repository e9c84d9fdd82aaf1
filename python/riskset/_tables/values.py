"""The kinds of value that a column or an expression can have, and R's coercions between them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from .._errors import DataError, listing
from .._types import Array, Bools, Floats, Ints
from .labels import composed, exact_number, format_number, read_numeral, sort_levels


@dataclass(frozen=True)
class Logical:
    """Zeros and ones, with NaN where missing."""

    values: Floats


@dataclass(frozen=True)
class Dates:
    #: Since 1970 in UTC, or by the clock if there is no zone.
    days: Floats
    zone: Any = None


@dataclass(frozen=True)
class Factor:
    """Codes into `levels`, with -1 where missing. Text has its levels in no particular order."""

    codes: Ints
    levels: Sequence[str]
    ordered: bool = False
    is_text: bool = False
    #: How a design codes it. Only a formula asks for anything else.
    contrasts: str = "treatment"

    @classmethod
    def of_labels(
        cls, codes: Ints, labels: Sequence[str], *, ordered: bool = False, is_text: bool = False
    ) -> Factor:
        """From the caller's labels, which may repeat. Blank ones are missing."""
        if not "".join(labels).isascii():
            labels = [composed(label) for label in labels]
        levels = list(dict.fromkeys(label for label in labels if label.strip()))
        factor = cls(codes, labels, ordered, is_text)
        return factor if len(levels) == len(labels) else factor.with_levels(levels)

    def trimmed(self) -> Factor:
        """White space around a label is no part of it."""
        labels = [level.strip() for level in self.levels]
        if labels == self.levels:
            return self
        return Factor.of_labels(self.codes, labels, ordered=self.ordered, is_text=self.is_text)

    def with_levels(self, levels: Sequence[str]) -> Factor:
        """Recode by label. A label that is not among `levels` becomes missing."""
        position = {level: k for k, level in enumerate(levels)}
        lookup = np.array([*(position.get(level, -1) for level in self.levels), -1], np.int32)
        return Factor(lookup.take(self.codes), levels, self.ordered, self.is_text, self.contrasts)

    def used_levels(self, rows: Ints | None = None) -> list[str]:
        used, codes = np.zeros(len(self.levels) + 1, bool), take(self.codes, rows)
        # With few levels, the first rows nearly always have them all.
        used[codes[:1000]] = True
        if not used[:-1].all():
            used[codes] = True
        return list(compress(self.levels, used.tolist()))

    def compact(self, rows: Ints | None) -> Factor:
        """Some rows, with only the levels that they have."""
        part = self if rows is None else replace(self, codes=self.codes[rows])
        levels = part.used_levels()
        return part if len(levels) == len(part.levels) else part.with_levels(levels)

    def look_up(self, by_level: Sequence[float] | Array) -> Floats:
        return np.append(np.asarray(by_level, float), np.nan).take(self.codes)


@dataclass(frozen=True)
class Basis:
    """Several numeric columns, such as a spline."""

    values: Floats


Value: TypeAlias = Array | Logical | Dates | Factor | Basis


def payload(value: Value) -> Array:
    if isinstance(value, np.ndarray):
        return value
    if isinstance(value, Factor):
        return value.codes
    return value.days if isinstance(value, Dates) else value.values


def length(value: Value) -> int:
    return len(payload(value))


def take_rows(value: Value, rows: Ints) -> Value:
    if isinstance(value, Factor):
        part = Factor(value.codes[rows], value.levels, value.ordered, value.is_text)
        return part.compact(None) if value.is_text else part
    if isinstance(value, Dates):
        return Dates(value.days[rows], value.zone)
    return value[rows] if isinstance(value, np.ndarray) else type(value)(value.values[rows])


def kind_of(value: Value) -> str:
    kinds = {Logical: "logical", Dates: "date", Factor: "categorical", Basis: "basis"}
    return kinds.get(type(value), "numeric")


def is_missing(value: Value) -> Bools:
    values = payload(value)
    missing: Bools = values < 0 if isinstance(value, Factor) else values != values
    return np.asarray(missing.any(axis=1)) if missing.ndim == 2 else missing


def logical(condition: Array, missing: Bools) -> Logical:
    values = condition.astype(float)
    values[np.broadcast_to(missing, values.shape)] = np.nan
    return Logical(values)


def as_number(value: Value, label: str) -> Floats:
    """The value as doubles. `label` names it in the error if it has no such meaning."""
    if isinstance(value, np.ndarray):
        return value.astype(float, copy=False)
    if isinstance(value, Logical):
        return value.values
    if isinstance(value, Factor) and value.is_text:
        numbers = [read_numeral(level) for level in value.levels]
        strays = [
            level for level, number in zip(value.levels, numbers, strict=True) if number is None
        ]
        if strays:
            raise DataError(
                f"{label} must be numeric, but holds {listing(strays, 3)}. Correct those values, "
                "or read them properly (see na_values=, decimal= and thousands= of "
                "pandas.read_csv)."
            )
        return value.look_up(np.array(numbers, float))
    if isinstance(value, Dates):
        raise DataError(f"{label} holds dates. Subtract a starting date to get days.")
    if isinstance(value, Factor):
        raise DataError(f"{label} must be numeric, but is categorical: {listing(value.levels, 4)}.")
    raise DataError(f"{label} has several columns, and can only be used as a term.")


def as_typed(*values: Value) -> Sequence[Value]:
    """Single-precision columns as the short decimals that they all stand for, if they do.

    A time or a dose typed as 0.1 must equal 0.1, though Stata stores it as 0.10000000149.
    """
    typed = list(values)
    for k, value in enumerate(values):
        if isinstance(value, np.ndarray) and value.dtype == np.float32:
            with np.errstate(all="ignore"):
                wide = value.astype(float)
                scale = 10.0 ** np.clip(5 - np.floor(np.log10(np.abs(wide))), 0, 22)
                typed[k] = decimals = np.round(wide * scale) / scale
            if not np.array_equal(decimals.astype(np.float32), value, equal_nan=True):
                return values
    return typed


def as_factor(value: Value, label: str) -> Factor:
    """R's `as.factor`: a factor stays as it is, and anything else gets its sorted values."""
    if isinstance(value, Factor):
        if not value.is_text:
            return value
        return replace(value.with_levels(sort_levels(value.used_levels())), is_text=False)
    numbers = value.days if isinstance(value, Dates) else value
    numbers = numbers if isinstance(numbers, np.ndarray) else as_number(numbers, label)
    codes, distinct = _factorize(numbers)
    if isinstance(value, Logical):
        return Factor(codes, ["TRUE" if number else "FALSE" for number in distinct])
    if isinstance(value, Dates):
        seconds = np.round(distinct * 86_400).astype("datetime64[s]")
        if value.zone is not None:
            local = pd.DatetimeIndex(seconds, tz="UTC").tz_convert(value.zone)
            seconds = local.tz_localize(None).to_numpy()
        labels = [text.removesuffix("T00:00:00") for text in seconds.astype(str).tolist()]
    else:
        labels = _number_labels(distinct)
    levels = list(dict.fromkeys(labels))
    return Factor(codes, labels) if levels == labels else Factor(codes, labels).with_levels(levels)


def _factorize(numbers: Array) -> tuple[Ints, Array]:
    """Codes into the sorted distinct values. Counting small whole numbers beats hashing them."""
    if (
        numbers.dtype.kind in "iu"
        and len(numbers)
        and 0 <= numbers.min() <= numbers.max() < len(numbers)
    ):
        is_present = np.bincount(numbers) > 0
        return (is_present.cumsum() - 1)[numbers], is_present.nonzero()[0]
    return pd.factorize(numbers, sort=True)


def _number_labels(distinct: Array) -> list[str]:
    # Whole numbers keep every digit, so long identifiers stay apart. A float32 is labelled by the
    # decimal that it stands for.
    numbers = (
        distinct.astype(str).astype(float) if distinct.dtype == np.float32 else distinct
    ).tolist()
    return [
        format_number(x) if abs(x) < 1e15 else str(int(x)) if abs(x) < 1e20 else exact_number(x)
        for x in numbers
    ]


def either(first: Bools | None, second: Bools | None) -> Bools | None:
    """The union of two masks, for which None stands for no row."""
    return second if first is None else first if second is None else first | second


def take(values: Array, rows: Ints | None) -> Array:
    return values if rows is None else values[rows]
