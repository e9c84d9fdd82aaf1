"""Residuals as R defines them."""

from __future__ import annotations

import numpy as np
import pandas as pd

from .._arguments import check_choice
from .._frame.model_data import ModelData
from .._model.estimate import Estimate

_BY_ROW = ("martingale", "deviance")
_BY_COEFFICIENT = ("score", "schoenfeld", "scaled_schoenfeld", "dfbeta", "dfbetas")


def residuals(data: ModelData, estimate: Estimate, kind: str) -> pd.Series | pd.DataFrame:
    check_choice("type", kind, _BY_ROW + _BY_COEFFICIENT)
    used, model, naive = data.observations, (data.columns, estimate.coef), estimate.naive_covariance
    assert naive is not None
    if kind in _BY_ROW:
        expected = data.engine.expected_events(model)
        values = used.y.event - expected
        if kind == "deviance":
            logs = used.y.event * np.log(np.maximum(expected, np.finfo(float).tiny))
            values = np.sign(values) * np.sqrt(np.maximum(-2 * (values + logs), 0))
        return pd.Series(used.padded(values), data.index, name=kind, copy=False)
    if kind.endswith("schoenfeld"):
        found = data.engine.schoenfeld_residuals(model)
        index, values = pd.Index(used.y.stop[found["rows"]], name="time"), found["residuals"]
        if kind == "scaled_schoenfeld":
            values = values @ (used.n_events * naive) + estimate.coef
    else:
        index, values = data.index, data.engine.score_residuals(model)
        if kind != "score":
            values = values if used.weights is None else values * used.weights[:, None]
            values = values @ (naive if kind == "dfbeta" else naive / estimate.errors(naive=True))
        values = used.padded(values)
    return pd.DataFrame(values, index, pd.Index(data.design.names, dtype=str), copy=False)
