"""The result of `coxph`."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import compress
from typing import TYPE_CHECKING, Any

import pandas as pd

from .._display.fit_plots import plot_forest
from .._display.report import Report
from .._distributions import critical_value
from .._errors import DataError
from .._formula.parser import parse_formula
from .._formula.syntax import Dot, nodes_in
from .._frame.model_data import ModelData
from .._frame.model_frame import ModelFrame
from .._frame.surv import Surv
from .._metrics.concordance import concordance
from .._model.fitted_model import FittedModel
from .._model.procedure import SELECTION_NOTE, Procedure
from .._types import Floats
from .estimation import FitOptions, FixedModel, check_width, estimate_model
from .forest import forest_rows
from .model_tests import model_tests
from .residuals import residuals
from .summary import Summary, fit_report

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BROOM_TESTS = {"likelihood_ratio": "log", "score": "sc", "robust_score": "robust"}


@dataclass(frozen=True, eq=False, repr=False)
class CoxFit(FittedModel):
    """A fitted Cox model, from `coxph` or `step`."""

    options: FitOptions
    _history: dict[str, Any] | None = None

    @property
    def se(self) -> pd.Series:
        """Standard errors; robust ones if `robust`."""
        return pd.Series(self.estimate.errors(), self._names, name="se")

    @property
    def vcov(self) -> pd.DataFrame:
        """The covariance of the coefficients; the robust one if `robust`."""
        return self._square(self.estimate.covariance)

    @property
    def naive_vcov(self) -> pd.DataFrame:
        """The inverse of the information matrix."""
        return self._square(self.estimate.naive_covariance)

    @property
    def robust(self) -> bool:
        """Whether `se` and `vcov` are the sandwich estimates."""
        return self.estimate.robust

    @property
    def loglik(self) -> float:
        """The log partial likelihood at the estimates."""
        return self.estimate.loglik

    @property
    def loglik_null(self) -> float:
        """The same with every coefficient zero."""
        return self.estimate.loglik_null

    @property
    def converged(self) -> bool:
        return self.estimate.converged

    @property
    def iterations(self) -> int:
        return self.estimate.iterations

    @property
    def df(self) -> int:
        """The number of coefficients that are not aliased."""
        return self.estimate.rank

    @property
    def aic(self) -> float:
        """For a robust fit, adjusted for the clusters and weights."""
        return self.estimate.criterion(2)

    @property
    def bic(self) -> float:
        """With the number of events as the sample size, as in R, and adjusted as `aic` is."""
        return self.estimate.criterion(math.log(self.n_events))

    @property
    def aliased(self) -> list[str]:
        """The coefficients whose columns are combinations of earlier ones."""
        return list(compress(self.design.names, self.estimate.aliased))

    @property
    def diverging(self) -> list[str]:
        """The coefficients whose likelihood keeps rising towards infinity."""
        return list(compress(self.design.names, self.estimate.diverging))

    @property
    def ties(self) -> str:
        return self.data.call.ties

    @property
    def x(self) -> pd.DataFrame:
        """The design of the rows used."""
        index = self.data.observations.index
        return pd.DataFrame(self.data.values(), index, self._names, copy=False)

    @property
    def y(self) -> Surv:
        """The response of the rows used."""
        return self.data.observations.y

    @property
    def history(self) -> pd.DataFrame | None:
        """For a fit from `step`, its moves: ``step``, ``df``, ``deviance`` and ``aic``."""
        return None if self._history is None else pd.DataFrame(self._history)

    def summary(self, level: float = 0.95) -> Summary:
        """R's summary: hazard ratios, intervals, the three tests and the concordance."""
        critical_value(level)
        return Summary(level, concordance(self), self, model_tests(self.data, self.estimate))

    def confint(self, level: float = 0.95) -> pd.DataFrame:
        """Wald intervals for the coefficients, as ``conf_low`` and ``conf_high``."""
        table = self.estimate.wald_table(level=level)
        return pd.DataFrame(table, self._names, ["conf_low", "conf_high"])

    def tidy(self, exponentiate: bool = False, *, level: float = 0.95) -> pd.DataFrame:
        """One row for each coefficient, with broom's columns.

        ``std_error`` is the one that the test and the interval use. `exponentiate` turns the
        estimate and the interval into hazard ratios. If the terms were chosen from the data, a
        column ``note`` says that the tests and intervals ignore that.
        """
        table = pd.DataFrame({"term": self._names, **self.estimate.wald_table(exponentiate, level)})
        return table.assign(note="ignores the selection") if self.procedure.selects else table

    def glance(self) -> pd.DataFrame:
        """The model in one row, with broom's columns."""
        return pd.DataFrame([glance_row(self)])

    def residuals(self, type: str = "martingale") -> Any:
        """Residuals as R defines them.

        Parameters
        ----------
        type : str
            "martingale" and "deviance" give a Series, and "score", "dfbeta" and "dfbetas" a frame,
            with NaN for a row that was left out. "schoenfeld" and "scaled_schoenfeld" give a frame
            with one row for each event, indexed by time within strata. Only dfbeta and dfbetas
            are weighted.
        """
        return residuals(self.data, self.estimate, type)

    def update(self, formula: str) -> CoxFit:
        """Fit again with a changed formula, in which a dot stands for the old side.

        Examples
        --------
        >>> fit = rs.coxph("Surv(ttr, relapse) ~ grp", rs.datasets.pharmaco_smoking())
        >>> fit.update("~ . + age").formula
        'Surv(ttr, relapse) ~ grp + age'
        """
        frame = self.data.frame_of(self.design.formula.update(formula))
        keeps_terms = any(type(node) is Dot for node in nodes_in(parse_formula(formula)[1]))
        return fit_frame(
            frame, self.options.for_refit(), None, self.procedure.selects and keeps_terms
        )

    def plot(self, ax: Axes | None = None, *, level: float = 0.95) -> Axes:
        """Draw a forest plot of the hazard ratios, grouped by term."""
        note = SELECTION_NOTE if self.procedure.selects else ""
        return plot_forest(ax, forest_rows(self.design, self.estimate, level), level, note)

    def _report(self) -> Report:
        return fit_report(self)

    def _square(self, matrix: Floats | None) -> pd.DataFrame:
        assert matrix is not None
        return pd.DataFrame(self.estimate.masked(matrix), self._names, self._names, copy=False)


def fit_frame(
    frame: ModelFrame, options: FitOptions, init: Any = None, is_chosen: bool = False
) -> CoxFit:
    data = ModelData.load(frame, check=check_width)
    procedure = FixedModel(data, options, is_chosen)
    return CoxFit.of(data, estimate_model(data, options, init), procedure, options)


def fit_chosen(data: ModelData, options: FitOptions, by: Procedure, history: Any = None) -> CoxFit:
    """The fit of the terms that a procedure ended with."""
    return CoxFit.of(data, estimate_model(data, options), by, options, history)


def check_fit(fit: object, function: str) -> CoxFit:
    if not isinstance(fit, CoxFit):
        raise DataError(f"{function} needs a fit from coxph, not {type(fit).__name__}.")
    return fit


def glance_row(fit: CoxFit) -> dict[str, float]:
    row: dict[str, float] = {"n": fit.n, "n_events": fit.n_events, "df": fit.df}
    for test, (statistic, _, p) in model_tests(fit.data, fit.estimate).items():
        name = _BROOM_TESTS.get(test, test)
        row |= {f"statistic_{name}": statistic, f"p_value_{name}": p}
    found = concordance(fit)
    row |= {"concordance": found.estimate, "std_error_concordance": found.se}
    return row | {"loglik": fit.loglik, "aic": fit.aic, "bic": fit.bic}
