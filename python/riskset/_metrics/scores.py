"""What the metrics judge: follow-up and a risk score, from a model or from outside."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import _core
from .._data.sample import Keywords, Sample, read_array, take
from .._data.surv import as_surv
from .._data.tables import MatrixTable
from .._errors import DataError
from .._formula.evaluate import Evaluator, Memory
from .._formula.values import as_number
from .._models.model import FittedModel, Model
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
        cls,
        first: Any,
        second: Any,
        *,
        weights: PerRow = None,
        strata: PerRow = None,
        cluster: PerRow = None,
    ) -> Scores:
        """From `(model, newdata)` or `(y, risk)`."""
        if isinstance(first, FittedModel) and second is None:
            if not (weights is None and strata is None and cluster is None):
                raise DataError(
                    "A model is judged with the weights, strata and clusters it was fitted with. "
                    "To change them, pass newdata."
                )
            strata = first._data.sample.strata
            return cls(
                first._data.sample,
                first._data.engine.predict(first._model),
                first,
                None if strata is None else strata.codes,
            )
        if isinstance(first, Model):
            rows = first._rows(second)
            assert isinstance(rows, NewRows)
            evaluator, y, risk = rows.evaluator, rows.response(), rows.predictor(first._beta)
            # These columns are not the model's, so they are read as they come.
            plain = Evaluator(evaluator.table, Memory(), is_training=True)
            keywords = Keywords.read(
                evaluator.table, weights=weights, strata=strata, cluster=cluster
            )
            own = keywords.strata(evaluator, first._design.strata) if strata is None else None
            codes = (
                rows.strata(first._strata_levels)
                if first._design.strata and strata is None
                else None
            )
        else:
            if not hasattr(first, "dtype") and not hasattr(first, "event"):
                raise DataError(
                    "Pass a fitted model, or a Surv and a risk score, not "
                    f"{type(first).__name__}. For a path or a cross-validation, see at()."
                )
            if second is None:
                raise DataError("A Surv needs a risk score beside it.")
            y, own, codes = as_surv(first), None, None
            table = MatrixTable(np.empty((len(y), 0)))
            risk = as_number(read_array(second, table, "risk"), "risk")
            plain = Evaluator(table, Memory(), is_training=True)
            keywords = Keywords.read(table, weights=weights, strata=strata, cluster=cluster)
        roles = (
            own or keywords.strata(plain, keywords.sources("strata")),
            None,
            keywords.single(plain, "cluster"),
        )
        sample = Sample.select(plain, keywords, y, np.isnan(risk), roles)
        if sample.n == 0:
            raise DataError("No row has follow-up, a risk score and a positive weight.")
        sample.check()
        return cls(
            sample,
            np.ascontiguousarray(take(risk, sample.rows)),
            first if isinstance(first, Model) else None,
            None if codes is None else take(codes, sample.rows),
        )

    def pooled(self, function: str) -> _core.FollowUp:
        """The follow-up of all strata together, for censoring weights."""
        if self.sample.y.start is not None:
            raise DataError(
                f"{function} needs one right-censored row for each subject, not start-stop rows."
            )
        return _core.FollowUp(replace(self.sample, strata=None).outcome())

    def log_hazards(self, times: Floats) -> Floats:
        """Times by the model's strata: what to add to `risk` for a log cumulative hazard."""
        assert self.model is not None
        baseline = self.model._baseline
        entries = baseline.entry_at(np.arange(len(baseline.ends)), times[:, None])
        return np.append(baseline.log_hazard - baseline.level, -np.inf)[entries]
