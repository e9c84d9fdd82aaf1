"""Choosing lambda by an information criterion."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .. import _core
from .._errors import DataError
from .._frame.model_data import ModelData
from .._frame.observations import Observations
from .._model.procedure import Choice, Procedure
from .._types import Floats, Ints
from .fit import penalised_choice
from .settings import PathSettings, dense_coef

CRITERIA = ("aic", "bic", "ebic")


def criteria(
    result: _core.PathResult, settings: PathSettings, used: Observations, copies: Ints | None = None
) -> dict[str, Floats]:
    """Each criterion by step, for a path on the data set that has each row so many times."""
    from scipy.special import betaln

    if settings.alpha == 0:
        raise DataError(
            "Ridge keeps every coefficient, so counting them says nothing of its complexity. "
            "Choose its lambda with cv_coxnet."
        )
    copies = np.ones(used.n, int) if copies is None else copies
    # The path does not depend on the unit of the weights, so neither does the choice.
    weights = copies if used.weights is None else copies * used.weights
    unit = weights.sum() / copies.sum()
    loglik = (result["loglik"] + (weights @ used.y.event) * np.log(unit)) / unit
    blocks, is_candidate = settings.blocks(), np.isfinite(settings.factors) & (settings.factors > 0)
    selected = [columns[values != 0] for columns, values in result["coefs"]]
    df = np.array([len(columns) for columns in selected])
    chosen = np.array([len(np.unique(blocks[own[is_candidate[own]]])) for own in selected])
    offered = len(np.unique(blocks[is_candidate]))
    log_subsets = -np.log(offered + 1) - betaln(offered - chosen + 1, chosen + 1)
    bic = -2 * loglik + np.log(copies @ used.y.event) * df
    return {"aic": -2 * loglik + 2 * df, "bic": bic, "ebic": bic + 2 * log_subsets}


@dataclass(frozen=True)
class ByCriterion(Procedure):
    data: ModelData
    settings: PathSettings
    criterion: str
    gamma: float
    can_memorise = True

    def describe(self) -> tuple[str, list[str]]:
        return f"a penalty chosen by {self.criterion.upper()}", self.data.design.labels

    def repeat(self, copies: Ints, rng: np.random.Generator) -> Choice:
        engine = self.data.engine.resampled(copies)
        path = engine.path(self.settings)
        values = criteria(path, self.settings, self.data.observations, copies)[self.criterion]
        step = int(values.argmin()) if len(values) else 0
        coef = dense_coef(path, step, len(self.data.columns))
        return penalised_choice(self.data, engine, self.settings, coef, self.gamma)
