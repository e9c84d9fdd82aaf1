"""A model that still has its data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from .._errors import DataError
from .._frame.model_data import ModelData
from .._frame.new_data import NewData
from .._types import Floats, PerRow, Tabular
from .estimate import Estimate
from .model import Model
from .procedure import Procedure
from .training import DataSummary


@dataclass(frozen=True, eq=False, repr=False)
class FittedModel(Model):
    data: ModelData
    procedure: Procedure

    @classmethod
    def of(cls, data: ModelData, estimate: Estimate, procedure: Procedure, *own: Any) -> Self:
        """`own` are the fields of the subclass."""
        return cls(estimate, data.design, DataSummary(data, estimate), data, procedure, *own)

    @property
    def formula(self) -> str:
        """The model as a formula. One fitted to ``(x, y)`` has no left side."""
        return self.data.call.written

    @property
    def n(self) -> int:
        """The number of rows used."""
        return self.data.observations.n

    @property
    def n_events(self) -> int:
        return self.data.observations.n_events

    @property
    def dropped(self) -> pd.Index:
        """The labels of the rows that were left out for missing values."""
        return self.data.index[self.data.observations.is_incomplete]

    @property
    def in_engine(self) -> tuple[list[int], Floats]:
        """The model as the engine takes it. :meta private:"""
        return self.data.columns, self.estimate.coef

    def _rows(self, newdata: Tabular, strata: PerRow, offset: PerRow) -> ModelData | NewData:
        if newdata is not None:
            return super()._rows(newdata, strata, offset)
        if strata is not None or offset is not None:
            raise DataError("strata= and offset= describe new rows, so they need newdata.")
        return self.data

    def _predict_expected(
        self, rows: ModelData | NewData, se: bool, extend: bool
    ) -> tuple[Floats, Floats | None]:
        if rows is not self.data:
            return super()._predict_expected(rows, se, extend)
        # Under Efron's rule a tied event bears less than the full step of the baseline.
        expected = self.data.observations.padded(self.data.engine.expected_events(self.in_engine))
        return expected, super()._predict_expected(rows, se, extend)[1] if se else None
