"""Choosing lambda by cross-validation, and the result."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .. import _core
from .._arguments import check_choice
from .._display.path_plots import plot_cross_validation
from .._display.report import Grid, Printable, Report, counts, fixed, numbers
from .._errors import DataError
from .._frame.folds import deal_folds, fold_table
from .._frame.model_data import ModelData
from .._model.procedure import Choice, Procedure
from .._tables.values import Value
from .._types import Ints
from .cv_curve import Curve, choose
from .fit import PenalizedFit, penalised_choice
from .path import CoxPath, by_step
from .relaxed import GAMMAS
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
        gammas = GAMMAS if self.settings[0].relax else ()
        by_concordance = self.measure == "C"
        found = engine.cross_validate(
            self.settings, splits, by_concordance, self.early_stop, gammas
        )
        if not all(scores[0][0] for _, scores in found):
            raise DataError(
                "A fold could not be solved even at the first lambda. Try larger lambdas."
            )
        curves = [
            Curve(
                k, gamma, path["lambdas"][: len(mean)], np.array(mean), np.array(se), self.measure
            )
            for k, (path, scores) in enumerate(found)
            for gamma, (mean, se) in zip((1.0, *gammas), scores, strict=True)
            if mean
        ]
        return [path for path, _ in found], curves

    def repeat(self, copies: Ints, rng: np.random.Generator) -> Choice:
        data, splits = self.data, self.splits
        if self.given_folds is None:
            splits = [deal_folds(data.observations, int(s.max()) + 1, rng, copies) for s in splits]
        engine = data.engine.resampled(copies)
        paths, curves = self.run(engine, splits)
        curve, step = choose(curves, self.rule)
        coef = dense_coef(paths[curve.path], step, len(data.columns))
        return penalised_choice(data, engine, self.settings[curve.path], coef, curve.gamma)


@dataclass(frozen=True, eq=False, repr=False)
class CoxCV(Printable):
    """A cross-validated path, from `cv_coxnet`.

    With several alphas or gammas, all but `tidy` describe the best.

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
        return self._path(self._curve.path)

    @property
    def alpha(self) -> float:
        return self.path.alpha

    @property
    def gamma(self) -> float:
        """With ``relax=True``, the blend that goes with `lambda_min`. Otherwise one."""
        return self._curve.gamma

    @property
    def gamma_1se(self) -> float:
        """The largest gamma that is within one standard error of the best at `lambda_1se`."""
        return choose(self._curves, "1se")[0].gamma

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
        return self._lambda("min")

    @property
    def lambda_1se(self) -> float:
        """The largest lambda whose score is within one standard error of the best."""
        return self._lambda("1se")

    @property
    def folds(self) -> pd.Series | pd.DataFrame:
        """Each row's fold; with repeats, a frame with one column for each."""
        return fold_table(self._plan.splits, self._plan.data.observations, self._plan.given_folds)

    def at(self, lam: str | float = "min", *, gamma: float | None = None) -> PenalizedFit:
        """The model on all rows at "min", at "1se" or at any lambda.

        With ``relax=True``, a rule has its own gamma, and a number takes `gamma` (by default the
        best).
        """
        path = self.path
        if not isinstance(lam, str):
            gamma = path.settings.read_gamma(gamma, self.gamma)
            model = path.at(lam, gamma=gamma if path.settings.relax else None)
            rules = {(self.lambda_1se, self.gamma_1se): "1se", (self.lambda_min, self.gamma): "min"}
            # Given as numbers, it is still the cross-validation's choice.
            rule = rules.get((model.lam, model.gamma))
            return replace(model, procedure=replace(self._plan, rule=rule)) if rule else model
        check_choice("lam", lam, ("min", "1se"))
        if gamma is not None:
            raise DataError(
                f'"{lam}" chooses gamma too. For another, give lambda_{lam} as a number.'
            )
        own = choose(self._curves, lam)[0].gamma if path.settings.relax else None
        model = path.at(self._lambda(lam), gamma=own)
        return replace(model, procedure=replace(self._plan, rule=lam))

    def tidy(self) -> pd.DataFrame:
        """A row for each alpha, gamma and lambda: the score, its error bar and ``n_nonzero``."""
        return pd.concat(map(self._table, self._curves), ignore_index=True)

    def glance(self) -> pd.DataFrame:
        row = {"n": self._plan.data.observations.n, "measure": self.measure, "alpha": self.alpha}
        row |= {"gamma": self.gamma, "gamma_1se": self.gamma_1se} if self._is_relaxed else {}
        return pd.DataFrame([row | {"lambda_min": self.lambda_min, "lambda_1se": self.lambda_1se}])

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the score with its error bars against log lambda, marking both chosen lambdas.

        Lambdas far past the best, whose scores would flatten the rest, are left out.
        """
        chosen = {"lambda_min": self.lambda_min, "lambda_1se": self.lambda_1se}
        return plot_cross_validation(ax, self._table(self._curve), chosen, MEASURES[self.measure])

    def _lambda(self, rule: str) -> float:
        curve, step = choose(self._curves, rule)
        return float(curve.lambdas[step])

    def _table(self, curve: Curve) -> pd.DataFrame:
        path = self._path(curve.path)
        columns = {
            "alpha": path.alpha,
            **({"gamma": curve.gamma} if self._is_relaxed else {}),
            "lambda": curve.lambdas,
            "estimate": curve.mean,
            "std_error": curve.se,
            "conf_low": curve.mean - curve.se,
            "conf_high": curve.mean + curve.se,
            "n_nonzero": path.n_nonzero.to_numpy()[: len(curve.mean)],
        }
        return pd.DataFrame(columns)

    @property
    def _is_relaxed(self) -> bool:
        return self._plan.settings[0].relax

    def _path(self, k: int) -> CoxPath:
        return CoxPath(self._plan.data, self._plan.settings[k], self._paths[k], self.lambda_min)

    @property
    def _curve(self) -> Curve:
        return choose(self._curves, "min")[0]

    def _report(self) -> Report:
        data, splits = self._plan.data, self._plan.splits
        chosen = [choose(self._curves, rule) for rule in ("min", "1se")]
        steps = [step for _, step in chosen]
        columns = {
            "Lambda": numbers([self.lambda_min, self.lambda_1se]),
            **({"Gamma": fixed([self.gamma, self.gamma_1se], 2)} if self._is_relaxed else {}),
            "Step": counts(steps),
            "Measure": numbers([curve.mean[step] for curve, step in chosen]),
            "SE": numbers([curve.se[step] for curve, step in chosen], 3),
            "Nonzero": counts(self.path.n_nonzero.iloc[steps]),
        }
        repeats = f", {len(splits)} repeats" if len(splits) > 1 else ""
        return [
            data.call.describe("cv_coxnet"),
            f"Measure: {MEASURES[self.measure]}; {splits[0].max() + 1} folds{repeats}; "
            f"{self.path.settings.describe()}\n{data.observations.describe()}",
            Grid(["min", "1se"], columns),
        ]
