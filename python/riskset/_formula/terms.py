"""R's term algebra: from a tree to an ordered list of terms."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TypeAlias

from .._errors import FormulaError, shorten
from .parser import parse_formula
from .syntax import (
    Call,
    Chain,
    Dot,
    Literal,
    Name,
    Node,
    Parenthesised,
    Unary,
    deparse,
    quote_name,
)

MOST_TERMS = 250_000
MOST_DEGREE = 24

#: The labels of the variables that are multiplied together.
Term: TypeAlias = tuple[str, ...]
#: An ordered set of terms, each a sorted tuple of variable numbers.
_Terms: TypeAlias = dict[tuple[int, ...], None]

_SPECIALS = ("strata", "cluster", "offset")
_ALGEBRA = ("+", "-", "*", "/", ":", "^", "%in%")


def term_label(term: Term) -> str:
    return ":".join(term)


class Formula:
    #: Set for a `ColumnSum` alone.
    columns: Sequence[str] | None = None

    def __init__(
        self, response: Node | None, variables: Mapping[str, Node], terms: tuple[Term, ...]
    ) -> None:
        """`variables` are by label, and as in R include any that was removed again.

        `terms` are by degree, and include strata, cluster and offset terms.
        """
        self.response, self.variables, self.terms = response, variables, terms

    def unused(self) -> list[Node]:
        """The variables that no term has."""
        used = {label for term in self.terms for label in term}
        return [node for label, node in self.variables.items() if label not in used]

    def with_response(self, response: Node | None) -> Formula:
        formula = copy.copy(self)
        formula.response = response
        return formula

    @cached_property
    def specials(self) -> dict[str, str]:
        """Which of strata, cluster or offset each such variable in the model is."""
        found = {
            label: node.function
            for label, node in self.variables.items()
            if type(node) is Call and node.function in _SPECIALS
        }
        used = {label for term in self.terms for label in term} if found else set()
        return {label: kind for label, kind in found.items() if label in used}

    def special(self, kind: str) -> list[Node]:
        return [self.variables[label] for label, own in self.specials.items() if own == kind]

    @cached_property
    def predictors(self) -> tuple[Term, ...]:
        """The terms that have coefficients."""
        if not self.specials:
            return self.terms
        return tuple(term for term in self.terms if len(term) > 1 or term[0] not in self.specials)

    def with_terms(self, terms: Iterable[Term]) -> Formula:
        """The formula that these terms would give if they were written out."""
        terms = sorted(terms, key=len)
        variables = {label: self.variables[label] for term in terms for label in term}
        if terms and len(terms[-1]) > 1:
            rank = {label: k for k, label in enumerate(variables)}
            terms = [tuple(sorted(term, key=rank.__getitem__)) for term in terms]
        return Formula(self.response, variables, tuple(terms))

    def with_predictors(self, chosen: Sequence[Term]) -> Formula:
        """Other predictors with the same strata, cluster and offsets."""
        used = {label for term in chosen for label in term}
        alone = [(label,) for label in self.specials if label not in used or (label,) in self.terms]
        return self.with_terms([*chosen, *alone])

    def update(self, text: str) -> Formula:
        """R's `update`: a dot stands for the same side of this formula."""
        left, right = parse_formula(text)
        new = expand(
            self.response if left is None or type(left) is Dot else left, right, lambda: self
        )
        return new.with_terms(new.terms)

    def __str__(self) -> str:
        def written(label: str) -> str:
            return f"({label})" if isinstance(self.variables[label], Chain | Unary) else label

        right = " + ".join(":".join(map(written, term)) for term in self.terms) or "1"
        return f"{deparse(self.response)} ~ {right}" if self.response else f"~ {right}"


class ColumnSum(Formula):
    """Bare columns, added up. Thousands of them cost nothing until the terms are asked for."""

    columns: Sequence[str]

    def __init__(
        self, columns: Sequence[str], response: Node | None = None, removed: Sequence[str] = ()
    ) -> None:
        self.response, self.columns, self._removed, self.specials = response, columns, removed, {}

    @cached_property
    def variables(self) -> Mapping[str, Node]:  # type: ignore[override]
        return {quote_name(name): Name(name) for name in [*self.columns, *self._removed]}

    @cached_property
    def terms(self) -> tuple[Term, ...]:  # type: ignore[override]
        return tuple((label,) for label in self.variables)[: len(self.columns)]

    def unused(self) -> list[Node]:
        return [Name(name) for name in self._removed]


def expand(response: Node | None, right: Node, dot: Callable[[], Formula]) -> Formula:
    """Expand a right-hand side, in which `dot()` gives the terms that a dot stands for."""
    if type(right) is Dot:
        return dot().with_response(response)
    if (plain := _column_sum(response, right, dot)) is not None:
        return plain
    algebra = _Algebra(dot)
    numbered = algebra.sum_part(right)
    labels = list(algebra.variables)
    terms = [(labels[t[0]],) if len(t) == 1 else tuple(labels[k] for k in t) for t in numbered]
    formula = _settle_specials(Formula(response, algebra.variables, tuple(sorted(terms, key=len))))
    if formula.special("cluster"):
        return formula.with_terms(formula.terms)
    return formula


def _column_sum(response: Node | None, node: Node, dot: Callable[[], Formula]) -> Formula | None:
    """The formula, if it only adds and removes bare columns, as a wide one does."""
    columns: dict[str, None] = {}
    removed: dict[str, None] = {}
    for operator, part in [("+", node.first), *node.rest] if type(node) is Chain else [("+", node)]:
        if operator == "+" and type(part) is Name:
            columns[part.name] = None
        elif operator == "-" and type(part) is Name:
            removed[part.name] = columns.pop(part.name, None)
        elif operator == "+" and type(part) is Dot and not columns and not removed:
            if (others := dot()).columns is None or others.unused():
                return None
            columns = dict.fromkeys(others.columns or ())
        else:
            return None
    if len(columns) > MOST_TERMS or not columns.keys().isdisjoint(removed):
        return None
    return ColumnSum(list(columns), response, list(removed))


def _settle_specials(formula: Formula) -> Formula:
    """Refuse a cluster in an interaction, and keep each offset once, by itself."""
    kinds = formula.specials
    if not kinds:
        return formula
    for term in formula.terms:
        if len(term) > 1 and any(kinds.get(label) == "cluster" for label in term):
            raise FormulaError(f"cluster() cannot be part of an interaction: {term_label(term)}.")
    if len(formula.special("cluster")) > 1:
        raise FormulaError("A formula can have only one cluster().")
    offsets = [(label,) for label, kind in kinds.items() if kind == "offset"]
    others = [t for t in formula.terms if not any(kinds.get(label) == "offset" for label in t)]
    return Formula(formula.response, formula.variables, tuple(sorted(others + offsets, key=len)))


class _Algebra:
    def __init__(self, dot: Callable[[], Formula]) -> None:
        self.dot = dot
        self.variables: dict[str, Node] = {}
        self.numbers: dict[str, int] = {}
        self.inherited: set[str] = set()
        self.budget = 4 * MOST_TERMS

    def number(self, label: str, node: Node) -> int:
        self.variables.setdefault(label, node)
        return self.numbers.setdefault(label, len(self.numbers))

    def spend(self, n_terms: int) -> None:
        self.budget -= n_terms
        if n_terms > MOST_TERMS or self.budget < 0:
            raise FormulaError(f"The formula expands past the limit of {MOST_TERMS:,} terms.")

    def sum_part(self, node: Node) -> _Terms:
        """An operand of a sum, where 0 and 1 are allowed: a Cox model has no intercept."""
        if type(node) is Literal and node.value in (0, 1, None):
            return {}
        return self.terms(node)

    def terms(self, node: Node) -> _Terms:
        match node:
            case Name(name):
                return {(self.number(quote_name(name), node),): None}
            case Dot():
                return self.dot_terms()
            case Literal():
                raise FormulaError(
                    f"{shorten(deparse(node))} is not a term. Put arithmetic inside I(), "
                    "and a column name in `backticks`, not quotes."
                )
            case Parenthesised(inner):
                return self.sum_part(inner)
            case Unary("+", operand):
                return self.sum_part(operand)
            case Unary("-", operand):
                self.sum_part(operand)
                return {}
            case Chain(first, rest) if rest[0][0] in ("+", "-"):
                return self.sum(first, rest)
            case Chain(first, rest) if rest[0][0] in _ALGEBRA:
                terms = self.terms(first)
                for operator, operand in rest:
                    terms = self.product(terms, operator, operand)
                return terms
            case Chain(first, [("|", group)]) if _has_intercept(first):
                name = shorten(deparse(group))
                raise FormulaError(
                    f"({shorten(deparse(node))}) is a random effect. A Cox formula spells that "
                    f"frailty({name}), which riskset cannot fit; cluster({name}) gives errors that "
                    "allow for the groups."
                )
        return {(self.number(deparse(node), node),): None}

    def dot_terms(self) -> _Terms:
        formula = self.dot()
        self.spend(len(formula.terms))
        self.inherited.update(formula.specials)
        number, nodes = self.number, formula.variables
        return {
            (number(t[0], nodes[t[0]]),)
            if len(t) == 1
            else tuple(sorted(number(label, nodes[label]) for label in t)): None
            for t in formula.terms
        }

    def sum(self, first: Node, rest: list[tuple[str, Node]]) -> _Terms:
        terms = self.sum_part(first)
        for operator, operand in rest:
            part = self.sum_part(operand)
            if operator == "+" or self.is_new_offset(operand):
                terms.update(part)
            else:
                for term in part:
                    terms.pop(term, None)
        self.spend(len(terms))
        return terms

    def is_new_offset(self, node: Node) -> bool:
        """R keeps an offset that follows a minus sign, unless `update` is removing it."""
        return (
            type(node) is Call and node.function == "offset" and deparse(node) not in self.inherited
        )

    def product(self, left: _Terms, operator: str, operand: Node) -> _Terms:
        if operator == "^":
            return self.power(left, operand)
        if operator not in _ALGEBRA:
            raise FormulaError(f"Put arithmetic with {operator} inside I().")
        right = self.terms(operand)
        if operator == ":":
            return self.cross(left, right)
        if operator == "*":
            return left | right | self.cross(left, right)
        if operator == "/":
            return left | self.cross(_joined(left), right)
        return self.cross(left, _joined(right))

    def cross(self, left: _Terms, right: _Terms) -> _Terms:
        self.spend(len(left) * len(right))
        if (
            max(map(len, left), default=0) > MOST_DEGREE
            or max(map(len, right), default=0) > MOST_DEGREE
        ):
            raise FormulaError(f"An interaction is limited to {MOST_DEGREE} variables.")
        return {tuple(sorted({*a, *b})): None for a in left for b in right}

    def power(self, base: _Terms, exponent: Node) -> _Terms:
        value = exponent.value if type(exponent) is Literal else None
        if not (isinstance(value, float) and value.is_integer() and value >= 1):
            raise FormulaError(
                "The power of a set of terms must be a whole number, not "
                f"{shorten(deparse(exponent))}. "
                "Put arithmetic inside I()."
            )
        terms = base
        for _ in range(min(int(value), len(base)) - 1):
            terms = self.cross(base, terms)
        return terms


def _has_intercept(node: Node) -> bool:
    if type(node) is Chain and node.rest[0][0] in ("+", "-"):
        return any(map(_has_intercept, [node.first, *(part for _, part in node.rest)]))
    return type(node) is Literal and type(node.value) is float


def _joined(terms: _Terms) -> _Terms:
    return {tuple(sorted({k for term in terms for k in term})): None}
