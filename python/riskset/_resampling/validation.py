"""`validate`: the bootstrap that repeats a model's whole selection."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .. import _core
from .._arguments import check_count
from .._display.metric_plots import plot_inclusion
from .._display.report import MOST_ROWS, Grid, Printable, Report, fixed
from .._errors import ConvergenceWarning, DataError, warn
from .._executors import CHUNKS, local_threads, map_chunks, split
from .._frame.observations import Observations
from .._model.fitted_model import FittedModel
from .._model.procedure import Procedure
from .._running import ProgressBar, check_cancelled
from .._types import Floats, Ints

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MEASURES = ["concordance", "slope"]
#: Rows times terms, over the resamples of one chunk.
_CHUNK_VALUES = 200_000
#: The optimism, the chosen terms and whether the fit diverged; or why it failed.
_Outcome = tuple[Floats, Sequence[int], bool] | str


@dataclass(frozen=True, eq=False, repr=False)
class Validation(Printable):
    """The result of `validate`.

    Attributes
    ----------
    procedure : str
        What each resample repeated.
    n_boot, n_failed : int
        The resamples asked for, and those that gave no model.
    n_diverged : int
        The resamples with an infinite coefficient. They have a concordance but no slope.
    """

    procedure: str
    n_boot: int
    n_failed: int
    n_diverged: int
    _apparent: Floats
    _optimism: Floats
    _inclusion: pd.Series
    _chosen: list[str]

    @property
    def table(self) -> pd.DataFrame:
        """``apparent``, ``optimism`` and ``corrected``, for ``concordance`` and ``slope``."""
        columns = {
            "apparent": self._apparent,
            "optimism": self._optimism,
            "corrected": self._apparent - self._optimism,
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
        heading = (
            f"Bootstrap validation of {self.procedure}: {self.n_boot} resamples, {self.n_failed} "
            "failed"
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
    n_boot: int = 200,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
    executor: Executor | None = None,
) -> Validation:
    """Correct the concordance and the calibration slope for overfitting, by the bootstrap.

    Each resample repeats the way the model was chosen: `step`, `best_subset`, or `cv_coxnet` with
    ``at("min")`` or ``at("1se")`` and any `refit`. The optimism is how much better the models do on
    their own resamples than on the data. Clusters are resampled whole.

    Parameters
    ----------
    model : CoxFit or PenalizedFit
    n_boot, seed : int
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
    chunks = ((model.procedure, used, seed, part) for part in parts)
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
    # A resample that chooses no term has no slope.
    optimism = pd.DataFrame([gap for gap, _, _ in good]).mean().to_numpy()
    times_chosen = np.bincount([k for _, terms, _ in good for k in terms], minlength=len(labels))
    inclusion = pd.Series(times_chosen / len(good), pd.Index(labels, name="term"), name="inclusion")
    apparent = _judge(model.data.engine, *model.in_engine)
    chosen = [model.design.labels[k] for k in model.design.terms_using(model.estimate.coef)]
    n_diverged = sum(diverges for _, _, diverges in good)
    return Validation(
        procedure, n_boot, len(failures), n_diverged, apparent, optimism, inclusion, chosen
    )


def _judge(engine: _core.Data, columns: Sequence[int], coef: Any) -> Floats:
    concordance = engine.concordance((columns, coef), False, None, None)["estimate"]
    return np.array([concordance, engine.calibration_slope((columns, coef))])


def _run(chunk: tuple[Procedure, Observations, int, range]) -> list[_Outcome]:
    procedure, used, seed, resamples = chunk
    units = used.cluster_codes()
    n_units, outcomes = int(units.max()) + 1, list[_Outcome]()
    for resample in resamples:
        check_cancelled()
        rng = np.random.default_rng([seed, resample])
        draws = np.bincount(rng.integers(n_units, size=n_units), minlength=n_units)
        copies = draws.astype(np.uint32)[units]
        try:
            has_events = copies[used.y.event].any()
            outcomes.append(
                _optimism(procedure, copies, rng) if has_events else "It has no events."
            )
        except DataError as error:
            outcomes.append(str(error))
    return outcomes


def _optimism(procedure: Procedure, copies: Ints, rng: np.random.Generator) -> _Outcome:
    choice = procedure.repeat(copies, rng)
    own, model = choice.engine.resampled(copies), (choice.columns, choice.coef)
    gap = _judge(own, *model) - _judge(choice.engine, *model)
    if np.isnan(gap[0]):
        return "It has no comparable pair of rows."
    # Such a slope would say only where Newton's method happened to stop.
    if choice.diverges:
        gap[1] = np.nan
    return gap, choice.terms, choice.diverges
