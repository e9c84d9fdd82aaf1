"""The rows that a model uses, and everything about them but the design."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._errors import DataError, FormulaError, check_choice, listing, shorten
from .._formula.evaluate import Evaluator
from .._formula.factors import cross_factors
from .._formula.numerals import warn_of_untidy_levels
from .._formula.parser import parse_expression
from .._formula.syntax import Call, Name, Node, deparse, names_in
from .._formula.values import (
    Factor,
    Logical,
    Value,
    as_factor,
    as_number,
    is_missing,
    length,
    take_rows,
)
from .._types import Array, Bools, Floats, Ints, PerRow
from .columns import read_column
from .surv import Surv, row_label
from .tables import Table


@dataclass(frozen=True)
class Keywords:
    """The per-row arguments of a call: expressions in the columns, or private copies of arrays."""

    ties: str
    expressions: dict[str, Node]
    arrays: dict[str, Value]

    @classmethod
    def read(cls, table: Table, ties: str = "efron", **given: PerRow) -> Keywords:
        check_choice("ties", ties, ("efron", "breslow"))
        expressions: dict[str, Node] = {}
        arrays = {}
        for role, value in given.items():
            if role == "strata" and _are_names(value, table):
                expressions[role] = Call("strata", [(None, Name(name)) for name in value])
            elif isinstance(value, str):
                node = Name(value) if value in table.positions else _parse_keyword(value, table)
                expressions[role] = Call("strata", [(None, node)]) if role == "strata" else node
            elif value is not None:
                arrays[role] = read_array(value, table, role)
        return cls(ties, expressions, arrays)

    def take(self, rows: Ints, n_rows: int) -> Keywords:
        """The keywords for some rows of the table."""
        if not self.arrays:
            return self
        arrays = dict(self.arrays)
        if "subset" in arrays:
            arrays["subset"] = Logical(
                (np.bincount(subset_rows(arrays["subset"], n_rows), minlength=n_rows) > 0).astype(
                    float
                )
            )
        return replace(
            self, arrays={role: take_rows(value, rows) for role, value in arrays.items()}
        )

    def columns(self) -> set[str]:
        """The columns that a dot leaves out."""
        nodes = [
            node
            for role, node in self.expressions.items()
            if role != "subset" or type(node) is Name
        ]
        return {name for node in nodes for name in names_in(node)}

    def sources(self, role: str, from_formula: Sequence[Node] = ()) -> list[Node | None]:
        """Where a role's values come from. None stands for the array."""
        nodes = [*from_formula, *([self.expressions[role]] if role in self.expressions else [])]
        distinct: list[Node | None] = list({deparse(node): node for node in nodes}.values())
        return [*distinct, None] if role in self.arrays else distinct

    def values(
        self, evaluator: Evaluator, role: str, sources: Sequence[Node | None]
    ) -> list[Value]:
        if None in sources and role not in self.arrays:
            raise DataError(
                f"The model was fitted with an array as {role}=, so new rows need {role}= too."
            )
        return [self.arrays[role] if node is None else evaluator.per_row(node) for node in sources]

    def strata(self, evaluator: Evaluator, sources: Sequence[Node | None]) -> Factor | None:
        factors = [
            as_factor(value, "strata") for value in self.values(evaluator, "strata", sources)
        ]
        return cross_factors(factors) if factors else None

    def offset(self, evaluator: Evaluator, sources: Sequence[Node | None]) -> Floats | None:
        parts = [
            as_number(value, "The offset") for value in self.values(evaluator, "offset", sources)
        ]
        return np.sum(parts, axis=0) if parts else None

    def single(
        self, evaluator: Evaluator, role: str, from_formula: Sequence[Node] = ()
    ) -> Value | None:
        values = self.values(evaluator, role, self.sources(role, from_formula))
        if len(values) > 1:
            raise FormulaError(f"Give {role} in the formula or as a keyword, not both.")
        return values[0] if values else None


def _are_names(value: object, table: Table) -> bool:
    if not isinstance(value, list | tuple) or not value:
        return False
    return all(isinstance(name, str) and name in table.positions for name in value)


def _parse_keyword(text: str, table: Table) -> Node:
    try:
        return parse_expression(text)
    except FormulaError:
        if text.replace(" ", "").isalnum():
            table.position(text)
        raise


def read_array(values: Any, table: Table, role: str) -> Value:
    """A private copy of one value for each row. A subset may list positions instead."""
    table.check_order(values, role)
    value = read_column(values, role)
    if length(value) != table.n_rows and not (role == "subset" and isinstance(value, np.ndarray)):
        raise DataError(
            f"{role} has {length(value):,} values, but the data has {table.n_rows:,} rows."
        )
    if isinstance(value, Factor):
        return replace(value, codes=value.codes.copy())
    return value.copy() if isinstance(value, np.ndarray) else value


def subset_rows(value: Value, n_rows: int) -> Ints:
    numbers = as_number(value, "subset")
    if isinstance(value, Logical) or (
        len(numbers) == n_rows > 2 and not (np.abs(numbers - 0.5) > 0.5).any()
    ):
        return np.flatnonzero(numbers == 1)
    if not ((numbers >= 0) & (numbers < n_rows) & (numbers == np.floor(numbers))).all():
        raise DataError(f"subset must be a boolean mask, or positions from 0 to {n_rows - 1}.")
    return numbers.astype(np.intp)


def take(values: Array, rows: Ints | None) -> Array:
    return values if rows is None else values[rows]


@dataclass(frozen=True)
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
        missing: Bools,
        roles: tuple[Factor | None, Floats | None, Value | None],
    ) -> Sample:
        """Keep the subset's complete rows of some weight. `roles`: strata, offset, cluster."""
        table, (strata, offset, cluster) = evaluator.table, roles
        if len(y) != table.n_rows:
            raise DataError(f"x has {table.n_rows:,} rows, but y has {len(y):,}.")
        given, chosen = keywords.single(evaluator, "weights"), keywords.single(evaluator, "subset")
        weights = None if given is None else as_number(given, "weights")
        subset = None if chosen is None else subset_rows(chosen, table.n_rows)
        for value in (y.stop, weights, strata, offset, cluster):
            if value is not None:
                missing = missing | is_missing(value)
        is_incomplete = take(missing, subset)
        is_used = ~is_incomplete
        if weights is not None:
            counts = take(weights, subset) != 0
            is_used, is_incomplete = is_used & counts, is_incomplete & counts
        rows = subset
        if not is_used.all():
            rows = np.flatnonzero(is_used) if subset is None else subset[is_used]
        return cls(
            table.index,
            subset,
            rows,
            is_used,
            is_incomplete,
            y if rows is None else y[rows],
            None if weights is None else np.array(take(weights, rows)),
            None if strata is None else strata.compact(rows),
            None if offset is None else take(offset, rows),
            None if cluster is None else _cluster_codes(cluster, rows),
        )

    def check(self) -> None:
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

    @cached_property
    def index(self) -> pd.Index:
        return self.labels if self.rows is None else self.labels[self.rows]

    @cached_property
    def subset_index(self) -> pd.Index:
        return self.labels if self.subset is None else self.labels[self.subset]

    @cached_property
    def n_events(self) -> int:
        return int(np.count_nonzero(self.y.event))

    @property
    def n(self) -> int:
        return len(self.y)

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
        weights = [np.ones(self.n) if s.weights is None else s.weights for s in (self, other)]
        return self.y == other.y and np.array_equal(weights[0], weights[1])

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
