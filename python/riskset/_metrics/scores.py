"""What the metrics judge: follow-up and a risk score, from a model or from outside."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._errors import DataError
from .._formula.terms import ColumnSum
from .._frame.call import ModelCall
from .._frame.keywords import Keywords, read_array
from .._frame.model_frame import ModelFrame
from .._frame.observations import Observations
from .._frame.surv import as_surv
from .._model.baseline import Baseline
from .._model.fitted_model import FittedModel
from .._model.model import Model
from .._model.training import TrainingSummary
from .._tables.matrices import MatrixTable
from .._tables.values import as_number, take
from .._types import Floats, Ints, PerRow


@dataclass(frozen=True)
class Scores:
    """The complete rows, and their scores."""

    observations: Observations
    risk: Floats
    #: A model's baseline or what can work it out, and each row's stratum in it.
    training: TrainingSummary | Baseline | None = None
    model_strata: Ints | None = None

    @classmethod
    def read(
        cls, first: Any, second: Any, *, needs_baseline: bool = True, **per_row: PerRow
    ) -> Scores:
        """From `(model, newdata)` or `(y, risk)`. Without the baseline, new strata are fine."""
        if isinstance(first, FittedModel) and second is None:
            if any(value is not None for value in per_row.values()):
                raise DataError(
                    "A model is judged with the weights, strata, offsets and clusters it was "
                    "fitted with. To change them, pass newdata."
                )
            used, risk = first.data.observations, first.data.engine.predict(first.in_engine)
            return cls.of_training_rows(used, risk, first.training)
        if not isinstance(first, Model):
            return cls._of_outside_score(first, second, per_row)
        is_pair = isinstance(second, tuple) and len(second) == 2
        newdata, y = (second[0], as_surv(second[1])) if is_pair else (second, None)
        rows, levels = first.read_rows(newdata, y, **per_row), first.training.strata_levels
        rows.check_has_response()
        risk = rows.predictor(first.estimate.coef)
        used = rows.frame.choose_rows(np.isnan(risk))
        strata = take(first.strata_of(rows), used.rows) if levels and needs_baseline else None
        return cls(used, take(risk, used.rows), first.training, strata)

    @classmethod
    def of_training_rows(
        cls, used: Observations, risk: Floats, training: TrainingSummary | Baseline
    ) -> Scores:
        return cls(used, risk, training, None if used.strata is None else used.strata.codes)

    @classmethod
    def _of_outside_score(cls, y: Any, risk: Any, per_row: dict[str, PerRow]) -> Scores:
        if not hasattr(y, "dtype") and not hasattr(y, "event"):
            raise DataError(
                f"Pass a fitted model, or a Surv and a risk score, not {type(y).__name__}. For a "
                "path or a cross-validation, see at()."
            )
        if risk is None:
            raise DataError("A Surv needs a risk score beside it.")
        if per_row.get("offset") is not None:
            raise DataError("An offset belongs to a model. Add it to the risk score instead.")
        y = as_surv(y)
        table = MatrixTable(np.empty((len(y), 0)), labels=y.labels)
        risk = as_number(read_array(risk, table, "risk"), "risk")
        call = ModelCall(table, ColumnSum([]), Keywords.read(table, **per_row), y=y)
        used = ModelFrame(call).choose_rows(np.isnan(risk))
        return cls(used, np.ascontiguousarray(take(risk, used.rows)))

    @property
    def baseline(self) -> Baseline:
        assert self.training is not None
        return self.training if isinstance(self.training, Baseline) else self.training.baseline

    def risk_at(self, time: Floats) -> Floats:
        if self.model_strata is None:
            return self.risk
        return np.asarray(self.risk + self.log_hazards(time)[0, self.model_strata])

    def log_hazards(self, times: Floats) -> Floats:
        """Times by the model's strata: what to add to `risk` for a log cumulative hazard."""
        baseline = self.baseline
        entries = baseline.entry_at(np.arange(len(baseline.ends)), times[:, None])
        return np.append(baseline.log_hazard - baseline.level, -np.inf)[entries]
