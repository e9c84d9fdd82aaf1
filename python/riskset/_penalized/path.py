"""The result of `coxnet`."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .. import _core
from .._arguments import check_choice, check_number
from .._display.path_plots import plot_path
from .._display.report import (
    Grid,
    Printable,
    Report,
    counts,
    evenly_spaced,
    fixed,
    numbers,
)
from .._errors import ConvergenceWarning, DataError, InferenceWarning, listing, warn
from .._frame.model_data import ModelData
from .._model.estimate import Estimate
from .._types import Floats, Ints
from .criteria import CRITERIA, ByCriterion, criteria
from .fit import FixedPenalty, PenalizedFit
from .relaxed import dev_ratio_of, relax
from .settings import PathSettings, dense_coef

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: Extra lambdas within one step of the grid, to tell which of its newcomers came first.
_SUBSTEPS = 24


@dataclass(frozen=True, eq=False, repr=False)
class CoxPath(Printable):
    """Penalised Cox models along a falling grid of lambdas, from `coxnet`.

    Vectors are indexed by step, counting from zero.
    """

    data: ModelData
    settings: PathSettings
    _result: _core.PathResult
    #: The lambda that cross-validation chose.
    _chosen: float | None = None

    @property
    def alpha(self) -> float:
        return self.settings.alpha

    @property
    def lambdas(self) -> pd.Series:
        return by_step(self._result["lambdas"], "lambda")

    @property
    def coefs(self) -> pd.DataFrame:
        """Coefficients by lambdas, on the data's scale."""
        values = np.array([self._coef(step) for step in range(len(self))]).T
        return pd.DataFrame(
            values,
            pd.Index(self.data.design.names),
            pd.Index(self._result["lambdas"].copy(), name="lambda"),
            copy=False,
        )

    @property
    def n_nonzero(self) -> pd.Series:
        return by_step(
            [np.count_nonzero(values) for _, values in self._result["coefs"]], "n_nonzero"
        )

    @property
    def dev_ratio(self) -> pd.Series:
        """The share of the null deviance that is explained."""
        return by_step(self._result["dev_ratio"], "dev_ratio")

    @property
    def kkt(self) -> pd.Series:
        """The largest violation of the optimality conditions, divided by lambda unless it is 0."""
        return by_step(self._result["kkt"], "kkt")

    @property
    def penalty_factor(self) -> pd.Series:
        """By coefficient: the factor in force, after rescaling and any adaptation."""
        settings, engine = self.settings, self.data.engine
        factors = engine.adaptive_factors(settings) if settings.adaptive else settings.factors
        return pd.Series(factors.copy(), pd.Index(self.data.design.names), name="penalty_factor")

    @property
    def criteria(self) -> pd.DataFrame:
        """``aic``, ``bic`` and ``ebic`` by step. Each counts the non-zero coefficients."""
        values = criteria(self._result, self.settings, self.data.observations)
        return pd.DataFrame({"lambda": self.lambdas, "n_nonzero": self.n_nonzero, **values})

    @property
    def stop_reason(self) -> str:
        """Why the path ends.

        It starts with "completed", "saturated", "flat", "max_nonzero", "not converged" or, for
        the path of a `CoxCV`, "early stop".
        """
        return self._result["stop_reason"]

    def __len__(self) -> int:
        return len(self._result["lambdas"])

    def at(
        self,
        lam: float | str | None = None,
        *,
        gamma: float | None = None,
        budget: float | None = None,
    ) -> PenalizedFit:
        """The model at any lambda, on or off the grid. It is solved, not interpolated.

        Parameters
        ----------
        lam : float or {"aic", "bic", "ebic"}
            A criterion picks the best lambda of the grid. On wide data, prefer `cv_coxnet`.
        gamma : float, optional
            With ``relax=True``: this share of the penalised model (by default all), and the rest
            of an unpenalised fit of its columns. A criterion judges the penalised model.
        budget : float, optional
            In place of `lam`: the sum of the coefficients' absolute values, on the data's scale.
            A budget that the unpenalised fit does not use up gives that fit.

        Examples
        --------
        >>> df = rs.datasets.pharmaco_smoking()
        >>> rs.coxnet("Surv(ttr, relapse) ~ grp + age + race", df).at(0.15).selected
        ['grppatchOnly', 'age']
        """
        if (lam is None) == (budget is None):
            raise DataError("Give either lam or budget.")
        gamma = self.settings.read_gamma(gamma)
        if budget is not None:
            if gamma < 1:
                raise DataError("A relaxed path jumps, so it can miss a budget. Give lam.")
            if self.settings.is_concave:
                raise DataError("An MCP or SCAD path jumps, so it can miss a budget. Give lam.")
            return self._at_budget(check_number("budget", budget, 0))
        if isinstance(lam, str):
            return self._at_criterion(lam, gamma)
        return self._at(check_number("lam", lam, 0), self.settings.tol, gamma)

    def entry_order(self) -> pd.DataFrame:
        """The coefficients in the order in which they first leave zero.

        Returns
        -------
        DataFrame
            ``term``, and the ``step`` and ``lambda`` of the grid at which it is first non-zero.
        """
        first, lambdas = _first_steps(self._result, len(self.data.columns)), self._result["lambdas"]
        entering = np.flatnonzero(first < len(self))
        leaders = entering[np.unique(self.settings.blocks()[entering], return_index=True)[1]]
        crowded = np.flatnonzero(np.bincount(first[leaders], minlength=1)[1:] > 1)
        finer = first
        if len(crowded):
            between = [
                np.linspace(lambdas[k], lambdas[k + 1], _SUBSTEPS, endpoint=False) for k in crowded
            ]
            grid = np.unique(np.concatenate([lambdas, *between]))[::-1].tolist()
            finer = _first_steps(self.data.engine.path(self.settings.at(grid)), len(first))
        order = entering[np.lexsort((finer[entering], first[entering]))]
        names = self.data.design.names
        return pd.DataFrame(
            {
                "term": [names[j] for j in order],
                "step": first[order],
                "lambda": lambdas[first[order]],
            }
        )

    def tidy(self) -> pd.DataFrame:
        """The non-zero coefficients in long form: term, step, estimate, lambda and dev_ratio."""
        columns, values = (
            np.concatenate(parts) for parts in zip(*self._result["coefs"], strict=True)
        )
        step = np.repeat(np.arange(len(self)), [len(own) for own, _ in self._result["coefs"]])
        order = np.lexsort((step, columns))
        order = order[values[order] != 0]
        step = step[order]
        terms = pd.Index(self.data.design.names).take(columns[order])
        extras = {
            "lambda": self._result["lambdas"][step],
            "dev_ratio": self._result["dev_ratio"][step],
        }
        return pd.DataFrame({"term": terms, "step": step, "estimate": values[order], **extras})

    def glance(self) -> pd.DataFrame:
        """One row, with the lambda that each criterion picks unless the path is ridge."""
        used = self.data.observations
        row = {"n": used.n, "n_events": used.n_events, "alpha": self.alpha, "n_lambda": len(self)}
        if self.alpha > 0:
            values, lambdas = criteria(self._result, self.settings, used), self._result["lambdas"]
            row |= {f"lambda_{name}": lambdas[values[name].argmin()] for name in CRITERIA}
        return pd.DataFrame([row | {"kkt": self.kkt.max(), "stop_reason": self.stop_reason}])

    def plot(
        self,
        xvar: str = "lambda",
        label: bool | int = True,
        *,
        mark: float | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """Draw each coefficient's path, with the number of non-zeros on top.

        Parameters
        ----------
        xvar : {"lambda", "norm", "dev"}
            Against log lambda, the L1 norm, or the share of deviance explained.
        label : bool or int
            Name the largest coefficients: 15 of them, this many, or none.
        mark : float, optional
            A lambda to mark. The path of a `CoxCV` marks its ``lambda_min`` by default.
            With more paths than names, the largest there are named and the plot ends soon after.
        """
        check_choice("xvar", xvar, ("lambda", "norm", "dev"))
        mark = self._chosen if mark is None else check_number("mark", mark, 0)
        return plot_path(ax, self.coefs, self._result["dev_ratio"], xvar, label, mark)

    def _coef(self, step: int) -> Floats:
        return dense_coef(self._result, step, len(self.data.columns))

    def _at(self, lam: float, tol: float, gamma: float = 1.0) -> PenalizedFit:
        data, result, lambdas = self.data, self._result, self._result["lambdas"]
        step = max(int(np.count_nonzero(lambdas >= lam)) - 1, 0)
        if lambdas[step] != lam or tol != self.settings.tol:
            start = (self._coef(step), float(lambdas[step])) if lambdas[step] >= lam else None
            settings = self.settings.at([lam], start=start, tol=tol)
            result, step = checked(data, data.engine.path(settings)), 0
        coef = dense_coef(result, step, len(data.columns))
        dev_ratio, kkt = float(result["dev_ratio"][step]), float(result["kkt"][step])
        coef, refit = relax(data.engine, self.settings, coef, gamma)
        if refit is not None:
            dev_ratio = dev_ratio_of(data.engine, coef, checked(data, refit))
        # A concave penalty's solution depends on the way there, so a repeat takes the same one.
        way = lambdas[lambdas > lam].tolist() if self.settings.is_concave else []
        procedure = FixedPenalty(data, self.settings.at([*way, lam]), gamma)
        own = lam, self.alpha, gamma, dev_ratio, kkt, self.settings.describe()
        return PenalizedFit.of(data, Estimate.penalised(coef), procedure, *own)

    def _at_criterion(self, name: str, gamma: float) -> PenalizedFit:
        check_choice("lam", name, CRITERIA)
        step = int(self.criteria[name].argmin())
        model = self._at(float(self._result["lambdas"][step]), self.settings.tol, gamma)
        has_more = len(model.selected) < np.isfinite(self.settings.factors).sum()
        if 0 < step == len(self) - 1 and has_more and not self.stop_reason.startswith("flat"):
            warn(
                f"The best {name.upper()} is at the last lambda of the path, so a smaller one may "
                'score better. On wide data that is overfitting: use cv_coxnet, or "ebic".',
                InferenceWarning,
            )
        return replace(model, procedure=ByCriterion(self.data, self.settings, name, gamma))

    def _at_budget(self, budget: float) -> PenalizedFit:
        from scipy.optimize import brentq

        tol, lambdas = min(self.settings.tol, 1e-8), self._result["lambdas"]

        def excess(lam: float) -> float:
            return float(np.abs(self._at(lam, tol).estimate.coef).sum()) - budget

        norms = np.array([np.abs(values).sum() for _, values in self._result["coefs"]])
        near = float(lambdas[min(int(np.sum(norms <= budget)), len(self) - 1)]) or 1e-6
        if (gap := excess(near)) == 0:
            return self._at(near, tol)
        # Widen from the nearest point of the path until the budget is crossed.
        factors = np.cumprod([1, 1.1, 1.2, *[1.5] * 12, *[4.0] * (20 if gap > 0 else 5)])
        for inner, outer in pairwise(near * factors if gap > 0 else [*(near / factors), 0.0]):
            if excess(outer) * gap <= 0:
                return self._at(brentq(excess, inner, outer, xtol=1e-12 * near, rtol=1e-11), tol)
        if gap < 0:
            return self._at(0.0, tol)
        raise DataError(
            f"No lambda brings the coefficients down to a budget of {budget:g}; the least is "
            f"{excess(outer) + budget:.6g}."
        )

    def _report(self) -> Report:
        steps = evenly_spaced(len(self), 12)
        columns = {
            "Df": counts(self.n_nonzero.iloc[steps]),
            "%Dev": fixed(100 * self._result["dev_ratio"][steps], 2),
            "Lambda": numbers(self._result["lambdas"][steps]),
        }
        size = f"{len(self.data.columns):,} coefficients, {len(self)} lambdas"
        return [
            self.data.call.describe("coxnet"),
            f"{self.settings.describe()}, {size}\n{self.data.observations.describe()}",
            Grid(steps, columns),
            f"The path ends, {self.stop_reason}.\n"
            f"Largest KKT violation: {self.kkt.max():.2g} x lambda.",
        ]


def by_step(values: Any, name: str) -> pd.Series:
    return pd.Series(np.array(values), name=name).rename_axis("step")


def _first_steps(result: _core.PathResult, n_columns: int) -> Ints:
    first = np.full(n_columns, len(result["coefs"]))
    for step, (columns, values) in reversed(list(enumerate(result["coefs"]))):
        first[columns[values != 0]] = step
    return first


def checked(data: ModelData, result: _core.PathResult) -> _core.PathResult:
    """Refuse an empty path, and warn of one that is cut short or diverges."""
    length, reason = len(result["lambdas"]), result["stop_reason"]
    if length == 0:
        advice = "Raise max_nonzero." if reason.startswith("max_nonzero") else "Try larger lambdas."
        raise DataError(f"No lambda could be returned ({reason}). {advice}")
    if reason.startswith("not converged"):
        warn(
            f"The path stops after {length} lambdas: the next could not be solved to tol.",
            ConvergenceWarning,
        )
    if names := [data.design.names[j] for j in result["diverging"]]:
        warn(
            f"The coefficient of {listing(names)} has no penalty and may be infinite. Penalise or "
            "limit it. MCP and SCAD hold large coefficients only with an alpha below one.",
            ConvergenceWarning,
        )
    return result
