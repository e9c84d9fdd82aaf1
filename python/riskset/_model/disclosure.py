"""What a saved model may give away: all that prediction needs, and no patient."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._errors import DataError, blaming
from .._formula.calls import FUNCTIONS, match_arguments
from .._formula.design import Design
from .._formula.factors import LEVEL_KEEPING
from .._formula.syntax import Call, Chain, Node, deparse, names_in, nodes_in
from .._types import Bools, Floats, Ints
from .baseline import Baseline
from .estimate import Estimate
from .training import StoredSummary, TrainingSummary

#: The widest grid for the log hazard, in standard errors. A curve moves by at most half of it.
_GRID = 1 / 16


def disclosed(
    estimate: Estimate, design: Design, training: TrainingSummary, bands: bool
) -> tuple[Estimate, Design, StoredSummary]:
    baseline, centre, has_errors = (
        training.baseline,
        training.centre,
        estimate.covariance is not None,
    )
    if bands and (baseline.variance is None or (has_errors and training.hazard_means is None)):
        raise DataError("This model was saved without bands=True, so it has none to save.")
    means, predictors, is_small = (
        training.strata_means,
        training.strata_predictors,
        training.small_strata,
    )
    if not bands and baseline.variance is not None:
        weight = (
            training.observations.mean_weight if training.observations and estimate.robust else 1
        )
        level = float(centre.means @ estimate.coef + centre.offset)
        baseline = _rounded(baseline, baseline.variance * max(weight, 1), level)
        if training.strata_levels is not None and is_small.any():
            baseline, means = _without_strata(baseline, is_small), None
            predictors = None if predictors is None else np.where(is_small, np.nan, predictors)
    if not has_errors:
        design, kept = _selected(design, estimate.coef)
        estimate, centre = (
            Estimate.penalised(estimate.coef[kept]),
            replace(centre, means=centre.means[kept]),
        )
    with blaming("The saved model"):
        design = _without_unused_labels(design, training.strata_levels or ())
    hazard_means = training.hazard_means if bands else None
    levels = training.strata_levels
    return (
        estimate,
        design,
        StoredSummary(centre, baseline, hazard_means, levels, means, predictors, is_small),
    )


def _rounded(baseline: Baseline, variance: Floats, level: float) -> Baseline:
    """Each step is one over a risk set's total, and two neighbours differ by one patient's risk.

    The grid is no wider than half of the steps on either side, which keeps each of them positive.
    """
    is_first = np.zeros(len(baseline.time) + 1, bool)
    is_first[[0, *baseline.ends]] = True
    # The engine's own level is the predictor of an actual row.
    exact, shares = (
        baseline.log_hazard + (level - baseline.level),
        np.exp(baseline.log_step - baseline.log_hazard),
    )
    following = np.where(is_first[1:], 1, np.roll(shares, -1))
    widest = np.minimum(_GRID * np.sqrt(variance), np.minimum(shares, following) / 2)
    # A power of two, since the grid shows in the digits.
    grid = np.exp2(np.floor(np.log2(np.maximum(widest, 1e-300))))
    rounded = np.round(exact / grid) * grid
    return Baseline.of_cumulative(baseline.ends, baseline.time, baseline.last_time, rounded, level)


def _without_strata(baseline: Baseline, is_left_out: Bools) -> Baseline:
    """No rounding hides a row that is all but alone in its risk set."""
    kept = ~np.repeat(is_left_out, baseline.sizes)
    return Baseline.of_cumulative(
        np.cumsum(baseline.sizes * ~is_left_out),
        baseline.time[kept],
        np.where(is_left_out, -np.inf, baseline.last_time),
        baseline.log_hazard[kept],
        baseline.level,
    )


def _selected(design: Design, coef: Floats) -> tuple[Design, Ints]:
    """A penalised design and its columns, less the factors and bases that were passed over."""
    if not design.codings:
        return design, np.arange(len(coef))
    kept = {
        coded: span
        for coded, span in zip(design.coded, design.spans, strict=True)
        if design.codings.keys().isdisjoint(coded[0]) or coef[span].any()
    }
    return replace(design, given=list(kept)), np.array(
        [j for span in kept.values() for j in span], int
    )


def _without_unused_labels(design: Design, strata: Sequence[str]) -> Design:
    """Only what prediction reads. A label that no fitted row had gives way to its position."""
    # A cluster or a subset can name every patient, and no prediction reads it.
    variables = {
        label: design.formula.variables[label] for term, _ in design.coded for label in term
    }
    codings = {label: coding for label, coding in design.codings.items() if label in variables}
    nodes = [
        *filter(None, [design.formula.response, *design.strata, *design.offsets]),
        *variables.values(),
    ]
    learnt = design.learnt.needed_by(nodes)
    factors = [(variables[label], c.seen) for label, c in codings.items() if c.scheme != "basis"]
    factors += [(node, strata) for node in design.strata if node]
    by_label = [node for node, _ in factors if _goes_by_label(node)]
    # Elsewhere a label that no fitted row had can still be asked about.
    others = [
        part
        for node in nodes
        if not any(node is own for own in by_label)
        for part in nodes_in(node)
    ]
    needed = {deparse(part) for part in others if type(part) is Call}
    seen = "\n".join(label for node, labels in factors if _goes_by_label(node) for label in labels)
    known = set(seen.split("\n"))

    def hidden(labels: Any) -> list[str]:
        # An inner factor's label is part of an interaction's or a stratum's.
        return [x if x in known or x in seen else f"(unused {k + 1})" for k, x in enumerate(labels)]

    for node in by_label:
        for call in {deparse(part) for part in nodes_in(node)} - needed & learnt.states.keys():
            learnt.states[call] = hidden(learnt.states[call])
    for label, coding in codings.items():
        if coding.scheme != "basis" and _goes_by_label(variables[label]):
            codings[label] = replace(coding, levels=hidden(coding.levels))
    by_order = {name for part in others if _uses_order(part) for name in names_in(part)}
    for name, kind in learnt.columns.items():
        if "levels" in kind and name not in by_order:
            learnt.columns[name] = {**kind, "levels": []}
    return replace(design, codings=codings, learnt=learnt)


def _goes_by_label(variable: Node) -> bool:
    """Whether its levels are just the labels that its columns hold."""
    return all(
        node.function in LEVEL_KEEPING
        and "labels" not in match_arguments(node, FUNCTIONS[node.function][1])[0]
        for node in nodes_in(variable)
        if type(node) is Call and node.function != "c"
    )


def _uses_order(node: Node) -> bool:
    if type(node) is Chain:
        return node.rest[0][0] in ("<", ">", "<=", ">=")
    return type(node) is Call and node.function in ("as.numeric", "as.double", "as.integer")
