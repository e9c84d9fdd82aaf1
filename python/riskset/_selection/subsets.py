"""`best_subset`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from .. import _core
from .._arguments import check_count
from .._cox.cox_fit import CoxFit, check_fit
from .._cox.estimation import check_width
from .._display.metric_plots import plot_subsets
from .._display.report import Grid, Printable, Report, counts, fixed, printable
from .._errors import DataError, FormulaError
from .._running import running
from .._types import Ints
from .candidates import Candidate, Candidates, Members, Search
from .scope import penalty_per_column, read_scope

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: Design effects have no lower bound, so the search can rule out far fewer models.
_MOST_ROBUST_TERMS = 20


class Exhaustive(Search):
    name = "best-subset selection"

    def choose(self, copies: Ints) -> Candidate:
        return self.candidates.fit([self.search(None, copies)[0].members], None, copies)[0]

    def search(self, per_size: int | None, copies: Ints | None = None) -> list[Candidate]:
        """The kept models, best first."""
        pool = self.candidates
        everything = self._ordered(range(len(pool.terms)))
        fixed_terms = pool.required.union(*(pool.margins[k] for k in pool.required))
        free = [k for k in everything if k not in fixed_terms]
        most = _MOST_ROBUST_TERMS if pool.robust else _core.MOST_FREE_TERMS
        if len(free) > most:
            raise DataError(
                f"best_subset is limited to {most} terms to choose from"
                f"{' in a robust fit' * pool.robust}, not {len(free):,}. Use step or cv_coxnet."
            )
        engine, (columns,) = pool.locate([everything])
        by_term, at = {}, 0
        for k, coded in zip(everything, pool.coded(everything), strict=True):
            if coded not in pool.coded(self._ordered({k, *pool.margins[k], *fixed_terms})):
                raise FormulaError(
                    f"The columns of {pool.label(k)} depend on other terms than its margins. Add "
                    "its margins to the scope."
                )
            width = pool.data.design.width(coded)
            by_term[k], at = columns[at : at + width], at + width
        bits = {k: 1 << position for position, k in enumerate(free)}
        terms = [(by_term[k], sum(bits.get(margin, 0) for margin in pool.margins[k])) for k in free]
        engine = pool.weighted(engine, copies)
        fixed_columns = [j for k in everything if k in fixed_terms for j in by_term[k]]
        limits = pool.options.max_iter, pool.options.tol
        kept = engine.best_subsets(fixed_columns, terms, self.k, per_size, *limits)
        models = [
            pool.candidate(tuple(k for k in everything if k in fixed_terms or mask & bits[k]), fit)
            for mask, fit in kept
        ]
        return sorted(
            models, key=lambda model: (round(model.criterion(self.k), 7), len(model.members))
        )

    def _ordered(self, terms: Any) -> Members:
        return tuple(sorted(terms, key=lambda k: (len(self.candidates.terms[k]), k)))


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
        ]


def best_subset(
    fit: CoxFit,
    scope: Any = None,
    *,
    k: float | str = 2,
    n_best: int = 5,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> BestSubsets:
    """The exact best models by AIC over whole terms, by branch and bound.

    Parameters
    ----------
    fit, scope, k, n_jobs, progress
        As for `step`. Marginality and the lower scope are respected. At most 30 terms can be free,
        or 20 for a robust fit.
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
    lower, upper = read_scope(fit, scope)
    with running(n_jobs, progress, "best_subset"):
        pool = Candidates(fit, lower, upper)
        check_width(pool.data.design, pool.data.observations.n)
        search = Exhaustive(pool, penalty_per_column(k, pool.data.observations.n_events))
        models = search.search(n_best)
        best = search.final_fit(models[0].members)
    return BestSubsets(best, search.k, list(map(pool.label, range(len(pool.terms)))), models)
