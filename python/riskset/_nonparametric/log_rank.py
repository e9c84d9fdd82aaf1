"""The log-rank test."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .. import _core
from .._arguments import check_number
from .._display.report import MOST_ROWS, Grid, Printable, Report, counts, fixed, p_value
from .._distributions import chi_square_p
from .._errors import DataError, FormulaError
from .._frame.call import ModelCall
from .._types import Floats, PerRow, Tabular
from .groups import heading, read_groups

#: Each event time updates a square matrix of this size.
_MOST_ARMS = 1000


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
    call = ModelCall.read(formula, data, strata=strata, subset=subset)
    used, groups = read_groups(call)
    if used.clusters is not None:
        raise FormulaError(
            "The log-rank test has no cluster(). Use the robust score test of coxph."
        )
    n_groups = 1 if groups is None else len(groups.levels)
    if groups is None or not 2 <= n_groups <= _MOST_ARMS:
        raise DataError(f"The log-rank test compares 2 to {_MOST_ARMS:,} groups, not {n_groups:,}.")
    if used.n_events == 0:
        raise DataError("There are no events, so there is nothing to compare.")
    found = _core.FollowUp(used.outcome()).log_rank(groups.codes.astype(np.uint32), n_groups, rho)
    chisq, df = found["chisq"], found["df"]
    if df == 0:
        raise DataError("No two groups are ever at risk together, so they cannot be compared.")
    sizes, p = np.bincount(groups.codes).astype(float), float(chi_square_p(chisq, df))
    columns = {"n": sizes, "observed": found["observed"], "expected": found["expected"]}
    title = heading("survdiff", call, used)
    return LogRankTest(chisq, df, p, list(groups.levels), columns, found["variance"], title)
