"""The tests that every coefficient is zero."""

from __future__ import annotations

import numpy as np

from .. import _core
from .._distributions import chi_square_p
from .._frame.model_data import ModelData
from .._model.estimate import Estimate

#: The statistic, its degrees of freedom and the p-value.
Test = tuple[float, int, float]


def _test(statistic: float, estimate: Estimate) -> Test:
    return statistic, estimate.rank, float(chi_square_p(statistic, estimate.rank))


def main_test(estimate: Estimate) -> dict[str, Test]:
    """The one that a fit prints."""
    return {"likelihood_ratio": _test(2 * (estimate.loglik - estimate.loglik_null), estimate)}


def model_tests(data: ModelData, estimate: Estimate) -> dict[str, Test]:
    assert estimate.covariance is not None
    wald = _core.quadratic_form(estimate.coef, estimate.covariance)[0]
    statistics = {"wald": wald, "score": estimate.score_test}
    if estimate.robust:
        columns = np.compress(~estimate.aliased, data.columns).tolist()
        null = columns, np.zeros(len(columns))
        scores = data.engine.score_residuals(null, data.observations.cluster_codes())
        statistics["robust_score"] = _core.quadratic_form(scores.sum(axis=0), scores.T @ scores)[0]
    return main_test(estimate) | {name: _test(x, estimate) for name, x in statistics.items()}
