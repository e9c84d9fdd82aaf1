"""One point of a path, as a model."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from .._display.fits import coefficient_grid
from .._display.report import Report, call_line, rows_line
from .._models.cox import FitOptions, check_width, fit_data, warn_about
from .._models.cox_fit import CoxFit
from .._models.model import FittedModel


class PenalizedFit(FittedModel):
    """A penalised Cox model at one lambda, from `CoxPath.at` or `CoxCV.at`.

    `predict` gives ``x @ coef`` plus the offset, uncentred, and needs only the selected columns.

    Attributes
    ----------
    lam, alpha : float
    dev_ratio : float
        The share of the null deviance that is explained.
    kkt : float
        The largest violation of the optimality conditions, divided by lambda.
    """

    lam: float
    alpha: float
    dev_ratio: float
    kkt: float
    _settings: Any
    _is_penalised = True

    @property
    def selected(self) -> list[str]:
        """The coefficients that are not zero."""
        return [self._design.names[j] for j in np.flatnonzero(self._beta)]

    def tidy(self, exponentiate: bool = False) -> pd.DataFrame:
        """``term``, ``estimate`` and ``lambda`` for each selected coefficient."""
        estimate = self._beta[self._beta != 0]
        return pd.DataFrame({"term": self.selected, "estimate": np.exp(estimate) if exponentiate else estimate, "lambda": self.lam})

    def glance(self) -> pd.DataFrame:
        row = {"n": self.n, "n_events": self.n_events, "lambda": self.lam, "alpha": self.alpha}
        return pd.DataFrame([row | {"n_nonzero": len(self.selected), "dev_ratio": self.dev_ratio}])

    def refit(self) -> CoxFit:
        """An unpenalised fit of the terms that have any selected coefficient, on the same rows.

        Its p-values and intervals ignore the selection, and its summary says so.
        """
        formula, design = self._design.formula, self._design
        chosen = [term for (term, _), span in zip(design.coded, design.spans, strict=True) if self._beta[span.start : span.stop].any()]
        data = self._data.on_same_rows(formula.with_predictors(chosen))
        check_width(data.design, self.n)
        return warn_about(fit_data(data, FitOptions(), _selection=Refitted(self)))

    def _report(self) -> Report:
        heading = (
            f"alpha= {self.alpha:g}, lambda= {self.lam:.4g}, {len(self.selected):,} of {len(self._beta):,} coefficients selected\n"
            + rows_line(self.n, self.n_events, self._data.sample.n_incomplete)
        )
        coef = self.coef[self._beta != 0]
        with np.errstate(over="ignore"):
            table = pd.DataFrame({"coef": coef, "exp(coef)": np.exp(coef)})
        return [call_line("coxnet", self.formula), heading, *([coefficient_grid(table)] if len(coef) else [])]


class Refitted:
    """How a fit's terms were chosen: by this penalised model."""

    def __init__(self, penalised: PenalizedFit) -> None:
        self.penalised = penalised
