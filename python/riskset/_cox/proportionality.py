"""The test of proportional hazards."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate, compress, pairwise
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .._arguments import check_choice
from .._display.fit_plots import Trend, plot_trends
from .._display.report import MOST_ROWS, Grid, Printable, Report, counts, fixed, p_value, told_apart
from .._distributions import chi_square_p, critical_value
from .._errors import DataError, suggestion
from .._formula.bases import natural_spline
from .._types import Floats
from .cox_fit import CoxFit

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_MOST_PANELS = 12


@dataclass(frozen=True, eq=False, repr=False)
class ProportionalHazardsTest(Printable):
    """The result of `cox_zph`."""

    transform: str
    _fit: CoxFit
    #: By term, and then for all: the statistic and its degrees of freedom.
    _tests: list[tuple[float, int]]
    #: The transformed time of each row.
    _scaled_time: Floats

    @property
    def table(self) -> pd.DataFrame:
        """``chisq``, ``df`` and ``p`` for each term and for all together, as ``GLOBAL``."""
        chisq, df = map(np.array, zip(*self._tests, strict=True))
        index = [*self._fit.terms, "GLOBAL"]
        return pd.DataFrame({"chisq": chisq, "df": df, "p": chi_square_p(chisq, df)}, index)

    def tidy(self) -> pd.DataFrame:
        return self.table.rename(columns={"chisq": "statistic", "p": "p_value"}).reset_index(
            names="term"
        )

    def plot(self, term: str | None = None, ax: Axes | None = None) -> Axes:
        """Draw scaled Schoenfeld residuals against time, with a smooth and its band.

        Parameters
        ----------
        term : str, optional
            A coefficient or a term. Without it, each coefficient gets a panel of a new figure (the
            twelve least proportional, if there are more), and the first panel is returned; given
            `ax`, the least proportional is drawn.
        """
        design, p = self._fit.design, self.table["p"][:-1].repeat(self._fit.design.widths)
        order = np.argsort(p.to_numpy(), kind="stable").tolist()
        columns = [j for j in order if not self._fit.estimate.aliased[j]]
        if term is not None:
            columns = [j for j in columns if term in (design.names[j], p.index[j])]
            if not columns:
                advice = suggestion(term, design.names)
                raise DataError(f"The fit has no estimate for {term!r}.{advice}")
        shown = sorted(columns[: _MOST_PANELS if ax is None else 1])
        names = told_apart([design.names[j] for j in shown], 28)
        titles = {
            j: f"{name} (term p = {p_value(p.iloc[j])})"
            for j, name in zip(shown, names, strict=True)
        }
        return plot_trends(ax, self._trends(titles))

    def _trends(self, titles: dict[int, str]) -> list[Trend]:
        """A natural spline through the scaled Schoenfeld residuals of each of some columns."""
        fit, event = self._fit, self._fit.y.event
        residuals, order = fit.residuals("scaled_schoenfeld"), np.argsort(fit.y.stop[event])
        times, scaled = fit.y.stop[event][order], self._scaled_time[event][order]
        x = np.interp(residuals.index, times, scaled)
        grid, distinct = np.linspace(x.min(), x.max(), 100), np.unique(x)
        knots = np.unique(np.quantile(distinct, np.linspace(0, 1, min(4, len(distinct))))).tolist()
        basis, on_grid = (natural_spline(points, knots, intercept=True) for points in (x, grid))
        inverse = np.linalg.pinv(basis.T @ basis)
        reach = critical_value(0.95) * np.sqrt(fit.n_events * (on_grid @ inverse * on_grid).sum(1))
        # Ticks are evenly spaced on the transformed scale, at round values of real time.
        near = np.abs(scaled[:, None] - np.linspace(grid[0], grid[-1], 11)[1::2]).argmin(axis=0)
        rounded = [float(f"{time:.2g}") for time in times[near]]
        ticks = dict(zip(np.interp(rounded, times, scaled).tolist(), rounded, strict=True))
        values, errors = residuals.to_numpy(), fit.estimate.errors()
        smooth, coef = on_grid @ (inverse @ (basis.T @ values)), fit.estimate.coef
        return [
            Trend(title, coef[j], x, values[:, j], grid, smooth[:, j], reach * errors[j], ticks)
            for j, title in titles.items()
        ]

    def _report(self) -> Report:
        table = self.table.iloc[[*range(min(len(self._tests) - 1, MOST_ROWS)), -1]]
        columns = {
            "chisq": fixed(table["chisq"], 3),
            "df": counts(table["df"]),
            "p": [p_value(p) for p in table["p"]],
        }
        return [Grid(list(table.index), columns, len(self._tests) - len(table))]


def cox_zph(
    fit: CoxFit, transform: str | Callable[[Floats], Floats] = "km"
) -> ProportionalHazardsTest:
    """Test, term by term, whether effects change with time: the score test of R's `cox.zph`.

    For a robust fit, the variance of the score is the robust one.

    Parameters
    ----------
    transform : {"km", "rank", "identity", "log"} or callable
        The scale of time on which a change is taken to be linear.

    Examples
    --------
    >>> fit = rs.coxph("Surv(ttr, relapse) ~ grp + age", rs.datasets.pharmaco_smoking())
    >>> rs.cox_zph(fit).table["df"].to_dict()
    {'grp': 1, 'age': 1, 'GLOBAL': 2}
    """
    if not isinstance(fit, CoxFit) or fit.df == 0:
        raise DataError("cox_zph needs a fit from coxph with at least one coefficient.")
    if not (fit.converged or fit.diverging):
        raise DataError("The fit has not converged, so it cannot be tested. Raise max_iter.")
    time, kept = _transformed(fit, transform), ~fit.estimate.aliased
    model = list(compress(fit.data.columns, kept)), fit.estimate.coef[kept]
    ends = [int(kept[:end].sum()) for end in accumulate(fit.design.widths, initial=0)]
    engine = fit.data.engine_for(fit.robust)
    tests = engine.test_proportionality(model, time, [*pairwise(ends), (0, ends[-1])])
    return ProportionalHazardsTest(
        transform if isinstance(transform, str) else "custom", fit, tests, time
    )


def _transformed(fit: CoxFit, transform: str | Callable[[Floats], Floats]) -> Floats:
    y = fit.y
    if callable(transform):
        time = np.array(transform(y.stop.copy()), float)
        if time.shape != y.stop.shape:
            raise DataError("transform must return one number for each time.")
        return time
    check_choice("transform", transform, ("km", "rank", "identity", "log"))
    if transform in ("identity", "log"):
        with np.errstate(all="ignore"):
            return np.log(y.stop) if transform == "log" else y.stop
    return fit.data.engine.scaled_times(transform == "rank")
