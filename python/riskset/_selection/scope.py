"""The arguments that all searches share: the scope, and the penalty for a coefficient."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from .._arguments import check_number
from .._cox.cox_fit import CoxFit
from .._errors import DataError, listing
from .._formula.terms import Formula


def penalty_per_column(k: float | str, n_events: int) -> float:
    if isinstance(k, str) and k in ("aic", "bic"):
        return 2.0 if k == "aic" else math.log(n_events)
    return check_number('k (or "bic")', k, 0)


def scope_formula(fit: CoxFit, scope: Any) -> Formula:
    """A scope given as a formula, a fit, or a list of term labels."""
    if isinstance(scope, CoxFit):
        return scope.design.formula
    if isinstance(scope, list | tuple) and all(isinstance(label, str) for label in scope):
        scope = "~ " + (" + ".join(scope) or "1")
    if not isinstance(scope, str):
        raise DataError(
            "A scope is a formula, a fit, or a dict of 'lower' and 'upper', not "
            f"{type(scope).__name__}."
        )
    return fit.design.formula.update(scope)


def read_scope(fit: CoxFit, scope: Any) -> tuple[Formula | None, Formula | None]:
    """The lower and the upper formula. With no scope the fit itself is the upper."""
    if scope is None:
        return None, fit.design.formula
    if not isinstance(scope, Mapping):
        return None, scope_formula(fit, scope)
    if strangers := [key for key in scope if key not in ("lower", "upper")]:
        raise DataError(f"A scope has the keys 'lower' and 'upper', not {listing(strangers)}.")
    lower, upper = (
        None if scope.get(key) is None else scope_formula(fit, scope[key])
        for key in ("lower", "upper")
    )
    return lower, upper
