"""Blends of a penalised model with the unpenalised fit of its columns."""

from __future__ import annotations

import numpy as np

from .. import _core
from .._errors import DataError
from .._types import Floats
from .settings import PathSettings, dense_coef

#: What cross-validation tries beside the penalised model itself, whose gamma is one. As in glmnet.
GAMMAS = (0.75, 0.5, 0.25, 0.0)


def relax(
    engine: _core.Data, settings: PathSettings, coef: Floats, gamma: float
) -> tuple[Floats, _core.PathResult | None]:
    """`gamma` of `coef` and the rest of its refit; and that refit, if one was needed."""
    if gamma == 1 or not coef.any():
        return coef, None
    factors = np.where(coef != 0, 0, np.inf)
    plain = settings.at([0.0], factors=factors, groups=None, penalty="lasso", adaptive=False)
    refit = engine.path(plain)
    if not refit["coefs"] or refit["dev_ratio"][0] > _core.SATURATED:
        raise DataError(
            f"Without a penalty, the {np.count_nonzero(coef):,} selected columns have no finite "
            "coefficients. Take a larger lambda, or gamma=1."
        )
    return gamma * coef + (1 - gamma) * dense_coef(refit, 0, len(coef)), refit


def dev_ratio_of(engine: _core.Data, coef: Floats, refit: _core.PathResult) -> float:
    """The share of the null deviance that a blend explains, from the share that its refit does."""
    columns = np.flatnonzero(coef)
    null, own = engine.loglik(([], [])), engine.loglik((columns.tolist(), coef[columns]))
    gain = refit["loglik"][0] - null
    return float(refit["dev_ratio"][0] * (own - null) / gain) if gain > 0 else 0.0
