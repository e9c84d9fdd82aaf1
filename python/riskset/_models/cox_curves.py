"""Survival curves from a Cox model."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .._data.sample import Sample
from .._types import Floats, Ints
from .baseline import LifeTable, Steps
from .curves import SurvivalCurves
from .uncertainty import Spread

if TYPE_CHECKING:
    from .model import Model


@dataclass(frozen=True, eq=False, repr=False)
class CoxCurves(SurvivalCurves):
    _model: Model
    _predictor: Floats
    _x: Floats | None
    #: Each curve's row of `_x`, if that is not its own position.
    _owner: Ints | None

    def _title(self) -> str:
        return f"Survival curves from a Cox model: {len(self):,}"

    def _group_labels(self) -> dict[int, str]:
        levels = self._model._strata_levels or ["all"]
        return {k: levels[k] for k in pd.unique(self._strata).tolist() if k >= 0}

    @property
    def _steps(self) -> Steps:
        return self._model._baseline

    @property
    def _table(self) -> LifeTable | None:
        return self._model._life_table

    @property
    def _sample(self) -> Sample | None:
        return self._model._sample

    def _hazard(self, curves: Ints, entries: Ints) -> Floats:
        predictor = np.where(self._strata < 0, np.nan, self._predictor)
        return self._model._baseline.cumulative(entries, predictor[curves])

    def _survival(self, curves: Ints, entries: Ints) -> Floats:
        return np.exp(-self._hazard(curves, entries))

    def _log_error(self, curves: Ints, entries: Ints) -> Floats | None:
        if self._x is None or self._model._hazard_means is None:
            return None
        spread = Spread([self._x], len(self._x), self._model._covariance)
        rows = curves if self._owner is None else self._owner[curves]
        error = self._model._hazard_error().relative(spread, entries, rows)
        with np.errstate(invalid="ignore", over="ignore"):
            return np.asarray(self._hazard(curves, entries) * error)

    def _first_below(self, survival: float) -> Ints:
        baseline = self._model._baseline
        needed = np.log(-np.log(survival)) - (self._predictor - baseline.level)
        return self._after(baseline.search(self._strata, needed, baseline.log_hazard))
