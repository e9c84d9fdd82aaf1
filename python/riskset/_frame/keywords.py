"""The per-row arguments of a call: weights, strata, offsets, clusters, subsets and folds."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .._errors import DataError, FormulaError, shorten
from .._formula.evaluate import Evaluator
from .._formula.parser import parse_expression
from .._formula.syntax import Call, Name, Node, deparse, names_in
from .._tables.columns import read_column, row_label
from .._tables.table import Table
from .._tables.values import Factor, Logical, Value, as_number, length, take_rows
from .._types import Bools, Floats, Ints, PerRow


@dataclass
class Keywords:
    """The per-row arguments of a call: expressions in the columns, or private copies of arrays."""

    expressions: dict[str, Node]
    arrays: dict[str, Value]

    @classmethod
    def read(cls, table: Table, **given: PerRow) -> Keywords:
        expressions: dict[str, Node] = {}
        arrays = {}
        for role, value in given.items():
            if value is None:
                continue
            if role == "strata" and _are_names(value, table):
                expressions[role] = Call("strata", [(None, Name(name)) for name in value])
            elif isinstance(value, str):
                node = Name(value) if value in table.positions else _parse_keyword(value, table)
                expressions[role] = Call("strata", [(None, node)]) if role == "strata" else node
            else:
                arrays[role] = (
                    _read_subset(value, table)
                    if role == "subset"
                    else read_array(value, table, role)
                )
        return cls(expressions, arrays)

    def take(self, rows: Ints) -> Keywords:
        """The keywords for some rows of the table, which ascend."""
        if not self.arrays:
            return self
        arrays: dict[str, Value] = {}
        for role, value in self.arrays.items():
            if role == "subset" and isinstance(value, np.ndarray):
                arrays[role] = np.searchsorted(rows, value[np.isin(value, rows)])
            else:
                arrays[role] = take_rows(value, rows)
        return Keywords(self.expressions, arrays)

    def describe(self) -> list[str]:
        """Each argument as a printed call shows it."""
        shown = dict.fromkeys(self.arrays, "<array>")
        for role, node in self.expressions.items():
            shown[role] = (
                deparse(node).removeprefix("strata(")[:-1] if role == "strata" else deparse(node)
            )
        return [f"{role} = {shorten(text)}" for role, text in shown.items()]

    def columns(self) -> set[str]:
        """The columns that a dot leaves out."""
        nodes = [
            node
            for role, node in self.expressions.items()
            if role != "subset" or type(node) is Name
        ]
        return {name for node in nodes for name in names_in(node)}

    def sources(self, role: str, from_formula: Sequence[Node] = ()) -> list[Node | None]:
        """Where a role's values come from. None stands for the array."""
        if not (from_formula or self.expressions or self.arrays):
            return []
        nodes = [*from_formula, *([self.expressions[role]] if role in self.expressions else [])]
        distinct: list[Node | None] = list({deparse(node): node for node in nodes}.values())
        return [*distinct, None] if role in self.arrays else distinct

    def values(
        self, evaluator: Evaluator, role: str, sources: Sequence[Node | None]
    ) -> list[Value]:
        if None in sources and role not in self.arrays:
            raise DataError(
                f"The model was fitted with an array as {role}=, so new rows need {role}= too."
            )
        return [
            evaluator.tidy(self.arrays[role]) if node is None else evaluator.per_row(node)
            for node in sources
        ]

    def single(
        self, evaluator: Evaluator, role: str, from_formula: Sequence[Node] = ()
    ) -> Value | None:
        sources = self.sources(role, from_formula)
        if len(sources) > 1:
            raise FormulaError(f"Give {role} in the formula or as a keyword, not both.")
        return self.values(evaluator, role, sources)[0] if sources else None

    def subset(self, evaluator: Evaluator) -> Ints | None:
        chosen = self.single(evaluator, "subset")
        if chosen is None:
            return None
        if "subset" in self.arrays and isinstance(chosen, np.ndarray):
            return chosen
        flags = as_number(chosen, "subset")
        if (stray := ~_is_flag(flags)).any():
            raise DataError(
                f"subset must be true or false, but is {flags[stray][0]:g} in row "
                f"{row_label(evaluator.table.index, stray)}. Write a comparison."
            )
        return np.flatnonzero(flags == 1)


def _are_names(value: object, table: Table) -> bool:
    if not isinstance(value, list | tuple) or not value:
        return False
    return all(isinstance(name, str) and name in table.positions for name in value)


def _parse_keyword(text: str, table: Table) -> Node:
    try:
        return parse_expression(text)
    except FormulaError:
        if text.replace(" ", "").isalnum():
            table.position(text)
        raise


def read_array(values: Any, table: Table, role: str) -> Value:
    """A private copy of one value for each row."""
    table.check_order(values, role)
    value = read_column(values, role)
    if length(value) != table.n_rows:
        raise DataError(
            f"{role} has {length(value):,} values, but the data has {table.n_rows:,} rows."
        )
    if isinstance(value, Factor):
        return replace(value, codes=value.codes.copy())
    return value.copy() if isinstance(value, np.ndarray) else value


def _is_flag(numbers: Floats) -> Bools:
    return np.asarray((numbers == 0) | (numbers == 1) | np.isnan(numbers))


def _read_subset(values: Any, table: Table) -> Logical | Ints:
    """A mask or positions. A pandas Index holds labels."""
    if isinstance(values, pd.Index) and values.dtype != bool:
        if not (known := values.isin(table.index)).all():
            raise DataError(f"subset has the label {row_label(values, ~known)}, which no row has.")
        if table.index.is_unique:
            return table.index.get_indexer(values)
        raise DataError("subset holds labels, but the data repeats some. Pass a mask.")
    value = read_column(values, "subset")
    numbers, n_rows = as_number(value, "subset"), table.n_rows
    if isinstance(value, Logical) or (len(numbers) == n_rows > 2 and _is_flag(numbers).all()):
        return Logical(as_number(read_array(values, table, "subset"), "subset"))
    is_column = isinstance(values, pd.Series) and values.index.equals(table.index)
    if (
        is_column
        or not ((numbers >= 0) & (numbers < n_rows) & (numbers == np.floor(numbers))).all()
    ):
        raise DataError(
            f"subset must be a boolean mask, or an array of positions from 0 to {n_rows - 1}."
        )
    return numbers.astype(np.intp)
