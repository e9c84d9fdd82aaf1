"""The one place where a call becomes rows, a response and the columns of a design."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._errors import DataError, listing
from .._formula.design import CodedTerm, Design
from .._formula.evaluate import Evaluator, Learnt
from .._formula.factors import cross_factors
from .._formula.syntax import Node, names_in
from .._formula.variables import Variables
from .._tables.columns import check_order
from .._tables.values import Factor, Value, as_factor, as_number, either, is_missing, take
from .._types import Bools, Floats, Ints
from .call import ModelCall
from .observations import Observations
from .response import read_response
from .surv import Surv


class ModelFrame:
    """A call's variables on every row of its table, for fitting, prediction and metrics alike."""

    def __init__(
        self,
        call: ModelCall,
        coded: Sequence[CodedTerm] | None = None,
        trained: Design | None = None,
    ) -> None:
        """Read the terms `coded`, or all. New rows are read as the `trained` design's were."""
        self.call, self.coded, formula = call, coded, call.formula
        learnt = call.known if trained is None else trained.learnt
        # A copy, so that these rows teach the model, or the other groups, nothing.
        learnt = Learnt() if learnt is None else learnt.copy()
        self.evaluator = Evaluator(call.table, learnt, is_training=trained is None)
        if trained is None:
            self.strata_sources = call.keywords.sources("strata", formula.special("strata"))
            self.offset_sources = call.keywords.sources("offset", formula.special("offset"))
            given = None if call.y is None else call.x_terms().items()
            self._x_terms = None if given is None else {frozenset(t): own for t, own in given}
        else:
            self.strata_sources = self._in_place_of(trained.strata, "strata")
            self.offset_sources = self._in_place_of(trained.offsets, "offset")
            self._x_terms = None if trained.x_names is None else dict(trained.x_terms)
        terms = None if coded is None else [term for term, _ in coded]
        self.variables = Variables(self.evaluator, formula, terms, self._x_terms)

    def _in_place_of(self, trained: Sequence[Node | None], role: str) -> list[Node | None]:
        """A keyword takes the place of the array that the model was fitted with, or else of all."""
        if not (given := self.call.keywords.sources(role)):
            return list(trained)
        return [*trained[:-1], *given] if None in trained else given

    def response(self) -> Surv:
        call = self.call
        if call.y is None or (call.formula.response and self.evaluator.is_training):
            return read_response(self.evaluator, call.formula.response)
        if len(call.y) != call.table.n_rows:
            raise DataError(f"x has {call.table.n_rows:,} rows, but y has {len(call.y):,}.")
        check_order(call.y.labels, call.table.labels, "y", "x")
        return call.y

    def strata(self) -> Factor | None:
        values = self.call.keywords.values(self.evaluator, "strata", self.strata_sources)
        return cross_factors([as_factor(value, "strata") for value in values]) if values else None

    def offset(self) -> Floats | None:
        values = self.call.keywords.values(self.evaluator, "offset", self.offset_sources)
        return np.sum([as_number(v, "The offset") for v in values], axis=0) if values else None

    def choose_rows(self, missing: Bools | None) -> Observations:
        """The subset's complete rows of some weight, given which rows lack something else."""
        call, evaluator, n_rows = self.call, self.evaluator, self.call.table.n_rows
        y, strata, offset, clustered_by = self.response(), self.strata(), self.offset(), []
        if evaluator.is_training:
            clustered_by = call.formula.special("cluster")
            # As in R, a variable that was added and removed again still has to be present.
            for node in call.formula.unused():
                missing = either(missing, is_missing(evaluator.per_row(node)))
        else:
            # The model knows nothing of these columns, so they are read as they come.
            evaluator = Evaluator(call.table, Learnt(), is_training=True)
        cluster = call.keywords.single(evaluator, "cluster", clustered_by)
        given, subset = call.keywords.single(evaluator, "weights"), call.keywords.subset(evaluator)
        weights = None if given is None else as_number(given, "weights")
        for value in (None if y.is_sound else y.stop, weights, strata, offset, cluster):
            if value is not None:
                missing = either(missing, is_missing(value))
        is_incomplete = take(np.zeros(n_rows, bool) if missing is None else missing, subset)
        is_used, rows = ~is_incomplete, subset
        if weights is not None:
            counts = take(weights, subset) != 0
            is_used, is_incomplete = is_used & counts, is_incomplete & counts
        if missing is not None and not is_used.all():
            rows = np.flatnonzero(is_used) if subset is None else subset[is_used]
        if n_rows == 0 or (rows is not None and len(rows) == 0):
            raise self._no_rows(len(is_used))
        if strata is not None:
            strata = strata.compact(rows)
            strata = Factor(strata.codes.astype(np.int32), strata.levels)
        observations = Observations(
            call.table.index,
            subset,
            rows,
            is_used,
            is_incomplete,
            y if rows is None else y[rows],
            None if weights is None else np.array(take(weights, rows)),
            strata,
            None if offset is None else take(offset, rows),
            None if cluster is None else _cluster_codes(cluster, rows),
        )
        observations.check()
        return observations

    def learn_design(self, observations: Observations) -> Design:
        """Code the factors, with nothing large allocated yet."""
        call, codings = self.call, self.variables.learn_codings(observations.rows)
        design = Design(
            call.formula,
            codings,
            self.evaluator.learnt,
            self.coded,
            self.strata_sources,
            self.offset_sources,
            None if call.y is None else call.table.names,
            self._x_terms or {},
        )
        design.check_size(call.table.n_rows)
        return design

    def blocks(self, design: Design) -> list[Any]:
        return self.variables.blocks(design, self.coded)

    def _no_rows(self, n_subset: int) -> DataError:
        table = self.call.table
        if n_subset == 0:
            return DataError(f"The {'subset' if table.n_rows else 'data'} has no rows.")
        names = {name: None for node in self.call.nodes()[:200] for name in names_in(node)}
        counts = {n: is_missing(table.column(n)).sum() for n in names if n in table.positions}
        worst = sorted(filter(counts.get, counts), key=lambda name: -counts[name])
        cause = f" Most missing values are in {listing(worst[:3])}." if worst else ""
        return DataError(f"No row is complete and has a positive weight.{cause}")


def _cluster_codes(cluster: Value, rows: Ints | None) -> Ints:
    if not isinstance(cluster, np.ndarray):
        cluster = (cluster if isinstance(cluster, Factor) else as_factor(cluster, "cluster")).codes
    return pd.factorize(take(cluster, rows))[0].astype(np.uint32)
