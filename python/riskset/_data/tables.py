"""Frames behind one small interface."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from .._cached import cached_property
from .._errors import DataError, FormulaError, listing, shorten, suggestion
from .._formula.values import Value, take_rows
from .._frames import HAS_PANDAS_3, row_numbers
from .._types import Ints, Tabular
from .columns import check_order, engine_array, labels_of, read_column

#: Below this many rows, fetching pandas columns one by one costs more than all at once.
_SHORT = 1000


class Table:
    """Named columns of equal length. Subclasses hold the data."""

    #: The caller's own row labels, if it has any.
    labels: pd.Index | None = None

    def __init__(self, names: Sequence[str], n_rows: int) -> None:
        self.names, self.n_rows = names, n_rows

    @cached_property
    def positions(self) -> dict[str, int]:
        return dict(zip(self.names, range(len(self.names)), strict=True))

    @cached_property
    def index(self) -> pd.Index:
        return row_numbers(self.n_rows) if self.labels is None else self.labels

    @cached_property
    def repeated(self) -> set[str]:
        if len(self.positions) == len(self.names):
            return set()
        return {name for name, count in Counter(self.names).items() if count > 1}

    def position(self, name: str) -> int:
        if name not in self.positions:
            advice = suggestion(name, self.names) or f" Its columns are {listing(self.names)}."
            raise FormulaError(f"The data has no column {shorten(name)!r}.{advice}")
        if name in self.repeated:
            raise DataError(f"The data has more than one column named {name!r}.")
        return self.positions[name]

    def column(self, name: str) -> Value:
        return read_column(self._native(self.position(name)), name)

    def native(self, name: str) -> Any:
        return self._native(self.position(name))

    def raw_values(self, name: str) -> list[Any]:
        """A column as the caller's own Python objects."""
        native = self.native(name)
        return list(native.to_pylist() if hasattr(native, "to_pylist") else native.to_list())

    def check_order(self, values: Any, role: str) -> None:
        check_order(labels_of(values), self.labels, role, "the data")

    def stored_index(self) -> list[str]:
        """The columns that are really row labels."""
        return []

    def are_plain(self, names: Sequence[str]) -> bool:
        return self.plain_names().issuperset(names)

    def plain_names(self) -> set[str]:
        """The columns that are ordinary numbers, which `blocks` can fetch together."""
        flags = zip(self.names, self._is_plain(), strict=True)
        return {name for name, is_plain in flags if is_plain} - self.repeated

    def blocks(self, names: Sequence[str]) -> list[Any]:
        """Plain columns, which are seldom copied."""
        columns = self._natives([self.positions[name] for name in names])
        arrays = (column if type(column) is np.ndarray else column.to_numpy() for column in columns)
        return [engine_array(array)[:, None] for array in arrays]

    def snapshot(self) -> Table:
        """A table that later edits to the caller's data do not reach."""
        raise NotImplementedError

    def take(self, rows: Ints) -> Table:
        raise NotImplementedError

    def _natives(self, positions: list[int]) -> Iterable[Any]:
        return map(self._native, positions)

    def _with(self, **changes: Any) -> Table:
        table = object.__new__(type(self))
        vars(table).update(vars(self), **changes)
        return table

    def _native(self, position: int) -> Any:
        raise NotImplementedError

    def _is_plain(self) -> Sequence[bool]:
        raise NotImplementedError


def selector(positions: list[int]) -> slice | list[int]:
    """A slice where one will do, since that makes no copy."""
    run = range(positions[0], positions[0] + len(positions))
    return slice(run.start, run.stop) if positions == list(run) else positions


class PandasTable(Table):
    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame, self._keys = frame, frame.columns.tolist()
        super().__init__(list(map(str, self._keys)), len(frame))
        self.labels = frame.index.view()

    def snapshot(self) -> Table:
        # pandas 3 copies a column when either side writes to it.
        return self._with(frame=self.frame.copy(deep=not HAS_PANDAS_3))

    def raw_values(self, name: str) -> list[Any]:
        return list(self.frame[self._keys[self.position(name)]])

    def take(self, rows: Ints) -> Table:
        return PandasTable(self.frame.take(rows))

    def _native(self, position: int) -> Any:
        # A Series takes fifteen times as long to fetch as the array inside it.
        fetch = getattr(self.frame, "_get_column_array", None)
        if fetch is None:
            return self.frame[self._keys[position]]
        values = fetch(position)
        # Dates and durations come wrapped.
        return np.asarray(values) if isinstance(values.dtype, np.dtype) else values

    def blocks(self, names: Sequence[str]) -> list[Any]:
        if self.n_rows >= _SHORT or len(names) < 8:
            return super().blocks(names)
        positions = selector([self.positions[name] for name in names])
        return [engine_array(self.frame.iloc[:, positions].to_numpy())]

    def _is_plain(self) -> Sequence[bool]:
        return [
            isinstance(dtype, np.dtype) and dtype.kind in "fiu"
            for dtype in self.frame.dtypes.tolist()
        ]


class ArrowTable(Table):
    """A pyarrow table, which cannot be edited."""

    def __init__(self, frame: Any) -> None:
        self.frame = frame
        super().__init__(frame.column_names, len(frame))

    def stored_index(self) -> list[str]:
        stored = (self.frame.schema.pandas_metadata or {}).get("index_columns", [])
        return [name for name in stored if isinstance(name, str)]

    def snapshot(self) -> Table:
        return self

    def take(self, rows: Ints) -> Table:
        return ArrowTable(self.frame.take(rows))

    def _native(self, position: int) -> Any:
        return self.frame.column(position)

    def _is_plain(self) -> Sequence[bool]:
        types = sys.modules["pyarrow"].types
        return [
            types.is_floating(kind) or types.is_integer(kind) for kind in self.frame.schema.types
        ]


class PolarsTable(Table):
    def __init__(self, frame: Any) -> None:
        self.frame = frame
        super().__init__(frame.columns, len(frame))

    def snapshot(self) -> Table:
        return self._with(frame=self.frame.clone())

    def take(self, rows: Ints) -> Table:
        return PolarsTable(self.frame[rows])

    def _native(self, position: int) -> Any:
        return self.frame.to_series(position)

    def _natives(self, positions: list[int]) -> Iterable[Any]:
        if 2 * len(positions) < len(self.names):
            return super()._natives(positions)
        return map(self.frame.get_columns().__getitem__, positions)

    def _is_plain(self) -> Sequence[bool]:
        dtypes = self.frame.dtypes
        kinds = {type(dtype): dtype for dtype in dtypes}.items()
        plain = {
            kind
            for kind, dtype in kinds
            if (dtype.is_float() or dtype.is_integer()) and "128" not in kind.__name__
        }
        return [type(dtype) in plain for dtype in dtypes]


class GroupedTable:
    """A private table whose columns are read once, however many groups of rows use them."""

    def __init__(self, table: Table) -> None:
        self.table, self.column = table, cache(table.column)

    def part(self, rows: Ints) -> Table:
        return _Group(self, rows)


class _Group(Table):
    def __init__(self, whole: GroupedTable, rows: Ints) -> None:
        self._whole, self._rows = whole, rows
        super().__init__(whole.table.names, len(rows))
        self.positions, self.index = whole.table.positions, whole.table.index.take(rows)

    def column(self, name: str) -> Value:
        return take_rows(self._whole.column(name), self._rows)

    def plain_names(self) -> set[str]:
        return set()

    def __reduce__(self) -> tuple[Any, ...]:
        return relabelled, (self._whole.table.take(self._rows), self.index)


def relabelled(table: Table, index: pd.Index) -> Table:
    table.index = index
    return table


def frame_or_none(data: Tabular) -> Table | None:
    if isinstance(data, Table):
        return data
    if isinstance(data, pd.DataFrame):
        return PandasTable(data)
    kind = type(data).__module__.partition(".")[0], type(data).__name__
    if kind == ("polars", "DataFrame"):
        return PolarsTable(data)
    return ArrowTable(data) if kind == ("pyarrow", "Table") else None


def frame_table(data: Tabular) -> Table:
    """The data of a formula."""
    if isinstance(data, dict):
        try:
            data = pd.DataFrame(data, index=None if any(map(np.ndim, data.values())) else [0])
        except ValueError as error:
            raise DataError(f"The dict is not a table: {error}.") from None
    table = frame_or_none(data)
    if table is None:
        advice = " Call .collect() on it first." if hasattr(data, "collect") else ""
        raise DataError(
            "A formula needs a pandas or polars DataFrame or a pyarrow Table, "
            f"not {type(data).__name__}.{advice}"
        )
    return table
