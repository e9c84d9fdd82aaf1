"""A formula's variables on all rows of a table, and the design's columns made from them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from .. import _core
from .._errors import DataError, listing
from .._tables.columns import engine_array
from .._tables.labels import sort_levels
from .._tables.matrices import is_sparse
from .._tables.values import Basis, Dates, Factor, Logical, Value, as_number, either, is_missing
from .._types import Bools, Ints
from .design import MOST_ENTRIES, CodedTerm, Coding, Design
from .evaluate import Evaluator
from .factors import conform
from .syntax import Name, Node
from .terms import Formula, Term


class Variables:
    def __init__(
        self,
        evaluator: Evaluator,
        formula: Formula,
        terms: Sequence[Term] | None,
        x_terms: Mapping[frozenset[str], Sequence[str]] | None,
    ) -> None:
        """Evaluate what `terms`, or all predictors, need. A matrix has `x_terms`, even if none."""
        self._evaluator, self._formula, table = evaluator, formula, evaluator.table
        self._values: dict[str, Value] = {}
        #: In order: blocks of plain columns, which need no coding, and the positions of the rest.
        self._parts: list[Any] = []
        #: The plain columns, in the order of their blocks.
        self.plain_names: list[str] = []
        columns = formula.columns if terms is None and not x_terms else None
        if columns and len(self._plain(columns)) == len(columns):
            self._parts, self.plain_names = table.blocks(columns), list(columns)
            return
        terms = formula.predictors if terms is None else terms
        nodes = [formula.variables[term[0]] if len(term) == 1 else None for term in terms]
        sources: list[Sequence[str]] = [[n.name] if type(n) is Name else [] for n in nodes]
        if x_terms:
            sources = [x_terms.get(frozenset(term), sources[k]) for k, term in enumerate(terms)]
        plain = self._plain([name for names in sources for name in names])
        is_plain = [bool(names) and plain.issuperset(names) for names in sources]
        for are_plain, run in groupby(range(len(terms)), is_plain.__getitem__):
            if are_plain:
                names = [name for k in run for name in sources[k]]
                self._parts += table.blocks(names)
                self.plain_names += names
                continue
            for k in run:
                self._parts.append(k)
                if x_terms and frozenset(terms[k]) in x_terms:
                    raise DataError(f"x must have the numeric columns {listing(sources[k])}.")
                for label in terms[k]:
                    self._read(label, numeric=x_terms is not None)

    def _plain(self, names: Sequence[str]) -> set[str]:
        """Those that are numbers, now and when the model was fitted."""
        plain, others = self._evaluator.table.plain_names(names), self._evaluator.learnt.columns
        return plain - others.keys() if others else plain

    def _read(self, label: str, numeric: bool) -> None:
        if label in self._values:
            return
        node = self._formula.variables[label]
        value, kinds = self._evaluator.per_row(node), self._evaluator.learnt.columns
        if numeric and type(node) is Name:
            if isinstance(value, Factor) and (self._evaluator.is_training or not value.is_text):
                kind = "text" if value.is_text else "categorical"
                raise DataError(
                    f"The column {label} of x is {kind}. Convert it to numbers, or use a formula "
                    "for factors."
                )
            value = as_number(value, f"The column {label} of x")
        elif isinstance(value, Logical):
            value = Factor(
                np.where(np.isnan(value.values), -1, value.values).astype(np.int8),
                ["FALSE", "TRUE"],
            )
        elif isinstance(value, Dates):
            value = value.days
        elif type(node) is Name and kinds.get(node.name, {}).get("read_as_numbers"):
            # A model of format 1 could take text as a slope.
            value = as_number(value, label)
        self._values[label] = value

    def nodes(self) -> list[Node]:
        """The variables that were evaluated."""
        return [self._formula.variables[label] for label in self._values]

    def plain_blocks(self) -> list[Any]:
        return [part for part in self._parts if type(part) is not int]

    def missing(self) -> Bools | None:
        """By row: whether any variable is missing. None if no row is."""
        n_rows, missing = self._evaluator.table.n_rows, None
        blocks = self.plain_blocks()
        dense = [block for block in blocks if not is_sparse(block)]
        for block in filter(is_sparse, blocks) if len(dense) < len(blocks) else ():
            rows = np.searchsorted(block.indptr, np.flatnonzero(np.isnan(block.data)), "right") - 1
            missing = either(missing, np.bincount(rows, minlength=n_rows) > 0)
        for value in self._values.values():
            if type(value) is np.ndarray:
                dense.append(engine_array(value)[:, None])
            else:
                missing = either(missing, is_missing(value))
        return either(missing, _core.incomplete_rows(dense, n_rows)) if dense else missing

    def learn_codings(self, rows: Ints | None) -> dict[str, Coding]:
        """Settle each factor's levels. As in R, text has those of the fitted rows alone."""
        codings = {}
        for label, value in self._values.items():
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
                if value.contrasts == "treatment" and not value.is_text and len(seen) > 1:
                    # The reference is the first level that has rows.
                    levels = levels[levels.index(seen[0]) :]
                if len(levels) < 2:
                    raise DataError(
                        f"{label} has only the level {listing(levels)} in the rows used, so it "
                        "cannot be a predictor. Leave it out."
                    )
                codings[label] = Coding(levels, value.contrasts, levels if value.is_text else seen)
                if levels != value.levels:
                    self._values[label] = value.with_levels(levels)
        return codings

    def apply_codings(self, design: Design) -> None:
        """Put new rows into the training levels."""
        for label, value in self._values.items():
            coding = design.codings.get(label)
            if isinstance(value, Factor) != (coding is not None and coding.scheme != "basis"):
                raise DataError(
                    f"{label} is not of the kind that it was when the model was fitted."
                )
            if isinstance(value, Factor) and coding is not None:
                self._values[label] = conform(value, coding.levels, label, coding.seen)

    def blocks(self, design: Design, coded: Sequence[CodedTerm] | None = None) -> list[Any]:
        """The columns of the terms that were evaluated, in the same order, for the engine."""
        return [
            engine_array(design.block((coded or design.coded)[part], self._values))
            if type(part) is int
            else part
            for part in self._parts
        ]
