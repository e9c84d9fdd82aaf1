"""Operators and numeric functions, with R's rules for missing values."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from .._errors import DataError, FormulaError, listing
from .._tables.labels import sort_levels
from .._tables.values import (
    Dates,
    Factor,
    Logical,
    Value,
    as_factor,
    as_number,
    as_typed,
    is_missing,
    length,
    logical,
)
from .._types import Array, Floats
from .calls import Arguments, Undefined, function

_Binary = Callable[[Array, Array], Array]
_ARITHMETIC: dict[str, _Binary] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "%%": np.mod,
    "%/%": np.floor_divide,
}
_COMPARISONS: dict[str, _Binary] = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    ">": np.greater,
    "<=": np.less_equal,
    ">=": np.greater_equal,
}
_ELEMENTWISE_NAMES = "log2 log10 log1p exp expm1 sqrt abs floor ceiling trunc sign sin cos"
_ELEMENTWISE: dict[str, Callable[[Floats], Floats]] = {
    name: getattr(np, {"ceiling": "ceil"}.get(name, name)) for name in _ELEMENTWISE_NAMES.split()
}
_MOST_SEQUENCE = 100_000
#: What pandas makes of a zero in a SAS transport file.
_SAS_ZERO = 2.0**-260


def apply_operator(
    operator: str, left: Value, right: Value, labels: tuple[str, str], undefined: Undefined
) -> Value:
    if operator == "%in%" or (operator in _COMPARISONS and 1 in (length(left), length(right))):
        left, right = map(_without_sas_zeros, as_typed(left, right))
    if operator == "%in%":
        return _is_in(left, right, labels)
    if length(left) != length(right) and 1 not in (length(left), length(right)):
        raise FormulaError(f"{labels[0]} and {labels[1]} differ in length. Did you mean %in%?")
    if operator in _COMPARISONS:
        a, b = _comparable(left, right, labels, by_order=operator not in ("==", "!="))
        return logical(_COMPARISONS[operator](a, b), np.isnan(a) | np.isnan(b))
    if operator == "-" and isinstance(left, Dates) and isinstance(right, Dates):
        return left.days - right.days
    a, b = as_number(left, labels[0]), as_number(right, labels[1])
    if operator == ":":
        return _sequence(a, b)
    if operator in _ARITHMETIC:
        return _noted(
            undefined, _ARITHMETIC[operator](a, b), f"{labels[0]} {operator} {labels[1]}", a, b
        )
    # One side can settle the answer though the other is missing.
    settled = (a == 0) | (b == 0) if operator == "&" else (np.abs(a) > 0) | (np.abs(b) > 0)
    return logical(~settled if operator == "&" else settled, ~settled & (np.isnan(a) | np.isnan(b)))


def _without_sas_zeros(value: Value) -> Value:
    if isinstance(value, np.ndarray) and value.dtype == float:
        return np.where(value == _SAS_ZERO, 0, value)
    return value


def apply_unary(operator: str, value: Value, label: str) -> Value:
    numbers = as_number(value, label)
    if operator == "!":
        return logical(numbers == 0, np.isnan(numbers))
    return -numbers if operator == "-" else numbers


def _noted(undefined: Undefined, result: Floats, label: str, *inputs: Floats) -> Floats:
    """Note the NaNs that were made here, whose rows would drop out as if they were missing."""
    made = np.isnan(result)
    if made.any():
        for values in inputs:
            made &= ~np.isnan(values)
        undefined.append((label, made))
    return result


def _sequence(first: Floats, last: Floats) -> Floats:
    if len(first) != 1 or len(last) != 1 or not abs(last[0] - first[0]) < _MOST_SEQUENCE:
        raise FormulaError(
            f"Inside a function, a:b is a range of up to {_MOST_SEQUENCE:,} numbers. Multiply "
            "with *."
        )
    span = float(last[0] - first[0])
    return np.asarray(first[0] + np.copysign(np.arange(int(abs(span) + 1e-10) + 1.0), span))


def _comparable(
    left: Value, right: Value, labels: tuple[str, str], by_order: bool
) -> tuple[Floats, Floats]:
    """Numbers that compare as the two values do."""
    if isinstance(left, Dates) or isinstance(right, Dates):
        zone = getattr(left, "zone", None) or getattr(right, "zone", None)
        return _days(left, labels[0], zone), _days(right, labels[1], zone)
    factors = [value for value in (left, right) if isinstance(value, Factor)]
    # Text beside a number is read as a number. R would compare spellings, so that "10" < 9.
    if not factors or (
        len(factors) == 1 and factors[0].is_text and (by_order or length(factors[0]) > 1)
    ):
        return as_number(left, labels[0]), as_number(right, labels[1])
    a, b = (
        v if isinstance(v, Factor) else as_factor(v, label)
        for v, label in zip((left, right), labels, strict=True)
    )
    levels = list(dict.fromkeys([*a.levels, *b.levels]))
    if by_order and (ordered := [factor for factor in factors if factor.ordered]):
        if strangers := set(levels) - set(ordered[0].levels):
            raise DataError(
                f"{listing(strangers)} is not among the levels {listing(ordered[0].levels)}."
            )
        levels = list(ordered[0].levels)
    elif by_order:
        if not all(factor.is_text for factor in factors):
            raise DataError(
                f"{labels[0]} and {labels[1]} have no order: one is an unordered factor."
            )
        levels = sort_levels(levels)
    rank = {level: k for k, level in enumerate(levels)}
    return a.look_up([rank[level] for level in a.levels]), b.look_up(
        [rank[level] for level in b.levels]
    )


def _days(value: Value, label: str, zone: Any) -> Floats:
    """A date with no zone is read in the `zone` of the dates that it is compared with."""
    if isinstance(value, Dates):
        return value.days
    if not isinstance(value, Factor):
        return as_number(value, label)
    try:
        moments = [pd.to_datetime(level, format="ISO8601") for level in value.levels]
        seconds = [(m if m.tzinfo else m.tz_localize(zone)).timestamp() for m in moments]
    except ValueError:
        raise DataError(
            f"{label} is compared with a date, but is not one like '2020-12-31'."
        ) from None
    return value.look_up(np.array(seconds) / 86_400)


def _is_in(left: Value, right: Value, labels: tuple[str, str]) -> Logical:
    if isinstance(left, Dates):
        found = np.isin(left.days, _days(right, labels[1], left.zone))
    elif isinstance(left, Factor) or isinstance(right, Factor):
        a = left if isinstance(left, Factor) else as_factor(left, labels[0])
        b = as_factor(right, labels[1])
        found = a.with_levels(b.levels).codes >= 0
    else:
        found = np.isin(as_number(left, labels[0]), as_number(right, labels[1]))
    # As in R, a missing value is simply not in the set, unless the set has NA.
    return Logical((found | (is_missing(left) & is_missing(right).any())).astype(float))


@function("I offset cluster", "x")
def _identity(args: Arguments) -> Value:
    return args.value("x")


@function(_ELEMENTWISE_NAMES, "x")
def _elementwise(args: Arguments) -> Value:
    x = args.numbers("x")
    return _noted(args.undefined, _ELEMENTWISE[args.call.function](x), args.label, x)


@function("log", "x base")
def _log(args: Arguments) -> Value:
    x = args.numbers("x")
    if "base" not in args:
        return _noted(args.undefined, np.log(x), args.label, x)
    base = args.numbers("base")
    args.check_lengths(x, base)
    exact = {2.0: np.log2, 10.0: np.log10}.get(float(base[0])) if len(base) == 1 else None
    return _noted(
        args.undefined, exact(x) if exact else np.log(x) / np.log(base), args.label, x, base
    )


@function("round", "x digits")
def _round(args: Arguments) -> Value:
    x, scale = args.numbers("x"), 10.0 ** args.count("digits", 0, -15, 15)
    # Whichever neighbour is nearer as a double, so 0.15 goes down; an exact tie goes to the even.
    steps = np.floor(x * scale)
    down, up = steps / scale, np.ceil(x * scale) / scale
    return np.where((x - down < up - x) | ((x - down == up - x) & (steps % 2 == 0)), down, up)


@function("pmin pmax", "... na.rm")
def _parallel_extreme(args: Arguments) -> Value:
    values = [as_number(value, label) for label, value in args.rest_values()]
    args.check_lengths(*values)
    choices = (np.fmin, np.fmax) if args.flag("na.rm", False) else (np.minimum, np.maximum)
    return reduce(choices[args.call.function == "pmax"], values)


def _complete(args: Arguments) -> Floats:
    x = args.numbers("x")
    present = x[~np.isnan(x)]
    if len(present) < len(x) and not args.flag("na.rm", False):
        raise args.error("some values are missing, so the result is too. Add na.rm = TRUE")
    if len(present) < 1 + (args.call.function in ("sd", "var")):
        raise args.error("there are too few values")
    return present


@function("mean median sd var min max", "x ... na.rm")
def _summary(args: Arguments) -> Value:
    if args.rest:
        raise args.error("only one column and na.rm = TRUE are allowed; see pmin() and pmax()")
    name = {"sd": "std"}.get(args.call.function, args.call.function)
    options = {"ddof": 1} if name in ("std", "var") else {}
    return np.array(
        [float(args.learn(lambda: float(getattr(np, name)(_complete(args), **options))))]
    )


def _quantiles(x: Floats, probs: Floats) -> Floats:
    """Interpolated quantiles, rounded as R's are, since they decide which level a row is in."""
    rank, x = 1 + (len(x) - 1) * probs, np.sort(x)
    low, high, share = x[np.floor(rank).astype(int) - 1], x[np.ceil(rank).astype(int) - 1], rank % 1
    return np.asarray(np.where(low == high, low, (1 - share) * low + share * high))


@function("quantile", "x probs na.rm names")
def _quantile(args: Arguments) -> Value:
    probs = args.numbers("probs") if "probs" in args else np.linspace(0, 1, 5)
    if not ((probs >= 0) & (probs <= 1)).all():
        raise args.error("probs must be between 0 and 1")
    return np.array(args.learn(lambda: _quantiles(_complete(args), probs).tolist()), float)


@function("seq", "from to by")
def _seq(args: Arguments) -> Value:
    first, last, by = args.number("from"), args.number("to"), args.number("by", 1)
    if by == 0 or (last - first) / by < 0:
        raise args.error("by does not lead from the first number to the last")
    values = first + by * _sequence(np.zeros(1), np.array([(last - first) / by]))
    return values.clip(min(first, last), max(first, last))


def _as_text(values: list[Value], label: str) -> tuple[list[Array], list[str]]:
    """The values as codes into one list of labels."""
    factors = [as_factor(value, label) for value in values]
    levels = list(dict.fromkeys(level for factor in factors for level in factor.levels))
    return [factor.with_levels(levels).codes for factor in factors], levels


@function("c", "...")
def _concatenate(args: Arguments) -> Value:
    values = [value for _, value in args.rest_values()]
    if any(isinstance(value, Factor) for value in values):
        codes, levels = _as_text(values, args.label)
        return Factor(np.concatenate(codes), levels, is_text=True)
    numbers = np.concatenate([as_number(value, args.label) for value in values])
    return Logical(numbers) if all(isinstance(value, Logical) for value in values) else numbers


@function("ifelse", "test yes no")
def _ifelse(args: Arguments) -> Value:
    test, branches, undefined = args.numbers("test"), list[Value](), args.undefined
    for name, is_taken in (("yes", np.abs(test) > 0), ("no", test == 0)):
        known = len(undefined)
        branches.append(args.value(name))
        args.check_lengths(test, *branches)
        undefined[known:] = [(x, rows & is_taken) for x, rows in undefined[known:]]
    if any(isinstance(branch, Factor) for branch in branches):
        (yes, no), levels = _as_text(branches, args.label)
        return Factor(
            np.where(np.isnan(test), -1, np.where(test != 0, yes, no)), levels, is_text=True
        )
    yes, no = (as_number(branch, args.label) for branch in branches)
    numbers = np.where(np.isnan(test), np.nan, np.where(test != 0, yes, no))
    return Logical(numbers) if all(isinstance(branch, Logical) for branch in branches) else numbers


@function("is.na", "x")
def _is_na(args: Arguments) -> Value:
    return Logical(is_missing(args.value("x")).astype(float))


@function("as.numeric as.double as.integer", "x")
def _as_numeric(args: Arguments) -> Value:
    x = args.value("x")
    if isinstance(x, Factor) and not x.is_text:
        return x.look_up(np.arange(1, len(x.levels) + 1))
    numbers = x.days if isinstance(x, Dates) else args.numbers("x")
    return np.trunc(numbers) if args.call.function == "as.integer" else numbers
