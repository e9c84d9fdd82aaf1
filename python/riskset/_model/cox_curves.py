"""Survival curves from a Cox model."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .._frame.observations import Observations
from .._types import Floats, Ints
from .baseline import LifeTable, Steps
from .curves import SurvivalCurves
from .training import TrainingSummary
from .uncertainty import HazardError, RowVariance


@dataclass(frozen=True, eq=False, repr=False)
class CoxCurves(SurvivalCurves):
    _training: TrainingSummary
    _predictor: Floats
    _of_rows: RowVariance | None
    #: Each curve's row in `_of_rows`.
    _owner: Ints

    def _title(self) -> str:
        return f"Survival curves from a Cox model: {len(self):,}"

    def _group_labels(self) -> dict[int, str]:
        levels = self._training.strata_levels or ["all"]
        return {k: levels[k] for k in pd.unique(self._strata).tolist() if k >= 0}

    @property
    def _steps(self) -> Steps:
        return self._training.baseline

    @property
    def _table(self) -> LifeTable | None:
        return self._training.life_table

    @property
    def _observations(self) -> Observations | None:
        return self._training.observations

    def _hazard(self, curves: Ints, entries: Ints) -> Floats:
        predictor = np.where(self._strata < 0, np.nan, self._predictor)
        return self._training.baseline.cumulative(entries, predictor[curves])

    def _survival(self, curves: Ints, entries: Ints) -> Floats:
        return np.exp(-self._hazard(curves, entries))

    def _log_error(self, curves: Ints, entries: Ints) -> Floats | None:
        if self._of_rows is None or (errors := HazardError.of(self._training)) is None:
            return None
        error = errors.relative(self._of_rows, entries, self._owner[curves])
        with np.errstate(invalid="ignore", over="ignore"):
            return np.asarray(self._hazard(curves, entries) * error)

    def _first_below(self, survival: float) -> Ints:
        baseline = self._training.baseline
        needed = np.log(-np.log(survival)) - (self._predictor - baseline.level)
        return self._after(baseline.search(self._strata, needed, baseline.log_hazard))
