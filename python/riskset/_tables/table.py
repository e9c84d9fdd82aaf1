"""Named columns of equal length, whatever holds them."""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import cache, cached_property
from typing import Any

import pandas as pd

from .._errors import DataError, FormulaError, listing, shorten, suggestion
from .._types import Ints
from .columns import check_order, engine_array, labels_of, read_column
from .values import Value, take_rows


class Table:
    #: Whether a model may keep it, and whether its columns may even so be the caller's arrays.
    is_private = False
    is_shared = False
    #: Whether it has the caller's columns that no model asked for.
    is_frame = False
    #: For a ready-made design: its columns, by the variables of the term that they belong to.
    term_columns: Mapping[tuple[str, ...], Sequence[str]] | None = None

    def __init__(self, names: Sequence[str], n_rows: int, labels: pd.Index | None = None) -> None:
        """`labels` are the caller's own for the rows, if it has any."""
        self.names, self.n_rows, self.labels = names, n_rows, labels

    @cached_property
    def positions(self) -> dict[str, int]:
        return dict(zip(self.names, range(len(self.names)), strict=True))

    @property
    def index(self) -> pd.Index:
        """A fresh one each time, since an index's name can be changed."""
        return pd.RangeIndex(self.n_rows) if self.labels is None else self.labels.view()

    @cached_property
    def repeated(self) -> set[str]:
        if len(self.positions) == len(self.names):
            return set()
        return {name for name, count in Counter(self.names).items() if count > 1}

    def position(self, name: str) -> int:
        if name not in self.positions:
            advice = self.why_absent(name) or suggestion(name, self.names)
            advice = advice or f" Its columns are {listing(self.names)}."
            raise FormulaError(f"The data has no column {shorten(name)!r}.{advice}")
        if name in self.repeated:
            raise DataError(f"The data has more than one column named {name!r}.")
        return self.positions[name]

    def why_absent(self, name: str) -> str:
        return ""

    def column(self, name: str) -> Value:
        return read_column(self.native(name), name)

    def raw_values(self, name: str) -> list[Any]:
        """A column as the caller's own Python objects."""
        native = self.native(name)
        return list(native.to_pylist() if hasattr(native, "to_pylist") else native.to_list())

    def check_order(self, values: Any, role: str) -> None:
        check_order(labels_of(values), self.labels, role, "the data")

    def stored_index(self) -> list[str]:
        """The columns that are really row labels."""
        return []

    def plain_names(self, among: Sequence[str]) -> set[str]:
        """Those that are columns of ordinary numbers, which `blocks` can fetch together."""
        raise NotImplementedError

    def blocks(self, names: Sequence[str]) -> list[Any]:
        """Plain columns, which are seldom copied."""
        return [engine_array(self.native(name).to_numpy())[:, None] for name in names]

    def native(self, name: str) -> Any:
        """A column in its own library's type."""
        raise NotImplementedError

    def private(self) -> Table:
        """A table that later edits to the caller's data do not reach."""
        table = copy.copy(self)
        table.is_private = True
        table.detach()
        return table

    def detach(self) -> None:
        """Let go of the caller's object, if that can be edited."""

    def take(self, rows: Ints) -> Table:
        raise NotImplementedError

    def copy_of(self, rows: Ints) -> Table:
        """As `take`, which for every row may give a view."""
        return self.take(rows[::-1])

    def select(self, positions: list[int]) -> Table:
        raise NotImplementedError

    def only(self, names: Collection[str]) -> Table:
        """A private table without the columns that are not needed, for sending to a worker."""
        positions = [k for k, name in enumerate(self.names) if name in names]
        if not self.is_frame or not 0 < len(positions) < len(self.names):
            return self
        return _relabelled(self.select(positions), self.labels)


def selector(positions: list[int]) -> slice | list[int]:
    """A slice where one will do, since that makes no copy."""
    run = range(positions[0], positions[0] + len(positions))
    return slice(run.start, run.stop) if positions == list(run) else positions


class GroupedTable:
    """A private table whose columns are read once, however many groups of rows use them."""

    def __init__(self, table: Table) -> None:
        self.table, self.column, index = table, cache(table.column), table.index
        # Taking from a range costs as much as a small fit.
        self.index = (
            pd.Index(index.array, name=index.name) if type(index) is pd.RangeIndex else index
        )
        self.plain_names, self.blocks = cache(table.plain_names), cache(table.blocks)


class Group(Table):
    is_private = True

    def __init__(self, whole: GroupedTable, rows: Ints) -> None:
        self._whole, self._rows = whole, rows
        super().__init__(whole.table.names, len(rows))
        self.positions = whole.table.positions

    @property
    def index(self) -> pd.Index:
        return self._whole.index[self._rows]

    def column(self, name: str) -> Value:
        return take_rows(self._whole.column(name), self._rows)

    def plain_names(self, among: Sequence[str]) -> set[str]:
        return self._whole.plain_names(tuple(among))

    def blocks(self, names: Sequence[str]) -> list[Any]:
        # `take` would first copy the whole of a block that is stored by columns.
        return [block[self._rows] for block in self._whole.blocks(tuple(names))]

    def why_absent(self, name: str) -> str:
        return self._whole.table.why_absent(name)

    def only(self, names: Collection[str]) -> Table:
        return _relabelled(self._whole.table.only(names).take(self._rows), self.index)

    def __reduce__(self) -> tuple[Any, ...]:
        return _relabelled, (self._whole.table.take(self._rows), self.index)


def _relabelled(table: Table, labels: pd.Index | None) -> Table:
    table.labels, table.is_private = labels, True
    return table
