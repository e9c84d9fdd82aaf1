"""The printouts of a Cox fit, laid out as in R."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd

from .._display.report import Printable, Report, coefficient_grid, fixed, p_value
from .._errors import listing
from .._metrics.concordance import Concordance
from .._model.estimate import Estimate
from .._model.fitted_model import FittedModel
from .._model.procedure import SELECTION_NOTE
from .._types import Floats
from .model_tests import Test, few_clusters, main_test

_TEST_TITLES = {
    "likelihood_ratio": "Likelihood ratio test",
    "wald": "Wald test",
    "score": "Score (logrank) test",
    "robust_score": "Robust score test",
    "scaled_ratio": "Scaled likelihood ratio test",
}
_STARS = "Signif. codes:  0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1"


@dataclass(frozen=True, eq=False, repr=False)
class Summary(Printable):
    """What `CoxFit.summary` prints, with its parts as tables.

    Attributes
    ----------
    level : float
    concordance : Concordance
    """

    level: float
    concordance: Concordance
    _fit: FittedModel
    _tests: dict[str, Test]

    @property
    def coefficients(self) -> pd.DataFrame:
        return pd.DataFrame(_coefficients(self._fit.estimate), self._fit.coef.index)

    @property
    def hazard_ratios(self) -> pd.DataFrame:
        return pd.DataFrame(self._hazard_ratios(), self._fit.coef.index)

    @property
    def tests(self) -> pd.DataFrame:
        """``chisq``, ``df`` and ``p`` for the tests that every coefficient is zero.

        For a robust fit, the likelihood-ratio and the plain score test have no ``p``.
        """
        return pd.DataFrame.from_dict(self._tests, orient="index", columns=["chisq", "df", "p"])

    def _hazard_ratios(self) -> dict[str, Floats]:
        tidy = self._fit.estimate.wald_table(True, self.level)
        level = f"{self.level:g}".removeprefix("0")
        with np.errstate(divide="ignore", over="ignore"):
            columns = {"exp(coef)": tidy["estimate"], "exp(-coef)": 1 / tidy["estimate"]}
        return columns | {f"lower {level}": tidy["conf_low"], f"upper {level}": tidy["conf_high"]}

    def _report(self) -> Report:
        fit, coefficients = self._fit, _coefficients(self._fit.estimate)
        if not fit.terms:
            return fit_report(fit)
        concordance, se = fixed([self.concordance.estimate, self.concordance.se], 3)
        valid = {name: test for name, test in self._tests.items() if not math.isnan(test[2])}
        lines = [f"Concordance= {concordance}  (se = {se})", *_test_lines(valid, fit.estimate)]
        return [
            fit.data.call.describe("coxph"),
            "  " + fit.data.observations.describe(),
            coefficient_grid(fit.design.names, coefficients, "Pr(>|z|)", with_stars=True),
            *([_STARS] if np.any(coefficients["p"] < 0.1) else []),
            coefficient_grid(fit.design.names, self._hazard_ratios()),
            "\n".join(lines),
            *_notes(fit),
        ]


def fit_report(fit: FittedModel) -> Report:
    call, rows = fit.data.call.describe("coxph"), fit.data.observations.describe()
    if not fit.terms:
        return [call, f"Null model\n  log likelihood= {fit.estimate.loglik:.4f}\n  {rows}"]
    grid = coefficient_grid(fit.design.names, _coefficients(fit.estimate))
    test = _test_lines(main_test(fit.data, fit.estimate), fit.estimate)
    return [call, grid, "\n".join([*test, rows]), *_notes(fit)]


def _coefficients(estimate: Estimate) -> dict[str, Floats]:
    tidy = estimate.wald_table()
    columns = {"coef": tidy["estimate"], "exp(coef)": estimate.wald_table(True)["estimate"]}
    columns["se(coef)"] = estimate.errors(naive=True)
    if estimate.robust:
        columns["robust se"] = tidy["std_error"]
    return columns | {"z": tidy["statistic"], "p": tidy["p_value"]}


def _test_lines(tests: dict[str, Test], estimate: Estimate) -> list[str]:
    titles = _TEST_TITLES | ({"wald": "Robust Wald test"} if estimate.robust else {})
    return [
        f"{titles[name]:<21}= {statistic:.2f}  on {df} df,   p={p_value(p)}"
        for name, (statistic, df, p) in tests.items()
    ]


def _notes(fit: FittedModel) -> Report:
    design, estimate, notes = fit.design, fit.estimate, []
    if aliased := list(compress(design.names, estimate.aliased)):
        notes.append(f"Aliased with earlier columns, so not estimated: {listing(aliased)}.")
    if diverging := list(compress(design.names, estimate.diverging)):
        notes.append(f"May be infinite, so the Wald test does not apply: {listing(diverging)}.")
    if count := few_clusters(fit.data, estimate.robust):
        notes.append(
            f"With only {count} clusters, robust errors tend to be too small. The Wald tests of "
            "the model, anova and drop1 allow for that."
        )
    if not estimate.converged:
        notes.append("The fit did not converge.")
    if fit.procedure.selects:
        notes.append(SELECTION_NOTE)
    return ["\n".join(notes)] if notes else []
