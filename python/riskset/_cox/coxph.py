"""`coxph`."""

from __future__ import annotations

from typing import Any

from .. import _core
from .._frame.call import ModelCall
from .._frame.model_frame import ModelFrame
from .._running import running
from .._types import PerRow, Tabular
from .cox_fit import CoxFit, fit_frame
from .estimation import FitOptions


def coxph(
    formula: str | Tabular,
    data: Tabular,
    *,
    ties: str = "efron",
    weights: PerRow = None,
    strata: PerRow = None,
    offset: PerRow = None,
    cluster: PerRow = None,
    subset: PerRow = None,
    robust: bool | None = None,
    init: Any = None,
    max_iter: int = _core.MAX_ITER,
    tol: float = _core.TOL,
    n_jobs: int | None = None,
) -> CoxFit:
    """Fit a Cox proportional hazards model.

    Parameters
    ----------
    formula, data
        An R formula and a pandas or polars frame or a pyarrow table; or a matrix and a `Surv`.
        Rows with a missing value are left out.
    ties : {"efron", "breslow"}
    weights, strata, offset, cluster, subset : str or array-like, optional
        A column, an expression in the columns, or one value for each row. `strata` also takes a
        list of columns, and `subset` row positions. A weight of zero leaves the row out.
    robust : bool, optional
        Use the sandwich variance. The default, as in R, is to with a cluster or with weights that
        are not whole numbers. Whole weights that include no 1 need an answer.
    init : array-like, optional
        Starting coefficients.
    max_iter : int
        The most Newton steps. With 0 the model is evaluated at `init`.
    tol : float
        The relative gain in log-likelihood at which the fit has converged.
    n_jobs : int, optional
        The number of threads; all cores by default. The result does not depend on it.

    Returns
    -------
    CoxFit

    Examples
    --------
    >>> fit = rs.coxph("Surv(ttr, relapse) ~ grp + age", rs.datasets.pharmaco_smoking())
    >>> fit.coef.round(3).to_dict()
    {'grppatchOnly': 0.559, 'age': -0.023}
    """
    options = FitOptions(robust, max_iter, tol)
    per_row = {"weights": weights, "strata": strata, "offset": offset, "cluster": cluster}
    call = ModelCall.read(formula, data, ties, subset=subset, **per_row)
    with running(n_jobs):
        return fit_frame(ModelFrame(call), options, init)
