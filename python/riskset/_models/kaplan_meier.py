"""Kaplan-Meier curves and the log-rank test."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from .. import _core
from .._data.request import Request
from .._data.sample import Sample, explain_no_rows
from .._display.report import (
    MOST_ROWS,
    Grid,
    Printable,
    Report,
    call_line,
    counts,
    fixed,
    p_value,
    rows_line,
)
from .._distributions import chi_square_p
from .._errors import DataError, FormulaError, check_flag, check_number
from .._formula.evaluate import Evaluator, Memory
from .._formula.factors import cross_factors
from .._formula.numerals import warn_of_untidy_levels
from .._formula.values import Factor, as_factor
from .._frames import labels
from .._types import Floats, Ints, PerRow, Tabular
from .baseline import LifeTable, Steps, extended
from .curves import SurvivalCurves

_MOST_ARMS = 1000


@dataclass(frozen=True, eq=False, repr=False)
class KaplanMeierCurves(SurvivalCurves):
    _counts: LifeTable
    _log_variance: Floats
    _formula: str
    _rows: Sample
    _is_observed = True

    def _title(self) -> str:
        return _heading("survfit", self._formula, self._rows)

    @property
    def _sample(self) -> Sample:
        return self._rows

    @property
    def _steps(self) -> Steps:
        return self._counts

    @property
    def _table(self) -> LifeTable:
        return self._counts

    def _survival(self, curves: Ints, entries: Ints) -> Floats:
        return extended(self._counts.survival, 1.0)[entries]

    def _log_error(self, curves: Ints, entries: Ints) -> Floats:
        return np.asarray(np.sqrt(extended(self._log_variance, 0.0))[entries])

    def _first_below(self, survival: float) -> Ints:
        needed = np.full(len(self), -survival)
        return self._after(self._counts.search(self._strata, needed, -self._counts.survival))


def _heading(function: str, formula: str, sample: Sample) -> str:
    rows = rows_line(sample.n, sample.n_events, sample.n_incomplete)
    return f"{call_line(function, formula)}\n{rows}"


def _grouped(request: Request) -> tuple[Sample, Factor | None]:
    """The rows, and the group that the formula's variables put each in."""
    formula, keywords = request.formula, request.keywords
    if formula.special("offset"):
        raise FormulaError("offset() has no meaning for groups.")
    evaluator = Evaluator(request.table, Memory(), is_training=True)
    y = request.response(evaluator)
    factors = []
    used = dict.fromkeys(label for term in formula.predictors for label in term)
    for label in [label for label in used if label not in formula.specials]:
        value = evaluator.per_row(formula.variables[label])
        factor = as_factor(value, label)
        if isinstance(value, Factor):
            warn_of_untidy_levels(factor.levels[:1000], label)
        factors.append(Factor(factor.codes, [f"{label}={level}" for level in factor.levels]))
    groups = cross_factors(factors) if factors else None
    strata = keywords.strata(evaluator, keywords.sources("strata", formula.special("strata")))
    cluster = keywords.single(evaluator, "cluster", formula.special("cluster"))
    missing = None if groups is None else groups.codes < 0
    sample = Sample.select(evaluator, keywords, y, missing, (strata, None, cluster))
    if sample.n == 0:
        raise explain_no_rows(evaluator, request.nodes(), len(sample.is_used))
    sample.check()
    return sample, None if groups is None else groups.compact(sample.rows)


def survfit(
    formula: str | Tabular,
    data: Tabular,
    *,
    weights: PerRow = None,
    strata: PerRow = None,
    cluster: PerRow = None,
    subset: PerRow = None,
    robust: bool | None = None,
) -> SurvivalCurves:
    """Kaplan-Meier curves, one for each combination of the formula's variables.

    Parameters
    ----------
    formula, data, weights, strata, cluster, subset
        As for `coxph`. ``~ 1`` gives one curve.
    robust : bool, optional
        Use the jackknife variance in place of Greenwood's. The default, as in R, is to with a
        cluster or with weights that are not whole numbers.

    Examples
    --------
    >>> rs.survfit("Surv(ttr, relapse) ~ grp", rs.datasets.pharmaco_smoking()).median().to_dict()
    {'grp=combination': 65.0, 'grp=patchOnly': 23.0}
    """
    check_flag("robust", robust, optional=True)
    request = Request.read(
        formula, data, weights=weights, strata=strata, cluster=cluster, subset=subset
    )
    sample, groups = _grouped(request)
    factors = [factor for factor in (groups, sample.strata) if factor is not None]
    sample = replace(sample, strata=cross_factors(factors) if factors else None)
    follow_up = _core.FollowUp(sample.outcome())
    table = LifeTable(**follow_up.life_table())
    variance = table.greenwood
    if sample.wants_robust_variance if robust is None else robust:
        variance = np.where(
            table.survival > 0, follow_up.jackknife_variance(sample.cluster_codes()), 0
        )
    names, text = (
        labels(["all"] if sample.strata is None else sample.strata.levels),
        request.written,
    )
    return KaplanMeierCurves(names, np.arange(len(names)), table, variance, text, sample)


@dataclass(frozen=True, eq=False, repr=False)
class LogRankTest(Printable):
    """The result of `survdiff`.

    Attributes
    ----------
    chisq, df, p
        The test that all groups have the same survival.
    """

    chisq: float
    df: int
    p: float
    _groups: list[str]
    _columns: dict[str, Floats]
    _variance: Floats
    _heading: str

    @property
    def table(self) -> pd.DataFrame:
        """By group: ``n``, and the ``observed`` and ``expected`` events."""
        return pd.DataFrame(self._columns, pd.Index(self._groups, name="group"), copy=True)

    def tidy(self) -> pd.DataFrame:
        return self.table.reset_index()

    def glance(self) -> pd.DataFrame:
        return pd.DataFrame([{"statistic": self.chisq, "df": self.df, "p_value": self.p}])

    def _report(self) -> Report:
        n, observed, expected = (values[:MOST_ROWS] for values in self._columns.values())
        with np.errstate(all="ignore"):
            excess = (observed - expected) ** 2
            columns = {"N": counts(n), "Observed": counts(observed), "Expected": fixed(expected, 1)}
            columns["(O-E)^2/E"] = fixed(excess / expected, 3)
            columns["(O-E)^2/V"] = fixed(excess / np.diag(self._variance)[:MOST_ROWS], 3)
        grid = Grid(self._groups[:MOST_ROWS], columns, len(self._groups) - MOST_ROWS)
        return [
            self._heading,
            grid,
            f"Chisq= {self.chisq:.2f}  on {self.df} degrees of freedom, p= {p_value(self.p)}",
        ]


def survdiff(
    formula: str | Tabular,
    data: Tabular,
    *,
    strata: PerRow = None,
    subset: PerRow = None,
    rho: float = 0.0,
) -> LogRankTest:
    """The log-rank test between the groups that the formula's variables define.

    Parameters
    ----------
    formula, data, strata, subset
        As for `coxph`. Groups are compared within strata. Start-stop rows are allowed.
    rho : float
        Weight each event time by the pooled survival to this power; 1 is Peto's test.

    Examples
    --------
    >>> test = rs.survdiff("Surv(ttr, relapse) ~ grp", rs.datasets.pharmaco_smoking())
    >>> round(test.chisq, 2), test.df
    (8.03, 1)
    """
    rho = check_number("rho", rho, 0, 100)
    request = Request.read(formula, data, strata=strata, subset=subset)
    sample, groups = _grouped(request)
    if sample.clusters is not None:
        raise FormulaError(
            "The log-rank test has no cluster(). Use the robust score test of coxph."
        )
    n_groups = 1 if groups is None else len(groups.levels)
    if groups is None or not 2 <= n_groups <= _MOST_ARMS:
        raise DataError(f"The log-rank test compares 2 to {_MOST_ARMS:,} groups, not {n_groups:,}.")
    if sample.n_events == 0:
        raise DataError("There are no events, so there is nothing to compare.")
    found = _core.FollowUp(sample.outcome()).log_rank(groups.codes.astype(np.uint32), n_groups, rho)
    chisq, df = found["chisq"], found["df"]
    if df == 0:
        raise DataError("No two groups are ever at risk together, so they cannot be compared.")
    columns = {
        "n": np.bincount(groups.codes).astype(float),
        "observed": found["observed"],
        "expected": found["expected"],
    }
    heading = _heading("survdiff", request.written, sample)
    return LogRankTest(
        chisq,
        df,
        float(chi_square_p(chisq, df)),
        list(groups.levels),
        columns,
        found["variance"],
        heading,
    )
