"""`cv_coxnet` and its result."""

from __future__ import annotations

import copy
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._data.columns import read_numbers
from .._data.model_data import Prepared
from .._data.request import Request
from .._display.report import Grid, Printable, Report, call_line, counts, numbers, rows_line
from .._errors import (
    ConvergenceWarning,
    DataError,
    InferenceWarning,
    check_choice,
    check_count,
    check_number,
    warn,
)
from .._formula.values import Value
from .._running import running
from .._types import Floats, Ints, PerRow, Tabular
from .curve import Curve, best_of
from .fit import PenalizedFit
from .folds import check_training_events, deal_folds, fold_table, read_folds
from .path import CoxPath, warn_about
from .settings import PathSettings, dense_coef

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class CoxCV(Printable):
    """A cross-validated path, from `cv_coxnet`.

    With several alphas, all but `tidy` describe the best.

    Attributes
    ----------
    measure : str
    """

    measure: str
    _paths: list[CoxPath]
    _curves: list[Curve]
    _splits: list[Ints]
    _given_folds: Value | None

    @property
    def path(self) -> CoxPath:
        """The path on all rows."""
        return replace(self._paths[best_of(self._curves)], _chosen=self.lambda_min)

    @property
    def alpha(self) -> float:
        return self.path.alpha

    @property
    def lambdas(self) -> pd.Series:
        return self._by_step(self._curve.lambdas, "lambda")

    @property
    def mean(self) -> pd.Series:
        """The weighted mean of the folds' scores: glmnet's ``cvm``."""
        return self._by_step(self._curve.mean, "mean")

    @property
    def se(self) -> pd.Series:
        """Its standard error: glmnet's ``cvsd``."""
        return self._by_step(self._curve.se, "se")

    @property
    def lambda_min(self) -> float:
        """The lambda with the best score."""
        return float(self._curve.lambdas[self._curve.step("min")])

    @property
    def lambda_1se(self) -> float:
        """The largest lambda whose score is within one standard error of the best."""
        return float(self._curve.lambdas[self._curve.step("1se")])

    @property
    def folds(self) -> Any:
        """Each row's fold; with repeats, a frame with one column for each."""
        return fold_table(self._splits, self.path._data.sample, self._given_folds)

    def at(self, lam: str | float = "min") -> PenalizedFit:
        """The model on all rows at "min", at "1se" or at any lambda."""
        if not isinstance(lam, str):
            return self.path.at(lam)
        check_choice("lam", lam, ("min", "1se"))
        path, value = self.path, self.lambda_min if lam == "min" else self.lambda_1se
        return path._at(value, path._settings.tol, _selection=CrossValidated(self, lam))

    def tidy(self) -> pd.DataFrame:
        """One row for each alpha and lambda, with the score, its error bar and ``n_nonzero``."""
        tables = [
            pd.DataFrame(
                {
                    "alpha": path.alpha,
                    "lambda": curve.lambdas,
                    "estimate": curve.mean,
                    "std_error": curve.se,
                    "conf_low": curve.mean - curve.se,
                    "conf_high": curve.mean + curve.se,
                    "n_nonzero": path.n_nonzero.to_numpy()[: len(curve.mean)],
                }
            )
            for path, curve in zip(self._paths, self._curves, strict=True)
        ]
        return pd.concat(tables, ignore_index=True)

    def glance(self) -> pd.DataFrame:
        row = {"n": self.path._data.sample.n, "measure": self.measure, "alpha": self.alpha}
        return pd.DataFrame([row | {"lambda_min": self.lambda_min, "lambda_1se": self.lambda_1se}])

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the score with its error bars against log lambda, marking both chosen lambdas."""
        from .._display.path_plots import plot_cross_validation

        return plot_cross_validation(self, ax)

    @property
    def _curve(self) -> Curve:
        return self._curves[best_of(self._curves)]

    @staticmethod
    def _by_step(values: Floats, name: str) -> pd.Series:
        return pd.Series(values.copy(), name=name).rename_axis("step")

    def _report(self) -> Report:
        curve, data = self._curve, self.path._data
        steps = [curve.step("min"), curve.step("1se")]
        columns = {
            "Lambda": numbers(curve.lambdas[steps]),
            "Step": counts(steps),
            "Measure": numbers(curve.mean[steps]),
            "SE": numbers(curve.se[steps], 3),
            "Nonzero": counts(self.path.n_nonzero.iloc[steps]),
        }
        repeats = f", {len(self._splits)} repeats" if len(self._splits) > 1 else ""
        title = "concordance" if self.measure == "C" else "partial likelihood deviance"
        heading = (
            f"Measure: {title}; {self._splits[0].max() + 1} folds{repeats}; alpha= {self.alpha:g}\n"
        )
        heading += rows_line(data.sample.n, data.sample.n_events, data.sample.n_incomplete)
        return [
            call_line("cv_coxnet", data.request.written),
            heading,
            Grid(["min", "1se"], columns),
        ]


@dataclass(frozen=True)
class CrossValidated:
    """How a model's lambda was chosen."""

    cv: CoxCV
    rule: str

    def choose(self, copies: Ints, rng: np.random.Generator) -> Floats:
        """The coefficients that the same procedure gives on a bootstrap sample."""
        cv, data = self.cv, self.cv._paths[0]._data
        engine, splits = data.engine.resampled(copies), cv._splits
        if cv._given_folds is None:
            splits = [
                deal_folds(data.sample, int(split.max()) + 1, rng, copies) for split in splits
            ]
        settings = [path._settings for path in cv._paths]
        found = engine.cross_validate(settings, splits, cv.measure == "C")
        curves = [Curve.of(path["lambdas"], scores, cv.measure) for path, scores in found]
        best = best_of(curves)
        return dense_coef(found[best][0], curves[best].step(self.rule), len(data.columns))


def cv_coxnet(
    formula: str | Tabular,
    data: Tabular,
    *,
    alpha: Any = 1.0,
    n_folds: int = 10,
    folds: PerRow = None,
    measure: str = "deviance",
    repeats: int = 1,
    seed: int = 0,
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
) -> CoxCV:
    """Choose lambda by cross-validation. The arguments not listed here are those of `coxnet`.

    Each training set is standardised on its own rows and solved at the lambdas of the full fit.

    Parameters
    ----------
    alpha : float or list of float
        Several are compared on the same folds.
    n_folds : int
        Folds are random, and balanced on events and strata. The number of rows is leave-one-out.
    folds : str or array-like, optional
        A label for each row, in place of random folds.
    measure : {"deviance", "C"}
    repeats : int
        Average over this many random splits, to steady the choice.
    seed : int
    cluster : str or array-like, optional
        Rows that must share a fold. Start-stop data needs this or `folds`.

    Returns
    -------
    CoxCV

    Examples
    --------
    >>> df = rs.datasets.pharmaco_smoking()
    >>> cv = rs.cv_coxnet("Surv(ttr, relapse) ~ . - id", df, n_folds=5, penalty_factor={"grp": 0})
    >>> "grppatchOnly" in cv.at("1se").selected
    True
    """
    check_choice("measure", measure, ("deviance", "C"))
    alphas = [check_number("alpha", value, 0, 1) for value in read_numbers(alpha, "alpha").tolist()]
    if check_count("repeats", repeats, 1, 1000) > 1 and folds is not None:
        raise DataError("repeats draws new folds each time, so it cannot be used with folds.")
    rng = np.random.default_rng(check_count("seed", seed, 0, 2**64))
    request = Request.read(
        formula,
        data,
        ties,
        weights=weights,
        strata=strata,
        offset=offset,
        cluster=cluster,
        subset=subset,
        folds=folds,
    )
    with running(n_jobs, progress, "cv_coxnet"):
        prepared = Prepared.of(request)
        loaded, sample = prepared.load(), prepared.sample
        given = request.keywords.single(prepared.variables.evaluator, "folds")
        if given is not None:
            split, labels = read_folds(given, sample)
            splits, given = [split], copy.deepcopy(given)
            check_training_events(split, sample, labels)
        elif sample.y.start is not None and sample.clusters is None:
            raise DataError(
                "Start-stop rows of one subject must share a fold. Pass cluster= with the "
                "subject's identifier, or folds=."
            )
        else:
            splits = [deal_folds(sample, n_folds, rng) for _ in range(repeats)]
            check_training_events(splits[0], sample)
        settings = PathSettings.read(
            loaded,
            alpha=alphas[0],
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
        by_alpha = [replace(settings, alpha=value) for value in alphas]
        found = loaded.engine.cross_validate(by_alpha, splits, measure == "C")
        paths = [
            warn_about(CoxPath(loaded, own, path))
            for own, (path, _) in zip(by_alpha, found, strict=True)
        ]
    curves = [Curve.of(path["lambdas"], scores, measure) for path, scores in found]
    return _warn_about(CoxCV(measure, paths, curves, splits, given))


def _warn_about(cv: CoxCV) -> CoxCV:
    length = len(cv._curve.lambdas)
    if length < len(cv.path):
        warn(
            f"A fold could not be solved past {length} of the {len(cv.path)} lambdas, so the "
            "curve ends there.",
            ConvergenceWarning,
        )
    if 1 < length == cv._curve.step("min") + 1 and cv.lambda_min > 0:
        warn(
            f"The best lambda, {cv.lambda_min:.3g}, is the last of the grid, so a smaller one, or "
            "no penalty, may do better. Pass smaller lambdas.",
            InferenceWarning,
        )
    return cv
