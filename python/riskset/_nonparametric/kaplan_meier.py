"""Kaplan-Meier curves."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from .. import _core
from .._arguments import check_flag
from .._formula.factors import cross_factors
from .._frame.call import ModelCall
from .._frame.observations import Observations
from .._model.baseline import LifeTable, Steps, extended
from .._model.curves import SurvivalCurves
from .._types import Floats, Ints, PerRow, Tabular
from .groups import heading, read_groups


@dataclass(frozen=True, eq=False, repr=False)
class KaplanMeierCurves(SurvivalCurves):
    _counts: LifeTable
    _log_variance: Floats
    _heading: str
    _rows: Observations
    _prefixes: list[str]
    _is_observed = True

    def _title(self) -> str:
        return self._heading

    @property
    def _observations(self) -> Observations:
        return self._rows

    @property
    def _steps(self) -> Steps:
        return self._counts

    @property
    def _table(self) -> LifeTable:
        return self._counts

    def _label_prefixes(self) -> list[str]:
        return self._prefixes

    def _survival(self, curves: Ints, entries: Ints) -> Floats:
        return extended(self._counts.survival, 1.0)[entries]

    def _log_error(self, curves: Ints, entries: Ints) -> Floats:
        return np.asarray(np.sqrt(extended(self._log_variance, 0.0))[entries])

    def _first_below(self, survival: float) -> Ints:
        needed = np.full(len(self), -survival)
        return self._after(self._counts.search(self._strata, needed, -self._counts.survival))


def survfit(
    formula: str | Tabular,
    data: Tabular,
    *,
    weights: PerRow = None,
    strata: PerRow = None,
    cluster: PerRow = None,
    subset: PerRow = None,
    robust: bool | None = None,
) -> SurvivalCurves:
    """Kaplan-Meier curves, one for each combination of the formula's variables.

    Parameters
    ----------
    formula, data, weights, strata, cluster, subset
        As for `coxph`. ``~ 1`` gives one curve.
    robust : bool, optional
        Use the jackknife variance in place of Greenwood's. The default is as for `coxph`.

    Examples
    --------
    >>> rs.survfit("Surv(ttr, relapse) ~ grp", rs.datasets.pharmaco_smoking()).median().to_dict()
    {'grp=combination': 65.0, 'grp=patchOnly': 23.0}
    """
    check_flag("robust", robust, optional=True)
    per_row = {"weights": weights, "strata": strata, "cluster": cluster, "subset": subset}
    call = ModelCall.read(formula, data, **per_row)
    used, groups = read_groups(call)
    factors = [factor for factor in (groups, used.strata) if factor is not None]
    used = replace(used, strata=cross_factors(factors) if factors else None)
    follow_up = _core.FollowUp(used.outcome())
    table = LifeTable.of(follow_up)
    variance = table.greenwood
    if used.is_robust(robust):
        jackknife = follow_up.jackknife_variance(used.cluster_codes())
        variance = np.where(table.survival > 0, jackknife, 0)
        if used.clusters is not None and used.strata is not None:
            # A curve of one cluster would seem certain.
            n_clusters = pd.Series(used.clusters).groupby(used.strata.codes).nunique().to_numpy()
            variance[np.repeat(n_clusters < 2, table.sizes)] = np.nan
    names = pd.Index(["all"] if used.strata is None else used.strata.levels)
    prefixes = [f"{label}=" for label in call.formula.variables]
    title = heading("survfit", call, used)
    return KaplanMeierCurves(names, np.arange(len(names)), table, variance, title, used, prefixes)
