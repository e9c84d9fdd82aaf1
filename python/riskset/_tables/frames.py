"""pandas, polars and pyarrow frames as tables."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from .._errors import DataError, shorten
from .._types import Ints, Tabular
from .columns import engine_array, is_from
from .table import Table, selector

#: So many pandas columns, of under so many rows, cost more to fetch one by one than to copy.
_MANY, _SHORT = 8, 1000
#: A frame of up to so many values is quicker to copy than to keep watch on.
_COPIED = 100_000
#: The rows and columns in which a misplaced header is looked for.
_PEEKED = 50
_IS_PANDAS_3 = int(pd.__version__.partition(".")[0]) >= 3


class _FrameTable(Table):
    is_shared = is_frame = True

    def __init__(self, frame: Any, names: Sequence[str], labels: pd.Index | None = None) -> None:
        self.frame = frame
        super().__init__(names, len(frame), labels)

    def plain_names(self, among: Sequence[str]) -> set[str]:
        if not among:
            return set()
        return (self.positions.keys() & among).difference(self._not_plain, self.repeated)

    @cached_property
    def _not_plain(self) -> list[str]:
        types = self._types()
        odd = {kind for kind in set(types) if not self._is_plain(kind)}
        return list(compress(self.names, map(odd.__contains__, types))) if odd else []

    def why_absent(self, name: str) -> str:
        """Whether the sheet seems to have been read with the wrong separator or header."""
        for sign in (";", "\t", ",", "|", " "):
            fields = (
                [field.strip("\"' ") for field in self.names[0].split(sign)] if self.names else []
            )
            if name in fields and len(fields) > (2 if len(self.names) == 1 else len(self.names)):
                return (
                    f" It is part of the column {shorten(self.names[0])!r}, so the file was read "
                    f"with the wrong separator. Read it with sep={sign!r}."
                )
        top = self.select(list(range(min(len(self.names), _PEEKED))))
        top = top.take(np.arange(min(self.n_rows, _PEEKED)))
        rows = zip(top.index, *map(top.raw_values, set(top.names) - top.repeated), strict=False)
        for number, (label, *cells) in enumerate(rows, 1):
            cells += label if isinstance(label, tuple) else [label]
            if any(isinstance(cell, str) and cell.strip() == name for cell in cells):
                return (
                    f" That name is in row {number} of the data, so the file has a title above "
                    f"its header. Read it with header={number}, or skiprows=."
                )
        return ""

    def _types(self) -> list[Any]:
        raise NotImplementedError

    def _is_plain(self, kind: Any) -> bool:
        raise NotImplementedError


class PandasTable(_FrameTable):
    def __init__(self, frame: pd.DataFrame) -> None:
        self._keys = frame.columns.tolist()
        super().__init__(frame, list(map(str, self._keys)), frame.index.view())

    def detach(self) -> None:
        # pandas 3 copies a shared column when either frame writes to it.
        self.is_shared = _IS_PANDAS_3 and self.frame.size > _COPIED
        self.frame = self.frame.copy(deep=not self.is_shared)

    def take(self, rows: Ints) -> Table:
        return PandasTable(self.frame.take(rows))

    def select(self, positions: list[int]) -> Table:
        return PandasTable(self.frame.iloc[:, positions])

    def native(self, name: str) -> Any:
        return self.frame[self._keys[self.position(name)]]

    def blocks(self, names: Sequence[str]) -> list[Any]:
        positions = selector([self.positions[name] for name in names]) if names else []
        if len(names) >= _MANY and (
            self.n_rows < _SHORT or (_IS_PANDAS_3 and type(positions) is slice)
        ):
            # A long frame is fetched at once only if pandas holds it as one array.
            with suppress(ValueError):
                copy = None if self.n_rows < _SHORT else False
                return [engine_array(np.asarray(self.frame.iloc[:, positions], copy=copy))]
        return super().blocks(names)

    def _types(self) -> list[Any]:
        return list(self.frame.dtypes.tolist())

    def _is_plain(self, kind: Any) -> bool:
        return isinstance(kind, np.dtype) and kind.kind in "fiu"


class ArrowTable(_FrameTable):
    def __init__(self, frame: Any) -> None:
        super().__init__(frame, frame.column_names)

    def stored_index(self) -> list[str]:
        stored = (self.frame.schema.pandas_metadata or {}).get("index_columns", [])
        return [name for name in stored if isinstance(name, str)]

    def take(self, rows: Ints) -> Table:
        # Arrow has no way to take from a view of strings.
        pa, schema = sys.modules["pyarrow"], self.frame.schema
        plain = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
        fields = [field.with_type(plain.get(field.type, field.type)) for field in schema]
        has_views = not plain.keys().isdisjoint(schema.types)
        frame = self.frame.cast(pa.schema(fields, schema.metadata)) if has_views else self.frame
        return ArrowTable(frame.take(rows))

    def select(self, positions: list[int]) -> Table:
        return ArrowTable(self.frame.select(positions))

    def native(self, name: str) -> Any:
        return self.frame.column(self.position(name))

    def _types(self) -> list[Any]:
        return list(self.frame.schema.types)

    def _is_plain(self, kind: Any) -> bool:
        types = sys.modules["pyarrow"].types
        return bool(types.is_floating(kind) or types.is_integer(kind))


class PolarsTable(_FrameTable):
    def __init__(self, frame: Any) -> None:
        super().__init__(frame, frame.columns)

    def detach(self) -> None:
        self.frame = self.frame.clone()

    def take(self, rows: Ints) -> Table:
        return PolarsTable(self.frame[rows])

    def select(self, positions: list[int]) -> Table:
        return PolarsTable(self.frame[:, positions])

    def native(self, name: str) -> Any:
        return self.frame.to_series(self.position(name))

    def blocks(self, names: Sequence[str]) -> list[Any]:
        columns, positions = self.frame.get_columns(), self.positions
        return [engine_array(columns[positions[name]].to_numpy())[:, None] for name in names]

    def _types(self) -> list[Any]:
        return list(map(type, self.frame.dtypes))

    def _is_plain(self, kind: Any) -> bool:
        return bool(kind.is_float() or kind.is_integer()) and "128" not in kind.__name__


def frame_or_none(data: Tabular) -> Table | None:
    if isinstance(data, Table):
        return data
    if isinstance(data, pd.DataFrame):
        return PandasTable(data)
    if is_from(data, "polars", "DataFrame"):
        return PolarsTable(data)
    if is_from(data, "pyarrow", "Table", "RecordBatch"):
        return ArrowTable(data)
    return None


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
