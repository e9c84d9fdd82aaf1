"""Result tables. pandas' general constructors take longer than a small model does to fit."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache
from importlib import import_module

import numpy as np
import pandas as pd

from ._types import Array

HAS_PANDAS_3 = int(pd.__version__.partition(".")[0]) >= 3

_MOST_REMEMBERED = 64

if HAS_PANDAS_3:
    _from_blocks = import_module("pandas.api.internals").create_dataframe_from_blocks


def labels(texts: Sequence[str], name: str | None = None) -> pd.Index:
    """A fresh index of strings."""
    if len(texts) > _MOST_REMEMBERED:
        return pd.Index(texts, dtype=str, name=name)
    index = _remembered(tuple(texts), name)
    # Before pandas 3, an index's values can be written to.
    return index[:] if HAS_PANDAS_3 else index.copy(deep=True)


@lru_cache(maxsize=256)
def _remembered(texts: tuple[str, ...], name: str | None) -> pd.Index:
    return pd.Index(texts, dtype=str, name=name)


@lru_cache(maxsize=8)
def row_numbers(count: int) -> pd.Index:
    """Shared, so hand out only views of it."""
    return pd.RangeIndex(count)


def matrix_frame(values: Array, index: pd.Index, columns: pd.Index) -> pd.DataFrame:
    """A frame that takes over a matrix, which nothing else may hold."""
    if not HAS_PANDAS_3 or len(columns) == 0:
        return pd.DataFrame(values, index, columns, copy=False)
    table: pd.DataFrame = _from_blocks([(values.T, np.arange(len(columns)))], index, columns)
    return table


def frame(columns: Mapping[str, Array | pd.Index], index: pd.Index | None = None) -> pd.DataFrame:
    """A frame that takes over its few columns, which nothing else may hold."""
    # An index lends only a read-only array.
    owned = {
        name: column if isinstance(column, np.ndarray) else column.array.copy()
        for name, column in columns.items()
    }
    arrays = [
        column[None] if isinstance(column, np.ndarray) else column for column in owned.values()
    ]
    if not HAS_PANDAS_3 or any(array.ndim == 1 and array.dtype.name != "str" for array in arrays):
        return pd.DataFrame(owned, index, copy=False)
    blocks = list(zip(arrays, np.arange(len(arrays))[:, None], strict=True))
    index = pd.RangeIndex(arrays[0].shape[-1]) if index is None else index
    table: pd.DataFrame = _from_blocks(blocks, index, labels(tuple(columns)))
    return table
