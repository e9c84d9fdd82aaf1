"""What the metrics judge: follow-up and a risk score, from a model or from outside."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import _core
from .._data.keywords import Keywords, read_array
from .._data.matrices import MatrixTable
from .._data.sample import Sample, take
from .._data.surv import Surv, as_surv
from .._data.tables import Table
from .._errors import DataError
from .._formula.evaluate import Evaluator, Memory
from .._formula.values import Factor, as_number
from .._models.fitted import FittedModel
from .._models.model import Model
from .._models.rows import NewRows
from .._types import Floats, Ints, PerRow


@dataclass(frozen=True)
class Scores:
    """The complete rows, and their scores."""

    sample: Sample
    risk: Floats
    #: The model, and each row's stratum in it, if there is one.
    model: Model | None = None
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
            sample, risk = first._data.sample, first._data.engine.predict(first._model)
            return cls(sample, risk, first, None if sample.strata is None else sample.strata.codes)
        if isinstance(first, Model):
            return cls._of_new_rows(first, second, needs_baseline, per_row)
        if not hasattr(first, "dtype") and not hasattr(first, "event"):
            raise DataError(
                "Pass a fitted model, or a Surv and a risk score, not "
                f"{type(first).__name__}. For a path or a cross-validation, see at()."
            )
        if second is None:
            raise DataError("A Surv needs a risk score beside it.")
        if per_row.pop("offset", None) is not None:
            raise DataError("An offset belongs to a model. Add it to the risk score instead.")
        y = as_surv(first)
        table = MatrixTable(np.empty((len(y), 0)))
        table.labels = y._labels
        return cls._complete(
            table, y, as_number(read_array(second, table, "risk"), "risk"), None, per_row
        )

    @classmethod
    def _of_new_rows(
        cls, model: Model, newdata: Any, needs_baseline: bool, per_row: dict[str, PerRow]
    ) -> Scores:
        is_pair = isinstance(newdata, tuple) and len(newdata) == 2
        # Strata say whose baseline a row has, if one is needed, and otherwise who is paired.
        given = {
            role: per_row.pop(role, None) for role in ("offset", "strata")[: 1 + needs_baseline]
        }
        rows = model._rows(newdata[0] if is_pair else newdata, **given)
        assert isinstance(rows, NewRows)
        y, strata = as_surv(newdata[1]) if is_pair else rows.response(), None
        if per_row.get("strata") is None:
            strata = rows.strata_factor()
        scores = cls._complete(
            rows.evaluator.table, y, rows.predictor(model._beta), strata, per_row
        )
        if strata is None or not needs_baseline:
            return replace(scores, model=model)
        return replace(
            scores,
            model=model,
            model_strata=take(rows.strata(model._strata_levels), scores.sample.rows),
        )

    @classmethod
    def _complete(
        cls, table: Table, y: Surv, risk: Floats, strata: Factor | None, per_row: dict[str, PerRow]
    ) -> Scores:
        # These columns are not the model's, so they are read as they come.
        evaluator = Evaluator(table, Memory(), is_training=True)
        keywords = Keywords.read(table, **per_row)
        strata = strata or keywords.strata(evaluator, keywords.sources("strata"))
        roles = strata, None, keywords.single(evaluator, "cluster")
        sample = Sample.select(evaluator, keywords, y, np.isnan(risk), roles)
        if sample.n == 0:
            raise DataError("No row has follow-up, a risk score and a positive weight.")
        sample.check()
        return cls(sample, np.ascontiguousarray(take(risk, sample.rows)))

    def pooled(self, function: str) -> _core.FollowUp:
        """The follow-up of all strata together, for censoring weights."""
        if self.sample.y.start is not None:
            raise DataError(
                f"{function} needs one right-censored row for each subject, not start-stop rows."
            )
        return _core.FollowUp(replace(self.sample, strata=None).outcome())

    def risk_at(self, time: Floats) -> Floats:
        if self.model_strata is None:
            return self.risk
        return np.asarray(self.risk + self.log_hazards(time)[0, self.model_strata])

    def log_hazards(self, times: Floats) -> Floats:
        """Times by the model's strata: what to add to `risk` for a log cumulative hazard."""
        assert self.model is not None
        baseline = self.model._baseline
        entries = baseline.entry_at(np.arange(len(baseline.ends)), times[:, None])
        return np.append(baseline.log_hazard - baseline.level, -np.inf)[entries]
