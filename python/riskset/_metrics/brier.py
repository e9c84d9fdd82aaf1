"""`brier`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._display.metric_plots import plot_brier
from .._display.report import Grid, Printable, Report, counts, evenly_spaced, fixed
from .._errors import DataError
from .._model.model import Model
from .._tables.columns import read_numbers
from .._types import Floats, PerRow
from .follow_up import past_the_model, pooled_follow_up, reason_lines, why_undefined, with_reasons
from .scores import Scores

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class BrierScore(Printable):
    """The result of `brier`. A score is NaN past the end of follow-up, and `tidy` then says why."""

    _table: pd.DataFrame
    _reasons: list[str]

    @property
    def score(self) -> pd.Series:
        """The mean squared error of predicted survival, by time."""
        return self._table["score"].copy()

    @property
    def null_score(self) -> pd.Series:
        """The same for the Kaplan-Meier estimate, which ignores the predictors."""
        return self._table["null_score"].copy()

    @property
    def integrated(self) -> float:
        """The average score over `integrated_range`, by the trapezoid rule."""
        return _average(self.score)

    @property
    def null_integrated(self) -> float:
        return _average(self.null_score)

    @property
    def integrated_range(self) -> tuple[float, float]:
        """The first and the last of the times that have a score."""
        known = self.score.dropna().index
        return float(known.min()), float(known.max())

    def tidy(self) -> pd.DataFrame:
        """``time``, ``score``, ``null_score`` and ``r_squared``, one less their ratio."""
        null = self.null_score
        table = self._table.assign(r_squared=1 - self.score / null.where(null > 0)).reset_index()
        return with_reasons(table, self._reasons)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the score over time beside the Kaplan-Meier null model."""
        return plot_brier(ax, self.tidy(), self.integrated, self.null_integrated, self._span())

    def _span(self) -> str:
        return "Integrated from {:g} to {:g}".format(*self.integrated_range)

    def _report(self) -> Report:
        table = self._table.iloc[evenly_spaced(len(self._table))]
        columns = {
            "time": counts(table.index),
            "Brier": fixed(table["score"], 4),
            "Kaplan-Meier": fixed(table["null_score"], 4),
        }
        own, null = fixed([self.integrated, self.null_integrated], 4)
        return [
            Grid([""] * len(table), columns, len(self._table) - len(table)),
            f"{self._span()}: {own} (Kaplan-Meier: {null})",
            *reason_lines(self._table.index.to_numpy(), self._reasons),
        ]


def _average(score: pd.Series) -> float:
    known = score.dropna().sort_index()
    if known.index.nunique() < 2:
        return float(known.mean())
    return float(np.trapezoid(known, known.index) / (known.index[-1] - known.index[0]))


def brier(
    model: Any,
    newdata: Any = None,
    *,
    times: Any,
    weights: PerRow = None,
    strata: PerRow = None,
    offset: PerRow = None,
) -> BrierScore:
    """The Brier score of a model's predicted survival, with Kaplan-Meier censoring weights.

    Parameters
    ----------
    model, newdata, weights
        As for `concordance`, but only a model will do. The censoring weights and the null model
        come from the rows being judged, and the weights from a row's own stratum if that has 50
        rows or more.
    times : array-like
    strata, offset : array-like, optional
        For new rows, if the model was given these as arrays.

    Examples
    --------
    >>> fit = rs.coxph("Surv(ttr, relapse) ~ grp + age", rs.datasets.pharmaco_smoking())
    >>> score = rs.brier(fit, times=range(10, 180, 10))
    >>> score.integrated < score.null_integrated
    True
    """
    if not isinstance(model, Model):
        raise DataError(f"brier needs a model that predicts survival, not {type(model).__name__}.")
    scores = Scores.read(model, newdata, weights=weights, strata=strata, offset=offset)
    return brier_of(scores, read_numbers(times, "times"))


def brier_of(scores: Scores, times: Floats) -> BrierScore:
    codes = np.zeros(scores.observations.n) if scores.model_strata is None else scores.model_strata
    found = pooled_follow_up(scores, "brier").brier(
        scores.risk, codes.astype(np.uint32), times, scores.log_hazards(times).ravel()
    )
    table = pd.DataFrame(found, pd.Index(times, name="time"), ["score", "null_score"])
    table.loc[past_the_model(scores, times)] = np.nan
    return BrierScore(table, why_undefined(scores, times, table["score"].to_numpy(), True))
