"""The result of `coxph`."""

from __future__ import annotations

import math
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .. import _core
from .._cached import cached_property
from .._data.model_data import ModelData
from .._data.surv import Surv
from .._display.fits import fit_report
from .._display.report import Report
from .._distributions import chi_square_p, critical_value, two_sided_p
from .._errors import check_choice
from .._frames import frame, matrix_frame
from .._metrics.concordance import concordance
from .._types import Floats
from .fitted import FittedModel
from .summary import Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .._core import NewtonResult
    from .cox import FitOptions

_RESIDUALS = (
    "martingale",
    "deviance",
    "score",
    "schoenfeld",
    "scaled_schoenfeld",
    "dfbeta",
    "dfbetas",
)


class CoxFit(FittedModel):
    """A fitted Cox model, from `coxph` or `step`.

    Attributes
    ----------
    loglik, loglik_null : float
        The log partial likelihood at the estimates and with every coefficient zero.
    robust : bool
        Whether `se` and `vcov` are the sandwich estimates.
    converged : bool
    iterations : int
    """

    loglik: float
    loglik_null: float
    robust: bool
    converged: bool
    iterations: int
    _result: NewtonResult
    _options: FitOptions
    _history: dict[str, list[Any]] | None = None

    def __init__(
        self,
        data: ModelData,
        result: NewtonResult,
        options: FitOptions,
        robust: bool,
        **fields: Any,
    ) -> None:
        super().__init__(
            data,
            result["coef"],
            loglik=result["loglik"],
            loglik_null=result["null_loglik"],
            robust=robust,
            converged=result["converged"],
            iterations=result["iterations"],
            _result=result,
            _options=options,
            _is_aliased=np.array(result["aliased"], bool),
            **fields,
        )

    @property
    def se(self) -> pd.Series:
        """Standard errors; robust ones if `robust`."""
        return self._by_coefficient(np.sqrt(np.diag(self._covariance)), "se")

    @property
    def vcov(self) -> pd.DataFrame:
        """The covariance of the coefficients; the robust one if `robust`."""
        return self._square(self._covariance)

    @property
    def naive_vcov(self) -> pd.DataFrame:
        """The inverse of the information matrix."""
        return self._square(self._result["covariance"])

    @property
    def df(self) -> int:
        """The number of coefficients that are not aliased."""
        return self._result["aliased"].count(False)

    @property
    def aic(self) -> float:
        return -2 * self.loglik + 2 * self.df

    @property
    def bic(self) -> float:
        """With the number of events as the sample size, as in R."""
        return -2 * self.loglik + math.log(self.n_events) * self.df

    @property
    def aliased(self) -> list[str]:
        """The coefficients whose columns are combinations of earlier ones."""
        return self._flagged(self._result["aliased"])

    @property
    def diverging(self) -> list[str]:
        """The coefficients whose likelihood keeps rising towards infinity."""
        return self._flagged(self._result["diverging"])

    @property
    def ties(self) -> str:
        return self._data.request.keywords.ties

    @property
    def x(self) -> pd.DataFrame:
        """The design of the rows used."""
        return matrix_frame(self._data.values(), self._data.sample.index, self._names)

    @property
    def y(self) -> Surv:
        """The response of the rows used."""
        return self._data.sample.y

    @property
    def history(self) -> pd.DataFrame | None:
        """For a fit from `step`, its moves: ``step``, ``df``, ``deviance`` and ``aic``."""
        return None if self._history is None else pd.DataFrame(self._history)

    def summary(self, level: float = 0.95) -> Summary:
        """R's summary: hazard ratios, intervals, the three tests and the concordance."""
        critical_value(level)
        return Summary(self, level)

    def confint(self, level: float = 0.95) -> pd.DataFrame:
        """Wald intervals for the coefficients, as ``conf_low`` and ``conf_high``."""
        coef, margin = self.coef.to_numpy(), critical_value(level) * self.se.to_numpy()
        return frame({"conf_low": coef - margin, "conf_high": coef + margin}, self._names)

    def tidy(self, exponentiate: bool = False, *, level: float = 0.95) -> pd.DataFrame:
        """One row for each coefficient, with broom's columns.

        ``std_error`` is the one that the test and the interval use. `exponentiate` turns the
        estimate and the interval into hazard ratios.
        """
        return frame(self._tidy(exponentiate, level) | {"term": self._names})

    def glance(self) -> pd.DataFrame:
        """The model in one row, with broom's columns."""
        return pd.DataFrame([self._glance()])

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
        check_choice("type", type, _RESIDUALS)
        engine, sample = self._data.engine, self._data.sample
        naive = self._result["covariance"]
        if type in ("martingale", "deviance"):
            expected, event = engine.expected_events(self._model), sample.y.event
            values = event - expected
            if type == "deviance":
                logs = np.log(
                    np.maximum(expected, np.finfo(float).tiny),
                    where=event,
                    out=np.zeros(len(event)),
                )
                values = np.sign(values) * np.sqrt(np.maximum(-2 * (values + logs), 0))
            return pd.Series(sample.padded(values), sample.subset_index, name=type, copy=False)
        if type.endswith("schoenfeld"):
            found = engine.schoenfeld_residuals(self._model)
            index, values = (
                pd.Index(sample.y.stop[found["rows"]], name="time", copy=False),
                found["residuals"],
            )
            if type == "scaled_schoenfeld":
                values = values @ (self.n_events * naive) + self._beta
        else:
            index, values = sample.subset_index, engine.score_residuals(self._model, None)
            if type != "score":
                values = values if sample.weights is None else values * sample.weights[:, None]
                values = values @ (naive if type == "dfbeta" else naive / self._errors(naive))
            values = sample.padded(values)
        return matrix_frame(values, index, self._names)

    def update(self, formula: str) -> CoxFit:
        """Fit again with a changed formula, in which a dot stands for the old side.

        Examples
        --------
        >>> fit = rs.coxph("Surv(ttr, relapse) ~ grp", rs.datasets.pharmaco_smoking())
        >>> fit.update("~ . + age").formula
        'Surv(ttr, relapse) ~ grp + age'
        """
        from .cox import fit_request

        request = self._data.request
        request = request.with_formula(request.formula.update(formula))
        return fit_request(request, self._options.for_refit(), keep_table=True)

    def plot(self, ax: Axes | None = None, *, level: float = 0.95) -> Axes:
        """Draw a forest plot of the hazard ratios, grouped by term."""
        from .._display.fit_plots import plot_forest

        return plot_forest(self, ax, level)

    def _report(self) -> Report:
        return fit_report(self)

    def _flagged(self, flags: list[bool]) -> list[str]:
        return list(compress(self._design.names, flags)) if any(flags) else []

    def _errors(self, covariance: Floats) -> Floats:
        return np.where(self._is_aliased, np.nan, np.sqrt(covariance.diagonal()))

    def _square(self, matrix: Floats) -> pd.DataFrame:
        values = np.where(self._is_aliased[:, None] | self._is_aliased, np.nan, matrix)
        return matrix_frame(values, self._names, self._names)

    @cached_property
    def _covariance(self) -> Floats:
        naive = self._result["covariance"]
        if not self.robust:
            return naive
        influence = (
            self._data.engine.score_residuals(self._model, self._data.sample.cluster_codes())
            @ naive
        )
        return influence.T @ influence

    def _tidy(self, exponentiate: bool, level: float) -> dict[str, Any]:
        coef = np.where(self._is_aliased, np.nan, self._beta)
        se = self._errors(self._covariance)
        margin = critical_value(level) * se
        with np.errstate(all="ignore"):
            z = coef / se
            estimate, low, high = (
                np.exp(v) if exponentiate else v for v in (coef, coef - margin, coef + margin)
            )
        return {
            "term": self._design.names,
            "estimate": estimate,
            "std_error": se,
            "statistic": z,
            "p_value": two_sided_p(z),
            "conf_low": low,
            "conf_high": high,
        }

    def _glance(self) -> dict[str, float]:
        row: dict[str, float] = {"n": self.n, "n_events": self.n_events, "df": self.df}
        names = {"likelihood_ratio": "log", "score": "sc", "wald": "wald", "robust_score": "robust"}
        for test, (statistic, _, p) in self._tests().items():
            row |= {f"statistic_{names[test]}": statistic, f"p_value_{names[test]}": p}
        found = concordance(self)
        row |= {"concordance": found.estimate, "std_error_concordance": found.se}
        return row | {"loglik": self.loglik, "aic": self.aic, "bic": self.bic}

    def _coefficients(self) -> dict[str, Floats]:
        tidy = self._tidy(False, 0.95)
        columns = {
            "coef": tidy["estimate"],
            "exp(coef)": self._tidy(True, 0.95)["estimate"],
            "se(coef)": tidy["std_error"],
        }
        if self.robust:
            naive = self._errors(self._result["covariance"])
            columns |= {"se(coef)": naive, "robust se": tidy["std_error"]}
        return columns | {"z": tidy["statistic"], "p": tidy["p_value"]}

    def _test(self, statistic: float) -> tuple[float, int, float]:
        return statistic, self.df, float(chi_square_p(statistic, self.df))

    def _likelihood_ratio_test(self) -> tuple[float, int, float]:
        return self._test(2 * (self.loglik - self.loglik_null))

    def _tests(self) -> dict[str, tuple[float, int, float]]:
        tests = {
            "likelihood_ratio": self._likelihood_ratio_test(),
            "wald": self._test(_core.quadratic_form(self._beta, self._covariance)[0]),
            "score": self._test(self._result["score_test"]),
        }
        if self.robust:
            columns = [
                j
                for j, aliased in zip(self._data.columns, self._is_aliased, strict=True)
                if not aliased
            ]
            scores = self._data.engine.score_residuals(
                (columns, np.zeros(len(columns))), self._data.sample.cluster_codes()
            )
            tests["robust_score"] = self._test(
                _core.quadratic_form(scores.sum(axis=0), scores.T @ scores)[0]
            )
        return tests
