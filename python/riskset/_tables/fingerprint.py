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

#: So many values of the frame are copied, as whole rows: all of a small frame.
_COPIED = 100_000


class Fingerprint:
    """A checksum of the numbers that a model read, and a copy of evenly spaced rows."""

    def __init__(self, table: Table, names: Sequence[str], blocks: Sequence[Any]) -> None:
        """`blocks` hold the plain columns `names`."""
        self._table, self._names = table, names
        self._checksum = _core.checksum(blocks, table.n_rows)
        count = min(table.n_rows, max(_COPIED // len(table.names), 2))
        self._rows = np.arange(count) * (table.n_rows - 1) // max(count - 1, 1)
        self._sample = table.copy_of(self._rows)

    def check(self, wanted: Collection[str]) -> None:
        """Refuse if the columns that are about to be read may not be as they were."""
        table, before = self._table, self._sample
        now = table.copy_of(self._rows)
        names = [name for name in wanted if name in table.positions]
        plain = sorted(table.plain_names(names), key=table.positions.__getitem__)
        if (
            self._checksum != _checksum(table, self._names)
            or not all(map(_same, now.blocks(plain), before.blocks(plain)))
            or not all(_same(now.column(n), before.column(n)) for n in set(names) - set(plain))
        ):
            raise DataError(
                "The array behind the data was written to after this model was fitted, as "
                "StandardScaler(copy=False) does. Fit it again, to data.copy()."
            )


def _checksum(table: Table, names: Sequence[str]) -> int:
    return _core.checksum(table.blocks(names), table.n_rows)


def _same(one: Value, other: Value) -> bool:
    if isinstance(one, Factor) and isinstance(other, Factor):
        one = one.with_levels(other.levels)
    return np.array_equal(payload(one), payload(other), equal_nan=True)
