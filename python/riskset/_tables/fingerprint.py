"""Noticing that the arrays behind a frame were written to.

A model shares the caller's columns, which may be far larger than it is. Their libraries keep edits
to the frame away from it, but not edits to a NumPy array that the frame stands on.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from .. import _core
from .._errors import DataError
from .table import Table
from .values import Factor, Value, payload

#: The rows that are copied of the columns that a model did not read.
_SAMPLED = 100


class Fingerprint:
    """A checksum of the numbers that a model read, and evenly spaced rows of the other columns."""

    def __init__(self, table: Table, names: Sequence[str], blocks: Sequence[Any]) -> None:
        """`blocks` hold the plain columns `names`."""
        self._table, self._names = table, names
        self._checksum = _core.checksum(blocks, table.n_rows)
        self._sample = self._sampled() if len(set(names)) < len(table.names) else None

    def _sampled(self) -> Table:
        table, read = self._table, set(self._names)
        # Picking columns costs more than copying a few rows of a narrow frame.
        if len(read) > _SAMPLED:
            table = table.select([k for k, name in enumerate(table.names) if name not in read])
        count = min(table.n_rows, _SAMPLED)
        return table.copy_of(np.arange(count) * (table.n_rows - 1) // max(count - 1, 1))

    def check(self, wanted: Collection[str]) -> None:
        """Refuse if the columns that are about to be read may not be as they were."""
        if self._checksum != _checksum(self._table, self._names) or (
            self._sample is not None and not _same_columns(self._sampled(), self._sample, wanted)
        ):
            raise DataError(
                "The array behind the data was written to after this model was fitted, as "
                "StandardScaler(copy=False) does. Fit it again, to data.copy()."
            )


def _checksum(table: Table, names: Sequence[str]) -> int:
    return _core.checksum(table.blocks(names), table.n_rows)


def _same_columns(now: Table, before: Table, wanted: Collection[str]) -> bool:
    names = [name for name in wanted if name in now.positions]
    plain = sorted(now.plain_names(names), key=now.positions.__getitem__)
    return all(map(_same, now.blocks(plain), before.blocks(plain))) and all(
        _same(now.column(name), before.column(name)) for name in set(names) - set(plain)
    )


def _same(one: Value, other: Value) -> bool:
    if isinstance(one, Factor) and isinstance(other, Factor):
        one = one.with_levels(other.levels)
    return np.array_equal(payload(one), payload(other), equal_nan=True)
