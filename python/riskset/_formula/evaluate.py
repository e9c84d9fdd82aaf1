"""Evaluate a tree on a table. Only the functions in the fixed table can be called."""

from __future__ import annotations

import math
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .._errors import DataError, FormulaError, blaming, shorten, suggestion
from .._tables.labels import composed
from .._tables.table import Table
from .._tables.values import Dates, Factor, Logical, Value, as_number, is_missing, kind_of, length
from . import bases, factors  # noqa: F401 (they enter their functions in the table)
from .arithmetic import apply_operator, apply_unary
from .calls import FUNCTIONS, Arguments, Undefined, match_arguments
from .syntax import Call, Chain, Dot, Literal, Name, Node, Parenthesised, Unary, deparse, nodes_in

_FALLBACKS = {"T": Literal(True), "F": Literal(False), "pi": Literal(math.pi)}
_UNSUPPORTED = {
    "pspline": "Use ns() or bs().",
    "rcs": "Use ns().",
    "ridge": "Use coxnet with alpha=0.",
    "frailty": "cluster() gives a variance that allows for groups.",
    "tt": "Split the follow-up into start-stop rows.",
    "Surv": "It belongs on the left of the ~.",
}


@dataclass(slots=True)
class Learnt:
    """What evaluation learnt from the training rows. All of it is plain JSON data."""

    #: By the text of a call: its knots, levels or moments.
    states: dict[str, Any] = field(default_factory=dict)
    #: By name, for columns that are not numeric: the kind, and a categorical's levels.
    columns: dict[str, dict[str, Any]] = field(default_factory=dict)
    #: Whether it came from a file, and so may hold anything.
    is_loaded: bool = False
    #: Models of format 1 were fitted to labels with their white space.
    trims_labels: bool = True

    def copy(self) -> Learnt:
        columns = {name: dict(kind) for name, kind in self.columns.items()}
        return Learnt(dict(self.states), columns, self.is_loaded, self.trims_labels)

    def needed_by(self, expressions: Iterable[Node]) -> Learnt:
        nodes = [node for expression in expressions for node in nodes_in(expression)]
        calls = {deparse(node) for node in nodes if type(node) is Call}
        names = {node.name for node in nodes if type(node) is Name}
        return Learnt(
            {call: state for call, state in self.states.items() if call in calls},
            {name: kind for name, kind in self.columns.items() if name in names},
            trims_labels=self.trims_labels,
        )


class Evaluator:
    def __init__(self, table: Table, learnt: Learnt, *, is_training: bool) -> None:
        self.table, self.learnt, self.is_training = table, learnt, is_training
        #: The columns read so far.
        self.columns: dict[str, Value] = {}
        #: Each operation that had no value in some rows, such as the log of a negative number.
        self.undefined: Undefined = []

    def per_row(self, node: Node) -> Value:
        """The value of a whole variable, which has one entry for each row."""
        if type(node) is Name and node.name in self.table.positions:
            return self.column(node.name)
        guard = blaming("The saved model") if self.learnt.is_loaded else nullcontext()
        known = len(self.undefined)
        with np.errstate(all="ignore"), guard:
            value = self.evaluate(node)
        if length(value) != self.table.n_rows:
            raise FormulaError(f"{shorten(deparse(node))} does not give one value for each row.")
        self.undefined[known:] = [
            (x, rows & is_missing(value)) for x, rows in self.undefined[known:]
        ]
        return value

    def tidy(self, value: Value) -> Value:
        return value.trimmed() if isinstance(value, Factor) and self.learnt.trims_labels else value

    def evaluate(self, node: Node) -> Value:
        match node:
            case Name(name):
                is_constant = name in _FALLBACKS and name not in self.table.positions
                return self.evaluate(_FALLBACKS[name]) if is_constant else self.column(name)
            case Dot():
                raise FormulaError("A dot stands for terms, and cannot be used inside a function.")
            case Literal(value):
                return self.tidy(_constant(value))
            case Parenthesised(inner):
                return self.evaluate(inner)
            case Unary(operator, operand):
                return apply_unary(operator, self.evaluate(operand), shorten(deparse(operand)))
            case Chain(first, rest):
                result, left = self.evaluate(first), shorten(deparse(first))
                for operator, operand in rest:
                    right = shorten(deparse(operand))
                    result = apply_operator(
                        operator, result, self.evaluate(operand), (left, right), self.undefined
                    )
                    left = shorten(f"{left} {operator} {right}")
                return result
            case Call(function):
                if function not in FUNCTIONS:
                    advice = f" {_UNSUPPORTED[function]}" if function in _UNSUPPORTED else ""
                    advice = advice or suggestion(function.removeprefix("np."), FUNCTIONS)
                    raise FormulaError(f"A formula cannot call {shorten(function)}().{advice}")
                body, parameters = FUNCTIONS[function]
                return body(self.arguments(node, parameters))

    def arguments(self, call: Call, parameters: list[str]) -> Arguments:
        return Arguments(
            call,
            *match_arguments(call, parameters),
            self.evaluate,
            self.learnt.states,
            self.undefined,
        )

    def column(self, name: str) -> Value:
        if name not in self.columns:
            value = self.tidy(self.table.column(name))
            if not self.is_training:
                if name in self.learnt.columns or not isinstance(value, np.ndarray):
                    value = _as_trained(
                        value, self.learnt.columns.get(name, {"kind": "numeric"}), name
                    )
            elif not isinstance(value, np.ndarray):
                self.learnt.columns.setdefault(name, _describe(value))
            self.columns[name] = value
        return self.columns[name]


def _constant(value: float | str | bool | None) -> Value:
    if value is None:
        raise FormulaError("NULL has no value here.")
    if isinstance(value, str):
        return Factor(np.zeros(1, np.int32), [composed(value)], is_text=True)
    numbers = np.array([value], float)
    return Logical(numbers) if isinstance(value, bool) or math.isnan(value) else numbers


def _describe(value: Value) -> dict[str, Any]:
    if isinstance(value, Factor) and not value.is_text:
        return {"kind": "categorical", "levels": list(value.levels), "ordered": value.ordered}
    return {"kind": kind_of(value)}


def _as_trained(value: Value, trained: dict[str, Any], name: str) -> Value:
    """A new column in the form that it had when the model was fitted."""
    kind, found = trained["kind"], kind_of(value)
    if kind != found and is_missing(value).all():
        blank = np.full(length(value), np.nan)
        blanks: dict[str, Value] = {"logical": Logical(blank), "date": Dates(blank)}
        value = (
            Factor(np.full(len(blank), -1), [])
            if kind == "categorical"
            else blanks.get(kind, blank)
        )
    elif kind == "numeric" and isinstance(value, Factor) and value.is_text:
        value = as_number(value, name)
    elif kind != found and not (found == "numeric" and trained.get("read_as_numbers")):
        raise DataError(
            f"The column {name!r} was {kind} when the model was fitted, but is now {found}."
        )
    if not isinstance(value, Factor):
        return value
    if "levels" not in trained:
        return replace(value, ordered=False, is_text=True)
    value = value.with_levels(list(dict.fromkeys([*trained["levels"], *value.used_levels()])))
    return replace(value, ordered=trained["ordered"], is_text=False)
