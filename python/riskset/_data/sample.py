"""The rows that a model uses, and everything about them but the design."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .._cached import cached_property
from .._errors import DataError, listing, shorten
from .._formula.evaluate import Evaluator
from .._formula.numerals import warn_of_untidy_levels
from .._formula.syntax import Node, names_in
from .._formula.values import (
    Factor,
    Value,
    as_factor,
    as_number,
    is_missing,
)
from .._types import Array, Bools, Floats, Ints
from .columns import check_order
from .keywords import Keywords
from .surv import Surv, row_label


def either(first: Bools | None, second: Bools | None) -> Bools | None:
    """The union of two masks, for which None stands for no row."""
    return second if first is None else first if second is None else first | second


def same_values(first: Array | None, second: Array | None, default: float) -> bool:
    """Whether two vectors agree, where None stands for `default` in every row."""
    return bool(
        np.all((default if first is None else first) == (default if second is None else second))
    )


def take(values: Array, rows: Ints | None) -> Array:
    return values if rows is None else values[rows]


@dataclass
class Sample:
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

    @classmethod
    def select(
        cls,
        evaluator: Evaluator,
        keywords: Keywords,
        y: Surv,
        missing: Bools | None,
        roles: tuple[Factor | None, Floats | None, Value | None],
    ) -> Sample:
        """Keep the subset's complete rows of some weight. `roles`: strata, offset, cluster."""
        table, (strata, offset, cluster) = evaluator.table, roles
        if len(y) != table.n_rows:
            raise DataError(f"x has {table.n_rows:,} rows, but y has {len(y):,}.")
        check_order(y._labels, table.labels, "y", "x")
        given, subset = keywords.single(evaluator, "weights"), keywords.subset(evaluator)
        weights = None if given is None else as_number(given, "weights")
        for value in (None if y._is_sound else y.stop, weights, strata, offset, cluster):
            if value is not None:
                missing = either(missing, is_missing(value))
        is_incomplete = take(np.zeros(table.n_rows, bool) if missing is None else missing, subset)
        is_used = ~is_incomplete
        if weights is not None:
            counts = take(weights, subset) != 0
            is_used, is_incomplete = is_used & counts, is_incomplete & counts
        rows = subset
        if missing is not None and not is_used.all():
            rows = np.flatnonzero(is_used) if subset is None else subset[is_used]
        if strata is not None:
            strata = strata.compact(rows)
            strata = Factor(strata.codes.astype(np.int32), strata.levels)
        return cls(
            table.index,
            subset,
            rows,
            is_used,
            is_incomplete,
            y if rows is None else y[rows],
            None if weights is None else np.array(take(weights, rows)),
            strata,
            None if offset is None else take(offset, rows),
            None if cluster is None else _cluster_codes(cluster, rows),
        )

    def check(self) -> None:
        if not self.y._is_sound:
            self.y._check(self.index)
        if (
            self.weights is not None
            and (bad := ~((self.weights > 1e-100) & (self.weights < 1e100))).any()
        ):
            raise DataError(
                f"The weight in row {row_label(self.index, bad)} is {self.weights[bad][0]:g}. "
                "Weights must be zero, or positive and between 1e-100 and 1e100."
            )
        if self.offset is not None and (bad := ~(np.abs(self.offset) < 1e100)).any():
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

    @cached_property
    def n_events(self) -> int:
        return int(np.count_nonzero(self.y.event))

    @property
    def n(self) -> int:
        return len(self.y.stop)

    @property
    def n_incomplete(self) -> int:
        return int(np.count_nonzero(self.is_incomplete))

    @property
    def wants_robust_variance(self) -> bool:
        """R's rule: weights that are not whole numbers are sampling weights."""
        return self.clusters is not None or (
            self.weights is not None and bool(np.any(self.weights % 1))
        )

    def has_same_rows(self, other: Sample) -> bool:
        """Whether two samples have the same rows, follow-up and weights."""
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


def _cluster_codes(cluster: Value, rows: Ints | None) -> Ints:
    if not isinstance(cluster, np.ndarray):
        cluster = (cluster if isinstance(cluster, Factor) else as_factor(cluster, "cluster")).codes
    return pd.factorize(take(cluster, rows))[0].astype(np.uint32)


def explain_no_rows(evaluator: Evaluator, nodes: Sequence[Node], n_subset: int) -> DataError:
    table = evaluator.table
    if n_subset == 0:
        return DataError(
            "The data has no rows." if table.n_rows == 0 else "The subset has no rows."
        )
    names = {
        name: None for node in nodes[:200] for name in names_in(node) if name in table.positions
    }
    counts = {name: int(is_missing(table.column(name)).sum()) for name in names}
    worst = sorted((name for name in counts if counts[name]), key=lambda name: -counts[name])
    cause = (
        f" Most missing values are in {listing([shorten(n) for n in worst[:3]])}." if worst else ""
    )
    return DataError(f"No row is complete and has a positive weight.{cause}")
