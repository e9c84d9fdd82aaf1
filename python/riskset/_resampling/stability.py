"""`stability_selection`."""

from __future__ import annotations

import math
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from itertools import repeat
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .. import _core
from .._arguments import check_count, check_number
from .._cox.cox_fit import CoxFit
from .._cox.estimation import FitOptions
from .._display.metric_plots import plot_inclusion
from .._display.report import MOST_ROWS, Grid, Printable, Report
from .._errors import DataError, listing
from .._executors import CHUNKS, map_chunks, split
from .._frame.folds import check_subjects_are_known, deal_folds
from .._frame.model_data import ModelData
from .._frame.parcel import Parcel
from .._model.procedure import Choice, Procedure
from .._penalized.coxnet import coxnet
from .._penalized.fit import Refit
from .._penalized.settings import PathSettings, dense_coef
from .._running import ProgressBar, check_cancelled
from .._types import Bools, Floats, Ints, Tabular

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: Extra lambdas within the step of the grid in which too many enter.
_SUBSTEPS = 12
#: So few can enter that even tall data needs no more of the grid than wide data gets.
_LEAST_RATIO = 0.01


@dataclass(frozen=True)
class Halving(Procedure):
    """Shah and Samworth's complementary halves, each of which keeps its first entrants."""

    data: ModelData
    settings: PathSettings
    n_pairs: int
    n_kept: int
    threshold: float

    def describe(self) -> tuple[str, list[str]]:
        return "stability selection", self.data.design.labels

    def repeat(self, copies: Ints, rng: np.random.Generator) -> Choice:
        counts = self.count(range(self.n_pairs), int(rng.integers(2**63)), copies)
        data, chosen = self.data, self.is_selected(counts / (2 * self.n_pairs))
        terms = data.design.terms_using(chosen.astype(float))
        return Choice(data.engine, [], [], [], terms)

    def is_selected(self, probabilities: Floats) -> Bools:
        return probabilities >= self.threshold

    def count(self, pairs: range, seed: int, copies: Ints | None = None) -> Floats:
        """By column: the halves that kept it. One without a penalty is in all."""
        used, blocks = self.data.observations, self.settings.blocks()
        copies = np.ones(used.n, np.uint32) if copies is None else copies
        counts = np.zeros(len(blocks))
        for pair in pairs:
            sides = deal_folds(used, 2, np.random.default_rng([seed, pair]), copies)
            for half in (copies * sides, copies * (1 - sides)):
                check_cancelled()
                if not half[used.y.event].any():
                    raise DataError("The events cannot be shared between two halves.")
                kept = self._first_entrants(self.data.engine.resampled(half))
                counts += np.isin(blocks, list(kept)) | (self.settings.factors == 0)
        return counts

    def _first_entrants(self, engine: _core.Data) -> set[int]:
        settings, kept = self.settings, set[int]()
        path = engine.path(settings)
        step, lambdas = self._admit(path, kept), path["lambdas"]
        is_cut = step + 1 < len(lambdas) or path["stop_reason"].startswith("max_nonzero")
        if is_cut and step >= 0 and len(kept) < self.n_kept and settings.lambdas is None:
            ratio = settings.lambda_min_ratio ** (1 / max(settings.n_lambda - 1, 1))
            finer = lambdas[step] * np.geomspace(1, ratio, _SUBSTEPS + 1)[1:]
            start = dense_coef(path, step, len(settings.factors)), float(lambdas[step])
            self._admit(engine.path(settings.at(finer.tolist(), start=start)), kept)
        elif not is_cut and path["stop_reason"].startswith("not converged"):
            raise DataError("The path of a half did not converge. Raise tol, or use the lasso.")
        return kept

    def _admit(self, path: _core.PathResult, kept: set[int]) -> int:
        """Add the entrants of each step for which there is room, and give the last such step."""
        blocks, is_penalised = self.settings.blocks(), self.settings.factors > 0
        for step, (columns, values) in enumerate(path["coefs"]):
            present = blocks[columns[(values != 0) & is_penalised[columns]]].tolist()
            if len(kept.union(present)) > self.n_kept:
                return step - 1
            kept.update(present)
        return len(path["coefs"]) - 1


@dataclass(frozen=True, eq=False, repr=False)
class StabilitySelection(Printable):
    """The result of `stability_selection`.

    Attributes
    ----------
    n_candidates : int
        The penalised coefficients, or groups.
    """

    n_candidates: int
    _halving: Halving
    _probabilities: Floats

    @property
    def probabilities(self) -> pd.Series:
        """By coefficient: the share of halves that kept it, or its group."""
        names = pd.Index(self._halving.data.design.names, name="term")
        return pd.Series(self._probabilities, names, name="probability", copy=True)

    @property
    def selected(self) -> list[str]:
        """The coefficients that reach the threshold."""
        return list(self.probabilities.index[self._halving.is_selected(self._probabilities)])

    @property
    def n_kept(self) -> int:
        """How many entrants each half keeps."""
        return self._halving.n_kept

    @property
    def bound(self) -> float:
        """The most false selections that are to be expected."""
        return self.n_kept**2 / ((2 * self._halving.threshold - 1) * self.n_candidates)

    def refit(self, *, robust: bool | None = None) -> CoxFit:
        """An unpenalised fit of the terms that have any selected coefficient, as for a path."""
        data, chosen = self._halving.data, self._halving.is_selected(self._probabilities)
        terms = data.design.terms_using(chosen.astype(float))
        return Refit(data, self._halving, FitOptions(robust)).fit(terms)

    def tidy(self) -> pd.DataFrame:
        """``term``, ``probability`` and ``selected``, the most stable first."""
        table = self.probabilities.sort_values(ascending=False, kind="stable").reset_index()
        return table.assign(selected=self._halving.is_selected(table["probability"].to_numpy()))

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the highest probabilities beside the threshold."""
        ax = plot_inclusion(ax, self.probabilities, self.selected, self._outcome())
        ax.axvline(100 * self._halving.threshold, color="#777777", linestyle="--", linewidth=1)
        return ax

    def _outcome(self) -> str:
        return f"{len(self.selected):,} selected; at most {self.bound:.2g} expected to be false"

    def _report(self) -> Report:
        halving, top = self._halving, self.tidy().head(MOST_ROWS // 2)
        columns = {
            "chosen": [f"{share:.0%}" for share in top["probability"]],
            "": ["*" * is_selected for is_selected in top["selected"]],
        }
        return [
            halving.data.call.describe("stability_selection"),
            f"{halving.settings.describe()}, {2 * halving.n_pairs} halves, threshold= "
            f"{halving.threshold:g}\n{halving.data.observations.describe()}\n{self._outcome()}",
            Grid(list(top["term"]), columns),
            f"Each half keeps its first {self.n_kept} of {self.n_candidates:,} candidates. For "
            "more, raise expected_false.",
        ]


def stability_selection(
    formula: str | Tabular,
    data: Tabular,
    *,
    n_subsamples: int = 100,
    expected_false: float = 1,
    threshold: float = 0.75,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
    executor: Executor | None = None,
    **options: Any,
) -> StabilitySelection:
    """Keep the coefficients that enter a path early in most random halves of the data.

    Parameters
    ----------
    formula, data, **options
        As for `coxnet`, but without `relax` and `max_nonzero`. Clusters stay whole.
    n_subsamples : int
        An even number of halves. Each pair of them shares out the rows and the events.
    expected_false : float
        A bound on the mean number of false selections. It sets how many entrants a half keeps.
    threshold : float
        The share of halves, over 0.5, that must keep a coefficient.
    seed, n_jobs, progress, executor
        As for `validate`.

    Examples
    --------
    >>> df = rs.datasets.pharmaco_smoking()
    >>> formula = "Surv(ttr, relapse) ~ grp + age + gender + race + yearsSmoking + employment"
    >>> rs.stability_selection(formula, df, groups="terms", expected_false=3).n_kept
    3
    """
    if check_count("n_subsamples", n_subsamples, 2, 100_000) % 2:
        raise DataError("n_subsamples must be even, since the halves come in pairs.")
    check_number("expected_false", expected_false, 0, strict=True)
    if check_number("threshold", threshold, 0.5, 1) == 0.5:
        raise DataError("threshold must be over 0.5.")
    check_count("seed", seed, 0, 2**64)
    if idle := [name for name in ("relax", "max_nonzero") if options.get(name)]:
        raise DataError(f"{listing(idle)} has no meaning here: expected_false sets the size.")
    # The first lambda alone, to read the data and check the options.
    n_lambda = check_count("n_lambda", options.pop("n_lambda", 100), 2, 100_000)
    options.setdefault("lambda_min_ratio", _LEAST_RATIO)
    path = coxnet(formula, data, n_lambda=1, n_jobs=n_jobs, progress=False, **options)
    check_subjects_are_known(path.data.observations)
    if (settings := path.settings).alpha == 0:
        raise DataError("Ridge keeps every coefficient, so it selects none. Raise alpha.")
    is_candidate = np.isfinite(settings.factors) & (settings.factors > 0)
    sizes = np.sort(np.unique(settings.blocks()[is_candidate], return_counts=True)[1])
    n_kept = math.isqrt(
        int(min(expected_false, len(sizes)) * (2 * threshold - 1) * len(sizes) + 1e-9)
    )
    if n_kept == 0:
        raise DataError(
            f"With {len(sizes)} candidates, that bound lets a half keep none. Raise expected_false."
        )
    most = int(sizes[-n_kept:].sum() + np.count_nonzero(settings.factors == 0))
    settings = replace(settings, n_lambda=n_lambda, max_nonzero=most)
    halving = Halving(path.data, settings, n_subsamples // 2, n_kept, threshold)
    parts = split(halving.n_pairs, CHUNKS)
    chunks = zip(repeat(Parcel(halving)), parts, repeat(seed), strict=False)
    bar = ProgressBar("stability_selection", progress)
    counts = np.sum(map_chunks(_count, chunks, len(parts), executor, n_jobs, bar), axis=0)
    return StabilitySelection(len(sizes), halving, counts / n_subsamples)


def _count(chunk: tuple[Parcel[Halving], range, int]) -> Floats:
    return chunk[0].content.count(*chunk[1:])
