"""Choosing lambda by cross-validation, and the result."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .. import _core
from .._arguments import check_choice
from .._display.path_plots import plot_cross_validation
from .._display.report import Grid, Printable, Report, counts, numbers
from .._frame.folds import deal_folds, fold_table
from .._frame.model_data import ModelData
from .._model.procedure import Choice, Procedure
from .._tables.values import Value
from .._types import Ints
from .cv_curve import Curve, best_of
from .fit import PenalizedFit, penalised_choice
from .path import CoxPath, by_step
from .settings import PathSettings, dense_coef

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MEASURES = {"deviance": "partial likelihood deviance", "C": "concordance"}


@dataclass(frozen=True)
class CrossValidation(Procedure):
    data: ModelData
    #: One for each alpha.
    settings: list[PathSettings]
    measure: str
    splits: list[Ints]
    given_folds: Value | None
    early_stop: bool
    rule: str = "min"
    can_memorise = True

    def describe(self) -> tuple[str, list[str]]:
        return f"a penalty chosen by cross-validation ({self.rule})", self.data.design.labels

    def run(
        self, engine: _core.Data, splits: list[Ints]
    ) -> tuple[list[_core.PathResult], list[Curve]]:
        found = engine.cross_validate(self.settings, splits, self.measure == "C", self.early_stop)
        curves = [Curve.of(path["lambdas"], *scores, self.measure) for path, scores in found]
        return [path for path, _ in found], curves

    def repeat(self, copies: Ints, rng: np.random.Generator) -> Choice:
        data, splits = self.data, self.splits
        if self.given_folds is None:
            splits = [deal_folds(data.observations, int(s.max()) + 1, rng, copies) for s in splits]
        paths, curves = self.run(data.engine.resampled(copies), splits)
        best = best_of(curves)
        coef = dense_coef(paths[best], curves[best].step(self.rule), len(data.columns))
        return penalised_choice(data, coef)


@dataclass(frozen=True, eq=False, repr=False)
class CoxCV(Printable):
    """A cross-validated path, from `cv_coxnet`.

    With several alphas, all but `tidy` describe the best.

    Attributes
    ----------
    measure : str
    """

    measure: str
    _plan: CrossValidation
    _paths: list[_core.PathResult]
    _curves: list[Curve]

    @property
    def path(self) -> CoxPath:
        """The path on all rows, as far as the cross-validation went."""
        return self._path(best_of(self._curves))

    @property
    def alpha(self) -> float:
        return self.path.alpha

    @property
    def lambdas(self) -> pd.Series:
        return by_step(self._curve.lambdas, "lambda")

    @property
    def mean(self) -> pd.Series:
        """The weighted mean of the folds' scores: glmnet's ``cvm``."""
        return by_step(self._curve.mean, "mean")

    @property
    def se(self) -> pd.Series:
        """Its standard error: glmnet's ``cvsd``."""
        return by_step(self._curve.se, "se")

    @property
    def lambda_min(self) -> float:
        """The lambda with the best score."""
        return float(self._curve.lambdas[self._curve.step("min")])

    @property
    def lambda_1se(self) -> float:
        """The largest lambda whose score is within one standard error of the best."""
        return float(self._curve.lambdas[self._curve.step("1se")])

    @property
    def folds(self) -> pd.Series | pd.DataFrame:
        """Each row's fold; with repeats, a frame with one column for each."""
        return fold_table(self._plan.splits, self._plan.data.observations, self._plan.given_folds)

    def at(self, lam: str | float = "min") -> PenalizedFit:
        """The model on all rows at "min", at "1se" or at any lambda."""
        if not isinstance(lam, str):
            model, rules = self.path.at(lam), {self.lambda_1se: "1se", self.lambda_min: "min"}
            # Given as a number, it is still the cross-validation's choice.
            return self.at(rules[model.lam]) if model.lam in rules else model
        check_choice("lam", lam, ("min", "1se"))
        model = self.path.at(self.lambda_min if lam == "min" else self.lambda_1se)
        return replace(model, procedure=replace(self._plan, rule=lam))

    def tidy(self) -> pd.DataFrame:
        """One row for each alpha and lambda, with the score, its error bar and ``n_nonzero``."""
        tables = [
            pd.DataFrame(
                {
                    "alpha": path.alpha,
                    "lambda": curve.lambdas,
                    "estimate": curve.mean,
                    "std_error": curve.se,
                    "conf_low": curve.mean - curve.se,
                    "conf_high": curve.mean + curve.se,
                    "n_nonzero": path.n_nonzero.to_numpy()[: len(curve.mean)],
                }
            )
            for path, curve in zip(
                map(self._path, range(len(self._paths))), self._curves, strict=True
            )
        ]
        return pd.concat(tables, ignore_index=True)

    def glance(self) -> pd.DataFrame:
        row = {"n": self._plan.data.observations.n, "measure": self.measure, "alpha": self.alpha}
        return pd.DataFrame([row | {"lambda_min": self.lambda_min, "lambda_1se": self.lambda_1se}])

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the score with its error bars against log lambda, marking both chosen lambdas."""
        table, chosen = self.tidy(), {"lambda_min": self.lambda_min, "lambda_1se": self.lambda_1se}
        own = table[table["alpha"] == self.alpha]
        return plot_cross_validation(ax, own, chosen, MEASURES[self.measure])

    def _path(self, k: int) -> CoxPath:
        return CoxPath(self._plan.data, self._plan.settings[k], self._paths[k], self.lambda_min)

    @property
    def _curve(self) -> Curve:
        return self._curves[best_of(self._curves)]

    def _report(self) -> Report:
        curve, data, splits = self._curve, self._plan.data, self._plan.splits
        steps = [curve.step("min"), curve.step("1se")]
        columns = {
            "Lambda": numbers(curve.lambdas[steps]),
            "Step": counts(steps),
            "Measure": numbers(curve.mean[steps]),
            "SE": numbers(curve.se[steps], 3),
            "Nonzero": counts(self.path.n_nonzero.iloc[steps]),
        }
        repeats = f", {len(splits)} repeats" if len(splits) > 1 else ""
        return [
            data.call.describe("cv_coxnet"),
            f"Measure: {MEASURES[self.measure]}; {splits[0].max() + 1} folds{repeats}; "
            f"{self.path.settings.describe()}\n{data.observations.describe()}",
            Grid(["min", "1se"], columns),
        ]
