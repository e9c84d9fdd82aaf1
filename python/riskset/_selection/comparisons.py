"""`anova`, `compare`, `drop1` and `add1`."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from .._cox.cox_fit import CoxFit, check_fit
from .._distributions import chi_square_p
from .._errors import DataError, FormulaError
from .._frame.observations import same_values
from .._metrics.concordance import concordance
from .candidates import Candidates, Members
from .nesting import is_nested
from .scope import penalty_per_column, read_scope, scope_formula, warn_if_robust


def anova(*fits: CoxFit) -> pd.DataFrame:
    """Likelihood-ratio tests: of one fit's terms in turn, or between nested fits.

    Returns
    -------
    DataFrame
        ``loglik``, and the ``chisq``, ``df`` and ``p`` of each row against the row above.

    Examples
    --------
    >>> small = rs.coxph("Surv(ttr, relapse) ~ ageGroup4", rs.datasets.pharmaco_smoking())
    >>> rs.anova(small, small.update("~ . + employment")).round(3)
                               loglik  chisq   df      p
    ~ ageGroup4              -380.043    NaN  NaN    NaN
    ~ ageGroup4 + employment -377.760  4.567  2.0  0.102
    """
    _check_comparable(fits, "anova")
    if stopped := [fit for fit in fits if not fit.converged]:
        raise DataError(
            f"{_label(stopped[0])} has not converged, so its likelihood cannot be tested. "
            "Raise max_iter."
        )
    if len(fits) == 1:
        pool = Candidates(fits[0])
        models = pool.fit([pool.start[:size] for size in range(len(pool.start))])
        logliks = [*(model.loglik for model in models), fits[0].loglik]
        ranks, names = [*(model.rank for model in models), fits[0].df], ["NULL", *fits[0].terms]
    else:
        for pair in pairwise(fits):
            small, large = sorted(pair, key=lambda fit: fit.df)
            if not is_nested(small, large):
                raise DataError(
                    f"{_label(small)} and {_label(large)} are not nested, so there is no "
                    "likelihood-ratio test between them. Use compare() for AIC and BIC."
                )
        logliks, ranks = [fit.loglik for fit in fits], [fit.df for fit in fits]
        names = [_label(fit) for fit in fits]
    warn_if_robust(fits)
    chisq, df = 2 * np.abs(np.diff([np.nan, *logliks])), np.abs(np.diff([np.nan, *ranks]))
    columns = {"loglik": logliks, "chisq": chisq, "df": df, "p": chi_square_p(chisq, df)}
    return pd.DataFrame(columns, names)


def compare(*fits: CoxFit, **named_fits: CoxFit) -> pd.DataFrame:
    """Information criteria of fits to the same rows, which need not be nested.

    Returns
    -------
    DataFrame
        ``df``, ``loglik``, ``aic``, ``bic``, ``delta_aic`` and ``concordance``, in the order given.

    Examples
    --------
    >>> fit = rs.coxph("Surv(ttr, relapse) ~ ageGroup4", rs.datasets.pharmaco_smoking())
    >>> rs.compare(age=fit, work=fit.update("~ employment"))["aic"].round(2).to_dict()
    {'age': 766.09, 'work': 774.25}
    """
    every = [*fits, *named_fits.values()]
    _check_comparable(every, "compare")
    warn_if_robust(every)
    columns = {
        name: np.array([getattr(fit, name) for fit in every])
        for name in ("df", "loglik", "aic", "bic")
    }
    columns["delta_aic"] = columns["aic"] - columns["aic"].min()
    columns["concordance"] = np.array([concordance(fit).estimate for fit in every])
    return pd.DataFrame(columns, [*map(_label, fits), *named_fits])


def drop1(fit: CoxFit, scope: Any = None, *, k: float | str = 2) -> pd.DataFrame:
    """The effect of leaving out each term, on the fit's own rows.

    Parameters
    ----------
    scope : formula, fit or list of terms, optional
        The terms to try. By default, those that are not part of an interaction.
    k : float or "bic"
        The penalty for each coefficient.

    Returns
    -------
    DataFrame
        ``df``, ``aic``, ``chisq`` and ``p`` by term, after the row ``<none>``.

    Examples
    --------
    >>> fit = rs.coxph("Surv(ttr, relapse) ~ grp + age", rs.datasets.pharmaco_smoking())
    >>> rs.drop1(fit)["aic"].round(1).to_dict()
    {'<none>': 762.5, 'grp': 767.3, 'age': 766.3}
    """
    check_fit(fit, "drop1")
    pool = Candidates(fit, read_scope(fit, scope)[0] if isinstance(scope, dict) else None)
    terms = pool.moves(pool.start)[0]
    if scope is not None and not isinstance(scope, dict):
        terms = pool.positions(scope_formula(fit, scope).predictors, pool.start)
    return _single_terms(fit, pool, terms, [pool.without(pool.start, term) for term in terms], k)


def add1(fit: CoxFit, scope: Any, *, k: float | str = 2) -> pd.DataFrame:
    """The effect of adding each term of `scope` whose margins the fit already has.

    All models use the rows that are complete for the whole scope. The table is as for `drop1`.

    Examples
    --------
    >>> fit = rs.coxph("Surv(ttr, relapse) ~ grp", rs.datasets.pharmaco_smoking())
    >>> rs.add1(fit, "~ . + age + race")["df"].to_dict()
    {'<none>': nan, 'age': 1.0, 'race': 3.0}
    """
    pool = Candidates(check_fit(fit, "add1"), None, read_scope(fit, scope)[1])
    terms = pool.moves(pool.start)[1]
    if not terms:
        raise FormulaError("The scope has no term that the model lacks.")
    return _single_terms(fit, pool, terms, [pool.with_term(pool.start, term) for term in terms], k)


def _single_terms(
    fit: CoxFit, pool: Candidates, terms: list[int], models: list[Members], k: float | str
) -> pd.DataFrame:
    penalty = penalty_per_column(k, pool.data.observations.n_events)
    warn_if_robust([fit])
    (current,) = pool.fit([pool.start])
    others = pool.fit(models, current)
    df = np.array([np.nan, *(abs(other.rank - current.rank) for other in others)])
    chisq = np.array([np.nan, *(2 * abs(other.loglik - current.loglik) for other in others)])
    aic = np.array([model.criterion(penalty) for model in [current, *others]])
    index = ["<none>", *map(pool.label, terms)]
    return pd.DataFrame({"df": df, "aic": aic, "chisq": chisq, "p": chi_square_p(chisq, df)}, index)


def _label(fit: CoxFit) -> str:
    return str(fit.design.formula.with_response(None))


def _check_comparable(fits: Sequence[CoxFit], function: str) -> None:
    if not fits:
        raise DataError(f"{function} needs at least one fit.")
    first = check_fit(fits[0], function)
    for fit in fits[1:]:
        a, b = first.data.observations, check_fit(fit, function).data.observations
        if not a.has_same_rows(b):
            raise DataError(
                f"{_label(first)} and {_label(fit)} were fitted to different rows ({a.n:,} and "
                f"{b.n:,}), responses or weights, so their likelihoods cannot be compared. Fit "
                "both to the rows that are complete for both."
            )
        one, other = (None if s.strata is None else pd.factorize(s.strata.codes)[0] for s in (a, b))
        for what, is_same in (
            ("strata", same_values(one, other, 0)),
            ("tie rules", first.ties == fit.ties),
        ):
            if not is_same:
                raise DataError(
                    f"{_label(first)} and {_label(fit)} have different {what}, so their "
                    "likelihoods cannot be compared."
                )
