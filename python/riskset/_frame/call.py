"""What a call asks for: its formula, data and per-row arguments."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from .._arguments import check_choice
from .._display.report import call_line
from .._errors import DataError, FormulaError
from .._formula.evaluate import Learnt
from .._formula.parser import parse_expression, parse_formula
from .._formula.syntax import Call, Name, Node, deparse, names_in
from .._formula.terms import ColumnSum, Formula, expand
from .._tables.fingerprint import Fingerprint
from .._tables.frames import frame_table
from .._tables.matrices import matrix_table
from .._tables.table import Table
from .._types import PerRow, Tabular
from .keywords import Keywords
from .observations import WeightKind
from .surv import Surv, as_surv


@dataclass(slots=True)
class ModelCall:
    """A model keeps its call, so that it can be fitted again with other terms."""

    table: Table
    formula: Formula
    keywords: Keywords
    ties: str = "efron"
    #: The response of `(x, y)`.
    y: Surv | None = None
    #: The formula as the caller wrote it.
    text: str | None = None
    #: For a group of rows: what the whole table showed.
    known: Learnt | None = None
    weight_kind: WeightKind | None = None
    #: Once a model keeps the table.
    fingerprint: Fingerprint | None = None

    @classmethod
    def read(
        cls,
        first: Tabular,
        second: Tabular,
        ties: str = "efron",
        reserved: Sequence[str] = (),
        **per_row: PerRow,
    ) -> ModelCall:
        """From `(formula, data)` or `(x, y)`. A dot leaves out the `reserved` columns."""
        check_choice("ties", ties, ("efron", "breslow"))
        if isinstance(first, str):
            table = frame_table(second)
            call = cls(table, ColumnSum([]), Keywords.read(table, **per_row), ties)
            return call.with_text(first, reserved)
        if isinstance(second, str):
            raise DataError("The formula comes first, and the data second.")
        table, y = matrix_table(first), as_surv(second)
        call = cls(table, ColumnSum([]), Keywords.read(table, **per_row), ties, y)
        if table.term_columns is None:
            return call.with_formula(call.other_columns(()))
        variables = dict(_as_variable(text) for term in table.term_columns for text in term)
        return call.with_formula(Formula(None, variables, tuple(call.x_terms())))

    def with_text(self, text: str, reserved: Sequence[str]) -> ModelCall:
        left, right = parse_formula(text)

        def dot() -> Formula:
            variables = expand(None, right, lambda: ColumnSum([])).variables.values()
            specials = [node for node in variables if _is_special(node)]
            taken = [name for node in (left, *specials) if node for name in names_in(node)]
            return self.other_columns([*reserved, *taken])

        return replace(self, formula=expand(left, right, dot), text=text)

    def with_formula(self, formula: Formula) -> ModelCall:
        return replace(self, formula=formula, text=None)

    def other_columns(self, reserved: Sequence[str]) -> Formula:
        """The columns that have no other role."""
        taken = self.keywords.columns().union(reserved, self.table.stored_index())
        names = self.table.names
        return ColumnSum([name for name in names if name not in taken] if taken else names)

    def x_terms(self) -> dict[tuple[str, ...], Sequence[str]]:
        """The columns of each term that came with `x`."""
        given = (self.table.term_columns or {}).items()
        return {tuple(_as_variable(text)[0] for text in term): columns for term, columns in given}

    def other_nodes(self) -> list[Node]:
        response = [self.formula.response] if self.formula.response else []
        return [*response, *self.keywords.expressions.values()]

    def nodes(self) -> list[Node]:
        """Every expression that reads the table."""
        return [*self.other_nodes(), *self.formula.variables.values()]

    def names(self) -> set[str]:
        """The columns that it reads."""
        formula = self.formula
        nodes = (
            self.nodes() if formula.columns is None else [*self.other_nodes(), *formula.unused()]
        )
        return {name for node in nodes for name in names_in(node)}.union(formula.columns or ())

    def for_worker(self) -> ModelCall:
        return replace(self, table=self.table.only(self.names()), fingerprint=None)

    @property
    def written(self) -> str:
        return self.text or str(self.formula)

    def describe(self, function: str, *more: str) -> str:
        """As the first line of a printout."""
        shown = [self.written]
        if self.y is not None:
            shape = f"x: {self.table.n_rows:,} x {len(self.table.names):,}, y"
            is_whole = self.formula.columns is not None and self.formula.response is None
            is_whole = is_whole and len(self.formula.columns or ()) == len(self.table.names)
            shown = [shape] if is_whole else [shape, *shown]
        ties = [] if self.ties == "efron" else [f'ties = "{self.ties}"']
        return call_line(function, *shown, *self.keywords.describe(), *ties, *more)


def _is_special(node: Node) -> bool:
    return type(node) is Call and node.function in ("strata", "cluster", "offset")


def _as_variable(text: str) -> tuple[str, Node]:
    """A factor of another library's formula, labelled so that ours can name it. It is never run."""
    with suppress(FormulaError):
        if type(node := parse_expression(text)) is Call and not _is_special(node):
            return deparse(node), node
    return deparse(Name(text)), Name(text)
