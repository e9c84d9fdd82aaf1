"""A formula's variables on all rows of a table, and the design's columns made from them."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np

from .. import _core
from .._errors import DataError, FormulaError, collecting_warnings, listing, shorten
from .._formula.design import MOST_ENTRIES, CodedTerm, Coding, Design
from .._formula.evaluate import Evaluator, Memory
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
    as_typed,
    is_missing,
    kind_of,
    sort_levels,
)
from .._types import Bools, Ints
from .columns import engine_array
from .matrices import MatrixTable, is_sparse
from .sample import either
from .surv import Surv, decode, status_codes
from .tables import Table

#: With more terms than this, plain numeric columns are fetched together.
_MANY = 32


class Variables:
    def __init__(
        self, evaluator: Evaluator, formula: Formula, terms: Sequence[Term] | None, *, numeric: bool
    ) -> None:
        """Evaluate what `terms`, or all predictors, need. With `numeric`, columns are numbers."""
        self.evaluator, table = evaluator, evaluator.table
        self.values: dict[str, Value] = {}
        #: Blocks of adjacent plain columns, by the position of their first term, with their count.
        self.runs: dict[int, tuple[int, list[Any]]] = {}
        #: The whole design, if it is just columns of numbers.
        self.bare = self._read_bare(formula.columns) if terms is None and formula.columns else None
        if self.bare is not None:
            return
        self.nodes, terms = formula.variables, formula.predictors if terms is None else terms
        in_bulk = len(terms) > _MANY or isinstance(table, MatrixTable)
        plain = table.plain_names() - evaluator.memory.columns.keys() if in_bulk else set()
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

    def _read_bare(self, names: Sequence[str]) -> list[Any] | None:
        table, known = self.evaluator.table, self.evaluator.memory.columns
        if len(names) > _MANY or isinstance(table, MatrixTable):
            is_plain = table.are_plain(names) and (not known or known.keys().isdisjoint(names))
            return table.blocks(names) if is_plain else None
        blocks = []
        for name in names:
            value = self.evaluator.column(name) if name in table.positions else None
            if type(value) is not np.ndarray:
                return None
            blocks.append(value[:, None])
        return blocks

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
            if self.evaluator.is_training and "read_as_numbers" not in record:
                record["read_as_numbers"] = holds_numbers(value.levels, label)
            if record.get("read_as_numbers"):
                value = as_number(value, label)
        self.values[label] = value

    def missing(self) -> Bools | None:
        """By row: whether any variable is missing. None if no row is."""
        n_rows, missing = self.evaluator.table.n_rows, None
        blocks = self.bare or [block for _, run in self.runs.values() for block in run]
        dense = [block for block in blocks if not is_sparse(block)]
        for block in filter(is_sparse, blocks) if len(dense) < len(blocks) else ():
            rows = np.searchsorted(block.indptr, np.flatnonzero(np.isnan(block.data)), "right") - 1
            missing = either(missing, np.bincount(rows, minlength=n_rows) > 0)
        for value in self.values.values():
            if type(value) is np.ndarray:
                dense.append(engine_array(value)[:, None])
            else:
                missing = either(missing, is_missing(value))
        return either(missing, _core.incomplete_rows(dense, n_rows)) if dense else missing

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

    def blocks(self, design: Design, coded: Sequence[CodedTerm] | None = None) -> list[Any]:
        """The columns of the terms that were evaluated, in the same order, for the engine."""
        if self.bare is not None:
            return self.bare
        coded, at, found = design.coded if coded is None else coded, 0, []
        while at < len(coded):
            count, blocks = self.runs.get(at) or (
                1,
                [engine_array(design.block(coded[at], self.values))],
            )
            found += blocks
            at += count
        return found


def read_response(evaluator: Evaluator, node: Node | None) -> Surv:
    """Evaluate `Surv(...)` on all rows, without checking the times."""
    key, time_nodes, status_node = _response_parts(evaluator, node)
    columns = as_typed(*map(evaluator.per_row, time_nodes))
    times = [
        as_number(
            column, "" if type(column) is np.ndarray else f"The time {shorten(deparse(time))}"
        )
        for column, time in zip(columns, time_nodes, strict=True)
    ]
    if status_node is None:
        return decode(times, np.ones(len(times[0])), "")[0]
    label, states = shorten(deparse(status_node)), evaluator.memory.states
    status = status_codes(evaluator.per_row(status_node), label)
    # Rows that happen to be all 1 are read by the coding that the other rows showed.
    y, states[key] = decode(times, status, label, states.get(key))
    return y


def _response_parts(evaluator: Evaluator, node: Node | None) -> tuple[str, list[Node], Node | None]:
    """The text of the call, its times and its status."""
    if not isinstance(node, Call) or node.function != "Surv":
        found = f", not {shorten(deparse(node))}" if node else ""
        raise FormulaError(f"A formula needs Surv(time, event) on the left of the ~{found}.")
    args = evaluator.arguments(node, ["time", "time2", "event", "type"])
    if "type" in args.nodes and args.text("type", "right") not in ("right", "counting"):
        raise args.error("only right-censored and start-stop (counting) data are supported")
    if "time" not in args.nodes:
        raise args.error("the time is missing")
    nodes = [args.nodes[name] for name in ("time", "time2", "event") if name in args.nodes]
    return deparse(node), nodes[:-1] or nodes, nodes[-1] if len(nodes) > 1 else None


def learn_meanings(table: Table, formula: Formula) -> Memory:
    """What only a whole column can show, for fits to its parts: the status of an event, and
    whether text is numbers. What cannot be read is left for each fit to report.
    """
    evaluator, memory = Evaluator(table, Memory(), is_training=True), Memory()
    with collecting_warnings(), suppress(DataError, FormulaError):
        key, _, status = _response_parts(evaluator, formula.response)
        if status is not None and (status_codes(evaluator.per_row(status), "") == 2).any():
            memory.states[key] = 2
    for label, node in formula.variables.items():
        with suppress(DataError, FormulaError):
            value = table.column(node.name) if type(node) is Name else None
            if isinstance(value, Factor) and value.is_text and type(node) is Name:
                is_numeric = holds_numbers(value.levels, label)
                memory.columns[node.name] = {"kind": kind_of(value), "read_as_numbers": is_numeric}
    return memory
