"""One point of a path, as a model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from .. import _core
from .._cox.cox_fit import CoxFit, fit_chosen
from .._cox.estimation import FitOptions, FixedModel, check_width
from .._display.report import Report, coefficient_grid
from .._frame.model_data import ModelData
from .._model.fitted_model import FittedModel
from .._model.procedure import Choice, Procedure
from .._types import Floats, Ints
from .relaxed import relax
from .settings import PathSettings, dense_coef


@dataclass(frozen=True, eq=False, repr=False)
class PenalizedFit(FittedModel):
    """A penalised Cox model at one lambda, from `CoxPath.at` or `CoxCV.at`.

    `predict` gives ``x @ coef`` plus the offset, uncentred, and needs only the selected columns.

    Attributes
    ----------
    lam, alpha : float
    gamma : float
        For a relaxed fit, the penalised model's share in the blend. Otherwise one.
    dev_ratio : float
        The share of the null deviance that is explained.
    kkt : float
        The largest violation of the optimality conditions, divided by lambda, before any relaxing.
    """

    lam: float
    alpha: float
    gamma: float
    dev_ratio: float
    kkt: float
    #: The penalty in words.
    _penalty: str

    @property
    def selected(self) -> list[str]:
        """The coefficients that are not zero."""
        return [self.design.names[j] for j in np.flatnonzero(self.estimate.coef)]

    def tidy(self, exponentiate: bool = False) -> pd.DataFrame:
        """``term``, ``estimate`` and ``lambda`` for each selected coefficient."""
        estimate = self.estimate.coef[self.estimate.coef != 0]
        return pd.DataFrame(
            {
                "term": self.selected,
                "estimate": np.exp(estimate) if exponentiate else estimate,
                "lambda": self.lam,
            }
        )

    def glance(self) -> pd.DataFrame:
        row = {"n": self.n, "n_events": self.n_events, "lambda": self.lam, "alpha": self.alpha}
        row |= {"gamma": self.gamma} if self.gamma < 1 else {}
        return pd.DataFrame([row | {"n_nonzero": len(self.selected), "dev_ratio": self.dev_ratio}])

    def refit(self, *, robust: bool | None = None) -> CoxFit:
        """An unpenalised fit of the terms that have any selected coefficient, on the same rows.

        Its p-values and intervals ignore the selection, and say so. `robust` is as for `coxph`.
        """
        terms = self.design.terms_using(self.estimate.coef)
        return Refit(self.data, self.procedure, FitOptions(robust)).fit(terms)

    def _report(self) -> Report:
        blend = f"gamma= {self.gamma:g}, " if self.gamma < 1 else ""
        heading = (
            f"{self._penalty}, lambda= {self.lam:.4g}, {blend}{len(self.selected):,} of "
            f"{len(self.estimate.coef):,} coefficients selected\n"
            + self.data.observations.describe()
        )
        coef = self.estimate.coef[self.estimate.coef != 0]
        with np.errstate(over="ignore"):
            grid = coefficient_grid(self.selected, {"coef": coef, "exp(coef)": np.exp(coef)})
        return [self.data.call.describe("coxnet"), heading, *([grid] if len(coef) else [])]


def penalised_choice(
    data: ModelData, engine: _core.Data, settings: PathSettings, coef: Floats, gamma: float
) -> Choice:
    """For `coef` from a path on `engine`, which is a resample of `data`."""
    coef, refit = relax(engine, settings, coef, gamma)
    diverges = bool(refit and refit["diverging"])
    return Choice(
        data.engine, data.columns, data.design.names, coef, data.design.terms_using(coef), diverges
    )


@dataclass(frozen=True)
class FixedPenalty(Procedure):
    data: ModelData
    #: The last of its lambdas is the model's.
    settings: PathSettings
    gamma: float
    can_memorise = True

    def describe(self) -> tuple[str, list[str]]:
        return "a fixed penalty", self.data.design.labels

    def repeat(self, copies: Ints, rng: np.random.Generator) -> Choice:
        engine, last = self.data.engine.resampled(copies), len(self.settings.lambdas or ()) - 1
        coef = dense_coef(engine.path(self.settings), last, len(self.data.columns))
        return penalised_choice(self.data, engine, self.settings, coef, self.gamma)


@dataclass(frozen=True)
class Refit(Procedure):
    """An unpenalised fit of the terms that a penalised procedure on `data` kept."""

    data: ModelData
    first: Procedure
    options: FitOptions
    selects = can_memorise = True

    def fit(self, terms: Sequence[int]) -> CoxFit:
        data = _with_terms(self.data, terms)
        check_width(data.design, data.observations.n)
        return fit_chosen(data, self.options, self)

    def describe(self) -> tuple[str, list[str]]:
        text, candidates = self.first.describe()
        return f"{text}, then a refit", candidates

    def repeat(self, copies: Ints, rng: np.random.Generator) -> Choice:
        terms = self.first.repeat(copies, rng).terms
        plain = FixedModel(_with_terms(self.data, terms), self.options)
        return replace(plain.repeat(copies, rng), terms=terms)


def _with_terms(data: ModelData, terms: Sequence[int]) -> ModelData:
    design = data.design
    return data.narrowed(design.formula.with_predictors([design.coded[k][0] for k in terms]))
