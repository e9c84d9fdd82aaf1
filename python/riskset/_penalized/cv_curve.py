"""Cross-validated scores along a grid, and the rules that choose from them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._errors import DataError
from .._types import Floats


@dataclass(frozen=True)
class Curve:
    """One alpha's cross-validated scores, as far along the grid as every fold went."""

    lambdas: Floats
    mean: Floats
    se: Floats
    measure: str

    @classmethod
    def of(cls, lambdas: Floats, mean: list[float], se: list[float], measure: str) -> Curve:
        if not mean:
            raise DataError(
                "A fold could not be solved even at the first lambda. Try larger lambdas."
            )
        return cls(lambdas[: len(mean)], np.array(mean), np.array(se), measure)

    @property
    def loss(self) -> Floats:
        return -self.mean if self.measure == "C" else self.mean

    def step(self, rule: str) -> int:
        best = int(self.loss.argmin())
        return (
            best if rule == "min" else int((self.loss <= self.loss[best] + self.se[best]).argmax())
        )


def best_of(curves: list[Curve]) -> int:
    return int(np.argmin([curve.loss.min() for curve in curves]))
