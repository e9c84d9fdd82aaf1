"""scikit-learn estimators. They need the extra "sklearn".

`y` is a `riskset.Surv` or scikit-survival's structured array, `predict` gives a risk score, and
`score` is Harrell's concordance. As everywhere in scikit-learn, rows are matched by position.

Examples
--------
>>> from sklearn.model_selection import cross_val_score
>>> from riskset.sklearn import CoxPH
>>> df = rs.datasets.pharmaco_smoking()
>>> cross_val_score(CoxPH(), df[["age"]], rs.Surv(df.ttr, df.relapse), cv=3).shape
(3,)
"""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import pandas as pd

try:
    from sklearn.base import BaseEstimator
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError:
    raise ImportError(
        'riskset.sklearn needs scikit-learn, which is the extra "sklearn": pip install scikit-learn'
    ) from None

from . import _core
from ._arguments import check_choice
from ._cox.coxph import coxph
from ._errors import DataError
from ._frame.surv import as_surv
from ._metrics.concordance import concordance
from ._model.fitted_model import FittedModel
from ._penalized.coxnet import coxnet
from ._penalized.cv_coxnet import cv_coxnet
from ._types import Floats

__all__ = ["CoxNet", "CoxNetCV", "CoxPH"]


def _by_position(**per_row: Any) -> dict[str, Any]:
    return {role: x.array if isinstance(x, pd.Series) else x for role, x in per_row.items()}


class _Estimator(BaseEstimator):  # type: ignore[misc]
    model_: FittedModel

    #: With metadata routing on, these reach `fit` and `score` without being asked for.
    __metadata_request__fit = dict.fromkeys(["sample_weight", "strata", "offset", "cluster"], True)
    __metadata_request__score = dict.fromkeys(["sample_weight", "strata", "offset"], True)
    __metadata_request__predict = dict.fromkeys(["offset"], True)

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        strata: Any = None,
        offset: Any = None,
        cluster: Any = None,
    ) -> Self:
        """Fit the model. The other arguments have one value for each row."""
        validate_data(self, X, skip_check_array=True)
        per_row = _by_position(weights=sample_weight, strata=strata, offset=offset, cluster=cluster)
        model = self._fit(X, as_surv(y)[:], **per_row)
        if len(model.dropped):
            raise DataError(
                f"Row {model.dropped[0]} has a missing value. Put an imputer before "
                f"{type(self).__name__}."
            )
        self.model_, self.coef_ = model, model.estimate.coef.copy()
        return self

    def predict(self, X: Any, offset: Any = None) -> Floats:
        """``X @ coef_``: higher means an earlier event."""
        X = self._checked(X)
        risk: Floats = self.model_.predict(
            X, reference="zero", **_by_position(offset=offset)
        ).to_numpy(copy=True)
        if np.isnan(risk).any():
            raise DataError(f"Row {np.isnan(risk).argmax()} has a missing value.")
        return risk

    def predict_survival(
        self, X: Any, times: Any, *, extend: bool = False, **per_row: Any
    ) -> pd.DataFrame:
        """Survival at `times`, as `SurvivalCurves.at` gives it: one row for each row of `X`."""
        X = self._checked(X)
        return self.model_.survfit(X, **_by_position(**per_row)).at(times, extend=extend)

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, strata: Any = None
    ) -> float:
        """The concordance, within strata. A model that has strata needs them for new rows."""
        risk, y, fitted = self.predict(X, offset), as_surv(y)[:], self.model_.data.observations
        if strata is None and fitted.strata is not None:
            if y != fitted.y:
                raise DataError(
                    "The model has strata, so score needs strata= for these rows. For "
                    "cross-validation, call sklearn.set_config(enable_metadata_routing=True) and "
                    "pass them as for fit."
                )
            strata = fitted.strata.codes
        return concordance(y, risk, **_by_position(weights=sample_weight, strata=strata)).estimate

    def _checked(self, X: Any) -> Any:
        check_is_fitted(self)
        return validate_data(self, X, reset=False, skip_check_array=True)

    def _fit(self, X: Any, y: Any, **per_row: Any) -> FittedModel:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.input_tags.sparse = True
        return tags


class CoxPH(_Estimator):
    """`riskset.coxph`. The `CoxFit` is ``model_``, and an aliased ``coef_`` is 0."""

    def __init__(
        self,
        *,
        ties: str = "efron",
        robust: bool | None = None,
        max_iter: int = _core.MAX_ITER,
        tol: float = _core.TOL,
        n_jobs: int | None = None,
    ) -> None:
        self.ties, self.robust, self.n_jobs = ties, robust, n_jobs
        self.max_iter, self.tol = max_iter, tol

    def _fit(self, X: Any, y: Any, **per_row: Any) -> FittedModel:
        return coxph(X, y, **self.get_params(), **per_row)


class CoxNet(_Estimator):
    """`riskset.coxnet` at the one lambda `lam`. `alpha` is glmnet's: 1 is the lasso, 0 is ridge.

    With `relax`, the model is `gamma` of the penalised one and the rest of its refit.
    """

    def __init__(
        self,
        lam: float = 0.01,
        *,
        alpha: float = 1.0,
        groups: Any = None,
        penalty: str = "lasso",
        concavity: float | None = None,
        adaptive: bool = False,
        relax: bool = False,
        gamma: float = 0.0,
        standardize: bool = True,
        penalty_factor: Any = None,
        lower_limits: Any = None,
        upper_limits: Any = None,
        tol: float = 1e-4,
        ties: str = "efron",
        n_jobs: int | None = None,
    ) -> None:
        self.lam, self.alpha, self.standardize = lam, alpha, standardize
        self.penalty_factor, self.tol, self.ties, self.n_jobs = penalty_factor, tol, ties, n_jobs
        self.lower_limits, self.upper_limits = lower_limits, upper_limits
        self.relax, self.gamma = relax, gamma
        self.adaptive = adaptive
        self.penalty, self.concavity = penalty, concavity
        self.groups = groups

    def _fit(self, X: Any, y: Any, **per_row: Any) -> FittedModel:
        options = self.get_params()
        lam, gamma = options.pop("lam"), options.pop("gamma")
        path = coxnet(X, y, lambdas=[lam], progress=False, **options, **per_row)
        return path.at(lam, gamma=gamma if self.relax else None)


class CoxNetCV(_Estimator):
    """`riskset.cv_coxnet`, at the lambda that `rule` ("min" or "1se") picks.

    The `CoxCV` is ``cv_``, and the choices are ``lam_``, ``alpha_`` and ``gamma_``.
    """

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        rule: str = "min",
        n_folds: int = 10,
        measure: str = "deviance",
        repeats: int = 1,
        seed: int = 0,
        early_stop: bool = True,
        lambdas: Any = None,
        n_lambda: int = 100,
        lambda_min_ratio: float | None = None,
        groups: Any = None,
        penalty: str = "lasso",
        concavity: float | None = None,
        adaptive: bool = False,
        relax: bool = False,
        standardize: bool = True,
        penalty_factor: Any = None,
        lower_limits: Any = None,
        upper_limits: Any = None,
        max_nonzero: int | None = None,
        tol: float = 1e-4,
        ties: str = "efron",
        n_jobs: int | None = None,
    ) -> None:
        self.alpha, self.rule, self.n_folds, self.measure = alpha, rule, n_folds, measure
        self.repeats, self.seed, self.lambdas, self.n_lambda = repeats, seed, lambdas, n_lambda
        self.lambda_min_ratio, self.standardize = lambda_min_ratio, standardize
        self.penalty_factor, self.max_nonzero, self.tol = penalty_factor, max_nonzero, tol
        self.lower_limits, self.upper_limits = lower_limits, upper_limits
        self.relax = relax
        self.adaptive = adaptive
        self.penalty, self.concavity = penalty, concavity
        self.groups = groups
        self.early_stop, self.ties, self.n_jobs = early_stop, ties, n_jobs

    def _fit(self, X: Any, y: Any, **per_row: Any) -> FittedModel:
        options = self.get_params()
        check_choice("rule", rule := options.pop("rule"), ("min", "1se"))
        self.cv_ = cv_coxnet(X, y, progress=False, **options, **per_row)
        model = self.cv_.at(rule)
        self.lam_, self.alpha_, self.gamma_ = model.lam, model.alpha, model.gamma
        return model
