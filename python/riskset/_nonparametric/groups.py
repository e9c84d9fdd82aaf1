"""The groups that a formula's variables define."""

from __future__ import annotations

from .._errors import FormulaError
from .._formula.factors import cross_factors
from .._frame.call import ModelCall
from .._frame.model_frame import ModelFrame
from .._frame.observations import Observations
from .._tables.values import Factor, as_factor


def read_groups(call: ModelCall) -> tuple[Observations, Factor | None]:
    """The rows, and the group of each."""
    formula, frame, factors = call.formula, ModelFrame(call, coded=()), []
    if formula.special("offset"):
        raise FormulaError("offset() has no meaning for groups.")
    labels = dict.fromkeys(label for term in formula.predictors for label in term)
    for label in [label for label in labels if label not in formula.specials]:
        factor = as_factor(frame.evaluator.per_row(formula.variables[label]), label)
        factors.append(Factor(factor.codes, [f"{label}={level}" for level in factor.levels]))
    groups = cross_factors(factors) if factors else None
    used = frame.choose_rows(None if groups is None else groups.codes < 0)
    return used, None if groups is None else groups.compact(used.rows)


def heading(function: str, call: ModelCall, used: Observations) -> str:
    return f"{call.describe(function)}\n{used.describe()}"
