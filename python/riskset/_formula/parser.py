"""Text to tree. Nothing here evaluates anything."""

from __future__ import annotations

import re
from functools import lru_cache
from itertools import islice
from typing import NoReturn

from .._errors import FormulaError, shorten
from .syntax import CONSTANTS, NAME, Call, Chain, Dot, Literal, Name, Node, Parenthesised, Unary

MOST_CHARACTERS = 5_000_000
MOST_DEPTH = 100

_TOKEN = re.compile(
    rf"""({NAME})
    |(0[xX][0-9a-fA-F]{{1,13}}L?|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?L?)
    |(`(?:[^`\\]|\\.)*+`|"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')
    |(%[^%\s]{{0,20}}%|:::?|\*\*|[<>=!]=|&&|\|\||\#[^\n]*|[`"'].*|\S)""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)", re.DOTALL)
_END = ("", "", "", "")

_NOT, _COMPARISON, _SIGN, _POWER = 3, 4, 9, 10
_PRECEDENCE = {"|": 1, "&": 2, "+": 5, "-": 5, "*": 6, "/": 6, ":": 8, "^": _POWER, "**": _POWER}
_PRECEDENCE |= dict.fromkeys(["==", "!=", "<", ">", "<=", ">="], _COMPARISON)
_PRECEDENCE |= dict.fromkeys(["%in%", "%%", "%/%"], 7)
_HINTS = {
    "=": "Compare with ==.",
    "&&": "Use & between columns.",
    "||": "Use | between columns.",
    "$": "Name the column alone; it is looked up in the data.",
    "~": "A formula has one ~.",
}


def parse_formula(text: object) -> tuple[Node | None, Node]:
    """The two sides of `response ~ terms`. Without a `~`, all of it is the right side."""
    if not isinstance(text, str):
        raise FormulaError(f"A formula must be a string, not {type(text).__name__}.")
    return _parse_formula(text)


@lru_cache(maxsize=32)
def _parse_formula(text: str) -> tuple[Node | None, Node]:
    parser = _Parser(text)
    left = None if parser.peek() == "~" else parser.expression()
    if left is not None and parser.peek() != "~":
        return None, parser.finished(left)
    parser.expect("~")
    return left, parser.finished(parser.expression())


def parse_expression(text: str) -> Node:
    parser = _Parser(text)
    return parser.finished(parser.expression())


def _unescape(quoted: str) -> str:
    def replace(match: re.Match[str]) -> str:
        code = match[1]
        if len(code) > 1:
            return chr(int(code[1:], 16))
        return {"n": "\n", "t": "\t", "r": "\r"}.get(code, code)

    return _ESCAPE.sub(replace, quoted[1:-1])


class _Parser:
    """Precedence climbing over (name, number, quoted, symbol) tokens."""

    def __init__(self, text: str) -> None:
        if len(text) > MOST_CHARACTERS:
            raise FormulaError(f"A formula is limited to {MOST_CHARACTERS:,} characters.")
        self.text = text
        self.tokens: list[tuple[str, str, str, str]] = _TOKEN.findall(text)
        if "#" in text:
            self.tokens = [token for token in self.tokens if not token[3].startswith("#")]
        self.tokens += [_END, _END]
        self.at = 0

    def peek(self) -> str:
        return self.tokens[self.at][3]

    def expect(self, symbol: str) -> None:
        if self.peek() != symbol:
            self.unexpected(f"Expected {symbol!r}.")
        self.at += 1

    def finished(self, node: Node) -> Node:
        if self.tokens[self.at] is not _END:
            self.unexpected(
                "Join terms with +, and put a name with spaces or signs in `backticks`."
            )
        return node

    def expression(self, weakest: int = 0, depth: int = 0) -> Node:
        node = self.operand(depth)
        while (level := _PRECEDENCE.get(self.peek(), -1)) >= weakest:
            rest: list[tuple[str, Node]] = []
            while _PRECEDENCE.get(operator := self.peek()) == level:
                if rest and level == _COMPARISON:
                    self.unexpected("Join two comparisons with &.")
                self.at += 1
                if level == _POWER:
                    rest.append(("^", self.expression(level, depth + 1)))
                else:
                    rest.append((operator, self.expression(level + 1, depth + 1)))
            node, depth = Chain(node, rest), depth + 1
        return node

    def operand(self, depth: int) -> Node:
        if depth > MOST_DEPTH:
            self.fail(f"A formula is limited to {MOST_DEPTH} levels of nesting")
        name, number, quoted, symbol = self.tokens[self.at]
        if not (name or number or quoted or symbol in ("(", "-", "+", "!")):
            self.unexpected("Expected a column, a number or a function here.")
        self.at += 1
        if name:
            if self.peek() in ("(", "::", ":::"):
                return self.call(name, depth)
            if name in CONSTANTS:
                return Literal(CONSTANTS[name])
            return Dot() if name == "." else Name(name)
        if number:
            digits = number.removesuffix("L")
            value = float(int(digits, 16)) if digits[:2].lower() == "0x" else float(digits)
            return Literal(value, "L" if digits != number and value.is_integer() else "")
        if quoted:
            return Name(_unescape(quoted)) if quoted[0] == "`" else Literal(_unescape(quoted))
        if symbol == "(":
            inner = self.expression(0, depth + 1)
            self.expect(")")
            return Parenthesised(inner)
        return Unary(symbol, self.expression(_NOT if symbol == "!" else _SIGN, depth + 1))

    def call(self, function: str, depth: int) -> Call:
        package = ""
        if self.peek() != "(":
            self.at += 1
            package, function = function, self.tokens[self.at][0]
            if not function:
                self.unexpected("Expected a function after '::'.")
            self.at += 1
        self.expect("(")
        arguments: list[tuple[str | None, Node]] = []
        while self.peek() != ")":
            if arguments:
                if self.peek() != ",":
                    self.unexpected("Expected ',' or ')'.")
                self.at += 1
            name, _, quoted, _ = self.tokens[self.at]
            keyword = None
            if (name or quoted) and self.tokens[self.at + 1][3] == "=":
                keyword = name or _unescape(quoted)
                self.at += 2
            arguments.append((keyword, self.expression(0, depth + 1)))
        self.at += 1
        return Call(function, arguments, package)

    def unexpected(self, hint: str) -> NoReturn:
        token, symbol = "".join(self.tokens[self.at]), self.peek()
        if symbol[:1] in ("`", '"', "'"):
            self.fail(f"The quote {symbol[0]} is never closed")
        what = f"Unexpected {shorten(token, 30)!r}" if token else "The formula ends too soon"
        self.fail(what, _HINTS.get(symbol, hint))

    def fail(self, what: str, hint: str = "") -> NoReturn:
        matches = (match for match in _TOKEN.finditer(self.text) if match[0][0] != "#")
        match = next(islice(matches, self.at, None), None)
        position = match.start() if match else len(self.text.rstrip())
        start = max(position - 60, 0)
        excerpt = re.sub(r"\s", " ", self.text[start : position + 30])
        caret = " " * (position - start) + "^"
        raise FormulaError(f"{what} at position {position + 1}. {hint}\n  {excerpt}\n  {caret}")
