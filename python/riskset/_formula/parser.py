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

_NUMBER = r"0[xX][0-9a-fA-F]{1,13}L?|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?L?"
_QUOTED = r"""`(?:[^`\\]|\\.)*+`|"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
_SYMBOL = r"""%[^%\s]{0,20}%|:::?|\*\*|[<>=!]=|&&|\|\||\#[^\n]*|[`"'].*|\S"""
# Tokens are plain strings: a tuple for each would keep the garbage collector busy.
_TOKEN = re.compile(f"{NAME}|{_NUMBER}|{_QUOTED}|{_SYMBOL}", re.DOTALL)
_is_name = re.compile(NAME).match
_is_number = re.compile(_NUMBER).match
_is_quoted = re.compile(_QUOTED, re.DOTALL).fullmatch
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)", re.DOTALL)
_END = ""

_NOT, _COMPARISON, _SIGN, _POWER = 3, 4, 9, 10
_PRECEDENCE = {"|": 1, "&": 2, "+": 5, "-": 5, "*": 6, "/": 6, ":": 8, "^": _POWER, "**": _POWER}
_PRECEDENCE |= dict.fromkeys(["==", "!=", "<", ">", "<=", ">="], _COMPARISON)
_PRECEDENCE |= dict.fromkeys(["%in%", "%%", "%/%"], 7)
_HINTS = {
    "=": "Compare with ==.",
    "&&": "Use & between columns.",
    "||": "Use | between columns.",
    "~": "A formula has one ~.",
}


def parse_formula(text: object) -> tuple[Node | None, Node]:
    """The two sides of `response ~ terms`. Without a `~`, all of it is the right side."""
    if not isinstance(text, str):
        raise FormulaError(f"A formula must be a string, not {type(text).__name__}.")
    return _parse_formula(text)


# A formula that lists 7,000 genes takes as long to parse as to fit at one lambda.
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
    """Precedence climbing."""

    def __init__(self, text: str) -> None:
        if len(text) > MOST_CHARACTERS:
            raise FormulaError(f"A formula is limited to {MOST_CHARACTERS:,} characters.")
        self.text = text
        self.tokens: list[str] = _TOKEN.findall(text)
        if "#" in text:
            self.tokens = [token for token in self.tokens if not token.startswith("#")]
        self.tokens += [_END, _END]
        self.at = 0

    def peek(self) -> str:
        return self.tokens[self.at]

    def expect(self, symbol: str) -> None:
        if self.peek() != symbol:
            self.unexpected(f"Expected {symbol!r}.")
        self.at += 1

    def finished(self, node: Node) -> Node:
        if self.peek() != _END:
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
        token = self.peek()
        if _is_name(token):
            self.at += 1
            if self.peek() in ("(", "::", ":::"):
                return self.call(token, depth)
            if token in CONSTANTS:
                return Literal(CONSTANTS[token])
            return Dot() if token == "." else Name(token)
        if not (token in ("(", "-", "+", "!") or _is_number(token) or _is_quoted(token)):
            self.unexpected("Expected a column, a number or a function here.")
        self.at += 1
        if _is_number(token):
            digits = token.removesuffix("L")
            value = float(int(digits, 16)) if digits[:2].lower() == "0x" else float(digits)
            return Literal(value, "L" if digits != token and value.is_integer() else "")
        if _is_quoted(token):
            return Name(_unescape(token)) if token[0] == "`" else Literal(_unescape(token))
        if token == "(":
            inner = self.expression(0, depth + 1)
            self.expect(")")
            return Parenthesised(inner)
        return Unary(token, self.expression(_NOT if token == "!" else _SIGN, depth + 1))

    def call(self, function: str, depth: int) -> Call:
        package = ""
        if self.peek() != "(":
            self.at += 1
            package, function = function, self.peek()
            if not _is_name(function):
                self.unexpected("Expected a function after '::'.")
            self.at += 1
        self.expect("(")
        arguments: list[tuple[str | None, Node]] = []
        while self.peek() != ")":
            if arguments:
                if self.peek() != ",":
                    self.unexpected("Expected ',' or ')'.")
                self.at += 1
            token, keyword = self.peek(), None
            if self.tokens[self.at + 1] == "=" and (_is_name(token) or _is_quoted(token)):
                keyword = token if _is_name(token) else _unescape(token)
                self.at += 2
            arguments.append((keyword, self.expression(0, depth + 1)))
        self.at += 1
        return Call(function, arguments, package)

    def unexpected(self, hint: str) -> NoReturn:
        token = self.peek()
        if token[:1] in ("`", '"', "'") and not _is_quoted(token):
            self.fail(f"The quote {token[0]} is never closed")
        what = f"Unexpected {shorten(token, 30)!r}" if token else "The formula ends too soon"
        if token == "$":
            hint = f"Write {self.tokens[self.at + 1]} alone; it is looked up in the data."
        self.fail(what, _HINTS.get(token, hint))

    def fail(self, what: str, hint: str = "") -> NoReturn:
        matches = (match for match in _TOKEN.finditer(self.text) if match[0][0] != "#")
        match = next(islice(matches, self.at, None), None)
        position = match.start() if match else len(self.text.rstrip())
        start = max(position - 60, 0)
        excerpt = re.sub(r"\s", " ", self.text[start : position + 30])
        caret = " " * (position - start) + "^"
        raise FormulaError(f"{what} at position {position + 1}. {hint}\n  {excerpt}\n  {caret}")
