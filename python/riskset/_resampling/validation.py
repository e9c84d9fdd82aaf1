"""`validate`: how a model's whole procedure does on rows that it has not seen."""

from __future__ import annotations

from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import repeat
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .._arguments import check_choice, check_count
from .._display.metric_plots import plot_inclusion
from .._display.report import MOST_ROWS, Grid, Printable, Report, fixed
from .._errors import ConvergenceWarning, DataError, warn
from .._executors import CHUNKS, local_threads, map_chunks, split
from .._frame.parcel import Parcel
from .._model.fitted_model import FittedModel
from .._running import ProgressBar
from .._types import Floats
from .schemes import N_FOLDS, Bootstrap, NestedCrossValidation, Refit, Scheme, judge

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MEASURES = ["concordance", "slope"]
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
    _apparent: Floats
    _corrected: Floats
    _inclusion: pd.Series
    _chosen: list[str]

    @property
    def table(self) -> pd.DataFrame:
        """``apparent``, ``optimism`` and ``corrected``, for ``concordance`` and ``slope``."""
        columns = {
            "apparent": self._apparent,
            "optimism": self._apparent - self._corrected,
            "corrected": self._corrected,
        }
        return pd.DataFrame(columns, _MEASURES, copy=True)

    @property
    def inclusion(self) -> pd.Series:
        """The share of resamples that chose each term."""
        return self._inclusion.copy()

    def tidy(self) -> pd.DataFrame:
        return self.table.reset_index(names="measure")

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw how often each term was chosen."""
        apparent, _, corrected = self.table.iloc[0]
        title = f"Concordance {apparent:.3f} apparent, {corrected:.3f} corrected"
        return plot_inclusion(ax, self._inclusion, self._chosen, title)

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
            Grid(_MEASURES, {str(name): fixed(values, 4) for name, values in self.table.items()}),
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
    if used.y.start is not None and used.clusters is None:
        raise DataError(
            "Start-stop rows of one subject must be resampled together. Fit the model with "
            "cluster=."
        )
    procedure, labels = model.procedure.describe()
    # Each finished chunk wakes this thread, which takes a core from the work.
    local_parts = max(n_boot * used.n * len(labels) // _CHUNK_VALUES, 6 * local_threads(n_jobs))
    parts = split(n_boot, local_parts if executor is None else CHUNKS)
    scheme = _SCHEMES[method](model.procedure, used, model.data.call.ties, seed)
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
    apparent = judge(model.data.engine, model.in_engine)
    times_chosen = np.bincount([k for refit in good for k in refit.terms], minlength=len(labels))
    return Validation(
        procedure,
        method,
        n_boot,
        len(failures),
        sum(refit.diverges for refit in good),
        apparent,
        scheme.corrected(good, apparent),
        pd.Series(times_chosen / len(good), pd.Index(labels, name="term"), name="inclusion"),
        [model.design.labels[k] for k in model.design.terms_using(model.estimate.coef)],
    )


def _run(chunk: tuple[Parcel[Scheme], range]) -> list[Refit | str]:
    return chunk[0].content.run(chunk[1])
