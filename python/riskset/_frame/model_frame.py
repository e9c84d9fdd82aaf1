"""The one place where a call becomes rows, a response and the columns of a design."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._errors import DataError, DataWarning, listing, warn
from .._formula.design import CodedTerm, Design
from .._formula.evaluate import Evaluator, Learnt
from .._formula.factors import cross_factors
from .._formula.syntax import Node, names_in
from .._formula.variables import Variables
from .._tables.columns import check_order, row_label
from .._tables.fingerprint import Fingerprint
from .._tables.untidy import check_levels
from .._tables.values import Factor, Value, as_factor, as_number, either, is_missing, take
from .._types import Bools, Floats, Ints
from .call import ModelCall
from .observations import Observations, kind_of_weights
from .response import check_time_is_no_predictor, read_response
from .surv import Surv
from .text_checks import check_factors, check_meanings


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
            y = read_response(self.evaluator, call.formula.response)
            if call.formula.response and not self.evaluator.is_training:
                check_meanings(self.evaluator, [call.formula.response], ())
            return y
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

    def choose_rows(self, missing: Bools | None, excluded: Bools | None = None) -> Observations:
        """The subset's complete rows of some weight.

        `missing` flags the rows that lack something else, and `excluded` those that an earlier fit
        left out.
        """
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
        missing = either(missing, excluded)
        is_incomplete = take(np.zeros(n_rows, bool) if missing is None else missing, subset)
        is_used, rows = ~is_incomplete, subset
        if weights is not None:
            counts = take(weights, subset) != 0
            is_used, is_incomplete = is_used & counts, is_incomplete & counts
        if missing is not None and not is_used.all():
            rows = np.flatnonzero(is_used) if subset is None else subset[is_used]
        self._check_variables(evaluator, y, subset, is_used | is_incomplete, rows)
        if not is_used.any():
            raise self._no_rows(len(is_used))
        if excluded is None and missing is not None:
            self._warn_if_depleted(int(is_incomplete.sum()), int(is_used.sum()))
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
            call.weight_kind or kind_of_weights(weights),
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

    def private_call(self) -> ModelCall:
        """The call, with a table that edits to the caller's either miss or are noticed in."""
        call, table = self.call, self.call.table.private()
        if not table.is_shared:
            return replace(call, table=table)
        names, blocks = self.variables.plain_names, self.variables.plain_blocks()
        numbers = {x: v for x, v in self.evaluator.columns.items() if isinstance(v, np.ndarray)}
        others = sorted(table.plain_names(list(numbers)))
        columns = [numbers[name][:, None] for name in others]
        fingerprint = Fingerprint(table, [*names, *others], [*blocks, *columns])
        return replace(call, table=table, fingerprint=fingerprint)

    def _check_variables(
        self, of_keywords: Evaluator, y: Surv, subset: Ints | None, counts: Bools, rows: Ints | None
    ) -> None:
        """`counts` flags the subset's rows of some weight, and `rows` are the complete ones."""
        call, evaluator, formula = self.call, self.evaluator, self.call.formula
        for label, undefined in [*evaluator.undefined, *of_keywords.undefined]:
            if (lost := take(undefined, subset) & counts).any():
                index = call.table.index if subset is None else call.table.index[subset]
                raise DataError(
                    f"{label} is undefined in {lost.sum():,} rows, such as row "
                    f"{row_label(index, lost)}. Change it, or leave them out with subset=."
                )
        if not evaluator.is_training:
            return
        if formula.response is not None:
            read = formula.columns or {x for node in self._predictors() for x in names_in(node)}
            check_time_is_no_predictor(evaluator, formula.response, y, read)
        if any(isinstance(value, Factor) for value in evaluator.columns.values()):
            if call.known is None:
                check_meanings(
                    evaluator, call.nodes(), self._predictors() if self.coded != () else ()
                )
            check_factors(
                evaluator, [*self._predictors(), *filter(None, self.strata_sources)], rows
            )
        if isinstance(given := call.keywords.arrays.get("strata"), Factor) and given.is_text:
            check_levels(given.trimmed().used_levels(rows), "strata", in_formula=False)

    def _predictors(self) -> list[Node]:
        """The variables of all terms but a cluster."""
        formula = self.call.formula
        labels = {label: None for term in formula.terms for label in term}
        return [formula.variables[x] for x in labels if formula.specials.get(x) != "cluster"]

    def _most_missing(self) -> str:
        table, names = self.call.table, sorted(self.call.names())
        counts = {x: is_missing(table.column(x)).sum() for x in names if x in table.positions}
        worst = sorted(filter(counts.get, counts), key=lambda name: -counts[name])
        shown = ", ".join(f"{listing([name])} ({counts[name]:,})" for name in worst[:5])
        return f" Most missing values are in {shown}." if worst else ""

    def _no_rows(self, n_subset: int) -> DataError:
        if n_subset == 0:
            return DataError(f"The {'subset' if self.call.table.n_rows else 'data'} has no rows.")
        return DataError(f"No row is complete and has a positive weight.{self._most_missing()}")

    def _warn_if_depleted(self, n_incomplete: int, n_used: int) -> None:
        if 2 * n_incomplete > n_used:
            lost = f"{n_incomplete:,} of the {n_incomplete + n_used:,} rows"
            warn(f"{lost} are incomplete, and are left out.{self._most_missing()}", DataWarning)


def _cluster_codes(cluster: Value, rows: Ints | None) -> Ints:
    if not isinstance(cluster, np.ndarray):
        cluster = (cluster if isinstance(cluster, Factor) else as_factor(cluster, "cluster")).codes
    return pd.factorize(take(cluster, rows))[0].astype(np.uint32)
