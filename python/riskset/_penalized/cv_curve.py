"""Cross-validated scores along a grid, and the rules that choose from them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._types import Floats


@dataclass(frozen=True)
class Curve:
    """The scores of one alpha and gamma, as far along the grid as every fold went."""

    #: The position of its alpha, and so of its path.
    path: int
    gamma: float
    lambdas: Floats
    mean: Floats
    se: Floats
    measure: str

    @property
    def loss(self) -> Floats:
        return -self.mean if self.measure == "C" else self.mean


def choose(curves: list[Curve], rule: str) -> tuple[Curve, int]:
    """The curve and step of "min" or "1se": the most penalised model that is good enough."""
    best = min(curves, key=lambda curve: curve.loss.min())
    step = int(best.loss.argmin())
    enough = best.loss[step] + (best.se[step] if rule == "1se" else 0)
    rivals = [curve for curve in curves if curve.path == best.path and curve.loss.min() <= enough]
    firsts = [(curve, int(np.argmax(curve.loss <= enough))) for curve in rivals]
    return min(firsts, key=lambda first: (first[1], -first[0].gamma))
