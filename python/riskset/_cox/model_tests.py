"""Tests that some coefficients, or all of them, are zero."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _core
from .._distributions import chi_square_p, hotelling_p
from .._frame.model_data import ModelData
from .._model.estimate import Estimate
from .._types import Floats
from .estimation import FitOptions

#: The statistic, its degrees of freedom and the p-value.
Test = tuple[float, int, float]
#: With fewer, the chi-square tail rejects a true null far too often: 15% at 5% with ten.
_FEW_CLUSTERS = 30


def few_clusters(data: ModelData, robust: bool) -> int | None:
    """How many clusters a robust variance rests on, if they are few."""
    clusters = data.observations.clusters if robust else None
    return count if clusters is not None and (count := clusters.max() + 1) < _FEW_CLUSTERS else None


def p_of_terms(data: ModelData, robust: bool, statistic: Any, df: Any) -> Floats:
    count = few_clusters(data, robust)
    return hotelling_p(statistic, df, count) if count else chi_square_p(statistic, df)


def _quadratic(values: Floats, variance: Floats, df: int) -> float:
    """NaN if the variance is singular, as it is with fewer clusters than coefficients."""
    statistic, rank = _core.quadratic_form(values, variance)
    return statistic if rank >= df else math.nan


def wald_of_added(
    engine: _core.Data, small: Sequence[int], large: Sequence[int], options: FitOptions, unit: float
) -> float:
    """The Wald statistic for what the columns `large` add to `small`.

    It is robust if the engine has clusters, and `unit` is then the mean weight. A coefficient that
    may be infinite has no Wald test, so the likelihood ratio over the design effect stands in.
    """

    def fit(columns: Sequence[int]) -> _core.NewtonResult:
        return engine.fit((columns, np.zeros(len(columns))), options.max_iter, options.tol)

    # In this order, the columns that add nothing are the aliased ones.
    found = fit(columns := list(dict.fromkeys([*small, *large])))
    tested = [k for k in range(len(small), len(columns)) if not found["aliased"][k]]
    if any(found["diverging"][k] for k in tested):
        null = fit(small)
        effect = engine.expected_design_effect((small, null["coef"]), [columns[k] for k in tested])
        return 2 * (found["loglik"] - null["loglik"]) / unit / effect
    if not (found["converged"] or any(found["diverging"])):
        return math.nan
    covariance = found["robust"][0] if found["robust"] else found["covariance"]
    variance = covariance[np.ix_(tested, tested)]
    return _quadratic(found["coef"][tested], variance, len(tested))


def _test(statistic: float, estimate: Estimate, is_valid: bool = True) -> Test:
    p = float(chi_square_p(statistic, estimate.rank)) if is_valid else math.nan
    return statistic, estimate.rank, p


def _ratio(estimate: Estimate) -> Test:
    return _test(2 * (estimate.loglik - estimate.loglik_null), estimate, not estimate.robust)


def _wald(data: ModelData, estimate: Estimate) -> Test:
    assert estimate.covariance is not None
    statistic = _quadratic(estimate.coef, estimate.covariance, estimate.rank)
    statistic = math.nan if estimate.diverging.any() else statistic
    return (
        statistic,
        estimate.rank,
        float(p_of_terms(data, estimate.robust, statistic, estimate.rank)),
    )


def main_test(data: ModelData, estimate: Estimate) -> dict[str, Test]:
    """The one that a fit prints."""
    if not estimate.robust:
        return {"likelihood_ratio": _ratio(estimate)}
    if not estimate.diverging.any():
        return {"wald": _wald(data, estimate)}
    unit = data.observations.mean_weight
    statistic = wald_of_added(data.engine_for(True), [], data.columns, FitOptions(), unit)
    return {"scaled_ratio": _test(statistic, estimate)}


def model_tests(data: ModelData, estimate: Estimate) -> dict[str, Test]:
    """Those that assume independent rows have no p-value for a robust fit."""
    tests = {"likelihood_ratio": _ratio(estimate), "wald": _wald(data, estimate)}
    tests["score"] = _test(estimate.score_test, estimate, not estimate.robust)
    if estimate.robust:
        columns = np.compress(~estimate.aliased, data.columns).tolist()
        scores = data.engine_for(True).score_residuals((columns, np.zeros(len(columns))))
        statistic = _quadratic(scores.sum(axis=0), scores.T @ scores, estimate.rank)
        tests["robust_score"] = _test(statistic, estimate)
    return tests | main_test(data, estimate)
