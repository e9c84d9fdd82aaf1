"""The tree of an R expression, and the text that R would print for it."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

from .._tables.labels import ESCAPES, exact_number, quote_text


@dataclass(slots=True)
class Name:
    name: str


@dataclass(slots=True)
class Dot:
    pass


@dataclass(slots=True)
class Literal:
    """A constant. None is NULL and NaN is NA."""

    value: float | str | bool | None
    suffix: str = ""


@dataclass(slots=True)
class Parenthesised:
    inner: Node


@dataclass(slots=True)
class Unary:
    operator: str
    operand: Node


@dataclass(slots=True)
class Chain:
    """Operators of one precedence, applied from the left. Flat, so a long sum is not deep."""

    first: Node
    rest: list[tuple[str, Node]]


@dataclass(slots=True)
class Call:
    function: str
    arguments: list[tuple[str | None, Node]]
    package: str = ""
    #: Kept by `deparse`, since the text of a call is the key of what it learns.
    text: str = field(default="", compare=False, repr=False)


Node: TypeAlias = Name | Dot | Literal | Parenthesised | Unary | Chain | Call

NAME = r"(?:[^\W\d_]|\.(?!\d))[\w.\u0300-\u036f]*"
CONSTANTS = {"TRUE": True, "FALSE": False, "NULL": None, "Inf": math.inf, "NA": math.nan}
CONSTANTS |= dict.fromkeys(["NaN", "NA_real_", "NA_integer_", "NA_character_"], math.nan)
_RESERVED = {".", "if", "else", "repeat", "while", "function", "for", "in", "next", "break"}
_RESERVED |= set(CONSTANTS)
_UNSPACED = {"/", "^", ":", "%%", "%/%"}
_is_name = re.compile(NAME).fullmatch


def quote_name(name: str) -> str:
    """Put a name in backticks if R would."""
    if _is_name(name) and name not in _RESERVED:
        return name
    return "`" + name.translate(ESCAPES).replace("`", "\\`") + "`"


def deparse(node: Node) -> str:
    """The text of a node. Parsing it gives the same tree back."""
    if type(node) is Call and node.text:
        return node.text
    match node:
        case Name(name):
            return quote_name(name)
        case Dot():
            return "."
        case Literal(value, suffix):
            return _literal_text(value, suffix)
        case Parenthesised(inner):
            return f"({deparse(inner)})"
        case Unary(operator, operand):
            return operator + deparse(operand)
        case Chain(first, rest):
            parts = [(op if op in _UNSPACED else f" {op} ") + deparse(right) for op, right in rest]
            return deparse(first) + "".join(parts)
        case Call(function, arguments, package):
            parts = [(f"{quote_name(k)} = " if k else "") + deparse(v) for k, v in arguments]
            prefix = f"{package}::" if package else ""
            node.text = f"{prefix}{quote_name(function)}({', '.join(parts)})"
            return node.text


def _literal_text(value: float | str | bool | None, suffix: str) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, str):
        return quote_text(value)
    return f"{value:.0f}L" if suffix else exact_number(value)


def nodes_in(node: Node) -> Iterator[Node]:
    """A node and all that are inside it."""
    yield node
    match node:
        case Parenthesised(inner) | Unary(_, inner):
            yield from nodes_in(inner)
        case Chain(first, rest):
            for operand in [first, *(operand for _, operand in rest)]:
                yield from nodes_in(operand)
        case Call(_, arguments):
            for _, argument in arguments:
                yield from nodes_in(argument)


def names_in(node: Node) -> Iterator[str]:
    """The columns that an expression reads."""
    return (part.name for part in nodes_in(node) if type(part) is Name)
