"""Cross-validated scores along a grid, and the rules that choose from them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .. import _core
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
    def of(cls, lambdas: Floats, results: _core.FoldScores, measure: str) -> Curve:
        length = min(len(scores) for split in results for _, scores in split)
        if length == 0:
            raise DataError(
                "A fold could not be solved even at the first lambda. Try larger lambdas."
            )
        means, errors = [], []
        for split in results:
            weights = np.array([weight for weight, _ in split])
            scores = np.array([scores[:length] for _, scores in split])
            counted = (weights > 0) & ~np.isnan(scores[:, 0])
            if np.count_nonzero(counted) < 2:
                raise DataError(
                    'Too few folds have a comparable pair of rows for measure="C". Use fewer '
                    "folds, or the deviance."
                )
            weights, scores = weights[counted], scores[counted]
            means.append(np.average(scores, axis=0, weights=weights))
            variance = np.average((scores - means[-1]) ** 2, axis=0, weights=weights)
            errors.append(np.sqrt(variance / (len(weights) - 1)))
        return cls(lambdas[:length], np.mean(means, axis=0), np.mean(errors, axis=0), measure)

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
