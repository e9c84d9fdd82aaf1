"""The test of proportional hazards."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .. import _core
from .._display.report import MOST_ROWS, Grid, Printable, Report, counts, fixed, p_value
from .._distributions import chi_square_p, quadratic_form
from .._errors import DataError, check_choice
from .._formula.bases import natural_spline
from .._types import Floats
from .cox_fit import CoxFit

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Trend:
    """Scaled Schoenfeld residuals at transformed times `x`, and a spline through them on `grid`."""

    x: Floats
    residuals: Floats
    grid: Floats
    smooth: Floats
    se: Floats
    ticks: Floats
    tick_times: Floats


@dataclass(frozen=True, eq=False, repr=False)
class ProportionalHazardsTest(Printable):
    """The result of `cox_zph`."""

    transform: str
    _fit: CoxFit
    _table: pd.DataFrame
    #: The transformed time of each row.
    _scaled_time: Floats

    @property
    def table(self) -> pd.DataFrame:
        """``chisq``, ``df`` and ``p`` for each term and for all together, as ``GLOBAL``."""
        return self._table.copy()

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
        from .._display.fit_plots import plot_proportionality

        return plot_proportionality(self, term, ax)

    def _trend(self) -> Trend:
        fit, event = self._fit, self._fit.y.event
        residuals = fit.residuals("scaled_schoenfeld")
        order = np.argsort(fit.y.stop[event])
        times, scaled = fit.y.stop[event][order], self._scaled_time[event][order]
        x = np.interp(residuals.index, times, scaled)
        grid = np.linspace(x.min(), x.max(), 100)
        knots = np.unique(
            np.quantile(np.unique(x), np.linspace(0, 1, min(4, len(np.unique(x)))))
        ).tolist()
        basis, on_grid = (natural_spline(points, knots, intercept=True) for points in (x, grid))
        inverse = np.linalg.pinv(basis.T @ basis)
        leverage = np.einsum("ij,jk,ik->i", on_grid, inverse, on_grid)
        se = np.sqrt(np.outer(leverage, fit.n_events * np.diag(fit._result["covariance"])))
        # Ticks are evenly spaced on the transformed scale, at round values of real time.
        near = times[
            np.abs(scaled[:, None] - np.linspace(grid[0], grid[-1], 11)[1::2]).argmin(axis=0)
        ]
        tick_times = np.unique([float(f"{time:.2g}") for time in near])
        smooth = on_grid @ (inverse @ (basis.T @ residuals.to_numpy()))
        return Trend(
            x,
            residuals.to_numpy(),
            grid,
            smooth,
            se,
            np.interp(tick_times, times, scaled),
            tick_times,
        )

    def _report(self) -> Report:
        table = pd.concat([self._table.iloc[:-1].head(MOST_ROWS), self._table.tail(1)])
        columns = {
            "chisq": fixed(table["chisq"], 3),
            "df": counts(table["df"]),
            "p": [p_value(p) for p in table["p"]],
        }
        return [Grid(list(table.index), columns, len(self._table) - len(table))]


def cox_zph(
    fit: CoxFit, transform: str | Callable[[Floats], Floats] = "km"
) -> ProportionalHazardsTest:
    """Test, term by term, whether effects change with time: the score test of R's `cox.zph`.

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
    time, event = _transformed(fit, transform), fit.y.event
    if not np.isfinite(time[event]).all():
        raise DataError(
            "The transformed event times are not all finite; 'log' needs positive times."
        )
    if np.ptp(time[event]) == 0:
        raise DataError("All events are at one time, so no change with time can be tested.")
    found = fit._data.engine.time_interaction(
        fit._model, np.where(event, time - time[event].mean(), 0.0)
    )
    inverse = fit._result["covariance"]
    variance = found["square"] - found["linear"] @ inverse @ found["linear"]
    is_tested = ~fit._is_aliased & (np.diag(variance) > 1e-10 * np.diag(found["square"]))
    rows = []
    for span in [*fit._design.spans, range(len(is_tested))]:
        columns = [j for j in span if is_tested[j]]
        rows.append(quadratic_form(found["score"][columns], variance[np.ix_(columns, columns)]))
    chisq, df = map(np.array, zip(*rows, strict=True))
    table = pd.DataFrame(
        {"chisq": chisq, "df": df, "p": chi_square_p(chisq, df)}, [*fit.terms, "GLOBAL"], copy=False
    )
    return ProportionalHazardsTest(
        transform if isinstance(transform, str) else "custom", fit, table, time
    )


def _transformed(fit: CoxFit, transform: str | Callable[[Floats], Floats]) -> Floats:
    y = fit.y
    if callable(transform):
        time = np.asarray(transform(y.stop.copy()), float)
        if time.shape != y.stop.shape:
            raise DataError("transform must return one number for each time.")
        return time
    check_choice("transform", transform, ("km", "rank", "identity", "log"))
    if transform in ("identity", "log"):
        with np.errstate(all="ignore"):
            return np.log(y.stop) if transform == "log" else y.stop
    pooled = _core.FollowUp((y.start, y.stop, y.event, None, None)).life_table()
    entry = np.searchsorted(pooled["time"], y.stop, side="right") - 1
    if transform == "km":
        return np.asarray(1 - np.append(1.0, pooled["survival"])[entry])
    stopping = pooled["events"] + pooled["censored"]
    return np.asarray(np.cumsum(stopping) - (stopping - 1) / 2)[entry]
