"""A model that still has its data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from .._cached import cached_property
from .._data.model_data import ModelData
from .._errors import DataError
from .._types import Floats, PerRow, Tabular
from .baseline import Baseline, LifeTable
from .model import Centre, Model
from .rows import FittedRows, Rows
from .uncertainty import HazardError


class FittedModel(Model):
    """All but the coefficients is worked out when it is first needed."""

    _data: ModelData
    #: How the terms were chosen, so that `validate` can choose again.
    _selection: Any = None

    def __init__(self, data: ModelData, beta: Floats, **fields: Any) -> None:
        vars(self).update(
            _data=data, _sample=data.sample, _design=data.design, _beta=beta, **fields
        )

    @property
    def formula(self) -> str:
        """The model as a formula. One fitted to ``(x, y)`` has no left side."""
        return self._data.request.written

    @property
    def n(self) -> int:
        """The number of rows used."""
        return self._data.sample.n

    @property
    def n_events(self) -> int:
        return self._data.sample.n_events

    @property
    def dropped(self) -> pd.Index:
        """The labels of the rows that were left out for missing values."""
        sample = self._data.sample
        return sample.subset_index[sample.is_incomplete]

    @property
    def _model(self) -> tuple[list[int], Floats]:
        return self._data.columns, self._beta

    def _rows(self, newdata: Tabular, **per_row: PerRow) -> Rows:
        if newdata is not None:
            return super()._rows(newdata, **per_row)
        if any(value is not None for value in per_row.values()):
            raise DataError("strata= and offset= describe new rows, so they need newdata.")
        return FittedRows(self._data)

    def _predict_expected(self, rows: Rows, se: bool) -> tuple[Floats, Floats | None]:
        if not isinstance(rows, FittedRows):
            return super()._predict_expected(rows, se)
        # Under Efron's rule a tied event bears less than the full step of the baseline.
        expected = self._data.sample.padded(self._data.engine.expected_events(self._model))
        return expected, super()._predict_expected(rows, se)[1] if se else None

    def _hazard_error(self) -> HazardError:
        step_means = partial(self._data.engine.baseline_means, self._model, True)
        return replace(super()._hazard_error(), step_means=step_means)

    @cached_property
    def _centre(self) -> Centre:
        used = np.flatnonzero(self._beta).tolist() if self._is_penalised else range(len(self._beta))
        sample = self._data.sample
        found, is_code = self._data.engine.summaries(
            [self._data.columns[j] for j in used], sample.y.start is None
        )
        means = np.zeros(len(self._beta))
        for j, mean, is_dummy in zip(used, found, is_code, strict=True):
            means[j] = 0.0 if is_dummy else mean
        if sample.offset is None:
            return Centre(means, 0.0, 0.0)
        return Centre(
            means,
            float(np.average(sample.offset, weights=sample.weights)),
            float(sample.offset.mean()),
        )

    @cached_property
    def _baseline(self) -> Baseline:
        return Baseline(**self._data.engine.baseline(self._model))

    @cached_property
    def _hazard_means(self) -> Floats | None:
        return None if self._is_penalised else self._data.engine.baseline_means(self._model, False)

    @cached_property
    def _life_table(self) -> LifeTable:
        return LifeTable(**self._data.engine.life_table())

    @cached_property
    def _strata_levels(self) -> Sequence[str] | None:
        strata = self._data.sample.strata
        return None if strata is None else strata.levels

    @cached_property
    def _strata_means(self) -> Floats:
        return self._data.engine.strata_means(self._data.columns)

    @cached_property
    def _strata_predictors(self) -> Floats:
        return self._strata_means @ self._beta
