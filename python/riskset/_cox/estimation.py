"""From data in the engine to an unpenalised estimate."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from .. import _core
from .._arguments import check_count, check_flag, check_number
from .._errors import AliasWarning, ConvergenceWarning, DataError, listing, warn
from .._formula.design import Design
from .._frame.model_data import ModelData
from .._model.estimate import Estimate
from .._model.procedure import Choice, Procedure
from .._tables.columns import by_name, read_numbers
from .._types import Floats, Ints


@dataclass(frozen=True)
class FitOptions:
    robust: bool | None = None
    max_iter: int = _core.MAX_ITER
    tol: float = _core.TOL

    def __post_init__(self) -> None:
        check_count("max_iter", self.max_iter, 0, 10_000)
        check_number("tol", self.tol, 0, 1, strict=True)
        check_flag("robust", self.robust, optional=True)

    def for_refit(self) -> FitOptions:
        """A model that was only evaluated at `init` gives no start to another."""
        return self if self.max_iter else replace(self, max_iter=_core.MAX_ITER)


@dataclass(frozen=True)
class FixedModel(Procedure):
    data: ModelData
    options: FitOptions
    #: An update of a chosen model still owes its terms to the data.
    selects: bool = False

    def describe(self) -> tuple[str, list[str]]:
        if self.selects:
            raise DataError(
                "This model is an update of one whose terms were chosen from the data, and that "
                "choice cannot be repeated. Validate the chosen model."
            )
        return "a fixed model", self.data.design.labels

    def repeat(self, copies: Ints, rng: np.random.Generator) -> Choice:
        data, options = self.data, self.options.for_refit()
        start = data.columns, np.zeros(len(data.columns))
        found = data.engine.resampled(copies).fit(start, options.max_iter, options.tol)
        terms, diverges = range(len(data.design.widths)), any(found["diverging"])
        if not (found["converged"] or diverges):
            raise DataError(
                f"The fit did not converge in {options.max_iter} steps. Raise max_iter."
            )
        return Choice(data.engine, data.columns, data.design.names, found["coef"], terms, diverges)


def check_width(design: Design, n_rows: int) -> None:
    if design.n_columns > min(n_rows, _core.MOST_COEFFICIENTS):
        limit = (
            f"its {n_rows:,} rows"
            if design.n_columns > n_rows
            else f"the limit of {_core.MOST_COEFFICIENTS:,}"
        )
        raise DataError(
            f"The model has {design.n_columns:,} coefficients, more than {limit}. "
            f"Use coxnet for a penalised fit. {design.describe_widest()}".strip()
        )


def _read_init(init: Any, design: Design) -> Floats:
    if isinstance(named := by_name(init, design.names), dict) and named.keys() == set(design.names):
        init = np.nan_to_num(np.array([named[name] for name in design.names], float), posinf=np.inf)
    values = read_numbers(init, "init")
    if len(values) != design.n_columns or not np.isfinite(values).all():
        raise DataError(f"init needs one finite number for each of {listing(design.names)}.")
    return values


def estimate_model(data: ModelData, options: FitOptions, init: Any = None) -> Estimate:
    robust = data.observations.is_robust(options.robust)
    start = np.zeros(len(data.columns)) if init is None else _read_init(init, data.design)
    found = data.engine_for(robust).fit((data.columns, start), options.max_iter, options.tol)
    covariance, df = found["robust"] or (found["covariance"], found["aliased"].count(False))
    if not found["converged"] or any(found["aliased"]) or any(found["diverging"]):
        _warn_about(found, data, options)
    return Estimate(
        found["coef"],
        np.array(found["aliased"], bool),
        np.array(found["diverging"], bool),
        covariance,
        found["covariance"],
        robust,
        found["loglik"],
        found["null_loglik"],
        found["score_test"],
        data.observations.on_unit_weights(found["loglik"]) if robust else found["loglik"],
        df,
        found["converged"],
        found["iterations"],
    )


def _warn_about(found: _core.NewtonResult, data: ModelData, options: FitOptions) -> None:
    is_crowded = 2 * len(data.columns) > data.observations.n_events + 4
    advice = " With this many columns for its events, see coxnet." if is_crowded else ""
    if aliased := list(compress(data.design.names, found["aliased"])):
        warn(
            f"No coefficient can be estimated for {listing(aliased)}: constant in every risk set, "
            f"or a combination of earlier columns.{advice}",
            AliasWarning,
        )
    if diverging := list(compress(data.design.names, found["diverging"])):
        warn(
            f"The coefficient of {listing(diverging)} may be infinite, as when a group has no "
            "events. It has no Wald p-value or interval; use the likelihood-ratio test from "
            f"drop1 or anova.{advice}",
            ConvergenceWarning,
        )
    if not found["converged"] and options.max_iter > 0:
        warn(
            f"The fit did not converge in {found['iterations']} steps. Raise max_iter.{advice}",
            ConvergenceWarning,
        )
