"""All contact with formulaic, which is imported on first use."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._errors import DataError
from .._types import Floats


def contrast_matrix(scheme: str, n_levels: int) -> Floats:
    """Levels by columns, as R's `contr.poly`, `contr.sum` and `contr.helmert` give them."""
    from formulaic.transforms.contrasts import HelmertContrasts, PolyContrasts, SumContrasts

    schemes = {"polynomial": PolyContrasts, "sum": SumContrasts, "helmert": HelmertContrasts}
    contrasts = schemes[scheme]()
    return np.array(contrasts.get_coding_matrix(range(n_levels)), float)


def orthogonal_polynomials(x: Floats, degree: int, recurrence: dict[str, Any]) -> Floats:
    """An empty `recurrence` is filled from `x`."""
    from formulaic.transforms import poly

    return np.array(poly(x, degree=degree, _state=recurrence), float)


def b_splines(x: Floats, knots: list[float], degree: int) -> Floats:
    """The whole basis of R's `bs`, given both boundaries and the knots between them."""
    from formulaic.transforms import basis_spline

    bounds = {"lower_bound": knots[0], "upper_bound": knots[-1], "extrapolation": "extend"}
    columns = basis_spline(x, knots=knots[1:-1], degree=degree, include_intercept=True, **bounds)
    return np.array(list(columns.values()), float).T


def unwrap_model_matrix(x: Any) -> tuple[Any, dict[tuple[str, ...], list[str]]] | None:
    """For a `ModelMatrix`: its values less the intercept, and each term's columns in order."""
    if not type(x).__module__.startswith("formulaic"):
        return None
    if not hasattr(x, "__wrapped__"):
        raise DataError("x has both sides of a formulaic formula. Pass its .rhs, and a Surv as y.")
    values, names = x.__wrapped__, x.model_spec.column_names
    if values.shape[1] != len(names):
        raise DataError("The columns of x were changed after formulaic made it.")
    terms = {term: own for term, own in x.model_spec.term_indices.items() if term.degree and own}
    kept = [j for own in terms.values() for j in own]
    return values.iloc[:, kept] if hasattr(values, "iloc") else values[:, kept], {
        tuple(factor.expr for factor in term.factors): [names[j] for j in own]
        for term, own in terms.items()
    }
