"""Whether one fit is a special case of another, judged from their columns."""

from __future__ import annotations

import numpy as np
import pandas as pd

from .._cox.cox_fit import CoxFit
from .._frame.observations import same_values
from .._types import Floats


def is_nested(small: CoxFit, large: CoxFit) -> bool:
    """Whether the large model can give any linear predictor that the small one can."""
    inner, outer = small.data, large.data
    if same_values(
        inner.observations.offset, outer.observations.offset, 0
    ) and outer.engine.has_columns(outer.columns, inner.engine, inner.columns):
        return True
    kept, x = ~small.estimate.aliased, small.data.values()
    spread = np.where(kept, np.ptp(x, axis=0), 1.0)
    # A mixture with irrational weights lies in the span only if each of its columns does.
    target = (x - x[0]) @ (kept * np.sqrt(np.arange(len(kept)) + np.pi) / spread)
    offsets = [
        0.0 if fit.data.observations.offset is None else fit.data.observations.offset
        for fit in (small, large)
    ]
    target = _within_strata((target + offsets[0] - offsets[1])[:, None], large)[:, 0]
    basis = _within_strata(large.data.values()[:, ~large.estimate.aliased], large)
    basis /= np.linalg.norm(basis, axis=0)
    left = target - basis @ np.linalg.lstsq(basis, target, rcond=None)[0]
    return bool(np.linalg.norm(left) <= 1e-7 * np.linalg.norm(target))


def _within_strata(values: Floats, fit: CoxFit) -> Floats:
    strata = fit.data.observations.strata
    if strata is None:
        return np.asarray(values - values.mean(axis=0))
    return np.asarray(
        values - pd.DataFrame(values).groupby(strata.codes).transform("mean").to_numpy()
    )
