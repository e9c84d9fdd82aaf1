"""`coxph`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._data.columns import read_numbers
from .._data.model_data import ModelData, Prepared
from .._data.request import Request
from .._errors import (
    AliasWarning,
    ConvergenceWarning,
    DataError,
    check_count,
    check_flag,
    check_number,
    listing,
    warn,
)
from .._formula.design import Design
from .._running import running
from .._types import Floats, PerRow, Tabular
from .cox_fit import CoxFit

MOST_COEFFICIENTS = 10_000


@dataclass
class FitOptions:
    robust: bool | None = None
    max_iter: int = 50
    tol: float = 1e-9

    def __post_init__(self) -> None:
        check_count("max_iter", self.max_iter, 0, 10_000)
        check_number("tol", self.tol, 0, 1, strict=True)
        check_flag("robust", self.robust, optional=True)

    def for_refit(self) -> FitOptions:
        """A model that was only evaluated at `init` gives no start to another."""
        return self if self.max_iter else FitOptions(self.robust, tol=self.tol)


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
    max_iter: int = 50,
    tol: float = 1e-9,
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
        are not whole numbers.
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
    request = Request.read(
        formula,
        data,
        ties,
        weights=weights,
        strata=strata,
        offset=offset,
        cluster=cluster,
        subset=subset,
    )
    with running(n_jobs):
        return fit_request(request, options, init)


def fit_request(
    request: Request, options: FitOptions, init: Any = None, *, keep_table: bool = False
) -> CoxFit:
    prepared = Prepared.of(request)
    check_width(prepared.design, prepared.sample.n)
    data = prepared.load(keep_table=keep_table)
    return warn_about(
        fit_data(data, options, None if init is None else _read_init(init, data.design))
    )


def check_width(design: Design, n_rows: int) -> None:
    if design.n_columns > min(n_rows, MOST_COEFFICIENTS):
        limit = (
            f"its {n_rows:,} rows"
            if design.n_columns > n_rows
            else f"the limit of {MOST_COEFFICIENTS:,}"
        )
        raise DataError(
            f"The model has {design.n_columns:,} coefficients, more than {limit}. "
            f"Use coxnet for a penalised fit. {design.describe_widest()}".strip()
        )


def _read_init(init: Any, design: Design) -> Floats:
    if (
        isinstance(init, pd.Series)
        and init.index.is_unique
        and set(init.index) == set(design.names)
    ):
        init = init.loc[design.names].fillna(0)
    values = read_numbers(init, "init")
    if len(values) != design.n_columns or not np.isfinite(values).all():
        raise DataError(f"init needs one finite number for each of {listing(design.names)}.")
    return values


def fit_data(
    data: ModelData, options: FitOptions, init: Floats | None = None, **fields: Any
) -> CoxFit:
    sample, zero = data.sample, np.zeros(len(data.columns))
    robust = options.robust
    if robust is None:
        robust = sample.wants_robust_variance
    elif robust and sample.clusters is None and sample.y.start is not None:
        raise DataError(
            "A robust variance for start-stop rows needs cluster=, to say whose rows they are."
        )
    result = data.engine.fit(
        (data.columns, zero if init is None else init), options.max_iter, options.tol
    )
    if robust and sample.clusters is not None and not sample.clusters.any() and data.columns:
        raise DataError("All rows are in one cluster, so there is no robust variance.")
    return CoxFit(data, result, options, bool(robust), **fields)


def warn_about(fit: CoxFit) -> CoxFit:
    if fit.converged and not (fit.aliased or fit.diverging):
        return fit
    advice = (
        " With this many columns for its events, see coxnet."
        if 2 * len(fit._beta) > fit.n_events + 4
        else ""
    )
    if aliased := fit.aliased:
        warn(
            f"No coefficient can be estimated for {listing(aliased)}: constant in every risk set, "
            f"or a combination of earlier columns.{advice}",
            AliasWarning,
        )
    if diverging := fit.diverging:
        warn(
            f"The coefficient of {listing(diverging)} may be infinite, as when a group has no "
            "events. Its standard error and Wald p-value mean nothing; use the likelihood-ratio "
            f"test from drop1 or anova.{advice}",
            ConvergenceWarning,
        )
    if not fit.converged and fit._options.max_iter > 0:
        warn(
            f"The fit did not converge in {fit.iterations} steps. Raise max_iter.{advice}",
            ConvergenceWarning,
        )
    return fit
