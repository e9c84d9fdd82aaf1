"""A call's formula, data and per-row arguments."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from .._errors import DataError
from .._formula.evaluate import Evaluator, Memory
from .._formula.syntax import Call, Node, names_in
from .._formula.terms import Formula, expand, read_formula
from .._types import PerRow, Tabular
from .keywords import Keywords
from .matrices import matrix_table
from .surv import Surv, as_surv
from .tables import Table, frame_table
from .variables import read_response


@dataclass
class Request:
    """What was asked for. A model keeps it, so that it can be fitted again with other terms."""

    table: Table
    formula: Formula
    keywords: Keywords
    #: The response of `(x, y)`.
    y: Surv | None = None
    #: The formula as the caller wrote it.
    text: str | None = None
    #: For a group of rows: what the whole table showed.
    known: Memory | None = None

    @classmethod
    def read(
        cls,
        first: Tabular,
        second: Tabular,
        ties: str = "efron",
        reserved: Sequence[str] = (),
        **per_row: PerRow,
    ) -> Request:
        """From `(formula, data)` or `(x, y)`. A dot leaves out the `reserved` columns."""
        if not isinstance(first, str):
            if isinstance(second, str):
                raise DataError("The formula comes first, and the data second.")
            table, y = matrix_table(first), as_surv(second)
            keywords = Keywords.read(table, ties, **per_row)
            taken = keywords.columns().union(table.stored_index())
            names = [name for name in table.names if name not in taken] if taken else table.names
            return cls(table, Formula.of_columns(names), keywords, y)
        table = frame_table(second)
        return cls.of_formula(first, table, Keywords.read(table, ties, **per_row), reserved)

    @classmethod
    def of_formula(
        cls, text: str, table: Table, keywords: Keywords, reserved: Sequence[str]
    ) -> Request:
        def other_columns(left: Node | None, right: Node) -> Formula:
            taken = keywords.columns().union(
                reserved, table.stored_index(), *map(names_in, _special_calls(right))
            )
            taken.update(names_in(left) if left else ())
            return Formula.of_columns([name for name in table.names if name not in taken])

        return cls(table, read_formula(text, other_columns), keywords, text=text)

    def nodes(self) -> list[Node]:
        """Every expression that reads the table."""
        response = [self.formula.response] if self.formula.response else []
        return [*response, *self.keywords.expressions.values(), *self.formula.variables.values()]

    @property
    def written(self) -> str:
        return self.text or str(self.formula)

    def response(self, evaluator: Evaluator) -> Surv:
        if self.y is not None and self.formula.response is None:
            return self.y
        return read_response(evaluator, self.formula.response)

    def with_formula(self, formula: Formula) -> Request:
        return replace(self, formula=formula, text=None)


def _special_calls(right: Node) -> list[Node]:
    formula = expand(None, right, lambda: Formula(None, {}, ()))
    calls = [node for node in formula.variables.values() if type(node) is Call]
    return [call for call in calls if call.function in ("strata", "cluster", "offset")]
