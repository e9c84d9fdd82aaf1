"""The rows that a model uses, and everything about them but the design."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from .._display.report import rows_line
from .._errors import DataError
from .._tables.columns import row_label
from .._tables.values import Factor
from .._types import Array, Bools, Floats, Ints
from .surv import Surv, check_times

#: Products and sums of larger weights or offsets, or of smaller weights, leave a double's range.
_LARGEST = 1e100


WeightKind: TypeAlias = Literal["counts", "sampling", "unknown"]


def kind_of_weights(weights: Floats | None) -> WeightKind:
    """Fractions are sampling weights. Counts nearly always include a one."""
    if weights is None:
        return "counts"
    if (weights > np.floor(weights)).any():
        return "sampling"
    return "counts" if (weights == 1).any() else "unknown"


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
    weight_kind: WeightKind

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
        if self.clusters is not None and not self.clusters.any():
            raise DataError(
                "All rows are in one cluster, so there is no variance between clusters."
            )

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

    def is_robust(self, asked: bool | None) -> bool:
        """By default, as in R, variances are robust for clusters or sampling weights."""
        if asked and self.clusters is None and self.y.start is not None:
            raise DataError(
                "A robust variance for start-stop rows needs cluster=, to say whose rows they are."
            )
        if asked is None and self.clusters is None and self.weight_kind == "unknown":
            raise DataError(
                "The weights are whole numbers but none is 1, so they may be counts or sampling "
                "weights. Pass robust=False if each row stands for so many people who were "
                "observed, or robust=True if it is one person from a survey or a sample."
            )
        default = self.clusters is not None or self.weight_kind == "sampling"
        return default if asked is None else bool(asked)

    @property
    def mean_weight(self) -> float:
        return 1.0 if self.weights is None else float(self.weights.mean())

    def on_unit_weights(self, loglik: Any) -> Any:
        """A log-likelihood as it would be if the weights were scaled to a mean of one."""
        if self.weights is None:
            return loglik
        mean = self.mean_weight
        return (loglik + math.log(mean) * float(self.weights @ self.y.event)) / mean

    def has_same_rows(self, other: Observations) -> bool:
        """Whether the rows, follow-up and weights are the same."""
        if self.n != other.n or (
            self.labels.equals(other.labels) and not self.index.equals(other.index)
        ):
            return False
        return self.y == other.y and same_values(self.weights, other.weights, 1)

    def resampled(self, copies: Ints) -> Observations:
        """For scoring the rows that have any copies, each weighted by them. It has no labels."""
        rows = np.flatnonzero(copies)
        strata = self.strata and Factor(self.strata.codes[rows], self.strata.levels)
        weights = np.asarray(copies if self.weights is None else copies * self.weights, float)[rows]
        labels, every = pd.RangeIndex(len(rows)), np.ones(len(rows), bool)
        own = self.y[rows], weights, strata, None, None, self.weight_kind
        return Observations(labels, None, None, every, ~every, *own)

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
