"""A call's rows and design, sorted and copied into the engine."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .. import _core
from .._errors import DataError, UnusableColumnError
from .._formula.design import CodedTerm, Design
from .._formula.terms import Formula
from .._tables.columns import row_label
from .._tables.matrices import MatrixTable, densified, is_sparse, side_by_side
from .._tables.table import Table
from .._tables.values import take
from .._types import Bools, Floats, Ints
from .call import ModelCall
from .model_frame import ModelFrame
from .observations import Observations
from .surv import Surv, decoded


@dataclass
class ModelData:
    call: ModelCall
    observations: Observations
    design: Design
    #: The engine may hold more columns than this design; `columns` are the design's.
    engine: _core.Data
    columns: list[int]
    is_sparse: bool

    @classmethod
    def load(
        cls,
        frame: ModelFrame,
        excluded: Bools | None = None,
        check: Callable[[Design, int], None] | None = None,
        is_kept: bool = True,
    ) -> ModelData:
        """`check` sees the design and the number of rows before any column is made.

        Data that is kept past the call gets a table of its own.
        """
        call, n_rows = frame.call, frame.call.table.n_rows
        observations = frame.choose_rows(frame.variables.missing(), excluded)
        design = frame.learn_design(observations)
        if check:
            check(design, observations.n)
        if observations.n_events == 0:
            raise DataError(
                f"There are no events in the {observations.n:,} rows used. Check the status coding."
            )
        blocks, rows = frame.blocks(design), observations.rows
        try:
            engine = build_engine(observations, call.ties, blocks, n_rows, rows)
        except UnusableColumnError as error:
            raise _unusable(design, observations, blocks, error.args[0]) from None
        sparse = any(map(is_sparse, blocks))
        if is_kept and not call.table.is_private:
            is_whole = call.y is not None and design.names == list(call.table.names)
            if is_whole and blocks and (rows is None or not sparse):
                call = replace(call, table=_EngineTable(call.table, blocks, engine, observations))
            else:
                call = frame.private_call()
        return cls(call, observations, design, engine, list(range(design.n_columns)), sparse)

    def frame_of(self, formula: Formula, coded: Sequence[CodedTerm] | None = None) -> ModelFrame:
        """The caller's data, read again for another formula."""
        call = self.call.with_formula(formula)
        if call.fingerprint:
            call.fingerprint.check(call.names())
        return ModelFrame(call, coded)

    def engine_for(self, robust: bool) -> _core.Data:
        return self.engine.clustered(self.observations.cluster_codes()) if robust else self.engine

    def widened(self, formula: Formula, coded: Sequence[CodedTerm] | None = None) -> ModelData:
        """The data of another formula, on those of these rows that are complete for it."""
        return ModelData.load(self.frame_of(formula, coded), self.observations.excluded())

    def narrowed(self, formula: Formula) -> ModelData:
        """The data of a formula in some of these variables, sharing the engine if it can."""
        design, call = self.design.for_formula(formula), self.call.with_formula(formula)
        if not all(coded in self.columns_by_term for coded in design.coded):
            return self.widened(formula)
        columns = [j for coded in design.coded for j in self.columns_by_term[coded]]
        return replace(self, call=call, design=design, columns=columns)

    @cached_property
    def columns_by_term(self) -> dict[CodedTerm, list[int]]:
        spans = zip(self.design.coded, self.design.spans, strict=True)
        return {coded: self.columns[span.start : span.stop] for coded, span in spans}

    def values(self) -> Floats:
        """The design of the rows used."""
        return self.engine.values(self.columns)

    # What `NewData` answers for new rows: here for the subset's, with NaN in those left out.

    @property
    def index(self) -> pd.Index:
        return self.observations.subset_index

    def predictor(self, coef: Floats) -> Floats:
        return self.observations.padded(self.engine.predict((self.columns, coef)))

    def x(self) -> Floats:
        return self.observations.padded(self.values())

    def blocks(self) -> list[Any]:
        return [self.x()]

    def strata(self, levels: Sequence[str] | None) -> Ints:
        strata, is_used = self.observations.strata, self.observations.is_used
        codes = np.full(len(is_used), -1)
        codes[is_used] = 0 if strata is None else strata.codes
        return codes

    def response(self) -> Surv:
        y, padded = self.observations.y, self.observations.padded
        start = None if y.start is None else padded(y.start)
        return decoded(start, padded(y.stop), padded(y.event.astype(float)) == 1)

    def __reduce__(self) -> tuple[Any, ...]:
        table = self.call.table
        is_table = isinstance(table, _EngineTable) and self.design.names == list(table.names)
        is_table &= self.observations.rows is None
        x = None if is_table else _stored(self.engine, self.columns, self.is_sparse)
        return _restore, (self.call, self.observations, self.design, x)


def _restore(call: ModelCall, observations: Observations, design: Design, x: Any) -> ModelData:
    if x is None:
        (x,) = call.table.blocks(call.table.names)
    engine = build_engine(observations, call.ties, [x], observations.n, None)
    return ModelData(call, observations, design, engine, list(range(x.shape[1])), is_sparse(x))


def build_engine(
    observations: Observations, ties: str, blocks: list[Any], n_rows: int, rows: Ints | None
) -> _core.Data:
    columns: Any = (blocks, n_rows)
    if any(map(is_sparse, blocks)):
        x = side_by_side(blocks)
        parts = zip((x.indptr, x.indices, x.data), (np.int64, np.int32, float), strict=True)
        columns = (*(np.ascontiguousarray(part, dtype) for part, dtype in parts), x.shape[1])
    rows = None if rows is None else rows.astype(np.uint32)
    return _core.Data(observations.outcome(), observations.offset, ties == "efron", columns, rows)


def _unusable(design: Design, used: Observations, blocks: list[Any], position: int) -> DataError:
    name = design.names[position]
    for block in blocks:
        if position < block.shape[1]:
            break
        position -= block.shape[1]
    values = take(densified(block[:, [position]])[:, 0], used.rows)
    bad = ~(np.abs(values.astype(float)) <= _core.LARGEST_VALUE)
    what = "too large" if np.isfinite(values[bad][0]) else "infinite"
    return DataError(
        f"{name} is {what} ({values[bad][0]:g}) in row {row_label(used.index, bad)}. "
        "Correct it, or make it missing."
    )


def _stored(engine: _core.Data, columns: list[int], sparse: bool) -> Any:
    if not sparse:
        return engine.values(columns)
    from scipy.sparse import csc_array

    values, rows, starts, n_rows = engine.sparse_values(columns)
    return csc_array((values, rows, starts), shape=(n_rows, len(columns))).tocsr()


class _EngineTable(MatrixTable):
    """The caller's whole matrix, put together from the engine's copy if it is ever needed."""

    is_private = True

    def __init__(
        self, original: Table, blocks: list[Any], engine: _core.Data, used: Observations
    ) -> None:
        Table.__init__(self, original.names, original.n_rows, original.labels)
        self.term_columns, self._engine, self._rows = original.term_columns, engine, used.rows
        self._is_sparse = is_sparse(blocks[0])
        if used.rows is not None:
            self._others = np.flatnonzero(used.excluded())
            self._rest = np.hstack([block[self._others] for block in blocks])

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
        state = {"is_private": True, "term_columns": self.term_columns}
        return MatrixTable, (self._fetch(), self.names, self.labels), state
