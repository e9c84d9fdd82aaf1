"""`time_roc`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .. import _core
from .._arguments import check_number
from .._display.metric_plots import plot_auc, plot_roc
from .._display.report import Grid, Printable, Report, counts, evenly_spaced, fixed
from .._distributions import critical_value, two_sided_p
from .._errors import DataError
from .._tables.columns import read_numbers
from .._types import Floats, PerRow
from .follow_up import past_the_model, pooled_follow_up, reason_lines, why_undefined, with_reasons
from .scores import Scores

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class TimeROC(Printable):
    """The result of `time_roc`. Curves and standard errors are worked out when asked for."""

    inclusive: bool
    scores: Scores
    times: Floats

    @property
    def auc(self) -> pd.Series:
        """The area under the curve, by time; where it is NaN, `tidy` says why."""
        return pd.Series(self._auc.copy(), self._index, name="auc")

    @property
    def se(self) -> pd.Series:
        """Its standard error, allowing for the estimated censoring weights."""
        return pd.Series(self._se.copy(), self._index, name="se")

    def confint(self, level: float = 0.95) -> pd.DataFrame:
        """Pointwise intervals, as ``conf_low`` and ``conf_high``."""
        margin = critical_value(level) * self._se
        return pd.DataFrame(
            {"conf_low": self._auc - margin, "conf_high": self._auc + margin}, self._index
        ).clip(0, 1)

    def curve(self, t: float) -> pd.DataFrame:
        """``fpr`` and ``tpr`` at any time `t`, for a risk at or above ``threshold``."""
        times = np.array([check_number("t", t)])
        ((_, (risk,)),) = self._risks(times, [self])
        try:
            return pd.DataFrame(self._follow_up.roc_curve(risk, t, self.inclusive))
        except DataError as error:
            raise DataError(f"There is no ROC curve at time {t:g}: {error}.") from None

    def compare(self, other: TimeROC) -> pd.DataFrame:
        """The paired test of two scores on the same rows: ``difference``, ``se`` and ``p``."""
        if not isinstance(other, TimeROC):
            raise DataError(
                f"compare needs another result of time_roc, not {type(other).__name__}."
            )
        if not self.scores.observations.has_same_rows(other.scores.observations):
            raise DataError(
                "The two scores are for different rows or weights, so they cannot be paired."
            )
        if self.inclusive != other.inclusive or not np.array_equal(self.times, other.times):
            raise DataError(
                "The two results must have the same times and the same setting of inclusive."
            )
        difference, se = self._auc - other.auc.to_numpy(), self._errors([self, other])
        se += 0 * difference
        with np.errstate(all="ignore"):
            p = two_sided_p(np.where((difference == 0) & (se == 0), 0, difference / se))
        return pd.DataFrame({"difference": difference, "se": se, "p": p}, self._index)

    def tidy(self, level: float = 0.95) -> pd.DataFrame:
        table = pd.DataFrame({"estimate": self._auc, "std_error": self._se}, self._index)
        table = pd.concat([table, self.confint(level)], axis=1).reset_index()
        return with_reasons(table, self._reasons())

    def plot(
        self, time: float | None = None, ax: Axes | None = None, *, label: str | None = None
    ) -> Axes:
        """Draw the ROC curve at `time`, which may be left out if there is only one."""
        if time is None and len(self.times) != 1:
            raise DataError("Say which time to draw the curve at, or use plot_auc().")
        time = float(self.times[0]) if time is None else time
        return plot_roc(ax, self.curve(time), label or f"Time {time:g}")

    def plot_auc(
        self, ax: Axes | None = None, *, level: float = 0.95, label: str | None = None
    ) -> Axes:
        """Draw the AUC over time, with its pointwise band."""
        return plot_auc(ax, self.tidy(level), level, label)

    @property
    def _index(self) -> pd.Index:
        return pd.Index(self.times, name="time", copy=True)

    @cached_property
    def _follow_up(self) -> _core.FollowUp:
        return pooled_follow_up(self.scores, "time_roc")

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_follow_up"}

    @staticmethod
    def _risks(times: Floats, results: list[TimeROC]) -> Iterator[tuple[Floats, list[Floats]]]:
        """Times, with each result's risk then. Across strata, that depends on the baselines too."""
        scores = [result.scores for result in results]
        is_fixed = all(score.model_strata is None for score in scores)
        for part in [times] if is_fixed else times[:, None]:
            yield part, [score.risk_at(part) for score in scores]

    @cached_property
    def _auc(self) -> Floats:
        parts = self._risks(self.times, [self])
        auc = np.concatenate(
            [self._follow_up.auc(risk, at, self.inclusive) for at, (risk,) in parts]
        )
        if self.scores.model_strata is not None:
            auc[past_the_model(self.scores, self.times)] = np.nan
        return auc

    def _reasons(self) -> list[str]:
        return why_undefined(
            self.scores, self.times, self._auc, self.scores.model_strata is not None
        )

    @cached_property
    def _se(self) -> Floats:
        return self._errors([self]) + 0 * self._auc

    def _errors(self, results: list[TimeROC]) -> Floats:
        clusters, parts = self.scores.observations.clusters, self._risks(self.times, results)
        return np.concatenate(
            [
                self._follow_up.auc_errors(risks, times, self.inclusive, clusters)
                for times, risks in parts
            ]
        )

    def _report(self) -> Report:
        shown = evenly_spaced(len(self.times))
        part = TimeROC(self.inclusive, self.scores, self.times[shown])
        columns = {
            "time": counts(part.times),
            "AUC": fixed(part.auc, 4),
            "se": fixed(part.se, 4),
        }
        heading = (
            "Time-dependent ROC with censoring weights\n" + self.scores.observations.describe()
        )
        grid = Grid([""] * len(shown), columns, len(self.times) - len(shown))
        return [heading, grid, *reason_lines(self.times, self._reasons())]


def time_roc(
    model: Any,
    newdata: Any = None,
    *,
    times: Any,
    inclusive: bool = False,
    weights: PerRow = None,
    cluster: PerRow = None,
    strata: PerRow = None,
    offset: PerRow = None,
) -> TimeROC:
    """The cumulative/dynamic ROC curve and its area, with Kaplan-Meier censoring weights.

    Parameters
    ----------
    model, newdata, weights, cluster
        As for `concordance`. A model with strata ranks rows by their predicted risk at each time.
    times : array-like
        Cases have an event before the time, and controls are followed beyond it.
    inclusive : bool
        Count an event at the time itself as a case.
    strata, offset : array-like, optional
        For new rows, if the model was given these as arrays. A stratum of 50 rows or more has its
        own censoring weights, so `strata` also serves an outside score.

    Examples
    --------
    >>> fit = rs.coxph("Surv(ttr, relapse) ~ grp + age", rs.datasets.pharmaco_smoking())
    >>> rs.time_roc(fit, times=[30, 90]).auc.round(2).tolist()
    [0.65, 0.67]
    """
    scores = Scores.read(
        model, newdata, weights=weights, cluster=cluster, strata=strata, offset=offset
    )
    result = TimeROC(bool(inclusive), scores, read_numbers(times, "times"))
    result.auc  # noqa: B018 (bad input is reported by the call itself)
    return result
