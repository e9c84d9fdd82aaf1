"""The arguments of a path, checked and laid out by column."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import _core
from .._arguments import check_choice, check_count, check_flag, check_number
from .._errors import DataError
from .._frame.model_data import ModelData
from .._tables.columns import read_numbers
from .._types import Floats, Ints
from .by_column import check_groups, read_by_column, read_groups

_MOST_LAMBDAS = 100_000
#: The usual concavity, and the bound below which one coefficient's fit is not unique.
_CONCAVITIES = {"mcp": (3.0, 1.0), "scad": (3.7, 2.0)}


@dataclass(frozen=True)
class PathSettings:
    """As the engine takes them."""

    penalty: str
    #: Infinite for the lasso.
    concavity: float
    alpha: float
    standardize: bool
    adaptive: bool
    relax: bool
    factors: Floats
    lower: Floats
    upper: Floats
    #: By column: a code that the columns of a group share. None if all are on their own.
    groups: Ints | None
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
        groups: Any,
        penalty: str,
        concavity: float | None,
        adaptive: bool,
        relax: bool,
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
        check_flag("adaptive", adaptive)
        check_flag("relax", relax)
        factors = read_by_column(penalty_factor, design, "penalty_factor", 1.0)
        lower = read_by_column(lower_limits, design, "lower_limits", -np.inf)
        upper = read_by_column(upper_limits, design, "upper_limits", np.inf)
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
        if (codes := read_groups(groups, design)) is not None:
            check_groups(codes, factors, np.isfinite(lower) | np.isfinite(upper), design)
        if lambda_min_ratio is None:
            lambda_min_ratio = 0.01 if data.observations.n < p else 1e-4
        return cls(
            penalty=penalty,
            concavity=_read_concavity(penalty, concavity),
            alpha=check_number("alpha", alpha, 0, 1),
            standardize=bool(standardize),
            adaptive=bool(adaptive),
            relax=bool(relax),
            # glmnet's rescaling, in which an excluded column counts as one.
            factors=factors / np.where(np.isinf(factors), 1, factors).mean(),
            lower=lower,
            upper=upper,
            groups=codes,
            lambdas=None if lambdas is None else _read_lambdas(lambdas),
            n_lambda=check_count("n_lambda", n_lambda, 1, _MOST_LAMBDAS),
            lambda_min_ratio=check_number("lambda_min_ratio", lambda_min_ratio, 0, 1, strict=True),
            tol=check_number("tol", tol, 0, 1, strict=True),
            max_nonzero=p
            if max_nonzero is None
            else check_count("max_nonzero", max_nonzero, 0, 10**9),
        )

    def describe(self) -> str:
        """The penalty, for a heading."""
        name = self.penalty.upper() if self.is_concave else "lasso"
        words = (
            ["relaxed"] * self.relax
            + ["adaptive"] * self.adaptive
            + ["group"] * (self.groups is not None)
        )
        parts = [" ".join([*words, name])] if words or self.is_concave else []
        parts += [f"concavity= {self.concavity:g}"] * self.is_concave
        return ", ".join([*parts, f"alpha= {self.alpha:g}"])

    @property
    def is_concave(self) -> bool:
        return self.penalty != "lasso"

    def blocks(self) -> Ints:
        """By column: a code for its group, or for itself."""
        return np.arange(len(self.factors)) if self.groups is None else self.groups

    def read_gamma(self, gamma: float | None, default: float = 1.0) -> float:
        if gamma is not None and not self.relax:
            raise DataError("gamma is for a relaxed fit. Pass relax=True when fitting.")
        return default if gamma is None else check_number("gamma", gamma, 0, 1)

    def at(self, lambdas: list[float], **changes: Any) -> PathSettings:
        """For solving these lambdas, however many coefficients they have."""
        return replace(self, lambdas=lambdas, max_nonzero=len(self.factors), **changes)


def dense_coef(result: _core.PathResult, step: int, n_columns: int) -> Floats:
    if step >= len(result["coefs"]):
        raise DataError("The penalised fit did not converge.")
    coef, (columns, values) = np.zeros(n_columns), result["coefs"][step]
    coef[columns] = values
    return coef


def _read_concavity(penalty: str, concavity: float | None) -> float:
    check_choice("penalty", penalty, ("lasso", *_CONCAVITIES))
    if penalty == "lasso":
        if concavity is not None:
            raise DataError('concavity is for penalty="mcp" or "scad". The lasso has none.')
        return np.inf
    usual, least = _CONCAVITIES[penalty]
    return usual if concavity is None else check_number("concavity", concavity, least, strict=True)


def _read_lambdas(given: Any) -> list[float]:
    values = read_numbers(given, "lambdas")
    if not (0 < len(values) <= _MOST_LAMBDAS and np.isfinite(values).all() and values.min() >= 0):
        raise DataError(
            f"lambdas must be 1 to {_MOST_LAMBDAS:,} finite numbers, none of them negative."
        )
    return [float(value) for value in np.unique(values)[::-1]]
