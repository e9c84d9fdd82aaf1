"""`validate`: the bootstrap that repeats a model's whole selection."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .. import _core
from .._batch.executors import CHUNKS, local_threads, map_chunks, split
from .._display.report import MOST_ROWS, Grid, Printable, Report, fixed
from .._errors import ConvergenceWarning, DataError, check_count, warn
from .._models.fitted import FittedModel
from .._penalized.cross_validation import CrossValidated
from .._penalized.fit import PenalizedFit, Refitted
from .._running import ProgressBar, check_cancelled
from .._types import Floats, Ints
from .stepwise import Stepwise
from .subsets import Exhaustive

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MEASURES = ["concordance", "slope"]
#: Rows times terms, over the resamples of one chunk.
_CHUNK_VALUES = 200_000
#: The optimism, the chosen terms and whether the fit diverged; or why it failed.
_Outcome = tuple[Floats, Sequence[int], bool] | str


@dataclass(frozen=True)
class _Choice:
    """A model chosen on a bootstrap sample: its columns in an engine that has all the rows."""

    engine: _core.Data
    columns: list[int]
    coef: Any
    #: Positions in the candidate terms.
    terms: Sequence[int]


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
        from .._display.metric_plots import plot_inclusion

        return plot_inclusion(self, ax)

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
    sample = model._data.sample
    if sample.y.start is not None and sample.clusters is None:
        raise DataError(
            "Start-stop rows of one subject must be resampled together. Fit the model with "
            "cluster=."
        )
    procedure, labels = _describe(model)
    # Each finished chunk wakes this thread, which takes a core from the work.
    local_parts = max(n_boot * sample.n * len(labels) // _CHUNK_VALUES, 6 * local_threads(n_jobs))
    parts = split(n_boot, local_parts if executor is None else CHUNKS)
    chunks = ((model, seed, part) for part in parts)
    results = map_chunks(
        _run,
        chunks,
        len(parts),
        executor=executor,
        n_jobs=n_jobs,
        bar=ProgressBar("validate", progress),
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
    apparent = _judge(model._data.engine, *model._model)
    chosen = (
        [labels[k] for k in model._design.terms_using(model._beta)]
        if model._is_penalised
        else model.terms
    )
    n_diverged = sum(diverges for _, _, diverges in good)
    return Validation(
        procedure, n_boot, len(failures), n_diverged, apparent, optimism, inclusion, chosen
    )


def _describe(model: FittedModel) -> tuple[str, list[str]]:
    """The procedure in words, and the terms that it chooses among."""
    selection = model._selection
    if isinstance(selection, Stepwise | Exhaustive):
        space = selection.space
        if space.follows_selection:
            raise DataError(
                "This model was chosen starting from another chosen model, and validate can "
                "repeat only one search. Do the selection in one call."
            )
        name = (
            f"{selection.direction} stepwise selection".replace("both ", "")
            if isinstance(selection, Stepwise)
            else "best-subset selection"
        )
        return name, [space.label(k) for k in range(len(space.terms))]
    if isinstance(selection, Refitted):
        procedure, labels = _describe(selection.penalised)
        return f"{procedure}, then a refit", labels
    if isinstance(selection, CrossValidated):
        return f"a penalty chosen by cross-validation ({selection.rule})", model.terms
    return "a fixed penalty" if model._is_penalised else "a fixed model", model.terms


def _judge(engine: _core.Data, columns: list[int], coef: Any) -> Floats:
    concordance = engine.concordance((columns, coef), False, None, None)["estimate"]
    return np.array([concordance, engine.calibration_slope((columns, coef))])


def _run(chunk: tuple[FittedModel, int, range]) -> list[_Outcome]:
    model, seed, resamples = chunk
    units = model._data.sample.cluster_codes()
    n_units, outcomes = int(units.max()) + 1, list[_Outcome]()
    for resample in resamples:
        check_cancelled()
        rng = np.random.default_rng([seed, resample])
        draws = np.bincount(rng.integers(n_units, size=n_units), minlength=n_units)
        try:
            outcomes.append(_optimism(model, draws.astype(np.uint32)[units], rng))
        except DataError as error:
            outcomes.append(str(error))
    return outcomes


def _optimism(model: FittedModel, copies: Ints, rng: np.random.Generator) -> _Outcome:
    if not copies[model._data.sample.y.event].any():
        return "It has no events."
    choice = _repeat(model, copies, rng)
    own, fitted = choice.engine.resampled(copies), (choice.columns, choice.coef)
    gap = _judge(own, *fitted) - _judge(choice.engine, *fitted)
    if np.isnan(gap[0]):
        return "It has no comparable pair of rows."
    # Such a slope would say only where Newton's method happened to stop.
    if diverges := not model._is_penalised and own.diverges(fitted):
        gap[1] = np.nan
    return gap, choice.terms, diverges


def _repeat(model: FittedModel, copies: Ints, rng: np.random.Generator) -> _Choice:
    selection, data = model._selection, model._data
    if isinstance(selection, Stepwise | Exhaustive):
        chosen = selection.choose(copies)
        engine, (columns,) = selection.space.locate([chosen.members])
        return _Choice(engine, columns, chosen.coef, chosen.members)
    if isinstance(model, PenalizedFit):
        if isinstance(selection, CrossValidated):
            coef = selection.choose(copies, rng)
        else:
            coef = model._solve_on(copies)
        return _Choice(data.engine, data.columns, coef, data.design.terms_using(coef))
    terms: Sequence[int] = range(len(model.terms))
    if isinstance(selection, Refitted):
        terms = _repeat(selection.penalised, copies, rng).terms
        data = selection.penalised._data_of(terms)
    fit = data.engine.resampled(copies).fit((data.columns, np.zeros(len(data.columns))), 50, 1e-9)
    if not fit["converged"]:
        raise DataError("The fit did not converge.")
    return _Choice(data.engine, data.columns, fit["coef"], terms)
