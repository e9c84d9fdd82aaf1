"""The table of functions that a formula may call, and R's rules for matching their arguments."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

import numpy as np

from .._errors import FormulaError, listing, shorten
from .._tables.values import Factor, Value, as_number, length
from .._types import Bools, Floats
from .syntax import Call, Literal, Node, deparse

State = TypeVar("State")
#: Operations, each with the rows in which it had no value.
Undefined: TypeAlias = list[tuple[str, Bools]]

#: Two gigabytes of doubles.
MOST_VALUES = 250_000_000


@dataclass
class Arguments:
    """One call's arguments, by R's names. They are evaluated when asked for."""

    call: Call
    nodes: dict[str, Node]
    #: What `...` took.
    rest: list[tuple[str | None, Node]]
    evaluate: Callable[[Node], Value]
    states: dict[str, Any]
    undefined: Undefined
    _values: dict[str, Value] = field(default_factory=dict)

    @property
    def label(self) -> str:
        return shorten(deparse(self.call))

    def error(self, problem: str) -> FormulaError:
        return FormulaError(f"In {self.label}, {problem}.")

    def __contains__(self, name: str) -> bool:
        return name in self.nodes

    def value(self, name: str) -> Value:
        if name not in self.nodes:
            raise self.error(f"the argument {name!r} is missing")
        # Once only, or nested calls would take exponential time.
        if name not in self._values:
            self._values[name] = self.evaluate(self.nodes[name])
        return self._values[name]

    def numbers(self, name: str) -> Floats:
        return as_number(self.value(name), shorten(deparse(self.nodes[name])))

    def number(self, name: str, default: float | None = None) -> float:
        if default is not None and name not in self:
            return default
        numbers = self.numbers(name)
        if len(numbers) != 1 or not np.isfinite(numbers[0]):
            raise self.error(f"{name} must be a single number")
        return float(numbers[0])

    def count(self, name: str, default: int | None, low: int, high: int) -> int:
        number = float(self.number(name, default))
        if not (number.is_integer() and low <= number <= high):
            raise self.error(f"{name} must be a whole number from {low} to {high}")
        return int(number)

    def flag(self, name: str, default: bool) -> bool:
        return bool(self.number(name, default))

    def text(self, name: str, default: str) -> str:
        if name not in self:
            return default
        value = self.value(name)
        if not (isinstance(value, Factor) and length(value) == 1 and value.codes[0] >= 0):
            raise self.error(f"{name} must be a single string")
        return value.levels[int(value.codes[0])]

    def rest_values(self) -> list[tuple[str, Value]]:
        """Each of the other arguments, with its keyword or its text."""
        if not self.rest:
            raise self.error("an argument is missing")
        values, size = [], 0
        for keyword, node in self.rest:
            values.append((keyword or deparse(node), self.evaluate(node)))
            self.check_size(size := size + length(values[-1][1]))
        return values

    def check_size(self, n_values: int) -> None:
        if n_values > MOST_VALUES:
            raise self.error(f"there would be more than {MOST_VALUES:,} values")

    def check_lengths(self, *values: Value) -> None:
        if len({length(value) for value in values} - {1}) > 1:
            raise self.error("the arguments differ in length")

    def learn(self, from_training_rows: Callable[[], State]) -> State:
        """What this call found when the model was fitted. It must be plain JSON data."""
        key = deparse(self.call)
        if key not in self.states:
            self.states[key] = from_training_rows()
        state: State = self.states[key]
        return state


Function: TypeAlias = Callable[[Arguments], Value]

FUNCTIONS: dict[str, tuple[Function, list[str]]] = {}


def function(names: str, parameters: str) -> Callable[[Function], Function]:
    """Enter a function in the table under each of `names`, with R's parameter names."""

    def register(body: Function) -> Function:
        FUNCTIONS.update(dict.fromkeys(names.split(), (body, parameters.split())))
        return body

    return register


def _is_null(node: Node) -> bool:
    return type(node) is Literal and node.value is None


def match_arguments(
    call: Call, parameters: list[str]
) -> tuple[dict[str, Node], list[tuple[str | None, Node]]]:
    """Match by name, then by a unique prefix, then by position."""
    label = f"{call.function}()"
    takes_rest = "..." in parameters
    positional = parameters[: parameters.index("...")] if takes_rest else parameters
    nodes: dict[str, Node] = {}
    unmatched: list[tuple[str | None, Node]] = []
    for keyword, node in call.arguments:
        if keyword is None:
            unmatched.append((keyword, node))
            continue
        names = (
            [keyword]
            if keyword in parameters
            else [name for name in positional if keyword and name.startswith(keyword)]
        )
        if len(names) == 1 and names[0] in nodes:
            raise FormulaError(f"{label} is given {names[0]!r} twice.")
        if len(names) == 1:
            nodes[names[0]] = node
        elif takes_rest:
            unmatched.append((keyword, node))
        else:
            raise FormulaError(
                f"{label} has no argument {keyword!r}; it takes {listing(parameters)}."
            )
    free = [name for name in positional if name not in nodes]
    rest = []
    for keyword, node in unmatched:
        if keyword is None and free:
            nodes[free.pop(0)] = node
        else:
            rest.append((keyword, node))
    if rest and not takes_rest:
        raise FormulaError(f"{label} is given too many arguments; it takes {listing(parameters)}.")
    return {name: node for name, node in nodes.items() if not _is_null(node)}, rest
