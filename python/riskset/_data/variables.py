"""A formula's variables on all rows of a table, and the design's columns made from them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np

from .. import _core
from .._errors import DataError, FormulaError, listing, shorten
from .._formula.design import MOST_ENTRIES, CodedTerm, Coding, Design
from .._formula.evaluate import Evaluator
from .._formula.factors import conform
from .._formula.numerals import holds_numbers, warn_of_untidy_levels
from .._formula.syntax import Call, Name, Node, deparse
from .._formula.terms import Formula, Term
from .._formula.values import (
    Basis,
    Dates,
    Factor,
    Logical,
    Value,
    as_number,
    is_missing,
    sort_levels,
)
from .._types import Bools, Ints
from .surv import Surv, check_status, combine, event_code, status_codes
from .tables import MatrixTable, is_sparse

#: With more terms than this, plain numeric columns are fetched together.
_MANY = 32


class Variables:
    def __init__(
        self, evaluator: Evaluator, formula: Formula, terms: Sequence[Term], *, numeric: bool
    ) -> None:
        """Evaluate what `terms` need. With `numeric`, every bare column is a number."""
        self.evaluator, self.nodes, table = evaluator, formula.variables, evaluator.table
        in_bulk = len(terms) > _MANY or isinstance(table, MatrixTable)
        plain = table.plain_names() - evaluator.memory.columns.keys() if in_bulk else set()
        #: Blocks of adjacent plain columns, by the position of their first term, with their count.
        self.runs: dict[int, tuple[int, list[Any]]] = {}
        self.values: dict[str, Value] = {}
        nodes = [self.nodes[term[0]] if len(term) == 1 else None for term in terms]
        names = [node.name if type(node) is Name and node.name in plain else None for node in nodes]
        at = 0
        for is_plain, group in groupby(names, key=lambda name: name is not None):
            run: list[Any] = list(group)
            if is_plain:
                self.runs[at] = (len(run), table.blocks(run))
            else:
                for label in {label: None for term in terms[at : at + len(run)] for label in term}:
                    self._read(label, numeric)
            at += len(run)

    def _read(self, label: str, numeric: bool) -> None:
        if label in self.values:
            return
        node = self.nodes[label]
        value = self.evaluator.per_row(node)
        if numeric and type(node) is Name:
            if isinstance(value, Factor) and not value.is_text:
                raise DataError(
                    f"The column {label} of x is categorical. Use a formula for factors."
                )
            value = as_number(value, f"The column {label} of x (use a formula for factors)")
        elif isinstance(value, Logical):
            value = Factor(
                np.where(np.isnan(value.values), -1, value.values).astype(np.int8),
                ["FALSE", "TRUE"],
            )
        elif isinstance(value, Dates):
            value = value.days
        elif isinstance(value, Factor) and value.is_text and type(node) is Name:
            record = self.evaluator.memory.columns[node.name]
            if self.evaluator.is_training and holds_numbers(value.levels, label):
                record["read_as_numbers"] = True
            if record.get("read_as_numbers"):
                value = as_number(value, label)
        self.values[label] = value

    def missing(self) -> Bools:
        n_rows = self.evaluator.table.n_rows
        blocks = [block for _, run in self.runs.values() for block in run]
        dense = [block for block in blocks if not is_sparse(block)]
        missing = _core.incomplete_rows(dense, n_rows) if dense else np.zeros(n_rows, bool)
        for block in filter(is_sparse, blocks):
            missing[
                np.searchsorted(block.indptr, np.flatnonzero(np.isnan(block.data)), "right") - 1
            ] = True
        for value in self.values.values():
            missing |= is_missing(value)
        return missing

    def learn_codings(self, rows: Ints | None) -> dict[str, Coding]:
        """Settle each factor's levels. As in R, text has those of the fitted rows alone."""
        codings = {}
        for label, value in self.values.items():
            if isinstance(value, Basis):
                codings[label] = Coding([str(k + 1) for k in range(value.values.shape[1])], "basis")
            elif isinstance(value, Factor):
                seen = value.used_levels(rows)
                if len(seen) * len(value.codes) > 2 * MOST_ENTRIES:
                    raise DataError(
                        f"{label} has {len(seen):,} levels, too many for a design of "
                        f"{len(value.codes):,} rows: is it an identifier, or for strata()?"
                    )
                levels = sort_levels(seen) if value.is_text else list(value.levels)
                if len(levels) < 2:
                    raise DataError(
                        f"{label} has only the level {listing(levels)} in the rows used, so it "
                        "cannot be a predictor. Leave it out."
                    )
                if type(self.nodes[label]) is Name:
                    warn_of_untidy_levels(seen, label)
                scheme = "polynomial" if value.ordered else "treatment"
                codings[label] = Coding(levels, scheme, levels if value.is_text else seen)
                if levels != value.levels:
                    self.values[label] = value.with_levels(levels)
        return codings

    def apply_codings(self, design: Design) -> None:
        """Put new rows into the training levels."""
        for label, value in self.values.items():
            coding = design.codings.get(label)
            if isinstance(value, Factor) != (coding is not None and coding.scheme != "basis"):
                raise DataError(
                    f"{label} is not of the kind that it was when the model was fitted."
                )
            if isinstance(value, Factor) and coding is not None:
                factor = conform(value, coding.levels, label, coding.seen)
                self.values[label] = replace(factor, ordered=coding.scheme == "polynomial")

    def blocks(self, design: Design, coded: Sequence[CodedTerm]) -> Iterator[Any]:
        """The columns of the terms that were evaluated, in the same order."""
        at = 0
        while at < len(coded):
            count, blocks = self.runs.get(at) or (1, [design.block(coded[at], self.values)])
            yield from blocks
            at += count


def read_response(evaluator: Evaluator, node: Node | None) -> Surv:
    """Evaluate `Surv(...)` on all rows, without checking the times."""
    if not isinstance(node, Call) or node.function != "Surv":
        found = f", not {shorten(deparse(node))}" if node else ""
        raise FormulaError(f"A formula needs Surv(time, event) on the left of the ~{found}.")
    args = evaluator.arguments(node, ["time", "time2", "event", "type"])
    if args.text("type", "right") not in ("right", "counting"):
        raise args.error("only right-censored and start-stop (counting) data are supported")
    if "time" not in args:
        raise args.error("the time is missing")
    nodes = [args.nodes[name] for name in ("time", "time2", "event") if name in args]
    times = [
        as_number(evaluator.per_row(time), f"The time {shorten(deparse(time))}")
        for time in nodes[:-1] or nodes
    ]
    if len(nodes) == 1:
        return Surv._of(*combine(times, np.ones(len(times[0])), 1))
    label = shorten(deparse(nodes[-1]))
    status = status_codes(evaluator.per_row(nodes[-1]), label)
    # New rows that happen to be all 1 are read by the coding of the training rows.
    code = args.learn(lambda: event_code(status, label))
    if not evaluator.is_training:
        check_status(status, code, label)
    return Surv._of(*combine(times, status, code))
