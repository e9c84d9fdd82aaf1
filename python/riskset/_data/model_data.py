"""From a request to a sorted data set inside the engine."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import _core
from .._cached import cached_property
from .._errors import DataError, UnusableColumnError
from .._formula.design import CodedTerm, Design
from .._formula.evaluate import Evaluator, Memory
from .._formula.terms import Formula
from .._formula.values import is_missing
from .._types import Bools, Floats
from .matrices import MatrixTable, is_sparse
from .request import Request
from .sample import Sample, either, explain_no_rows, take
from .surv import row_label
from .tables import Table
from .variables import Variables


@dataclass
class Prepared:
    """Rows chosen and factors coded, with nothing large allocated yet."""

    request: Request
    sample: Sample
    design: Design
    variables: Variables

    @classmethod
    def of(
        cls,
        request: Request,
        also_missing: Bools | None = None,
        coded: Sequence[CodedTerm] | None = None,
    ) -> Prepared:
        formula, keywords, table = request.formula, request.keywords, request.table
        memory = Memory() if request.known is None else request.known.copy()
        evaluator = Evaluator(table, memory, is_training=True)
        y = request.response(evaluator)
        terms = None if coded is None else [term for term, _ in coded]
        variables = Variables(evaluator, formula, terms, numeric=request.y is not None)
        missing = either(variables.missing(), also_missing)
        # As in R, a variable that was added and removed again still has to be present.
        for node in formula.unused():
            missing = either(missing, is_missing(evaluator.per_row(node)))
        strata = keywords.sources("strata", formula.special("strata"))
        offsets = keywords.sources("offset", formula.special("offset"))
        cluster = keywords.single(evaluator, "cluster", formula.special("cluster"))
        roles = keywords.strata(evaluator, strata), keywords.offset(evaluator, offsets), cluster
        sample = Sample.select(evaluator, keywords, y, missing, roles)
        if sample.n == 0:
            raise explain_no_rows(evaluator, request.nodes(), len(sample.is_used))
        sample.check()
        codings = variables.learn_codings(sample.rows)
        x_names = None if request.y is None else table.names
        design = Design(formula, codings, evaluator.memory, coded, strata, offsets, x_names)
        design.check_size(table.n_rows)
        return cls(request, sample, design, variables)

    def load(self, *, keep_table: bool = False) -> ModelData:
        """Sort and copy into the engine. `keep_table` says that the table is already private."""
        request, sample, design = self.request, self.sample, self.design
        if sample.n_events == 0:
            raise DataError(
                f"There are no events in the {sample.n:,} rows used. Check the status coding."
            )
        blocks, table = self.variables.blocks(design), request.table
        try:
            engine = build_engine(sample, request.keywords.ties, blocks, table.n_rows, sample.rows)
        except UnusableColumnError as error:
            raise self._unusable(blocks, error.args[0]) from None
        sparse = any(map(is_sparse, blocks))
        if not keep_table:
            is_whole = request.y is not None and design.n_columns == len(table.names)
            if is_whole and (sample.rows is None or not sparse):
                table = EngineTable(table, blocks, engine, sample)
            else:
                table = table.snapshot()
            request = Request(table, request.formula, request.keywords, request.y, request.text)
        return ModelData(request, sample, design, engine, list(range(design.n_columns)), sparse)

    def _unusable(self, blocks: list[Any], position: int) -> DataError:
        name = self.design.names[position]
        for block in blocks:
            if position < block.shape[1]:
                break
            position -= block.shape[1]
        column = block[:, [position]]
        values = take((column.toarray() if is_sparse(column) else column)[:, 0], self.sample.rows)
        bad = ~(np.abs(values.astype(float)) <= 1e140)
        what = "too large" if np.isfinite(values[bad][0]) else "infinite"
        return DataError(
            f"{name} is {what} ({values[bad][0]:g}) in row {row_label(self.sample.index, bad)}. "
            "Correct it, or make it missing."
        )


def build_engine(
    sample: Sample, ties: str, blocks: list[Any], n_rows: int, rows: Any
) -> _core.Data:
    columns: Any
    if any(map(is_sparse, blocks)):
        from scipy.sparse import csr_array, hstack

        x = (
            blocks[0]
            if len(blocks) == 1
            else hstack([csr_array(block, dtype=float) for block in blocks], format="csr")
        )
        parts = zip((x.indptr, x.indices, x.data), (np.int64, np.int32, float), strict=True)
        columns = (*(np.ascontiguousarray(part, dtype) for part, dtype in parts), x.shape[1])
    else:
        columns = (blocks, n_rows)
    rows = None if rows is None else rows.astype(np.uint32)
    return _core.Data(sample.outcome(), sample.offset, ties == "efron", columns, rows)


def _stored(engine: _core.Data, columns: list[int], sparse: bool) -> Any:
    if not sparse:
        return engine.values(columns)
    from scipy.sparse import csc_array

    values, rows, starts, n_rows = engine.sparse_values(columns)
    return csc_array((values, rows, starts), shape=(n_rows, len(columns))).tocsr()


class EngineTable(MatrixTable):
    """The caller's whole matrix, put together from the engine's copy if it is ever needed."""

    def __init__(
        self, original: Table, blocks: list[Any], engine: _core.Data, sample: Sample
    ) -> None:
        Table.__init__(self, original.names, original.n_rows)
        self.index, self._engine, self._rows = sample.labels, engine, sample.rows
        self._is_sparse = is_sparse(blocks[0]) if blocks else False
        if sample.rows is not None:
            self._others = np.flatnonzero(sample.excluded())
            self._rest = np.hstack(
                [block[self._others] for block in blocks] or [np.empty((len(self._others), 0))]
            )

    @cached_property
    def matrix(self) -> Any:
        return self._fetch()

    def _fetch(self) -> Any:
        stored = _stored(self._engine, list(range(len(self.names))), self._is_sparse)
        if self._rows is None:
            return stored
        matrix = np.empty((self.n_rows, len(self.names)))
        matrix[self._rows], matrix[self._others] = stored, self._rest
        return matrix

    def __reduce__(self) -> tuple[Any, ...]:
        return MatrixTable, (self._fetch(), self.names), {"index": self.index}


@dataclass
class ModelData:
    request: Request
    sample: Sample
    design: Design
    #: The engine may hold more columns than this design; `columns` are the design's.
    engine: _core.Data
    columns: list[int]
    is_sparse: bool = False

    def values(self) -> Floats:
        return self.engine.values(self.columns)

    @cached_property
    def columns_by_term(self) -> dict[CodedTerm, list[int]]:
        spans = zip(self.design.coded, self.design.spans, strict=True)
        return {coded: self.columns[span.start : span.stop] for coded, span in spans}

    def on_same_rows(self, formula: Formula) -> ModelData:
        """The data of a formula in some of these variables, sharing the engine if it can."""
        design, request = self.design.for_formula(formula), self.request.with_formula(formula)
        if not all(coded in self.columns_by_term for coded in design.coded):
            return Prepared.of(request, self.sample.excluded()).load(keep_table=True)
        columns = [j for coded in design.coded for j in self.columns_by_term[coded]]
        return replace(self, request=request, design=design, columns=columns)

    def __reduce__(self) -> tuple[Any, ...]:
        table = self.request.table
        is_table = (
            isinstance(table, EngineTable)
            and self.sample.rows is None
            and self.design.names == list(table.names)
        )
        x = None if is_table else _stored(self.engine, self.columns, self.is_sparse)
        return _restore, (self.request, self.sample, self.design, x)


def _restore(request: Request, sample: Sample, design: Design, x: Any) -> ModelData:
    if x is None:
        (x,) = request.table.blocks(request.table.names)
    engine = build_engine(sample, request.keywords.ties, [x], sample.n, None)
    return ModelData(request, sample, design, engine, list(range(design.n_columns)), is_sparse(x))
