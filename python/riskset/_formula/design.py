"""The design record: how terms become named columns, for training rows and new ones alike."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, product
from typing import TypeAlias

import numpy as np

from .._errors import DataError, listing
from .._tables.formulaic_bridge import contrast_matrix
from .._tables.values import Basis, Factor, Value
from .._types import Array, Ints
from .bases import MOST_POLYNOMIAL_DEGREE
from .evaluate import Learnt
from .syntax import Name, Node, quote_name
from .terms import Formula, Term, term_label

#: Far above real designs, and low enough to refuse an identifier before memory runs out.
MOST_COLUMNS = 1_000_000
MOST_ENTRIES = 1_000_000_000

#: A term, and those of its factors that get a column for every level instead of contrasts.
CodedTerm: TypeAlias = tuple[Term, tuple[str, ...]]


@dataclass(frozen=True)
class Coding:
    """How a variable that is not one numeric column is coded."""

    #: A factor's levels, or the numbers of a basis's columns.
    levels: Sequence[str]
    #: "treatment", "polynomial", "sum", "helmert" or "basis".
    scheme: str
    #: The levels that the fitted rows had.
    seen: Sequence[str] = ()

    def width(self, is_full: bool) -> int:
        return len(self.levels) - (not is_full and self.scheme != "basis")

    def suffixes(self, is_full: bool) -> Sequence[str]:
        if is_full or self.scheme == "basis":
            return self.levels
        if self.scheme == "treatment":
            return self.levels[1:]
        if self.scheme != "polynomial":
            return [str(k) for k in range(1, len(self.levels))]
        return [
            (".L", ".Q", ".C")[k] if k < 3 else f"^{k + 1}" for k in range(len(self.levels) - 1)
        ]


@dataclass
class Design:
    formula: Formula
    codings: Mapping[str, Coding]
    learnt: Learnt
    #: In place of the coding that the formula implies.
    given: Sequence[CodedTerm] | None = None
    #: From the formula and from keywords. None stands for an array that the caller passed.
    strata: Sequence[Node | None] = ()
    offsets: Sequence[Node | None] = ()
    #: For a model of `(x, y)`: the names of all of x's columns.
    x_names: Sequence[str] | None = None
    #: If x came with terms of its own: the columns of each.
    x_terms: Mapping[frozenset[str], Sequence[str]] = field(default_factory=dict)

    def for_formula(self, formula: Formula) -> Design:
        """The design of another formula in the same variables."""
        return replace(self, formula=formula, given=None)

    @cached_property
    def coded(self) -> Sequence[CodedTerm]:
        return code_terms(self.formula, self.codings) if self.given is None else self.given

    @property
    def bare_columns(self) -> Sequence[str] | None:
        """The table's columns, if the design is no more than those."""
        is_bare = self.given is None and not (self.codings or self.x_terms)
        return self.formula.columns if is_bare else None

    @cached_property
    def widths(self) -> list[int]:
        if self.bare_columns is not None:
            return [1] * self.n_columns
        return list(map(self.width, self.coded))

    def width(self, coded: CodedTerm) -> int:
        (term, full), codings = coded, self.codings
        if self.x_terms and frozenset(term) in self.x_terms:
            return len(self.x_terms[frozenset(term)])
        return math.prod(codings[label].width(label in full) for label in term if label in codings)

    @cached_property
    def n_columns(self) -> int:
        bare = self.bare_columns
        return sum(self.widths) if bare is None else len(bare)

    @cached_property
    def spans(self) -> list[range]:
        """The columns of each term."""
        ends = accumulate(self.widths)
        return [range(end - width, end) for end, width in zip(ends, self.widths, strict=True)]

    @cached_property
    def labels(self) -> list[str]:
        return [term_label(term) for term, _ in self.coded]

    @cached_property
    def names(self) -> list[str]:
        """R's names: in an interaction the first variable's levels vary fastest."""
        names: list[str] = []
        is_matrix = self.x_names is not None
        if (bare := self.bare_columns) is not None:
            return list(bare if is_matrix else map(quote_name, bare))
        for term, full in self.coded:
            if frozenset(term) in self.x_terms:
                names += self.x_terms[frozenset(term)]
                continue
            if len(term) == 1 and term[0] not in self.codings:
                node = self.formula.variables[term[0]]
                names.append(node.name if is_matrix and type(node) is Name else term[0])
                continue
            parts = [
                [label + suffix for suffix in self.codings[label].suffixes(label in full)]
                if label in self.codings
                else [label]
                for label in reversed(term)
            ]
            names.extend(":".join(reversed(combination)) for combination in product(*parts))
        return names

    def terms_using(self, coef: Array) -> list[int]:
        """The positions of the terms that have a coefficient other than zero."""
        owners = np.repeat(np.arange(len(self.widths)), self.widths)
        return list(map(int, np.unique(owners[coef != 0])))

    def check_size(self, n_rows: int) -> None:
        """Refuse, before anything is allocated, a design that its factors have blown up."""
        n_columns = self.n_columns
        added = n_columns - len(self.coded) if self.codings else 0
        if n_columns > MOST_COLUMNS or n_rows * added > MOST_ENTRIES:
            raise DataError(
                f"The design would have {n_rows:,} rows and {n_columns:,} columns; the limits are "
                f"{MOST_COLUMNS:,} columns and {MOST_ENTRIES:,} entries. {self.describe_widest()}"
            )

    def describe_widest(self) -> str:
        width, label = max(zip(self.widths, self.labels, strict=True))
        if width == 1:
            return ""
        return f"{listing([label])} alone has {width:,}: is it an identifier, or for strata()?"

    def block(self, coded: CodedTerm, values: Mapping[str, Value]) -> Array:
        """A term's columns. A row with a missing factor holds arbitrary numbers."""
        term, full = coded
        block = self._variable_block(term[0], values[term[0]], term[0] in full)
        for label in term[1:]:
            other = self._variable_block(label, values[label], label in full)
            dtype = np.uint8 if block.dtype == other.dtype == bool else float
            with np.errstate(all="ignore"):
                crossed = np.multiply(other.T[:, None, :], block.T[None, :, :], dtype=dtype)
            block = crossed.reshape(other.shape[1] * block.shape[1], len(block)).T
        return block.view(np.uint8) if block.dtype == bool else block

    def _variable_block(self, label: str, value: Value, is_full: bool) -> Array:
        if isinstance(value, Basis):
            return value.values
        if not isinstance(value, Factor):
            assert isinstance(value, np.ndarray)
            return value[:, None]
        if (scheme := self.codings[label].scheme) != "treatment" and not is_full:
            if scheme == "polynomial" and len(value.levels) > MOST_POLYNOMIAL_DEGREE + 1:
                raise DataError(
                    f"{label} has {len(value.levels):,} levels, too many for polynomial contrasts. "
                    "Use factor() or as.numeric()."
                )
            return contrast_matrix(scheme, len(value.levels)).T.take(value.codes, axis=1).T
        wanted: Ints = np.arange(0 if is_full else 1, len(value.levels), dtype=value.codes.dtype)
        dummies: Array = wanted[:, None] == value.codes
        return dummies.T


def code_terms(formula: Formula, codings: Mapping[str, Coding]) -> list[CodedTerm]:
    """A factor gets contrasts if the rest of its term is empty or inside an earlier term."""
    if not formula.terms or len(formula.terms[-1]) == 1:
        return [(term, ()) for term in formula.predictors]
    predictors = formula.predictors
    if formula.special("strata") and not any(
        label in formula.specials for term in predictors for label in term
    ):
        formula = formula.with_terms(predictors)
        predictors = formula.terms
    wanted = set(predictors)
    coded: list[CodedTerm] = []
    earlier: dict[str, list[frozenset[str]]] = defaultdict(list)
    for term in formula.terms:
        members = frozenset(term)
        full = []
        for label in term:
            if len(term) > 1 and label in codings and codings[label].scheme != "basis":
                rest = members - {label}
                if not any(rest <= other for other in min((earlier[v] for v in rest), key=len)):
                    full.append(label)
        for label in term:
            earlier[label].append(members)
        if term in wanted:
            coded.append((term, tuple(full)))
    return coded
