"""`coxnet`."""

from __future__ import annotations

from typing import Any

from .._frame.call import ModelCall
from .._frame.model_data import ModelData
from .._frame.model_frame import ModelFrame
from .._running import running
from .._types import PerRow, Tabular
from .path import CoxPath, checked
from .settings import PathSettings


def coxnet(
    formula: str | Tabular,
    data: Tabular,
    *,
    alpha: float = 1.0,
    groups: Any = None,
    penalty: str = "lasso",
    concavity: float | None = None,
    adaptive: bool = False,
    relax: bool = False,
    lambdas: Any = None,
    n_lambda: int = 100,
    lambda_min_ratio: float | None = None,
    standardize: bool = True,
    penalty_factor: Any = None,
    lower_limits: Any = None,
    upper_limits: Any = None,
    max_nonzero: int | None = None,
    tol: float = 1e-4,
    ties: str = "efron",
    weights: PerRow = None,
    strata: PerRow = None,
    offset: PerRow = None,
    cluster: PerRow = None,
    subset: PerRow = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> CoxPath:
    """Fit a penalised path of Cox models: by default the lasso, with glmnet's objective.

    Parameters
    ----------
    formula, data, ties, weights, strata, offset, subset
        As for `coxph`. A matrix may be SciPy sparse, and is never made dense.
    cluster : str or array-like, optional
        Rows that `validate` resamples together. The path does not depend on it.
    alpha : float
        1 is the lasso and 0 is ridge.
    groups : "terms", array-like or dict, optional
        Columns that enter together: each term (a factor, a spline), or those that share a label.
        Labels go by coefficient, or by term or coefficient name; the rest stay on their own.
    penalty : {"lasso", "mcp", "scad"}
        MCP and SCAD ease off as a coefficient or group grows, so large effects are not shrunk.
        They are not convex: a solution is the stationary point that the path leads to.
    concavity : float, optional
        Larger is closer to the lasso. MCP's is over 1 (default 3), and SCAD's over 2 (3.7).
    adaptive : bool
        Penalise less what a first ridge fit finds large. Every fold and resample fits its own.
    relax : bool
        Allow blends of each model with an unpenalised fit of its columns: ``at(lam, gamma=)``.
    lambdas : array-like, optional
        All are solved, from the largest down. By default, `n_lambda` values fall geometrically to
        `lambda_min_ratio` of the first (0.01 with more columns than rows, otherwise 1e-4), and
        the path ends early once the deviance explained stops growing.
    standardize : bool
        Penalise coefficients on the scale of unit variance. They are reported on the data's scale.
    penalty_factor : array-like or dict, optional
        By coefficient, or by term or coefficient name. 0 is no penalty and infinity excludes.
    lower_limits, upper_limits : float, array-like or dict, optional
        Bounds on the coefficients, which must include zero.
    max_nonzero : int, optional
        End the path before it has more non-zero coefficients than this.
    tol : float
        The largest violation of the optimality (KKT) conditions, divided by lambda.
    n_jobs, progress
        Threads (all cores by default), and whether to show a bar (by default, on long runs).

    Returns
    -------
    CoxPath

    Examples
    --------
    >>> path = rs.coxnet("Surv(ttr, relapse) ~ grp + age + race", rs.datasets.pharmaco_smoking())
    >>> path.entry_order()["term"].head(2).tolist()
    ['grppatchOnly', 'age']
    """
    per_row = {"weights": weights, "strata": strata, "offset": offset, "cluster": cluster}
    call = ModelCall.read(formula, data, ties, subset=subset, **per_row)
    with running(n_jobs, progress, "coxnet"):
        loaded = ModelData.load(ModelFrame(call))
        settings = PathSettings.read(
            loaded,
            alpha=alpha,
            groups=groups,
            penalty=penalty,
            concavity=concavity,
            adaptive=adaptive,
            relax=relax,
            lambdas=lambdas,
            n_lambda=n_lambda,
            lambda_min_ratio=lambda_min_ratio,
            standardize=standardize,
            penalty_factor=penalty_factor,
            lower_limits=lower_limits,
            upper_limits=upper_limits,
            max_nonzero=max_nonzero,
            tol=tol,
        )
        return CoxPath(loaded, settings, checked(loaded, loaded.engine.path(settings)))
