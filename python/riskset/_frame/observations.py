"""The rows that a model uses, and everything about them but the design."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .._display.report import rows_line
from .._errors import DataError
from .._tables.columns import row_label
from .._tables.untidy import warn_of_untidy_levels
from .._tables.values import Factor
from .._types import Array, Bools, Floats, Ints
from .surv import Surv, check_times

#: Products and sums of larger weights or offsets, or of smaller weights, leave a double's range.
_LARGEST = 1e100


def same_values(first: Array | None, second: Array | None, default: float) -> bool:
    """Whether two vectors agree, where None stands for `default` in every row."""
    return bool(
        np.all((default if first is None else first) == (default if second is None else second))
    )


@dataclass(slots=True)
class Observations:
    #: The labels of all rows of the table.
    labels: pd.Index
    #: Positions in the table: the subset, and its rows that are used. None means all.
    subset: Ints | None
    rows: Ints | None
    #: By row of the subset: whether it is used, and whether a value is missing.
    is_used: Bools
    is_incomplete: Bools
    y: Surv
    weights: Floats | None
    strata: Factor | None
    offset: Floats | None
    clusters: Ints | None

    def check(self) -> None:
        if not self.y.is_sound:
            check_times(self.y, self.index)
        weights = self.weights
        if weights is not None and (bad := (weights <= 1 / _LARGEST) | (weights >= _LARGEST)).any():
            raise DataError(
                f"The weight in row {row_label(self.index, bad)} is {weights[bad][0]:g}. Weights "
                f"must be zero, or positive and between {1 / _LARGEST:g} and {_LARGEST:g}."
            )
        if self.offset is not None and (bad := np.abs(self.offset) >= _LARGEST).any():
            raise DataError(
                f"The offset in row {row_label(self.index, bad)} is infinite or nearly so."
            )
        if self.strata is not None and len(self.strata.levels) < 1000:
            warn_of_untidy_levels(self.strata.levels, "strata()")

    # Each use gets its own view, since an index's name can be changed.
    @property
    def index(self) -> pd.Index:
        return self.labels.view() if self.rows is None else self.labels[self.rows]

    @property
    def subset_index(self) -> pd.Index:
        return self.labels.view() if self.subset is None else self.labels[self.subset]

    @property
    def n(self) -> int:
        return len(self.y.stop)

    @property
    def n_events(self) -> int:
        return int(np.count_nonzero(self.y.event))

    def describe(self) -> str:
        return rows_line(self.n, self.n_events, int(np.count_nonzero(self.is_incomplete)))

    @property
    def wants_robust_variance(self) -> bool:
        """R's rule: weights that are not whole numbers are sampling weights."""
        return self.clusters is not None or (
            self.weights is not None and bool(np.any(self.weights % 1))
        )

    def has_same_rows(self, other: Observations) -> bool:
        """Whether the rows, follow-up and weights are the same."""
        if self.n != other.n or (
            self.labels.equals(other.labels) and not self.index.equals(other.index)
        ):
            return False
        return self.y == other.y and same_values(self.weights, other.weights, 1)

    def excluded(self) -> Bools:
        """By row of the table: whether it is left out."""
        excluded = np.ones(len(self.labels), bool)
        excluded[slice(None) if self.rows is None else self.rows] = False
        return excluded

    def cluster_codes(self) -> Ints:
        return np.arange(self.n, dtype=np.uint32) if self.clusters is None else self.clusters

    def outcome(self) -> tuple[Floats | None, Floats, Bools, Ints | None, Floats | None]:
        """As the engine takes it."""
        codes = None if self.strata is None else self.strata.codes.astype(np.uint32)
        return self.y.start, self.y.stop, self.y.event, codes, self.weights

    def padded(self, values: Floats) -> Floats:
        """Per-row results spread over the subset's rows, with NaN in those left out."""
        if len(values) == len(self.is_used):
            return values
        out = np.full((len(self.is_used), *values.shape[1:]), np.nan)
        out[self.is_used] = values
        return out
