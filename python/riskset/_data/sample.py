"""The rows that a model uses, and everything about them but the design."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .._cached import cached_property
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
from .columns import check_order, read_column
from .surv import Surv, row_label
from .tables import Table


@dataclass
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
            if value is None:
                continue
            if role == "strata" and _are_names(value, table):
                expressions[role] = Call("strata", [(None, Name(name)) for name in value])
            elif isinstance(value, str):
                node = Name(value) if value in table.positions else _parse_keyword(value, table)
                expressions[role] = Call("strata", [(None, node)]) if role == "strata" else node
            else:
                arrays[role] = (
                    _read_subset(value, table)
                    if role == "subset"
                    else read_array(value, table, role)
                )
        return cls(ties, expressions, arrays)

    def take(self, rows: Ints) -> Keywords:
        """The keywords for some rows of the table, which ascend."""
        arrays: dict[str, Value] = {}
        for role, value in self.arrays.items():
            if role == "subset" and isinstance(value, np.ndarray):
                arrays[role] = np.searchsorted(rows, value[np.isin(value, rows)])
            else:
                arrays[role] = take_rows(value, rows)
        return Keywords(self.ties, self.expressions, arrays)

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
        if not (from_formula or self.expressions or self.arrays):
            return []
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
        if not sources:
            return None
        values = self.values(evaluator, "strata", sources)
        return cross_factors([as_factor(value, "strata") for value in values])

    def offset(self, evaluator: Evaluator, sources: Sequence[Node | None]) -> Floats | None:
        if not sources:
            return None
        values = self.values(evaluator, "offset", sources)
        return np.asarray(np.sum([as_number(value, "The offset") for value in values], axis=0))

    def single(
        self, evaluator: Evaluator, role: str, from_formula: Sequence[Node] = ()
    ) -> Value | None:
        sources = self.sources(role, from_formula)
        if len(sources) > 1:
            raise FormulaError(f"Give {role} in the formula or as a keyword, not both.")
        return self.values(evaluator, role, sources)[0] if sources else None

    def subset(self, evaluator: Evaluator) -> Ints | None:
        chosen = self.single(evaluator, "subset")
        if chosen is None:
            return None
        if "subset" in self.arrays and isinstance(chosen, np.ndarray):
            return chosen
        flags = as_number(chosen, "subset")
        if (stray := ~_is_flag(flags)).any():
            raise DataError(
                f"subset must be true or false, but is {flags[stray][0]:g} in row "
                f"{row_label(evaluator.table.index, stray)}. Write a comparison."
            )
        return np.flatnonzero(flags == 1)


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
    """A private copy of one value for each row."""
    table.check_order(values, role)
    value = read_column(values, role)
    if length(value) != table.n_rows:
        raise DataError(
            f"{role} has {length(value):,} values, but the data has {table.n_rows:,} rows."
        )
    if isinstance(value, Factor):
        return replace(value, codes=value.codes.copy())
    return value.copy() if isinstance(value, np.ndarray) else value


def _is_flag(numbers: Floats) -> Bools:
    return np.asarray((numbers == 0) | (numbers == 1) | np.isnan(numbers))


def _read_subset(values: Any, table: Table) -> Logical | Ints:
    """A mask or positions. A pandas Index holds labels."""
    if isinstance(values, pd.Index) and values.dtype != bool:
        if not (known := values.isin(table.index)).all():
            raise DataError(f"subset has the label {row_label(values, ~known)}, which no row has.")
        if table.index.is_unique:
            return table.index.get_indexer(values)
        raise DataError("subset holds labels, but the data repeats some. Pass a mask.")
    value = read_column(values, "subset")
    numbers, n_rows = as_number(value, "subset"), table.n_rows
    if isinstance(value, Logical) or (len(numbers) == n_rows > 2 and _is_flag(numbers).all()):
        return Logical(as_number(read_array(values, table, "subset"), "subset"))
    is_column = isinstance(values, pd.Series) and values.index.equals(table.index)
    if (
        is_column
        or not ((numbers >= 0) & (numbers < n_rows) & (numbers == np.floor(numbers))).all()
    ):
        raise DataError(
            f"subset must be a boolean mask, or an array of positions from 0 to {n_rows - 1}."
        )
    return numbers.astype(np.intp)


def either(first: Bools | None, second: Bools | None) -> Bools | None:
    """The union of two masks, for which None stands for no row."""
    return second if first is None else first if second is None else first | second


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
        weights = [np.ones(self.n) if s.weights is None else s.weights for s in (self, other)]
        return self.y == other.y and np.array_equal(weights[0], weights[1])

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
