"""What prediction needs to know of the training rows, from the rows or from a file."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from .._frame.model_data import ModelData
from .._frame.observations import Observations
from .._types import Bools, Floats
from .baseline import Baseline, LifeTable
from .estimate import Estimate

#: The mean or the baseline of a smaller stratum comes too close to being a row.
_SMALLEST_STRATUM = 5


@dataclass(frozen=True)
class Centre:
    """R's reference row: means (weighted, but not for start-stop rows), or zero for a dummy."""

    means: Floats
    #: R weights the mean offset for curves, but not for predictions within strata.
    offset: float
    unweighted_offset: float


@dataclass(frozen=True, eq=False)
class StoredSummary:
    centre: Centre
    baseline: Baseline
    #: By entry of the baseline and by column: the risk-set mean, averaged over the hazard so far.
    hazard_means: Floats | None
    strata_levels: Sequence[str] | None
    strata_means: Floats | None
    strata_predictors: Floats | None
    #: By stratum.
    small_strata: Bools
    observations = life_table = step_means = None


class DataSummary:
    """Each part is worked out when it is first needed."""

    def __init__(self, data: ModelData, estimate: Estimate) -> None:
        self._data, self._estimate, self._model = data, estimate, (data.columns, estimate.coef)
        self.observations: Observations = data.observations
        strata = data.observations.strata
        self.strata_levels = None if strata is None else strata.levels

    def __reduce__(self) -> tuple[type, tuple[ModelData, Estimate]]:
        # Unpickled data has its columns renumbered.
        return DataSummary, (self._data, self._estimate)

    @cached_property
    def centre(self) -> Centre:
        coef, used = self._estimate.coef, self.observations
        wanted = np.flatnonzero((coef != 0) | (self._estimate.covariance is not None))
        columns = [self._data.columns[j] for j in wanted]
        found, is_dummy = self._data.engine.summaries(columns, used.y.start is None)
        means = np.zeros(len(coef))
        means[wanted] = np.where(is_dummy, 0.0, found)
        if used.offset is None:
            return Centre(means, 0.0, 0.0)
        weighted = float(np.average(used.offset, weights=used.weights))
        return Centre(means, weighted, float(used.offset.mean()))

    @cached_property
    def baseline(self) -> Baseline:
        return Baseline(**self._data.engine.baseline(self._model))

    @cached_property
    def hazard_means(self) -> Floats | None:
        if self._estimate.covariance is None:
            return None
        return self._data.engine.baseline_means(self._model, False)

    def step_means(self) -> Floats:
        """As `hazard_means`, at each entry alone."""
        return self._data.engine.baseline_means(self._model, True)

    @cached_property
    def life_table(self) -> LifeTable:
        return LifeTable.of(self._data.engine)

    @cached_property
    def strata_means(self) -> Floats | None:
        if self._estimate.covariance is None or self.strata_levels is None:
            return None
        return self._data.engine.strata_means(self._data.columns)

    @cached_property
    def strata_predictors(self) -> Floats | None:
        return None if self.strata_means is None else self.strata_means @ self._estimate.coef

    @property
    def small_strata(self) -> Bools:
        strata = self.observations.strata
        return (
            np.zeros(1, bool) if strata is None else np.bincount(strata.codes) < _SMALLEST_STRATUM
        )


TrainingSummary: TypeAlias = DataSummary | StoredSummary
