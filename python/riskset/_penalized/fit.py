"""One point of a path, as a model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from .._data.model_data import ModelData
from .._display.fits import coefficient_grid
from .._display.report import Report, call_line, rows_line
from .._models.cox import FitOptions, check_width, fit_data, warn_about
from .._models.cox_fit import CoxFit
from .._models.fitted import FittedModel
from .._types import Floats, Ints
from .settings import PathSettings, dense_coef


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
    _settings: PathSettings
    _is_penalised = True

    @property
    def selected(self) -> list[str]:
        """The coefficients that are not zero."""
        return [self._design.names[j] for j in np.flatnonzero(self._beta)]

    def tidy(self, exponentiate: bool = False) -> pd.DataFrame:
        """``term``, ``estimate`` and ``lambda`` for each selected coefficient."""
        estimate = self._beta[self._beta != 0]
        return pd.DataFrame(
            {
                "term": self.selected,
                "estimate": np.exp(estimate) if exponentiate else estimate,
                "lambda": self.lam,
            }
        )

    def glance(self) -> pd.DataFrame:
        row = {"n": self.n, "n_events": self.n_events, "lambda": self.lam, "alpha": self.alpha}
        return pd.DataFrame([row | {"n_nonzero": len(self.selected), "dev_ratio": self.dev_ratio}])

    def refit(self) -> CoxFit:
        """An unpenalised fit of the terms that have any selected coefficient, on the same rows.

        Its p-values and intervals ignore the selection, and its summary says so.
        """
        data = self._data_of(self._design.terms_using(self._beta))
        check_width(data.design, self.n)
        return warn_about(fit_data(data, FitOptions(), _selection=Refitted(self)))

    def _data_of(self, terms: Sequence[int]) -> ModelData:
        design = self._design
        return self._data.on_same_rows(
            design.formula.with_predictors([design.coded[k][0] for k in terms])
        )

    def _solve_on(self, copies: Ints) -> Floats:
        """The coefficients at this lambda on a bootstrap sample."""
        settings = replace(
            self._settings, lambdas=[self.lam], start=None, max_nonzero=len(self._beta)
        )
        return dense_coef(self._data.engine.resampled(copies).path(settings), 0, len(self._beta))

    def _report(self) -> Report:
        heading = (
            f"alpha= {self.alpha:g}, lambda= {self.lam:.4g}, {len(self.selected):,} of "
            f"{len(self._beta):,} coefficients selected\n"
            + rows_line(self.n, self.n_events, self._data.sample.n_incomplete)
        )
        coef = self._beta[self._beta != 0]
        with np.errstate(over="ignore"):
            table = {"coef": coef, "exp(coef)": np.exp(coef)}
        return [
            call_line("coxnet", self.formula),
            heading,
            *([coefficient_grid(self.selected, table)] if len(coef) else []),
        ]


@dataclass(frozen=True)
class Refitted:
    """How a fit's terms were chosen: by this penalised model."""

    penalised: PenalizedFit
