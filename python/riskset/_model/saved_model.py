"""`load`."""

from __future__ import annotations

import os
from typing import Any

from .._display.report import Report, call_line, coefficient_grid
from .._errors import DataError, blaming
from .._frame.new_data import NewData
from .._frame.surv import Surv
from .._types import Ints, PerRow, Tabular
from .model import Model
from .model_file import read_model


class SavedModel(Model):
    """A model from `load`. It has `coef`, `predict`, `survfit`, `basehaz` and `save`."""

    def read_rows(self, newdata: Tabular, y: Surv | None = None, **per_row: PerRow) -> NewData:
        # Codings and the kinds of columns are first used here.
        with blaming("The saved model"):
            return super().read_rows(newdata, y, **per_row)

    def strata_of(self, rows: Any) -> Ints:
        codes, training = super().strata_of(rows), self.training
        if training.baseline.variance is None and training.small_strata[codes[codes >= 0]].any():
            raise DataError(
                "Strata of under five rows were saved without a mean or a baseline, which would "
                'show their patients. For risk scores, use reference="sample". For curves, save '
                "with bands=True."
            )
        return codes

    def _report(self) -> Report:
        is_penalised = self.estimate.covariance is None
        coef = self.coef[self.estimate.coef != 0] if is_penalised else self.coef
        return [
            f"A loaded model.\n{call_line('coxnet' if is_penalised else 'coxph', self.formula)}",
            coefficient_grid(list(coef.index), {"coef": coef.to_numpy()}),
        ]


def load(path: str | os.PathLike[str]) -> SavedModel:
    """Read a model that `save` wrote. Nothing in the file is run as code.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> fit = rs.coxph("Surv(ttr, relapse) ~ grp", rs.datasets.pharmaco_smoking())
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fit.save(pathlib.Path(folder) / "model.json")
    ...     model = rs.load(pathlib.Path(folder) / "model.json")
    >>> model.coef.equals(fit.coef)
    True
    """
    return SavedModel(*read_model(path))
