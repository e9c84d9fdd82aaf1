"""Aliases for annotations."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Bools: TypeAlias = NDArray[np.bool_]
Ints: TypeAlias = NDArray[np.integer[Any]]
Array: TypeAlias = NDArray[Any]
#: A pandas or polars frame, a pyarrow table, an array or a SciPy sparse matrix.
Tabular: TypeAlias = Any
#: A column name, an expression in the columns, or one value for each row.
PerRow: TypeAlias = Any
