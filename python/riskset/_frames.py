"""Result tables. pandas' general constructors take longer than a small model does to fit."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from ._types import Array

HAS_PANDAS_3 = int(pd.__version__.partition(".")[0]) >= 3

_MOST_REMEMBERED = 64
_PLACES = np.arange(_MOST_REMEMBERED)[:, None]

if HAS_PANDAS_3:
    _from_blocks = import_module("pandas.api.internals").create_dataframe_from_blocks


def labels(texts: Sequence[str], name: str | None = None) -> pd.Index:
    """A fresh index of strings."""
    if len(texts) > _MOST_REMEMBERED:
        return pd.Index(texts, dtype=str, name=name)
    return _remembered(tuple(texts), name).copy(deep=True)


@lru_cache(maxsize=256)
def _remembered(texts: tuple[str, ...], name: str | None) -> pd.Index:
    return pd.Index(texts, dtype=str, name=name)


def frame(columns: Mapping[str, Array | pd.Index], index: pd.Index | None = None) -> pd.DataFrame:
    """A frame that takes over its few columns, which nothing else may hold."""
    if not HAS_PANDAS_3:
        return pd.DataFrame(columns, index, copy=False)
    blocks: list[Any] = []
    for k, column in enumerate(columns.values()):
        if not isinstance(column, np.ndarray) and column.dtype != "str":
            return pd.DataFrame(columns, index, copy=False)
        blocks.append(
            (column[None] if isinstance(column, np.ndarray) else column.array, _PLACES[k].copy())
        )
    index = pd.RangeIndex(len(column)) if index is None else index
    table: pd.DataFrame = _from_blocks(blocks, index, labels(tuple(columns)))
    return table
