"""Text in the data, or in a formula, that would silently mean something else."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TypeGuard

from .._errors import DataError, DataWarning, listing, shorten, suggestion, warn
from .._formula.calls import FUNCTIONS, match_arguments
from .._formula.evaluate import Evaluator
from .._formula.factors import LEVEL_KEEPING
from .._formula.syntax import Call, Chain, Name, Node, deparse, names_in, nodes_in
from .._tables.labels import sort_levels
from .._tables.untidy import check_is_not_numbers, check_levels, plain_spelling
from .._tables.values import Factor, Value
from .._types import Ints


def check_meanings(evaluator: Evaluator, nodes: Iterable[Node], predictors: Iterable[Node]) -> None:
    """What only whole columns can show: text that may be numbers, and text that matches nothing."""
    for node in predictors:
        if type(node) is Name and _is_text(value := evaluator.columns.get(node.name)):
            check_is_not_numbers(value.levels, deparse(node))
    for column, constant in _comparisons(nodes):
        found, wanted = evaluator.per_row(column), evaluator.evaluate(constant)
        if isinstance(found, Factor) and _is_text(wanted):
            _check_match(found, wanted.used_levels(), shorten(deparse(column)), evaluator)


def _comparisons(nodes: Iterable[Node]) -> Iterator[tuple[Node, Node]]:
    """The two sides of each test of equality between columns and a constant, in that order."""
    for node in (part for whole in nodes if type(whole) is not Name for part in nodes_in(whole)):
        if type(node) is Chain and node.rest[0][0] in ("==", "!=", "%in%"):
            one, other = node.first, node.rest[0][1]
            if any(names_in(one)) != any(names_in(other)) and any(map(_is_string, nodes_in(node))):
                yield (one, other) if any(names_in(one)) else (other, one)


def _is_string(node: Node) -> bool:
    return isinstance(getattr(node, "value", None), str)


def _check_match(found: Factor, wanted: list[str], label: str, evaluator: Evaluator) -> None:
    # A category counts even if no row has it.
    known = found.used_levels() if found.is_text else list(found.levels)
    if evaluator.is_training and (absent := [text for text in wanted if text not in known]):
        raise DataError(
            f"{listing(absent)} matches no value of {label}, which holds "
            f"{listing(sort_levels(known))}.{suggestion(absent[0], known)}"
        )
    spellings = set(map(plain_spelling, wanted))
    near = [text for text in known if text not in wanted and plain_spelling(text) in spellings]
    if near and found.is_text:
        problem = (
            f"{label} holds {listing(near)}, which differs from {listing(wanted)} only in case, "
            "spaces or the like, and does not match. Tidy the column, or if they do differ, "
            'convert it with astype("category").'
        )
        if evaluator.is_training:
            raise DataError(problem)
        warn(problem, DataWarning)


def check_factors(evaluator: Evaluator, nodes: Iterable[Node], rows: Ints | None) -> None:
    """The levels that these rows give to factors made from text, unless they were listed."""
    for name in dict.fromkeys(name for node in nodes for name in _made_levels(node)):
        if _is_text(value := evaluator.columns.get(name)):
            check_levels(value.used_levels(rows), deparse(Name(name)))


def _made_levels(variable: Node) -> Iterator[str]:
    if type(variable) is Name:
        yield variable.name
    for node in nodes_in(variable):
        if type(node) is Call and node.function in LEVEL_KEEPING:
            named, rest = match_arguments(node, FUNCTIONS[node.function][1])
            given = [*named.values(), *(argument for _, argument in rest)]
            if "levels" not in named:
                yield from (argument.name for argument in given if type(argument) is Name)


def _is_text(value: Value | None) -> TypeGuard[Factor]:
    return isinstance(value, Factor) and value.is_text
