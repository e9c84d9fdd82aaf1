"""The models within a scope, all on the same rows and one design in the engine."""

from __future__ import annotations

import math
import threading
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, TypeAlias

import numpy as np

from .. import _core
from .._cox.cox_fit import CoxFit, fit_chosen
from .._cox.model_tests import wald_of_added
from .._errors import DataError, DataWarning, FormulaError, collecting_warnings, listing, warn
from .._formula.design import CodedTerm, code_terms
from .._formula.terms import Formula, Term, term_label
from .._frame.model_data import ModelData
from .._model.procedure import Choice, Procedure
from .._types import Ints

#: A model: positions in `Candidates.terms`, in the model's order.
Members: TypeAlias = tuple[int, ...]

#: Candidates that share one information matrix, whose size is the square of their columns.
_BATCH = 128
#: Resamples meet the same models again and again; this many take a few megabytes.
_MOST_REMEMBERED = 20_000
#: Past so many values, columns that the scope did not start with make way for the next.
_MOST_KEPT = 4_000_000
#: Bootstrap threads share the candidates, whose design can grow.
_GROWING = threading.Lock()


@dataclass(slots=True)
class Candidate:
    members: Members
    loglik: float
    rank: int
    df: float
    coef: Sequence[float]
    converged: bool
    diverges: bool
    #: With `df`, what a criterion takes: equation (21).
    adjusted_loglik: float

    @property
    def is_settled(self) -> bool:
        """Whether the likelihood is at its maximum, or on its way to a limit at infinity."""
        return self.converged or self.diverges

    def criterion(self, k: float) -> float:
        return -2 * self.adjusted_loglik + k * self.df if self.is_settled else math.nan


class Candidates:
    def __init__(
        self, fit: CoxFit, lower: Formula | None = None, upper: Formula | None = None
    ) -> None:
        own = fit.design.formula
        if upper is not None and (extra := upper.specials.keys() - own.specials.keys()):
            raise FormulaError(
                f"The scope has {listing(sorted(extra))}, which the fit lacks. Strata, clusters "
                "and offsets are never chosen; put them in the starting model."
            )
        present = {frozenset(term) for term in own.terms}
        new = [
            term for term in (upper.predictors if upper else ()) if frozenset(term) not in present
        ]
        self.terms: list[Term] = [*own.predictors, *new]
        self.start: Members = tuple(range(len(own.predictors)))
        self._sets = [frozenset(term) for term in self.terms]
        self._positions = {members: k for k, members in enumerate(self._sets)}
        self.required = set(self.positions(lower.predictors if lower else (), self.start))
        self.addable = self.positions(upper.predictors if upper else (), range(len(self.terms)))
        self.margins = self._find_margins()
        #: The terms of every model: the lower scope and its margins.
        self.fixed = self.required.union(*(self.margins[k] for k in self.required))
        #: Then a term has the same columns in every model.
        self._has_no_interaction = all(len(term) == 1 for term in self.terms)

        #: Whether the starting model was itself chosen from the data.
        self.follows_selection = fit.procedure.selects
        self.data, self.options, self.robust = fit.data, fit.options.for_refit(), fit.robust
        variables = {**own.variables, **(upper.variables if upper else {})}
        self._whole = Formula(own.response, variables, own.terms)
        if new:
            self._whole = self._whole.with_terms([*own.terms, *new])
            if len(new) * fit.n > _MOST_KEPT:
                # A product of terms in the scope can wait until it is tried.
                new = [
                    t
                    for t in new
                    if len(t) == 1 or any(frozenset([x]) not in self._positions for x in t)
                ]
            self.data = fit.data.widened(self._whole.with_terms([*own.terms, *new]))
            if lost := fit.n - self.data.observations.n:
                warn(
                    f"{lost:,} of the {fit.n:,} rows have missing values in the scope. Every "
                    f"model is compared on the other {self.data.observations.n:,}.",
                    DataWarning,
                )
        self._pool = self.data
        self._rank = {label: k for k, label in enumerate(self._whole.variables)}
        self._columns: dict[Members, list[int]] = {}
        self._moves: dict[Members, tuple[list[int], list[int]]] = {}

    def positions(self, terms: Sequence[Term], among: Sequence[int]) -> list[int]:
        allowed = set(among)
        found = [self._positions.get(frozenset(term), -1) for term in terms]
        if absent := [
            term_label(term) for term, k in zip(terms, found, strict=True) if k not in allowed
        ]:
            raise FormulaError(f"The scope has {listing(absent)}, which the model lacks.")
        return found

    def _find_margins(self) -> list[list[int]]:
        """By term: the other terms that it contains."""
        by_variable: dict[str, list[int]] = {}
        for k, term in enumerate(self.terms):
            by_variable.setdefault(term[0], []).append(k)
        return [
            [k for label in members for k in by_variable.get(label, ()) if self._sets[k] < members]
            if len(members) > 1
            else []
            for members in self._sets
        ]

    def moves(self, members: Members) -> tuple[list[int], list[int]]:
        """The terms that marginality allows to be dropped, and to be added."""
        if (moves := self._moves.get(members)) is None:
            inside, needed = set(members), {k for term in members for k in self.margins[term]}
            drops = [k for k in members if k not in needed and k not in self.required]
            adds = [
                k for k in self.addable if k not in inside and inside.issuperset(self.margins[k])
            ]
            moves = self._moves[members] = drops, adds
        return moves

    def label(self, term: int) -> str:
        return term_label(self.terms[term])

    def formula(self, members: Members) -> Formula:
        return self._whole.with_predictors([self.terms[k] for k in members])

    def coded(self, members: Members) -> list[CodedTerm]:
        """Each term's coding in this model, with its variables in the order of the whole scope."""
        if self._has_no_interaction:
            return [(self.terms[k], ()) for k in members]

        def in_order(labels: Term) -> Term:
            return tuple(sorted(labels, key=self._rank.__getitem__))

        coded = code_terms(self.formula(members), self.data.design.codings)
        return [(in_order(term), in_order(full)) for term, full in coded]

    def locate(self, models: Sequence[Members]) -> tuple[ModelData, list[list[int]]]:
        """Data that holds these models, and each one's columns in its engine."""
        if self._has_no_interaction:
            own, terms = self.data.columns_by_term, self.terms
            return self.data, [
                [j for k in members for j in own[terms[k], ()]] for members in models
            ]
        with _GROWING:
            coded = {
                members: self.coded(members) for members in models if members not in self._columns
            }
            if any(term not in self._pool.columns_by_term for term in chain(*coded.values())):
                coded = {members: coded.get(members) or self.coded(members) for members in models}
                self._grow(chain(*coded.values()))
            by_term = self._pool.columns_by_term
            for members, own_terms in coded.items():
                self._columns[members] = [j for term in own_terms for j in by_term[term]]
            found = [self._columns[members] for members in models]
            if len(self._columns) > _MOST_REMEMBERED:
                self._columns, self._moves = {}, {}
            return self._pool, found

    def _grow(self, needed: Iterable[CodedTerm]) -> None:
        """For a term that was left until now, or that has other columns without its margins."""
        added = len(self._pool.columns) - len(self.data.columns)
        kept = self._pool if added * self.data.observations.n < _MOST_KEPT else self.data
        coded = list(dict.fromkeys([*kept.design.coded, *needed]))
        with collecting_warnings():
            self._pool, self._columns = self.data.widened(self._whole, coded), {}

    def fit(
        self, models: Sequence[Members], near: Candidate | None = None, copies: Ints | None = None
    ) -> list[Candidate]:
        """Fit each model, starting from `near`. `copies` gives a bootstrap sample of the rows."""
        fits, limits = [], (self.options.max_iter, self.options.tol)
        for at in range(0, len(models), _BATCH):
            batch = [*models[at : at + _BATCH], near.members if near else ()]
            data, (*columns, known) = self.locate(batch)
            start = (known, near.coef if near else [])
            fits += self.weighted(data.engine, copies).candidates(start, columns, *limits)
        return [self.candidate(members, fit) for members, fit in zip(models, fits, strict=True)]

    def wald(self, one: Members, other: Members, copies: Ints | None = None) -> float:
        """The Wald statistic for what the larger model adds, which is robust if the fit is."""
        data, (inner, outer) = self.locate(sorted([one, other], key=len))
        unit = self.data.observations.mean_weight if self.robust else 1.0
        return wald_of_added(self.weighted(data.engine, copies), inner, outer, self.options, unit)

    def weighted(self, engine: _core.Data, copies: Ints | None = None) -> _core.Data:
        """With the fit's clusters if it is robust, and as a resample if there are `copies`."""
        if self.robust:
            engine = engine.clustered(self.data.observations.cluster_codes())
        return engine if copies is None else engine.resampled(copies)

    def candidate(
        self, members: Members, fit: tuple[float, int, float, list[float], bool, bool]
    ) -> Candidate:
        adjusted = self.data.observations.on_unit_weights(fit[0]) if self.robust else fit[0]
        return Candidate(members, *fit, adjusted)

    def __getstate__(self) -> dict[str, Any]:
        # Unpickled data has its columns renumbered.
        return {**vars(self), "_columns": {}}

    def without(self, members: Members, term: int) -> Members:
        at = members.index(term)
        return members[:at] + members[at + 1 :]

    def with_term(self, members: Members, term: int) -> Members:
        at = bisect_right(members, len(self.terms[term]), key=lambda k: len(self.terms[k]))
        return (*members[:at], term, *members[at:])


@dataclass(frozen=True)
class Search(Procedure):
    candidates: Candidates
    #: The penalty for each coefficient.
    k: float
    selects = True

    @property
    def name(self) -> str:
        raise NotImplementedError

    def choose(self, copies: Ints) -> Candidate:
        raise NotImplementedError

    def describe(self) -> tuple[str, list[str]]:
        if self.candidates.follows_selection:
            raise DataError(
                "This model was chosen starting from another chosen model, and validate can "
                "repeat only one search. Do the selection in one call."
            )
        return self.name, list(map(term_label, self.candidates.terms))

    def repeat(self, copies: Ints, rng: np.random.Generator) -> Choice:
        chosen = self.choose(copies)
        data, (columns,) = self.candidates.locate([chosen.members])
        names = [data.design.names[data.columns.index(j)] for j in columns]
        return Choice(data.engine, columns, names, chosen.coef, chosen.members, chosen.diverges)

    def final_fit(self, members: Members, history: Any = None) -> CoxFit:
        data = self.candidates.data.narrowed(self.candidates.formula(members))
        return fit_chosen(data, self.candidates.options, self, history)
