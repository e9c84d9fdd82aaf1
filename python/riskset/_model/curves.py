"""Survival curves, from a Cox model or from Kaplan-Meier. They are evaluated on request."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._arguments import check_flag
from .._display.curve_plots import MOST_CURVES, plot_curves
from .._display.report import Grid, Printable, Report, counts
from .._distributions import critical_value
from .._errors import DataError
from .._frame.observations import Observations
from .._tables.columns import read_numbers
from .._types import Floats, Ints
from .baseline import LifeTable, Steps, extended

if TYPE_CHECKING:
    from matplotlib.axes import Axes


#: About 4 GB.
_MOST_TIDY_ROWS = 50_000_000
_MOST_PRINTED = 20
#: How near to one half a curve counts as being there, as in R.
_FLAT = 1.5e-8


@dataclass(frozen=True, eq=False, repr=False)
class SurvivalCurves(Printable):
    """One or more right-continuous survival curves, from `survfit`.

    Examples
    --------
    >>> curves = rs.survfit("Surv(ttr, relapse) ~ grp", rs.datasets.pharmaco_smoking())
    >>> curves.at([30, 90]).round(2)
    time             30.0  90.0
    grp=combination  0.64  0.48
    grp=patchOnly    0.42  0.27
    """

    _labels: pd.Index
    #: By curve; -1 for one with a missing value.
    _strata: Ints

    def __len__(self) -> int:
        return len(self._labels)

    def at(self, times: Any, *, extend: bool = False) -> pd.DataFrame:
        """Survival at `times`: one row for each curve and one column for each time.

        Parameters
        ----------
        extend : bool
            Carry a curve on past the end of its follow-up. There it is otherwise NaN, unless it
            has reached zero.
        """
        times = read_numbers(times, "times")
        used, position = np.unique(self._strata, return_inverse=True)
        entries = self._steps.entry_at(used[:, None], times)
        values = self._survival(
            np.arange(len(self))[:, None], entries if len(used) == 1 else entries[position]
        )
        values = self._within_follow_up(values, self._strata[:, None], times, extend)
        return pd.DataFrame(values, self._labels.view(), pd.Index(times, name="time"), copy=False)

    def median(self) -> pd.Series:
        """The time at which each curve reaches one half, or NaN if it never does."""
        first, beyond = self._first_below(0.5 + _FLAT), self._first_below(0.5 - _FLAT)
        time = extended(self._steps.time, np.nan)
        # A curve that rests at exactly one half has the middle of that stretch as its median.
        median = np.where(beyond < 0, time[first], (time[first] + time[beyond]) / 2)
        return pd.Series(median, self._labels.view(), name="median")

    def tidy(self, times: Any = None, *, level: float = 0.95, extend: bool = False) -> pd.DataFrame:
        """The curves in long form, at each time of follow-up, or at `times` as for `at`.

        Returns
        -------
        DataFrame
            ``curve``, ``time``, ``n_risk``, ``n_event``, ``n_censor`` (the counts only without
            `times`), ``estimate``, its ``std_error``, and ``conf_low`` and ``conf_high``, which
            are pointwise and on the log scale. A curve with no variance lacks the last three.
        """
        return self._tidy(np.arange(len(self)), times, level, extend)

    def plot(
        self,
        ax: Axes | None = None,
        *,
        bands: bool | None = None,
        at_risk: bool | None = None,
        level: float = 0.95,
    ) -> Axes:
        """Draw the curves.

        Parameters
        ----------
        bands : bool, optional
            Shade the pointwise intervals. The default is to for up to four curves.
        at_risk : bool, optional
            Add the numbers at risk below. The default is to for up to eight groups.
        """
        if len(self) > MOST_CURVES:
            raise DataError(
                f"A plot is limited to {MOST_CURVES} curves, not {len(self):,}. Pass fewer rows."
            )
        groups = {} if self._table is None else self._group_labels()
        if at_risk and not groups:
            raise DataError("A loaded model holds no numbers at risk.")
        shown = np.flatnonzero(self._strata >= 0)
        return plot_curves(
            ax,
            [self._tidy(shown[k : k + 1], None, level) for k in range(len(shown))],
            self._labels[shown].to_flat_index(),
            {name: partial(self._at_risk, stratum) for stratum, name in groups.items()},
            bands=bands,
            at_risk=at_risk,
            marks=self._is_observed,
            prefixes=self._label_prefixes(),
        )

    def _tidy(self, curves: Ints, times: Any, level: float, extend: bool = True) -> pd.DataFrame:
        z, table, strata = critical_value(level), self._table, self._strata[curves]
        grid = table or self._steps
        times = None if times is None else read_numbers(times, "times")
        size = int(grid.sizes[strata].sum()) if times is None else len(curves) * np.size(times)
        if size > _MOST_TIDY_ROWS:
            raise DataError(
                f"That table would have {size:,} rows. Give a few times, or use at(times)."
            )
        columns: dict[str, Any] = {}
        if times is None:
            rows, owner = grid.entries(strata)
            time = grid.time[rows]
            if table is not None:
                columns = {
                    "n_risk": table.at_risk[rows],
                    "n_event": table.events[rows],
                    "n_censor": table.censored[rows],
                }
        else:
            owner, time = np.repeat(np.arange(len(curves)), len(times)), np.tile(times, len(curves))
        is_own_grid = times is None and grid is self._steps
        curve = curves[owner]
        entries = rows if is_own_grid else self._steps.entry_at(strata[owner], time)
        survival = self._survival(curve, entries)
        if times is not None:
            survival = self._within_follow_up(survival, strata[owner], time, extend)
        columns["estimate"] = survival
        if (error := self._log_error(curve, entries)) is not None:
            with np.errstate(invalid="ignore", over="ignore"):
                error = np.where(survival > 0, error, 0 * error)
                columns["std_error"] = survival * error
                ratio = np.exp(z * error)
                columns["conf_low"] = survival / ratio
                columns["conf_high"] = np.minimum(survival * ratio, 1)
        labels = self._labels.to_flat_index().take(curve).array.copy()
        return pd.DataFrame({"curve": labels, "time": time, **columns}, copy=False)

    def _within_follow_up(
        self, values: Floats, strata: Ints, times: Floats, extend: bool
    ) -> Floats:
        check_flag("extend", extend)
        if extend or times.max(initial=-np.inf) <= self._steps.last_time.min():
            return values
        return np.where(self._steps.is_past(strata, times) & (values != 0), np.nan, values)

    def _at_risk(self, stratum: int, times: Floats) -> Floats:
        """The weight at risk at each of `times`. At the very start, that of the rows entering."""
        used = self._observations
        assert used is not None
        weights = np.ones(used.n) if used.weights is None else used.weights
        weights = weights if used.strata is None else weights * (used.strata.codes == stratum)
        start = np.full(used.n, -np.inf) if used.y.start is None else used.y.start
        entered = (start < t if t > start.min() else start == t for t in times)
        pairs = zip(entered, times, strict=True)
        return np.array([weights[rows & (used.y.stop >= t)].sum() for rows, t in pairs])

    def _report(self) -> Report:
        shown = np.arange(min(len(self), _MOST_PRINTED))
        columns = self._sizes(shown) | {"median": counts(self.median().iloc[shown])}
        tables = [self._tidy(shown[k : k + 1], None, 0.95) for k in shown]
        for header, band in (("0.95LCL", "conf_low"), ("0.95UCL", "conf_high")):
            if tables and band in tables[0]:
                columns[header] = counts(
                    _half_way(t["time"].to_numpy(), t[band].to_numpy()) for t in tables
                )
        return [self._title(), Grid(list(self._labels[shown]), columns, len(self) - len(shown))]

    def _sizes(self, curves: Ints) -> dict[str, list[str]]:
        table = self._table
        if table is None:
            return {}
        spans = [
            table.span(stratum) if stratum >= 0 else slice(0) for stratum in self._strata[curves]
        ]
        events = np.array([table.events[span].sum() for span in spans])
        censored = np.array([table.censored[span].sum() for span in spans])
        return {"n": counts(events + censored), "events": counts(events)}

    #: Whether the curves are the data's own, so that censoring times belong on them.
    _is_observed = False

    def _title(self) -> str:
        raise NotImplementedError

    def _label_prefixes(self) -> list[str]:
        """The `variable=` that labels can do without."""
        return []

    def _group_labels(self) -> dict[int, str]:
        """The strata that the curves are in."""
        return dict(enumerate(self._labels))

    @property
    def _steps(self) -> Steps:
        """The times at which the curves can fall."""
        raise NotImplementedError

    @property
    def _table(self) -> LifeTable | None:
        raise NotImplementedError

    @property
    def _observations(self) -> Observations | None:
        raise NotImplementedError

    def _survival(self, curves: Ints, entries: Ints) -> Floats:
        raise NotImplementedError

    def _log_error(self, curves: Ints, entries: Ints) -> Floats | None:
        """The standard error of log survival."""
        raise NotImplementedError

    def _first_below(self, survival: float) -> Ints:
        """By curve: the first entry below `survival`, or -1."""
        raise NotImplementedError

    def _after(self, entries: Ints) -> Ints:
        steps, strata = self._steps, self._strata
        following = np.where(entries < 0, (steps.ends - steps.sizes)[strata], entries + 1)
        return np.where((strata >= 0) & (following < steps.ends[strata]), following, -1)


def _half_way(time: Floats, band: Floats) -> float:
    reached = np.flatnonzero(band <= 0.5 + _FLAT)
    return float(time[reached[0]]) if len(reached) else np.nan
