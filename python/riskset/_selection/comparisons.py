"""`anova`, `compare`, `drop1` and `add1`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from .._arguments import check_choice
from .._cox.cox_fit import CoxFit, check_fit
from .._cox.model_tests import p_of_terms, wald_of_added
from .._errors import ConvergenceWarning, DataError, FormulaError, listing, warn
from .._frame.model_data import build_engine
from .._frame.observations import same_values
from .._metrics.concordance import concordance
from .candidates import Candidate, Candidates, Members
from .nesting import is_nested
from .scope import penalty_per_column, read_scope, scope_formula


def anova(*fits: CoxFit, test: str | None = None) -> pd.DataFrame:
    """Tests of one fit's terms in turn, or between nested fits.

    Parameters
    ----------
    test : {"lr", "wald"}, optional
        The default is the likelihood ratio, or for a robust fit the robust Wald test. For a term
        whose coefficient may be infinite, that is the likelihood ratio over the design effect.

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
    by_wald = _is_wald(fits[0], test)
    if len(fits) == 1:
        pool = Candidates(fits[0])
        models = [pool.start[:size] for size in range(len(pool.start) + 1)]
        found = pool.fit(models[:-1])
        _warn_of_unconverged(found, ["NULL", *fits[0].terms])
        logliks = [
            *(model.loglik if model.is_settled else np.nan for model in found),
            fits[0].loglik,
        ]
        ranks, names = [*(model.rank for model in found), fits[0].df], ["NULL", *fits[0].terms]
        walds = [pool.wald(*pair) for pair in pairwise(models)] if by_wald else None
    else:
        pairs = [sorted(pair, key=lambda fit: fit.df) for pair in pairwise(fits)]
        for small, large in pairs:
            if not is_nested(small, large):
                raise DataError(
                    f"{_label(small)} and {_label(large)} are not nested, so there is no test "
                    "between them. Use compare() for AIC and BIC."
                )
        logliks, ranks = [fit.loglik for fit in fits], [fit.df for fit in fits]
        names, walds = (
            list(map(_label, fits)),
            [_wald_between(*p) for p in pairs] if by_wald else None,
        )
    chisq = np.append(np.nan, 2 * np.abs(np.diff(logliks)) if walds is None else walds)
    df = np.abs(np.diff([np.nan, *ranks]))
    p = p_of_terms(fits[0].data, fits[0].robust, chisq, df)
    return pd.DataFrame({"loglik": logliks, "chisq": chisq, "df": df, "p": p}, names)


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
    if diverging := [_label(fit) for fit in every if fit.diverging]:
        warn(
            f"{listing(diverging)} has a coefficient that may be infinite, so its criteria and its "
            "concordance flatter it.",
            ConvergenceWarning,
        )
    columns = {
        name: np.array([getattr(fit, name) for fit in every])
        for name in ("df", "loglik", "aic", "bic")
    }
    columns["delta_aic"] = columns["aic"] - columns["aic"].min()
    columns["concordance"] = np.array([concordance(fit).estimate for fit in every])
    return pd.DataFrame(columns, [*map(_label, fits), *named_fits])


def drop1(
    fit: CoxFit, scope: Any = None, *, k: float | str = 2, test: str | None = None
) -> pd.DataFrame:
    """The effect of leaving out each term, on the fit's own rows.

    Parameters
    ----------
    scope : formula, fit or list of terms, optional
        The terms to try. By default, those that are not part of an interaction.
    k : float or "bic"
        The penalty for each coefficient.
    test : {"lr", "wald"}, optional
        As for `anova`.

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
    models = [pool.without(pool.start, term) for term in terms]
    return _single_terms(fit, pool, terms, models, k, test)


def add1(fit: CoxFit, scope: Any, *, k: float | str = 2, test: str | None = None) -> pd.DataFrame:
    """The effect of adding each term of `scope` whose margins the fit already has.

    All models use the rows that are complete for the whole scope. The rest is as for `drop1`.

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
    models = [pool.with_term(pool.start, term) for term in terms]
    return _single_terms(fit, pool, terms, models, k, test)


def _single_terms(
    fit: CoxFit,
    pool: Candidates,
    terms: list[int],
    models: list[Members],
    k: float | str,
    test: str | None,
) -> pd.DataFrame:
    by_wald = _is_wald(fit, test)
    penalty = penalty_per_column(k, pool.data.observations.n_events)
    (current,), index = pool.fit([pool.start]), ["<none>", *map(pool.label, terms)]
    others = pool.fit(models, current)
    _warn_of_unconverged([current, *others], index)
    if by_wald:
        chisq = [pool.wald(pool.start, model) for model in models]
    else:
        chisq = [abs(other.criterion(0) - current.criterion(0)) for other in others]
    df = np.array([np.nan, *(abs(other.rank - current.rank) for other in others)])
    aic = [model.criterion(penalty) for model in [current, *others]]
    p = p_of_terms(fit.data, fit.robust, [np.nan, *chisq], df)
    return pd.DataFrame({"df": df, "aic": aic, "chisq": [np.nan, *chisq], "p": p}, index)


def _is_wald(fit: CoxFit, test: str | None) -> bool:
    if test is not None:
        check_choice("test", test, ("lr", "wald"))
    if fit.robust and test == "lr":
        raise DataError(
            "A likelihood ratio assumes independent rows and no sampling weights, so a robust fit "
            'cannot have test="lr". Leave it out for the robust Wald test.'
        )
    return fit.robust or test == "wald"


def _wald_between(small: CoxFit, large: CoxFit) -> float:
    """On the columns of both, which need share no name."""
    used, blocks = small.data.observations, [small.data.values(), large.data.values()]
    both = replace(small.data, engine=build_engine(used, small.ties, blocks, used.n, None))
    inner, width = range(len(small.data.columns)), sum(block.shape[1] for block in blocks)
    unit = used.mean_weight if large.robust else 1.0
    return wald_of_added(both.engine_for(large.robust), inner, range(width), large.options, unit)


def _warn_of_unconverged(models: Sequence[Candidate], labels: Sequence[str]) -> None:
    if stopped := [x for x, model in zip(labels, models, strict=False) if not model.is_settled]:
        warn(
            f"The fit for {listing(stopped)} did not converge, so it is NaN. Raise max_iter.",
            ConvergenceWarning,
        )


def _label(fit: CoxFit) -> str:
    return str(fit.design.formula.with_response(None))


def _check_comparable(fits: Sequence[CoxFit], function: str) -> None:
    if not fits:
        raise DataError(f"{function} needs at least one fit.")
    if stopped := [
        fit for fit in fits if not (check_fit(fit, function).converged or fit.diverging)
    ]:
        raise DataError(
            f"{_label(stopped[0])} has not converged, so its likelihood cannot be compared. "
            "Raise max_iter."
        )
    first = fits[0]
    for fit in fits[1:]:
        a, b = first.data.observations, fit.data.observations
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
            ("variances (robust or not)", first.robust == fit.robust),
            ("clusters", not fit.robust or np.array_equal(a.cluster_codes(), b.cluster_codes())),
        ):
            if not is_same:
                raise DataError(
                    f"{_label(first)} and {_label(fit)} have different {what}, so their "
                    "likelihoods cannot be compared."
                )
