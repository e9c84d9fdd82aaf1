"""Dense and sparse matrices as tables."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from .._errors import DataError, listing
from .._types import Array, Tabular
from .columns import engine_array
from .formulaic_bridge import unwrap_model_matrix
from .frames import frame_or_none
from .table import Table, selector
from .values import as_number


# Naming 20,000 columns takes longer than a lasso on them at one lambda.
@lru_cache(maxsize=1)
def _default_names(count: int) -> list[str]:
    return [f"x{j}" for j in range(count)]


class MatrixTable(Table):
    """A NumPy array or a SciPy sparse matrix."""

    def __init__(
        self, matrix: Any, names: Sequence[str] | None = None, labels: pd.Index | None = None
    ) -> None:
        self.matrix = matrix
        super().__init__(names or _default_names(matrix.shape[1]), matrix.shape[0], labels)

    def plain_names(self, among: Sequence[str]) -> set[str]:
        return set(among) if among is self.names else self.positions.keys() & among

    def blocks(self, names: Sequence[str]) -> list[Any]:
        if list(names) == self.names:
            return [self.matrix]
        return [self.matrix[:, selector([self.positions[name] for name in names])]]

    def detach(self) -> None:
        self.matrix = self.matrix.copy()

    def native(self, name: str) -> Any:
        return densified(self.matrix[:, [self.position(name)]])


def is_sparse(value: object) -> bool:
    sparse = None if type(value) is np.ndarray else sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(value))


def densified(block: Any) -> Array:
    return block.toarray() if is_sparse(block) else block  # type: ignore[no-any-return]


def side_by_side(blocks: Sequence[Any]) -> Any:
    """Blocks of which some are sparse, as one matrix of compressed rows."""
    from scipy.sparse import csr_array, hstack

    parts = [csr_array(block, dtype=float) for block in blocks]
    return parts[0] if len(parts) == 1 else hstack(parts, format="csr")


def matrix_table(x: Tabular, names: Sequence[str] | None = None) -> Table:
    """The `x` of `(x, y)`. For new rows, `names` are the columns that the model was fitted to."""
    if (unwrapped := unwrap_model_matrix(x)) is not None:
        own = [name for columns in unwrapped[1].values() for name in columns]
        ready = frame_or_none(unwrapped[0]) or matrix_table(unwrapped[0], own)
        ready.term_columns = unwrapped[1]
        return ready
    if (table := frame_or_none(x)) is not None:
        if table.repeated:
            raise DataError(f"x has more than one column named {listing(sorted(table.repeated))}.")
        was_unnamed = names is not None and list(names) == _default_names(len(names))
        if not was_unnamed or set(names or ()) & set(table.names):
            return table
        matrix = np.column_stack([as_number(table.column(name), name) for name in table.names])
    else:
        matrix = _sparse_rows(x) if is_sparse(x) else _dense(x)
    if names is not None and matrix.shape[1] != len(names):
        raise DataError(
            f"x has {matrix.shape[1]:,} columns, but the model was fitted to {len(names):,}."
        )
    return MatrixTable(matrix, names, table.labels if table else None)


def _dense(x: Any) -> Array:
    if hasattr(x, "columns") or hasattr(x, "column_names"):
        raise DataError(
            f"The columns of a {type(x).__name__} cannot be read by name. Pass a pandas or polars "
            "DataFrame, a pyarrow Table, or a plain array."
        )
    if isinstance(x, np.ma.MaskedArray):
        x = np.ma.filled(x.astype(float), np.nan)
    try:
        matrix = np.asarray(x)
        matrix = (
            matrix
            if matrix.dtype.kind in "fiubc"
            else np.where(pd.isna(matrix), np.nan, matrix).astype(float)
        )
    except (TypeError, ValueError) as error:
        raise DataError(
            f"x must be a matrix of numbers ({error}). Use a formula for factors."
        ) from None
    if matrix.ndim not in (1, 2) or matrix.dtype.kind == "c":
        raise DataError(
            f"x must be a formula or a matrix of real numbers, not {type(x).__name__} "
            f"with the shape {matrix.shape} and the type {matrix.dtype}."
        )
    return engine_array(matrix if matrix.ndim == 2 else matrix[:, None])


def _sparse_rows(x: Any) -> Any:
    from scipy.sparse import csr_array

    if x.ndim != 2 or x.dtype.kind == "c":
        raise DataError("A sparse x must be a matrix of real numbers.")
    matrix = csr_array(x, dtype=float)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix
