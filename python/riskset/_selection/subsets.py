"""`best_subset`."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from .. import _core
from .._arguments import check_choice, check_count
from .._cox.cox_fit import CoxFit, check_fit
from .._cox.estimation import check_width
from .._display.metric_plots import plot_subsets
from .._display.report import Grid, Printable, Report, counts, fixed, printable
from .._running import running
from .candidates import Candidate, Candidates
from .scope import penalty_per_column, read_scope
from .subset_search import Exhaustive, Splicing, SubsetSearch

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class BestSubsets(Printable):
    """The result of `best_subset`.

    Attributes
    ----------
    best : CoxFit
        The model with the lowest criterion.
    k : float
    """

    best: CoxFit
    k: float
    _labels: list[str]
    _models: list[Candidate]
    _is_exact: bool

    @property
    def table(self) -> pd.DataFrame:
        """The best models of each size, best first.

        The columns are ``size`` (the number of terms), ``terms``, ``df``, ``loglik``, ``aic`` (the
        criterion, with the penalty `k`) and ``delta_aic``.
        """
        rows = [
            (
                len(m.members),
                " + ".join(self._labels[k] for k in m.members) or "1",
                m.rank,
                m.loglik,
                m.criterion(self.k),
            )
            for m in self._models
        ]
        table = pd.DataFrame(rows, columns=["size", "terms", "df", "loglik", "aic"])
        return table.assign(delta_aic=table["aic"] - table["aic"].min())

    def tidy(self) -> pd.DataFrame:
        return self.table

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the criterion of each kept model against its size."""
        return plot_subsets(ax, self.table, self.k)

    def _report(self) -> Report:
        table = self.table.drop_duplicates("size").sort_values("size")
        columns = {
            "size": counts(table["size"]),
            "df": counts(table["df"]),
            "AIC": fixed(table["aic"], 2),
        }
        columns[""] = [printable(terms, 110) for terms in table["terms"]]
        return [
            f"The best model of each size (k= {self.k:.4g})",
            Grid(["*" if row == 0 else "" for row in table.index], columns),
            *["Found by splicing, which is no proof that these are the best."]
            * (not self._is_exact),
        ]


def best_subset(
    fit: CoxFit,
    scope: Any = None,
    *,
    method: str = "exact",
    max_terms: int | None = None,
    k: float | str | None = None,
    n_best: int = 5,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> BestSubsets:
    """The best models of each size by AIC, over whole terms.

    Parameters
    ----------
    fit, scope, k, n_jobs, progress
        As for `step`. Marginality and the lower scope are respected. With over 30 terms to choose
        from, AIC would keep noise, so `k` is by default that of the extended BIC.
    method : {"exact", "splicing"}
        Branch and bound, for up to 30 free terms, or 20 in a robust fit. Splicing is a local search
        that takes thousands of terms, and may miss the best.
    max_terms : int, optional
        The largest model. Splicing by default adds up to 30 terms, and one for each five events.
    n_best : int
        How many models of each size to keep.

    Examples
    --------
    >>> df = rs.datasets.pharmaco_smoking()
    >>> fit = rs.coxph("Surv(ttr, relapse) ~ grp + race + ageGroup4", df)
    >>> rs.best_subset(fit).best.terms
    ['grp', 'ageGroup4']
    """
    check_fit(fit, "best_subset")
    check_count("n_best", n_best, 1, 10_000)
    check_choice("method", method, ("exact", "splicing"))
    lower, upper = read_scope(fit, scope)
    with running(n_jobs, progress, "best_subset"):
        pool = Candidates(fit, lower, upper)
        search = _read_search(pool, method == "exact", max_terms, k)
        models = search.search(n_best)
        best = search.final_fit(models[0].members)
    labels = list(map(pool.label, range(len(pool.terms))))
    return BestSubsets(best, search.k, labels, models, method == "exact")


def _read_search(pool: Candidates, is_exact: bool, max_terms: int | None, k: Any) -> SubsetSearch:
    used, n_fixed = pool.data.observations, len(pool.fixed)
    if k is None:
        n_free = len(pool.terms) - n_fixed
        k = 2 if n_free <= _core.MOST_FREE_TERMS else math.log(used.n_events * n_free**2)
    if max_terms is not None:
        check_count("max_terms", max_terms, n_fixed, _core.MOST_COEFFICIENTS)
    if is_exact:
        check_width(pool.data.design, used.n)
    usual = (
        len(pool.terms)
        if is_exact
        else n_fixed + min(max(used.n_events // 5, 1), _core.MOST_FREE_TERMS)
    )
    size = usual if max_terms is None else max_terms
    return (Exhaustive if is_exact else Splicing)(pool, penalty_per_column(k, used.n_events), size)
