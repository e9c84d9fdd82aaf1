"""`concordance`."""

from __future__ import annotations

import datetime
import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from .. import _core
from .._arguments import check_choice, check_number
from .._display.report import Grid, Printable, Report, counts, fixed
from .._errors import DataError
from .._model.fitted_model import FittedModel
from .._tables.columns import read_numbers
from .._types import PerRow
from .scores import Scores


@dataclass(frozen=True, repr=False)
class Concordance(Printable):
    """The result of `concordance`.

    Attributes
    ----------
    estimate, se : float
        The share of comparable pairs in which the higher risk fails first, with tied risks
        counting a half, and its jackknife standard error. NaN for a fit with no comparable pair.
    concordant, discordant, tied_risk, tied_time, tied_both : float
        Weighted counts of pairs: R's concordant, discordant, tied.x, tied.y and tied.xy.
    n : int
    """

    estimate: float
    se: float
    concordant: float
    discordant: float
    tied_risk: float
    tied_time: float
    tied_both: float
    n: int

    def __float__(self) -> float:
        return self.estimate

    def tidy(self) -> pd.DataFrame:
        return pd.DataFrame([asdict(self)]).rename(columns={"se": "std_error"})

    def _report(self) -> Report:
        estimate, se = fixed([self.estimate, self.se], 4)
        names = ("concordant", "discordant", "tied_risk", "tied_time", "tied_both")
        pairs = {name: counts([getattr(self, name)]) for name in names}
        reason = " (no event has another row outliving it)" if math.isnan(self.estimate) else ""
        return [f"n= {self.n}\nConcordance= {estimate}  se= {se}{reason}", Grid(["pairs"], pairs)]


def concordance(
    model: Any,
    newdata: Any = None,
    *,
    method: str = "harrell",
    tau: float | datetime.timedelta | None = None,
    weights: PerRow = None,
    strata: PerRow = None,
    cluster: PerRow = None,
    offset: PerRow = None,
) -> Concordance:
    """The chance that, of two rows, the one with the higher risk has the earlier event.

    Parameters
    ----------
    model, newdata
        A plain or penalised model and, optionally, new rows with their follow-up (for a model of a
        matrix, the pair ``(x, y)``); or a `Surv` and a risk score. Incomplete rows are left out.
    method : {"harrell", "uno"}
        Uno's weights each event by the inverse square of the chance of being uncensored.
    tau : float or duration, optional
        Count only the events up to this time.
    weights, strata, cluster : str or array-like, optional
        For new rows or an outside score. Pairs are formed within strata, by default the model's.
        Clusters affect only the standard error.
    offset : array-like, optional
        For new rows, if the model was given one as an array.

    Examples
    --------
    >>> rs.concordance(rs.Surv([1, 2, 3, 4], [1, 1, 0, 1]), [4, 1, 2, 0]).estimate
    0.8
    """
    check_choice("method", method, ("harrell", "uno"))
    if isinstance(tau, datetime.timedelta | np.timedelta64):
        tau = float(read_numbers(tau, "tau")[0])
    is_unlimited = tau is None or (isinstance(tau, float) and tau == math.inf)
    tau, uno = None if is_unlimited else check_number("tau", tau), method == "uno"
    per_row = {"weights": weights, "strata": strata, "cluster": cluster, "offset": offset}
    if isinstance(model, FittedModel) and all(v is None for v in (newdata, *per_row.values())):
        used = model.data.observations
        found = model.data.engine.concordance(model.in_engine, uno, tau, used.clusters)
    else:
        scores = Scores.read(model, newdata, needs_baseline=False, **per_row)
        used = scores.observations
        found = _core.FollowUp(used.outcome()).concordance(scores.risk, uno, tau, used.clusters)
        if math.isnan(found["estimate"]):
            raise DataError("No pair of rows is comparable: no event has another row outliving it.")
    return Concordance(**found, n=used.n)
