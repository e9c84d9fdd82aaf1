"""`step`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from .._arguments import check_choice, check_number
from .._cox.cox_fit import CoxFit, check_fit
from .._cox.model_tests import p_of_terms
from .._display.report import Grid, as_text, fixed, p_value
from .._errors import DataError, listing
from .._running import running
from .._types import Ints
from .candidates import Candidate, Candidates, Search
from .scope import penalty_per_column, read_scope

#: A smaller gain is rounding error.
_LEAST_GAIN = 1e-7

_Move = tuple[str, Candidate]
_Show = Callable[[Candidate, list[_Move], list[float]], None]


@dataclass(frozen=True)
class Stepwise(Search):
    direction: str

    @property
    def name(self) -> str:
        return f"{self.direction} stepwise selection".removeprefix("both ")

    def choose(self, copies: Ints) -> Candidate:
        return self.search(copies)[-1][1]

    def search(self, copies: Any = None, show: _Show | None = None) -> list[_Move]:
        pool = self.candidates
        path: list[_Move] = [("", pool.fit([pool.start], None, copies)[0])]
        while True:
            current = path[-1][1]
            drops, adds = pool.moves(current.members)
            drops = [] if self.direction == "forward" else drops
            adds = [] if self.direction == "backward" else adds
            models = [pool.without(current.members, k) for k in drops]
            models += [pool.with_term(current.members, k) for k in adds]
            labels = [f"- {pool.label(k)}" for k in drops] + [f"+ {pool.label(k)}" for k in adds]
            moves = list(zip(labels, pool.fit(models, current, copies), strict=True))
            if stopped := [x or "the model" for x, m in [path[-1], *moves] if not m.is_settled]:
                raise DataError(
                    f"The fit of {listing(stopped)} did not converge, so the best move is not "
                    "known. Raise max_iter."
                )
            # As in R, a term that is wholly aliased goes first, and adding one is no move.
            if idle := [move for move in moves[: len(drops)] if move[1].rank == current.rank]:
                path.append(idle[-1])
                continue
            moves = [move for move in moves if move[1].rank != current.rank]
            scores = self.scores(current, [model for _, model in moves], copies)
            if show:
                show(current, moves, scores)
            best = self.pick(current, moves, scores)
            if best is None or any(best[1].members == seen.members for _, seen in path):
                return path
            path.append(best)

    def scores(self, current: Candidate, others: list[Candidate], copies: Any) -> list[float]:
        """What each move is judged by."""
        return [model.criterion(self.k) for model in others]

    def pick(self, current: Candidate, moves: list[_Move], scores: list[float]) -> _Move | None:
        best = min(range(len(moves)), key=lambda k: round(scores[k], 8), default=None)
        if best is None or current.criterion(self.k) - scores[best] < _LEAST_GAIN:
            return None
        return moves[best]


@dataclass(frozen=True)
class ByPValue(Stepwise):
    """With the tests of `drop1` and `add1`. A term leaves, if one can, before another enters."""

    p_enter: float
    p_remove: float

    @property
    def name(self) -> str:
        return f"{super().name} by p-value"

    def scores(self, current: Candidate, others: list[Candidate], copies: Any) -> list[float]:
        pool = self.candidates
        if pool.robust:
            chisq = [pool.wald(current.members, model.members, copies) for model in others]
        else:
            chisq = [2 * abs(model.loglik - current.loglik) for model in others]
        df = [abs(model.rank - current.rank) for model in others]
        if np.isnan(p := p_of_terms(pool.data, pool.robust, chisq, df)).any():
            raise DataError("A term has no robust test, as there are too few clusters for it.")
        return list(p.tolist())

    def pick(self, current: Candidate, moves: list[_Move], scores: list[float]) -> _Move | None:
        tested = list(zip(scores, moves, strict=True))
        drops = [(p, move) for p, move in tested if move[0][0] == "-" and p > self.p_remove]
        adds = [(p, move) for p, move in tested if move[0][0] == "+" and p < self.p_enter]
        if drops:
            return max(drops, key=lambda drop: drop[0])[1]
        # Among p-values that have underflowed, the likelihood decides.
        return min(adds, key=lambda add: (add[0], -add[1][1].loglik))[1] if adds else None


def step(
    fit: CoxFit,
    scope: Any = None,
    *,
    direction: str | None = None,
    k: float | str | None = None,
    p_enter: float | None = None,
    p_remove: float | None = None,
    trace: bool = False,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> CoxFit:
    """Choose terms by AIC or by p-value, one move at a time.

    An interaction enters only after its margins, and a margin leaves only after its interactions.
    Every model uses the rows that are complete for the whole scope. Strata, clusters and offsets
    always stay. For a robust fit the criterion is adjusted for its clusters and weights.

    Parameters
    ----------
    scope : formula, fit or dict, optional
        The largest model, or ``{"lower": ..., "upper": ...}``. A dot stands for the fit's terms.
    direction : {"both", "backward", "forward"}, optional
        The default is "backward" without a scope and "both" with one.
    k : float or "bic"
        The penalty for each coefficient, 2 by default; "bic" is the log of the number of events.
    p_enter, p_remove : float, optional
        In place of `k`: a term enters if its p-value in `add1` is below the first, and leaves if
        that in `drop1` is above the second. Alone, the first goes forward and the second backward;
        with ``direction="both"``, one serves for the two.
    trace : bool
        Print each step as R does.
    n_jobs, progress
        Threads (all cores by default), and whether to show a bar (by default, on long runs).

    Returns
    -------
    CoxFit
        The chosen model, with `history`.

    Examples
    --------
    >>> fit = rs.coxph("Surv(ttr, relapse) ~ grp", rs.datasets.pharmaco_smoking())
    >>> rs.step(fit, "~ . + gender + race + employment + ageGroup4").terms
    ['grp', 'ageGroup4', 'employment']
    """
    check_fit(fit, "step")
    by_p = p_enter is not None or p_remove is not None
    if by_p:
        direction, *limits = _read_limits(direction, k, p_enter, p_remove)
        if direction == "forward" and scope is None:
            raise DataError("p_enter needs a scope of terms that can enter.")
    direction = ("backward" if scope is None else "both") if direction is None else direction
    check_choice("direction", direction, ("both", "backward", "forward"))
    lower, upper = read_scope(fit, scope)
    with running(n_jobs, progress, "step"):
        pool = Candidates(fit, lower, None if direction == "backward" else upper)
        penalty = penalty_per_column(2 if k is None else k, pool.data.observations.n_events)
        rule = (pool, penalty, direction)
        search = ByPValue(*rule, *limits) if by_p else Stepwise(*rule)
        labels, models = zip(
            *search.search(show=partial(_print_step, search) if trace else None), strict=True
        )
        history = {
            "step": list(labels),
            "df": -np.diff([model.rank for model in models], prepend=np.nan),
            "deviance": np.abs(2 * np.diff([m.adjusted_loglik for m in models], prepend=np.nan)),
            "aic": [model.criterion(search.k) for model in models],
        }
        if by_p:
            tests = (
                search.scores(old, [new], None)[0] if old.rank != new.rank else np.nan
                for old, new in pairwise(models)
            )
            history["p"] = [np.nan, *tests]
        return search.final_fit(models[-1].members, history)


def _read_limits(
    direction: str | None, k: Any, p_enter: Any, p_remove: Any
) -> tuple[str, float, float]:
    if k is not None:
        raise DataError("Terms are chosen either by k or by p_enter and p_remove. Give one rule.")
    implied = "backward" if p_enter is None else "forward" if p_remove is None else "both"
    if {direction, implied} == {"forward", "backward"}:
        needed = "p_enter" if direction == "forward" else "p_remove"
        raise DataError(f"direction={direction!r} needs {needed}.")
    limits = {"p_enter": p_enter, "p_remove": p_remove}
    given = [check_number(name, p, 0, 1) for name, p in limits.items() if p is not None]
    direction = implied if direction is None else direction
    if direction == "both" and given[0] > given[-1]:
        raise DataError("p_enter must not be above p_remove, or a term could enter and leave.")
    return direction, given[0], given[-1]


def _print_step(
    search: Stepwise, current: Candidate, moves: list[_Move], scores: list[float]
) -> None:
    rows = [("<none>", current, np.nan), *((*x, p) for x, p in zip(moves, scores, strict=True))]
    labels, models, tests = zip(
        *sorted(rows, key=lambda row: row[1].criterion(search.k)), strict=True
    )
    columns = {
        "Df": ["" if model is current else str(abs(model.rank - current.rank)) for model in models],
        "AIC": fixed([model.criterion(search.k) for model in models], 2),
    }
    if isinstance(search, ByPValue):
        columns["p"] = ["" if np.isnan(p) else p_value(p) for p in tests]
    grid = Grid(list(labels), columns)
    title = "Start" if current.members == search.candidates.start else "Step"
    heading = f"{title}:  AIC={current.criterion(search.k):.2f}"
    print(as_text([f"{heading}\n{search.candidates.formula(current.members)}", grid]), end="\n\n")
