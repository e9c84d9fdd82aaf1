"""`cv_coxnet`."""

from __future__ import annotations

import copy
from dataclasses import replace
from typing import Any

import numpy as np

from .._arguments import check_choice, check_count, check_flag, check_number
from .._errors import ConvergenceWarning, DataError, InferenceWarning, warn
from .._frame.call import ModelCall
from .._frame.folds import check_training_events, deal_folds, read_folds
from .._frame.model_data import ModelData
from .._frame.model_frame import ModelFrame
from .._running import running
from .._tables.columns import read_numbers
from .._types import Floats, PerRow, Tabular
from .cross_validation import MEASURES, CoxCV, CrossValidation
from .cv_curve import choose
from .path import checked
from .settings import PathSettings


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
    early_stop: bool = True,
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
    early_stop : bool
        End the default grid once the score is ten lambdas past its best and over three standard
        errors worse. Given `lambdas` are always all solved.
    relax : bool
        Also choose gamma, from 0, 0.25, 0.5, 0.75 and 1.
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
    check_choice("measure", measure, MEASURES)
    check_flag("early_stop", early_stop)
    alphas = [check_number("alpha", value, 0, 1) for value in read_numbers(alpha, "alpha").tolist()]
    if check_count("repeats", repeats, 1, 1000) > 1 and folds is not None:
        raise DataError("repeats draws new folds each time, so it cannot be used with folds.")
    rng = np.random.default_rng(check_count("seed", seed, 0, 2**64))
    per_row = {"weights": weights, "strata": strata, "offset": offset, "cluster": cluster}
    call = ModelCall.read(formula, data, ties, subset=subset, folds=folds, **per_row)
    with running(n_jobs, progress, "cv_coxnet"):
        loaded = ModelData.load(frame := ModelFrame(call))
        used, given = loaded.observations, call.keywords.single(frame.evaluator, "folds")
        if given is not None:
            split, labels = read_folds(given, used)
            splits, given = [split], copy.deepcopy(given)
            check_training_events(split, used, labels)
        elif used.y.start is not None and used.clusters is None:
            raise DataError(
                "Start-stop rows of one subject must share a fold. Pass cluster= with the "
                "subject's identifier, or folds=."
            )
        else:
            splits = [deal_folds(used, n_folds, rng) for _ in range(repeats)]
            check_training_events(splits[0], used)
        settings = PathSettings.read(
            loaded,
            alpha=alphas[0],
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
        by_alpha = [replace(settings, alpha=value) for value in alphas]
        plan = CrossValidation(loaded, by_alpha, measure, splits, given, bool(early_stop))
        paths, curves = plan.run(loaded.engine, splits)
    cv = CoxCV(measure, plan, [checked(loaded, path) for path in paths], curves)
    # Relaxed curves end where a refit diverges, which is no fault. The path's own comes first.
    best = choose(curves, "min")[0].path
    return _warn_about(cv, next(curve.lambdas for curve in curves if curve.path == best))


def _warn_about(cv: CoxCV, lambdas: Floats) -> CoxCV:
    if len(lambdas) < len(cv.path):
        warn(
            f"A fold could not be solved past {len(lambdas)} of the {len(cv.path)} lambdas, so "
            "the curve ends there.",
            ConvergenceWarning,
        )
    if len(lambdas) > 1 and cv.lambda_min == lambdas[-1] > 0:
        warn(
            f"The best lambda, {cv.lambda_min:.3g}, is the last of the grid, so a smaller one, or "
            "no penalty, may do better. Pass smaller lambdas.",
            InferenceWarning,
        )
    return cv
