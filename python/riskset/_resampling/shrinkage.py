"""A model whose coefficients are all scaled by one factor."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .._display.report import Report, coefficient_grid
from .._errors import DataError
from .._model.estimate import Estimate
from .._model.fitted_model import FittedModel
from .._model.procedure import Choice, Procedure
from .._types import Ints


class _Shrinking(Procedure):
    def describe(self) -> tuple[str, list[str]]:
        raise DataError("A shrunken model comes from validate. Validate the model that it shrank.")

    def repeat(self, copies: Ints, rng: np.random.Generator) -> Choice:
        raise NotImplementedError


@dataclass(frozen=True, eq=False, repr=False)
class ShrunkFit(FittedModel):
    """From `Validation.shrunk`. Like a penalised model, it predicts but has no standard errors.

    Attributes
    ----------
    factor : float
        What each coefficient was multiplied by.
    """

    factor: float

    def tidy(self, exponentiate: bool = False) -> pd.DataFrame:
        """``term`` and ``estimate`` for each coefficient that is not zero."""
        coef = self.coef[self.estimate.coef != 0].rename("estimate").rename_axis("term")
        return pd.DataFrame(np.exp(coef) if exponentiate else coef).reset_index()

    def _report(self) -> Report:
        coef = self.coef[self.estimate.coef != 0]
        return [
            f"{self.formula}, shrunk by {self.factor:.4g}\n{self.data.observations.describe()}",
            coefficient_grid(list(coef.index), {"coef": coef.to_numpy()}),
        ]


def shrink(model: FittedModel, factor: float) -> ShrunkFit:
    if model.estimate.diverging.any():
        raise DataError("A coefficient may be infinite, so no factor can shrink it. Use coxnet.")
    estimate = Estimate.penalised(model.estimate.coef * factor)
    return ShrunkFit.of(model.data, estimate, _Shrinking(), factor)
