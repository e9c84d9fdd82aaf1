"""`step`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .._display.report import Grid, as_text, fixed
from .._errors import check_choice
from .._models.cox import fit_data, warn_about
from .._models.cox_fit import CoxFit
from .._running import running
from .space import Fitted, Space, check_fit, penalty_per_column, read_scope, warn_if_robust

#: A smaller gain is rounding error.
_LEAST_GAIN = 1e-7

_Move = tuple[str, Fitted]


@dataclass(frozen=True)
class Stepwise:
    """A search that `validate` can repeat."""

    space: Space
    direction: str
    k: float

    def choose(self, copies: Any) -> Fitted:
        return self.search(copies)[-1][1]

    def search(
        self, copies: Any = None, show: Callable[[Fitted, list[_Move]], None] | None = None
    ) -> list[_Move]:
        space = self.space
        path: list[_Move] = [("", space.fit([space.start], None, copies)[0])]
        while True:
            current = path[-1][1]
            drops, adds = space.moves(current.members)
            drops = [] if self.direction == "forward" else drops
            adds = [] if self.direction == "backward" else adds
            models = [space.without(current.members, k) for k in drops]
            models += [space.with_term(current.members, k) for k in adds]
            labels = [f"- {space.label(k)}" for k in drops] + [f"+ {space.label(k)}" for k in adds]
            moves = list(zip(labels, space.fit(models, current, copies), strict=True))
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
    always stay.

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
        space = Space(fit, lower, None if direction == "backward" else upper)
        search = Stepwise(space, direction, penalty_per_column(k, space.data.sample.n_events))
        warn_if_robust([fit])
        labels, models = zip(
            *search.search(show=partial(_print_step, search) if trace else None), strict=True
        )
        history = {
            "step": list(labels),
            "df": -np.diff([model.rank for model in models], prepend=np.nan),
            "deviance": np.abs(2 * np.diff([model.loglik for model in models], prepend=np.nan)),
            "aic": [model.criterion(search.k) for model in models],
        }
        return warn_about(
            fit_data(
                space.data_of(models[-1].members),
                fit._options.for_refit(),
                _history=history,
                _selection=search,
            )
        )


def _print_step(search: Stepwise, current: Fitted, moves: list[_Move]) -> None:
    rows = sorted([("<none>", current), *moves], key=lambda move: move[1].criterion(search.k))
    df = ["" if model is current else str(abs(model.rank - current.rank)) for _, model in rows]
    grid = Grid(
        [label for label, _ in rows],
        {"Df": df, "AIC": fixed([m.criterion(search.k) for _, m in rows], 2)},
    )
    title = "Start" if current.members == search.space.start else "Step"
    heading = (
        f"{title}:  AIC={current.criterion(search.k):.2f}\n{search.space.formula(current.members)}"
    )
    print(as_text([heading, grid]), end="\n\n")
