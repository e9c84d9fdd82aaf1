"""Functions that make factors."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise, product

import numpy as np
import pandas as pd

from .._errors import DataError, listing, shorten
from .._tables.values import Factor, Value, as_factor, as_number, as_typed, length
from .._types import Floats
from .calls import Arguments, function
from .syntax import deparse

#: The functions whose levels are the labels of their arguments.
LEVEL_KEEPING = {
    "factor",
    "as.factor",
    "ordered",
    "as.ordered",
    "relevel",
    "interaction",
    "strata",
    "C",
}
_MOST_COMBINATIONS = 100_000
_CONTRASTS = {"treatment": "treatment", "poly": "polynomial", "sum": "sum", "helmert": "helmert"}


def conform(
    factor: Factor, levels: Sequence[str], label: str, seen: Sequence[str] | None = None
) -> Factor:
    """Recode new rows to the training levels, refusing one that the model has not seen."""
    known = levels if seen is None else seen
    if strangers := sorted(set(factor.used_levels()) - set(known)):
        raise DataError(
            f"{shorten(label)} has the level {listing(strangers)}, which the model has not seen. "
            f"The known levels are {listing(known, 12)}."
        )
    return factor if factor.levels == levels else factor.with_levels(levels)


def _labels(args: Arguments, name: str) -> list[str]:
    given = as_factor(args.value(name), args.label)
    return [given.levels[code] for code in given.codes.tolist() if code >= 0]


def _relabel(args: Arguments, factor: Factor) -> Factor:
    if "labels" not in args:
        return factor
    labels = _labels(args, "labels")
    if len(labels) == 1 and len(factor.levels) > 1:
        labels = [f"{labels[0]}{k + 1}" for k in range(len(factor.levels))]
    if len(labels) != len(factor.levels):
        raise args.error(f"there are {len(labels)} labels for {len(factor.levels)} levels")
    return replace(factor, levels=labels).with_levels(list(dict.fromkeys(labels)))


@function("factor ordered as.factor as.ordered", "x levels labels ordered")
def _factor(args: Arguments) -> Value:
    factor, name = as_factor(args.value("x"), args.label), args.call.function
    if "levels" in args:
        levels = _labels(args, "levels")
        if len(set(levels)) < len(levels):
            raise args.error("a level is repeated")
        factor = factor.with_levels(levels)
    else:
        levels = args.learn(
            lambda: list(factor.levels) if name == "as.factor" else factor.used_levels()
        )
        factor = conform(factor, levels, args.label)
    if "ordered" in args or name.endswith("ordered"):
        factor = _with_order(factor, args.flag("ordered", True))
    return _relabel(args, factor)


def _with_order(factor: Factor, ordered: bool) -> Factor:
    """Only an order that the formula asks for brings polynomial contrasts."""
    return replace(factor, ordered=ordered, contrasts="polynomial" if ordered else "treatment")


@function("C", "object contr")
def _with_contrasts(args: Arguments) -> Value:
    factor = args.value("object")
    if not isinstance(factor, Factor):
        raise args.error("the object must be text or a factor; wrap numbers in factor()")
    name = deparse(args.nodes["contr"]) if "contr" in args else "poly" * factor.ordered
    if (name := name.strip('"').removeprefix("contr.") or "treatment") not in _CONTRASTS:
        raise args.error(f"contr must be one of {', '.join(f'contr.{key}' for key in _CONTRASTS)}")
    return replace(factor, contrasts=_CONTRASTS[name])


@function("as.character", "x")
def _as_character(args: Arguments) -> Value:
    return replace(
        as_factor(args.value("x"), args.label), ordered=False, is_text=True, contrasts="treatment"
    )


@function("relevel", "x ref")
def _relevel(args: Arguments) -> Value:
    x = args.value("x")
    if not isinstance(x, Factor) or x.contrasts == "polynomial":
        raise args.error("x must be text or an unordered factor; wrap numbers in factor()")
    factor = replace(as_factor(x, args.label), ordered=False)

    def reordered() -> list[str]:
        levels = list(factor.levels)
        if not isinstance(args.value("ref"), Factor):
            reference = levels[args.count("ref", None, 1, len(levels)) - 1]
        elif (reference := args.text("ref", "")) not in levels:
            raise args.error(f"{reference!r} is not among the levels {listing(levels)}")
        return [reference, *(level for level in levels if level != reference)]

    return conform(factor, args.learn(reordered), args.label)


def cross_factors(factors: Sequence[Factor], separator: str = ", ") -> Factor:
    """The combinations that occur, with the first factor varying slowest."""
    crossed = factors[0]
    for factor in factors[1:]:
        width = max(len(factor.levels), 1)
        pairs = np.where(
            (crossed.codes < 0) | (factor.codes < 0),
            np.nan,
            crossed.codes * float(width) + factor.codes,
        )
        codes, present = pd.factorize(pairs, sort=True)
        positions = (divmod(pair, width) for pair in present.astype(np.int64).tolist())
        levels = [crossed.levels[a] + separator + factor.levels[b] for a, b in positions]
        crossed = Factor(codes, levels)
    if len(factors) > 1 and len(set(crossed.levels)) < len(crossed.levels):
        raise DataError(f"Two combinations of levels read the same when joined by {separator!r}.")
    return crossed


@function("strata", "... shortlabel na.group sep")
def _strata(args: Arguments) -> Value:
    parts = args.rest_values()
    if len({length(value) for _, value in parts}) > 1:
        raise args.error("the arguments differ in length")
    unnamed_factors = all(isinstance(v, Factor) for _, v in parts) and not any(
        k for k, _ in args.rest
    )
    is_short = args.flag("shortlabel", unnamed_factors)
    factors = []
    for label, value in parts:
        factor = as_factor(value, label)
        if isinstance(value, Factor) and not value.is_text:
            factor = factor.compact(None)
        codes, levels = factor.codes, factor.levels
        if args.flag("na.group", False) and (codes < 0).any():
            codes, levels = np.where(codes < 0, len(levels), codes), [*levels, "NA"]
        factors.append(Factor(codes, levels if is_short else [f"{label}={x}" for x in levels]))
    return cross_factors(factors, args.text("sep", ", "))


@function("interaction", "... drop sep")
def _interaction(args: Arguments) -> Value:
    factors = [as_factor(value, label) for label, value in args.rest_values()][::-1]
    if len({length(factor) for factor in factors}) > 1:
        raise args.error("the arguments differ in length")
    sizes = [len(factor.levels) for factor in factors]
    if math.prod(sizes) > _MOST_COMBINATIONS:
        raise args.error(f"there are more than {_MOST_COMBINATIONS:,} combinations")
    codes = np.zeros(length(factors[0]), np.int64)
    for factor, size in zip(factors, sizes, strict=True):
        codes = np.where((codes < 0) | (factor.codes < 0), -1, codes * size + factor.codes)
    separator = args.text("sep", ".")
    labels = [separator.join(parts[::-1]) for parts in product(*(f.levels for f in factors))]
    if len(set(labels)) < len(labels):
        raise args.error(f"two combinations read the same when joined by {separator!r}; set sep")
    crossed = Factor(codes, labels)
    levels = args.learn(lambda: crossed.used_levels() if args.flag("drop", False) else labels)
    return conform(crossed, levels, args.label)


@function("cut", "x breaks labels include.lowest right dig.lab ordered_result")
def _cut(args: Arguments) -> Value:
    x = as_number(as_typed(args.value("x"))[0], deparse(args.nodes["x"]))
    breaks = np.array(args.learn(lambda: _breaks(args, x)), float)
    if not (np.diff(breaks) > 0).all():
        raise args.error("the breaks must all differ")
    right, closed = args.flag("right", True), args.flag("include.lowest", False)
    codes = np.searchsorted(breaks, x, side="left" if right else "right") - 1
    if closed:
        codes[x == breaks[0 if right else -1]] = 0 if right else len(breaks) - 2
    codes[codes == len(breaks) - 1] = -1
    factor = Factor(codes, _interval_labels(breaks, args.count("dig.lab", 3, 1, 17), right, closed))
    if "labels" in args and deparse(args.nodes["labels"]) in ("FALSE", "F"):
        return factor.look_up(np.arange(1, len(breaks)))
    return _relabel(args, _with_order(factor, args.flag("ordered_result", False)))


def _breaks(args: Arguments, x: Floats) -> list[float] | list[str]:
    if len(given := np.sort(args.numbers("breaks"))) > 1:
        # As text, since JSON has no infinity.
        return [repr(value) for value in given.tolist()]
    count, present = args.count("breaks", None, 2, 10_000), x[np.isfinite(x)]
    if len(present) == 0 or np.ptp(present) == 0:
        raise args.error("x does not vary")
    breaks = np.linspace(present.min(), present.max(), count + 1)
    breaks[[0, -1]] += np.array([-1, 1]) * np.ptp(present) / 1000
    return [float(value) for value in breaks]


def _interval_labels(breaks: Floats, fewest_digits: int, right: bool, closed: bool) -> list[str]:
    for digits in range(fewest_digits, 18):
        ends = [f"{value + 0.0:.{digits}g}".replace("inf", "Inf") for value in breaks]
        if len(set(ends)) == len(ends):
            break
    labels = [f"({a},{b}]" if right else f"[{a},{b})" for a, b in pairwise(ends)]
    if closed and right:
        labels[0] = "[" + labels[0][1:]
    elif closed:
        labels[-1] = labels[-1][:-1] + "]"
    return labels
