"""`validate`: how a model's whole procedure does on rows that it has not seen."""

from __future__ import annotations

from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._arguments import check_choice, check_count, check_number
from .._display.metric_plots import plot_inclusion
from .._display.report import MOST_ROWS, Grid, Printable, Report, fixed
from .._errors import ConvergenceWarning, DataError, warn
from .._executors import CHUNKS, local_threads, map_chunks, split
from .._frame.folds import check_subjects_are_known
from .._frame.parcel import Parcel
from .._metrics.follow_up import why_undefined
from .._metrics.scores import Scores
from .._model.fitted_model import FittedModel
from .._running import ProgressBar
from .._tables.columns import read_numbers
from .._types import Floats
from .schemes import (
    N_FOLDS,
    Bootstrap,
    NestedCrossValidation,
    Refit,
    Scheme,
    coefficient_key,
    judge,
    judge_at,
)
from .shrinkage import ShrunkFit, shrink

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: Rows times terms, over the resamples of one chunk.
_CHUNK_VALUES = 200_000
_SCHEMES = {"bootstrap": Bootstrap, "cv": NestedCrossValidation}


@dataclass(frozen=True, eq=False, repr=False)
class Validation(Printable):
    """The result of `validate`.

    Attributes
    ----------
    procedure : str
        What each resample repeated.
    method : str
    n_boot, n_failed : int
        The refits asked for, and those that gave no model.
    n_diverged : int
        The resamples with an infinite coefficient. They have a concordance but no slope.
    """

    procedure: str
    method: str
    n_boot: int
    n_failed: int
    n_diverged: int
    _model: FittedModel
    _seed: int
    _apparent: pd.Series
    _corrected: Floats
    _inclusion: pd.Series
    #: Refits by the model's coefficients, from the bootstrap only.
    _coefs: Floats

    @property
    def table(self) -> pd.DataFrame:
        """``apparent``, ``optimism`` and ``corrected``, for ``concordance`` and ``slope``.

        With `times`, rows such as ``auc(365)`` and ``brier(365)`` follow.
        """
        columns = {
            "apparent": self._apparent,
            "optimism": self._apparent - self._corrected,
            "corrected": self._corrected,
        }
        return pd.DataFrame(columns, copy=True)

    @property
    def inclusion(self) -> pd.Series:
        """The share of resamples that chose each term."""
        return self._inclusion.copy()

    def coef_intervals(self, level: float = 0.95) -> pd.DataFrame:
        """``estimate``, and the percentiles ``conf_low`` and ``conf_high`` of bootstrap refits.

        A coefficient is zero in a refit that did not choose it. Folds overlap too much to give
        intervals, so after ``method="cv"`` this runs the bootstrap. A penalty's bias stays in them.
        """
        tail = (1 - check_number("level", level, 0, 1, strict=True)) / 2
        low, high = np.quantile(self._bootstrap_coefs, [tail, 1 - tail], axis=0)
        estimate = _own_coefficients(self._model)
        return pd.DataFrame({"estimate": estimate, "conf_low": low, "conf_high": high})

    def shrunk(self) -> ShrunkFit:
        """The model with its coefficients times the corrected slope, and a baseline to match."""
        if np.isnan(slope := self._corrected[1]):
            raise DataError("No refit gave a calibration slope, so there is none to shrink by.")
        # A negative slope is chance: reversing the model would predict no better.
        return shrink(self._model, max(float(slope), 0.0))

    @cached_property
    def _bootstrap_coefs(self) -> Floats:
        if self.method == "bootstrap":
            return self._coefs
        again = validate(self._model, method="bootstrap", n_boot=self.n_boot, seed=self._seed)
        return again._coefs  # noqa: SLF001

    def tidy(self) -> pd.DataFrame:
        return self.table.reset_index(names="measure")

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw how often each term was chosen."""
        apparent, _, corrected = self.table.iloc[0]
        title = f"Concordance {apparent:.3f} apparent, {corrected:.3f} corrected"
        design = self._model.design
        chosen = [design.labels[k] for k in design.terms_using(self._model.estimate.coef)]
        return plot_inclusion(ax, self._inclusion, chosen, title)

    def _report(self) -> Report:
        title = "Bootstrap" if self.method == "bootstrap" else f"Nested {N_FOLDS}-fold"
        heading = (
            f"{title} validation of {self.procedure}: {self.n_boot} refits, {self.n_failed} failed"
        )
        if self.n_diverged:
            heading += (
                f"\n{self.n_diverged} had an infinite coefficient, and are left out of the slope"
            )
        report: Report = [
            heading,
            Grid(
                list(self._apparent.index),
                {str(name): fixed(values, 4) for name, values in self.table.items()},
            ),
        ]
        top = self._inclusion.sort_values(ascending=False, kind="stable").head(MOST_ROWS // 2)
        if (self._inclusion < 1).any():
            report.append(Grid(list(top.index), {"chosen": [f"{share:.0%}" for share in top]}))
        return report


def validate(
    model: FittedModel,
    *,
    method: str | None = None,
    n_boot: int = 200,
    times: Any = None,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
    executor: Executor | None = None,
) -> Validation:
    """Correct the concordance and the calibration slope for overfitting.

    Each refit repeats the way the model was chosen: `step`, `best_subset`, or `cv_coxnet` with
    ``at("min")`` or ``at("1se")`` and any `refit`. Clusters and small strata stay whole.

    Parameters
    ----------
    model : CoxFit or PenalizedFit
    method : {"bootstrap", "cv"}, optional
        The bootstrap subtracts how much better the refits do on their own samples than on the data.
        That is too little for a model that can learn its rows by heart, so a penalised model or its
        refit defaults to "cv": repeated ten-fold cross-validation of the whole procedure.
    n_boot : int
        The number of refits, by either method.
    times : array-like, optional
        Also correct the AUC of `time_roc` and the score of `brier` at these times.
    seed : int
    n_jobs, progress
        As for `step`.
    executor : concurrent.futures.Executor, optional
        Run the resamples there, such as on Dask's ``client.get_executor()``.

    Examples
    --------
    >>> fit = rs.coxph("Surv(ttr, relapse) ~ grp + race + age", rs.datasets.pharmaco_smoking())
    >>> table = rs.validate(rs.step(fit), n_boot=50).table
    >>> bool(table.loc["concordance", "optimism"] > 0)
    True
    """
    if not isinstance(model, FittedModel):
        raise DataError(
            f"validate needs a fitted model that has its data, not {type(model).__name__}. See "
            ".best and .at()."
        )
    if method is None:
        method = "cv" if model.procedure.can_memorise else "bootstrap"
    check_choice("method", method, _SCHEMES)
    check_count("n_boot", n_boot, 1, 100_000)
    check_count("seed", seed, 0, 2**64)
    used = model.data.observations
    check_subjects_are_known(used)
    procedure, labels = model.procedure.describe()
    times = np.zeros(0) if times is None else read_numbers(times, "times")
    apparent = _apparent(model, times)
    # Each finished chunk wakes this thread, which takes a core from the work.
    local_parts = max(n_boot * used.n * len(labels) // _CHUNK_VALUES, 6 * local_threads(n_jobs))
    parts = split(n_boot, local_parts if executor is None else CHUNKS)
    keys = list(map(coefficient_key, _own_coefficients(model).index))
    scheme = _SCHEMES[method](model.procedure, used, model.data.call.ties, seed, times, keys)
    chunks = zip(repeat(Parcel(scheme)), parts, strict=False)
    results = map_chunks(
        _run, chunks, len(parts), executor, n_jobs, ProgressBar("validate", progress)
    )
    outcomes = [outcome for part in results for outcome in part]
    good = [outcome for outcome in outcomes if not isinstance(outcome, str)]
    if failures := [outcome for outcome in outcomes if isinstance(outcome, str)]:
        if not good:
            raise DataError(f"Every resample failed. The first: {failures[0]}")
        warn(
            f"{len(failures)} of {n_boot} resamples failed and are left out. The first: "
            f"{failures[0]}",
            ConvergenceWarning,
        )
    times_chosen = np.bincount([k for refit in good for k in refit.terms], minlength=len(labels))
    return Validation(
        procedure,
        method,
        n_boot,
        len(failures),
        sum(refit.diverges for refit in good),
        model,
        seed,
        apparent,
        scheme.corrected(good, apparent.to_numpy()),
        pd.Series(times_chosen / len(good), pd.Index(labels, name="term"), name="inclusion"),
        np.array([refit.coef for refit in good]),
    )


def _own_coefficients(model: FittedModel) -> pd.Series:
    """Without those that are aliased, or that a penalty left out."""
    return pd.Series(model.coef[model.estimate.coef != 0])


def _apparent(model: FittedModel, times: Floats) -> pd.Series:
    values = judge(model.data.engine, model.in_engine)
    if len(times):
        scores = Scores.read(model, None)
        values = np.append(values, at_times := judge_at(times, scores))
        if np.isnan(worst := at_times.reshape(2, -1).sum(axis=0)).any():
            k = int(np.isnan(worst).argmax())
            reason = why_undefined(scores, times, worst, True)[k]
            raise DataError(f"The model cannot be judged at time {times[k]:g}: {reason}.")
    names = [f"{measure}({time:g})" for measure in ("auc", "brier") for time in times]
    return pd.Series(values, pd.Index(["concordance", "slope", *names]), float)


def _run(chunk: tuple[Parcel[Scheme], range]) -> list[Refit | str]:
    return chunk[0].content.run(chunk[1])
