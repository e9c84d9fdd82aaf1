"""What a fit found."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from .._distributions import critical_value, two_sided_p
from .._types import Bools, Floats


@dataclass(frozen=True, eq=False)
class Estimate:
    #: Zero where aliased.
    coef: Floats
    aliased: Bools
    diverging: Bools
    #: The one that tests use, and the inverse information. A penalised estimate has neither.
    covariance: Floats | None = None
    naive_covariance: Floats | None = None
    robust: bool = False
    loglik: float = math.nan
    loglik_null: float = math.nan
    score_test: float = math.nan
    #: What a criterion takes. For a robust fit they are design-adjusted: equation (21).
    adjusted_loglik: float = math.nan
    df: float = math.nan
    converged: bool = True
    iterations: int = 0

    @classmethod
    def penalised(cls, coef: Floats) -> Estimate:
        return cls(coef, np.zeros(len(coef), bool), np.zeros(len(coef), bool))

    @property
    def rank(self) -> int:
        return len(self.coef) - int(np.count_nonzero(self.aliased))

    def criterion(self, k: float) -> float:
        return -2 * self.adjusted_loglik + k * self.df

    def masked(self, values: Floats) -> Floats:
        """A vector or a square matrix by coefficient, with NaN for the aliased ones."""
        mask = self.aliased if values.ndim == 1 else self.aliased[:, None] | self.aliased
        return np.where(mask, np.nan, values)

    def errors(self, naive: bool = False) -> Floats:
        covariance = self.naive_covariance if naive else self.covariance
        assert covariance is not None
        return self.masked(np.sqrt(covariance.diagonal()))

    def wald_table(self, exponentiate: bool = False, level: float = 0.95) -> dict[str, Floats]:
        """broom's columns. A coefficient that may be infinite has no test or interval."""
        coef, se = self.masked(self.coef), self.errors()
        usable = np.where(self.diverging, np.nan, se)
        margin = critical_value(level) * usable
        with np.errstate(all="ignore"):
            z, ends = coef / usable, (coef, coef - margin, coef + margin)
            estimate, low, high = np.exp(ends) if exponentiate else ends
        tests = {"std_error": se, "statistic": z, "p_value": two_sided_p(z)}
        return {"estimate": estimate, **tests, "conf_low": low, "conf_high": high}
