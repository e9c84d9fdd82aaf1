"""Arguments that give a value or a label for each column."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from .._errors import DataError, FormulaError, listing, shorten, suggestion
from .._formula.design import Design
from .._tables.columns import by_name, read_numbers
from .._types import Bools, Floats, Ints


def read_by_column(given: Any, design: Design, name: str, default: float) -> Floats:
    """One number for all, an array, or a mapping by term or coefficient name."""
    values = np.full(design.n_columns, default)
    if (mapping := _as_mapping(given, design)) is not None:
        for columns, value in _named_columns(mapping, design, name):
            values[columns] = read_numbers([value], name)
    elif given is not None:
        numbers = read_numbers(given, name)
        if np.iterable(given):
            _check_length(len(numbers), design, name)
        values[:] = numbers
    return values


def read_groups(given: Any, design: Design) -> Ints | None:
    """A code for each column, or None if no two share one."""
    if given is None:
        return None
    codes: Ints = np.arange(design.n_columns)
    if isinstance(given, str) and given == "terms":
        for span in design.spans:
            codes[span.start : span.stop] = span.start
    elif (mapping := _as_mapping(given, design)) is not None:
        named = list(_named_columns(mapping, design, "groups"))
        for (columns, _), code in zip(named, _coded([label for _, label in named]), strict=True):
            codes[columns] = len(codes) + code
    elif np.iterable(given) and not isinstance(given, str | bytes):
        codes = _coded(list(given))
        _check_length(len(codes), design, "groups")
    else:
        raise DataError(
            f'groups must be "terms" or a label for each column, not {shorten(repr(given))}.'
        )
    labels, codes = np.unique(codes, return_inverse=True)
    return None if len(labels) == len(codes) else codes.astype(np.uint32)


def check_groups(codes: Ints, factors: Floats, is_limited: Bools, design: Design) -> None:
    """An excluded column is no part of its group, and an unpenalised group is only columns."""
    kept = np.flatnonzero(np.isfinite(factors))
    _, first, group, sizes = np.unique(
        codes[kept], return_index=True, return_inverse=True, return_counts=True
    )
    if (differs := factors[kept] != factors[kept[first[group]]]).any():
        one, other = kept[first[group[differs.argmax()]]], kept[differs.argmax()]
        raise DataError(
            f"{design.names[one]!r} and {design.names[other]!r} are in one group, so they need the "
            "same penalty_factor."
        )
    if (bad := is_limited[kept] & (sizes[group] > 1) & (factors[kept] > 0)).any():
        raise DataError(
            f"{design.names[kept[bad.argmax()]]!r} has a limit and is in a group, whose penalty "
            "does not see single coefficients. Drop the limit, or take it out of the group."
        )


def _coded(labels: list[Any]) -> Ints:
    if not all(map(pd.api.types.is_scalar, labels)) or any(map(pd.isna, labels)):
        raise DataError("Each label in groups must be a number or a text, and none missing.")
    return pd.factorize(np.array(labels, object))[0]


def _as_mapping(given: Any, design: Design) -> Mapping[str, Any] | None:
    if given is not None and isinstance(named := by_name(given, design.names), Mapping):
        return {str(key): value for key, value in named.items()}
    return None


def _check_length(length: int, design: Design, name: str) -> None:
    if length != design.n_columns:
        raise DataError(
            f"{name} has {length:,} values for the {design.n_columns:,} coefficients "
            f"{listing(design.names, 4)}."
        )


def _named_columns(
    given: Mapping[str, Any], design: Design, name: str
) -> Iterator[tuple[list[int], Any]]:
    terms = dict(zip(design.labels, design.spans, strict=True))
    terms |= {
        label[1:-1]: span
        for label, span in terms.items()
        if label[0] == "`" and label[1:-1] not in terms
    }
    coefficients = {label: [j] for j, label in enumerate(design.names)}
    # Terms first, so that one level of a factor can be set apart from the rest.
    for key in sorted(given, key=lambda key: key not in terms):
        columns = terms.get(key) or coefficients.get(key) or _columns_of_term(key, design)
        if columns is None:
            advice = (
                suggestion(key, [*terms, *coefficients])
                or f" The terms are {listing(design.labels)}."
            )
            raise DataError(
                f"{name} names {shorten(repr(key))}, which is not a term or a coefficient.{advice}"
            )
        yield list(columns), given[key]


def _columns_of_term(text: object, design: Design) -> range | None:
    """The columns of a term that is spelt in another way, as `b:a` or `ns(x,3)`."""
    with suppress(FormulaError):
        wanted = [set(term) for term in design.formula.update(f"~ {text}").terms]
        for (term, _), span in zip(design.coded, design.spans, strict=True):
            if wanted == [set(term)]:
                return span
    return None
