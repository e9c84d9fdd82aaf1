"""The arguments of a path, checked and laid out by column."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import _core
from .._arguments import check_count, check_flag, check_number
from .._errors import DataError, FormulaError, listing, shorten, suggestion
from .._formula.design import Design
from .._frame.model_data import ModelData
from .._tables.columns import by_name, read_numbers
from .._types import Floats

_MOST_LAMBDAS = 100_000


@dataclass(frozen=True)
class PathSettings:
    """As the engine takes them."""

    alpha: float
    standardize: bool
    factors: Floats
    lower: Floats
    upper: Floats
    lambdas: list[float] | None
    n_lambda: int
    lambda_min_ratio: float
    tol: float
    max_nonzero: int
    #: A known solution and its lambda.
    start: tuple[Floats, float] | None = None

    @classmethod
    def read(
        cls,
        data: ModelData,
        *,
        alpha: float,
        lambdas: Any,
        n_lambda: int,
        lambda_min_ratio: float | None,
        standardize: bool,
        penalty_factor: Any,
        lower_limits: Any,
        upper_limits: Any,
        max_nonzero: int | None,
        tol: float,
    ) -> PathSettings:
        design, p = data.design, data.design.n_columns
        if p == 0:
            raise DataError("A penalised model needs at least one predictor.")
        check_flag("standardize", standardize)
        factors = _by_column(penalty_factor, design, "penalty_factor", 1.0)
        lower = _by_column(lower_limits, design, "lower_limits", -np.inf)
        upper = _by_column(upper_limits, design, "upper_limits", np.inf)
        for bad, rule in (
            (factors < 0, "penalty_factor must not be negative"),
            (lower > 0, "lower_limits must not be above zero"),
            (upper < 0, "upper_limits must not be below zero"),
        ):
            if bad.any():
                raise DataError(f"{rule}, as it is for {design.names[bad.argmax()]!r}.")
        if not (np.isfinite(factors) & (factors > 0)).any():
            raise DataError("penalty_factor leaves no column penalised. Use coxph.")
        if (lower == upper).all():
            raise DataError("lower_limits and upper_limits hold every coefficient at zero.")
        if lambda_min_ratio is None:
            lambda_min_ratio = 0.01 if data.observations.n < p else 1e-4
        return cls(
            alpha=check_number("alpha", alpha, 0, 1),
            standardize=bool(standardize),
            # glmnet's rescaling, in which an excluded column counts as one.
            factors=factors / np.where(np.isinf(factors), 1, factors).mean(),
            lower=lower,
            upper=upper,
            lambdas=None if lambdas is None else _read_lambdas(lambdas),
            n_lambda=check_count("n_lambda", n_lambda, 1, _MOST_LAMBDAS),
            lambda_min_ratio=check_number("lambda_min_ratio", lambda_min_ratio, 0, 1, strict=True),
            tol=check_number("tol", tol, 0, 1, strict=True),
            max_nonzero=p
            if max_nonzero is None
            else check_count("max_nonzero", max_nonzero, 0, 10**9),
        )

    def at(self, lambdas: list[float], **changes: Any) -> PathSettings:
        """For solving these lambdas, however many coefficients they have."""
        return replace(self, lambdas=lambdas, max_nonzero=len(self.factors), **changes)


def dense_coef(result: _core.PathResult, step: int, n_columns: int) -> Floats:
    if step >= len(result["coefs"]):
        raise DataError("The penalised fit did not converge.")
    coef, (columns, values) = np.zeros(n_columns), result["coefs"][step]
    coef[columns] = values
    return coef


def _read_lambdas(given: Any) -> list[float]:
    values = read_numbers(given, "lambdas")
    if not (0 < len(values) <= _MOST_LAMBDAS and np.isfinite(values).all() and values.min() >= 0):
        raise DataError(
            f"lambdas must be 1 to {_MOST_LAMBDAS:,} finite numbers, none of them negative."
        )
    return [float(value) for value in np.unique(values)[::-1]]


def _columns_of_term(text: object, design: Design) -> range | None:
    """The columns of a term that is spelt in another way, as `b:a` or `ns(x,3)`."""
    with suppress(FormulaError):
        wanted = [set(term) for term in design.formula.update(f"~ {text}").terms]
        for (term, _), span in zip(design.coded, design.spans, strict=True):
            if wanted == [set(term)]:
                return span
    return None


def _by_column(given: Any, design: Design, name: str, default: float) -> Floats:
    """One number for all, an array, or a mapping by term or coefficient name."""
    values = np.full(design.n_columns, default)
    if given is not None and isinstance(given := by_name(given, design.names), Mapping):
        given = {str(key): value for key, value in given.items()}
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
                    suggestion(str(key), [*terms, *coefficients])
                    or f" The terms are {listing(design.labels)}."
                )
                raise DataError(
                    f"{name} names {shorten(repr(key))}, which is not a term or a "
                    f"coefficient.{advice}"
                )
            values[list(columns)] = read_numbers([given[key]], name)
    elif given is not None:
        numbers = read_numbers(given, name)
        if np.iterable(given) and len(numbers) != len(values):
            raise DataError(
                f"{name} has {len(numbers):,} values for the {len(values):,} coefficients "
                f"{listing(design.names, 4)}."
            )
        values[:] = numbers
    return values
