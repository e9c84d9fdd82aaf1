"""`step`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .._arguments import check_choice
from .._cox.cox_fit import CoxFit, check_fit
from .._display.report import Grid, as_text, fixed
from .._errors import DataError, listing
from .._running import running
from .._types import Ints
from .candidates import Candidate, Candidates, Search
from .scope import penalty_per_column, read_scope

#: A smaller gain is rounding error.
_LEAST_GAIN = 1e-7

_Move = tuple[str, Candidate]


@dataclass(frozen=True)
class Stepwise(Search):
    direction: str

    @property
    def name(self) -> str:
        return f"{self.direction} stepwise selection".removeprefix("both ")

    def choose(self, copies: Ints) -> Candidate:
        return self.search(copies)[-1][1]

    def search(
        self, copies: Any = None, show: Callable[[Candidate, list[_Move]], None] | None = None
    ) -> list[_Move]:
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
            if show:
                show(current, moves)
            best = min(
                moves, key=lambda move: round(move[1].criterion(self.k), 8), default=path[-1]
            )
            gain = current.criterion(self.k) - best[1].criterion(self.k)
            if gain < _LEAST_GAIN or any(best[1].members == seen.members for _, seen in path):
                return path
            path.append(best)


def step(
    fit: CoxFit,
    scope: Any = None,
    *,
    direction: str | None = None,
    k: float | str = 2,
    trace: bool = False,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> CoxFit:
    """Choose terms by AIC, one move at a time.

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
        The penalty for each coefficient; "bic" is the log of the number of events.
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
    direction = ("backward" if scope is None else "both") if direction is None else direction
    check_choice("direction", direction, ("both", "backward", "forward"))
    lower, upper = read_scope(fit, scope)
    with running(n_jobs, progress, "step"):
        pool = Candidates(fit, lower, None if direction == "backward" else upper)
        search = Stepwise(pool, penalty_per_column(k, pool.data.observations.n_events), direction)
        labels, models = zip(
            *search.search(show=partial(_print_step, search) if trace else None), strict=True
        )
        history = {
            "step": list(labels),
            "df": -np.diff([model.rank for model in models], prepend=np.nan),
            "deviance": np.abs(2 * np.diff([m.adjusted_loglik for m in models], prepend=np.nan)),
            "aic": [model.criterion(search.k) for model in models],
        }
        return search.final_fit(models[-1].members, history)


def _print_step(search: Stepwise, current: Candidate, moves: list[_Move]) -> None:
    rows = sorted([("<none>", current), *moves], key=lambda move: move[1].criterion(search.k))
    df = ["" if model is current else str(abs(model.rank - current.rank)) for _, model in rows]
    grid = Grid(
        [label for label, _ in rows],
        {"Df": df, "AIC": fixed([m.criterion(search.k) for _, m in rows], 2)},
    )
    title = "Start" if current.members == search.candidates.start else "Step"
    heading = f"{title}:  AIC={current.criterion(search.k):.2f}"
    print(as_text([f"{heading}\n{search.candidates.formula(current.members)}", grid]), end="\n\n")
