"""The rows that a model is asked about: new ones, or those it was fitted to."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from .. import _core
from .._cached import cached_property
from .._data.keywords import Keywords
from .._data.matrices import is_sparse, matrix_table
from .._data.model_data import ModelData
from .._data.sample import either
from .._data.surv import Surv, row_label
from .._data.tables import frame_table
from .._data.variables import Variables, read_response
from .._errors import DataError
from .._formula.design import Design
from .._formula.evaluate import Evaluator
from .._formula.factors import conform
from .._formula.syntax import names_in
from .._formula.values import Factor
from .._types import Floats, Ints, PerRow, Tabular


class Rows:
    """Results have one entry for each label of `index`, and NaN where a value is missing."""

    index: pd.Index

    def predictor(self, beta: Floats) -> Floats:
        """`x'b` plus the offset."""
        raise NotImplementedError

    def x(self) -> Floats:
        raise NotImplementedError

    def blocks(self) -> list[Any]:
        """As `x`, without a copy if that can be spared. An incomplete row may hold anything."""
        return [self.x()]

    def has_strata(self) -> bool:
        raise NotImplementedError

    def strata(self, levels: Sequence[str] | None) -> Ints:
        """Codes into the model's strata, with -1 where missing."""
        raise NotImplementedError

    def response(self) -> Surv:
        raise NotImplementedError


class FittedRows(Rows):
    def __init__(self, data: ModelData) -> None:
        self._data, self._padded = data, data.sample.padded
        self.index = data.sample.subset_index

    def predictor(self, beta: Floats) -> Floats:
        return self._padded(self._data.engine.predict((self._data.columns, beta)))

    def x(self) -> Floats:
        return self._padded(self._data.values())

    def has_strata(self) -> bool:
        return True

    def strata(self, levels: Sequence[str] | None) -> Ints:
        sample = self._data.sample
        codes = np.full(len(self.index), -1)
        codes[sample.is_used] = 0 if sample.strata is None else sample.strata.codes
        return codes

    def response(self) -> Surv:
        y = self._data.sample.y
        start = None if y.start is None else self._padded(y.start)
        return Surv._of(start, self._padded(y.stop), self._padded(y.event.astype(float)) == 1)


class NewRows(Rows):
    def __init__(
        self,
        design: Design,
        newdata: Tabular,
        needed: Sequence[int] | None = None,
        **per_row: PerRow,
    ) -> None:
        """Read the terms at the positions `needed`, or all of them."""
        names = design.x_names
        table = frame_table(newdata) if names is None else matrix_table(newdata, names)
        for role, sources in (("strata", design.strata), ("offset", design.offsets)):
            given = per_row.get(role)
            if given is not None and not sources:
                raise DataError(f"The model has no {role}.")
            if None in sources and isinstance(given, str) and given in table.positions:
                per_row[role] = table.native(given)
        self.index, self._design = table.index.view(), design
        self.keywords = Keywords.read(table, **per_row)
        # A copy, so that reading a response here teaches the model nothing.
        self.evaluator = Evaluator(table, design.memory.copy(), is_training=False)
        design.check_size(table.n_rows)
        coded = design.given if needed is None else [design.coded[k] for k in needed]
        terms = None if coded is None else [term for term, _ in coded]
        variables = Variables(self.evaluator, design.formula, terms, numeric=names is not None)
        variables.apply_codings(design)
        self._missing, self._blocks = variables.missing(), variables.blocks(design, coded)
        self._is_sparse = any(map(is_sparse, self._blocks))
        self._columns = (
            slice(None) if needed is None else [j for k in needed for j in design.spans[k]]
        )

    def _sources(self, role: str, trained: Sequence[Any]) -> Sequence[Any]:
        """A keyword takes the place of the array that the model was fitted with, or else of all."""
        given = self.keywords.sources(role)
        if not given:
            return trained
        return [*trained[:-1], *given] if None in trained else given

    def predictor(self, beta: Floats) -> Floats:
        beta, n_rows = np.ascontiguousarray(beta[self._columns]), len(self.index)
        if self._is_sparse:
            from scipy.sparse import csr_array, hstack

            eta = hstack([csr_array(block) for block in self._blocks]) @ beta
        else:
            eta = _core.multiply(self._blocks, n_rows, beta)
        offset = self.keywords.offset(self.evaluator, self._sources("offset", self._design.offsets))
        missing = self._missing
        if offset is not None:
            with np.errstate(invalid="ignore"):
                eta, missing = eta + offset, either(missing, np.isnan(offset))
        is_sound = np.isfinite(eta) if missing is None else np.isfinite(eta) | missing
        if not is_sound.all():
            raise DataError(
                f"Row {row_label(self.index, ~is_sound)} of the new data has an infinite value."
            )
        return np.asarray(eta if missing is None else np.where(missing, np.nan, eta))

    def blocks(self) -> list[Any]:
        return (
            [block.toarray() if is_sparse(block) else block for block in self._blocks]
            if self._is_sparse
            else self._blocks
        )

    def x(self) -> Floats:
        x = np.zeros((len(self.index), self._design.n_columns), order="F")
        if self._blocks:
            x[:, self._columns] = np.hstack(self.blocks())
        if self._missing is not None:
            x[self._missing] = np.nan
        return x

    def has_strata(self) -> bool:
        names = [name for node in self._design.strata if node for name in names_in(node)]
        is_given = bool(self.keywords.sources("strata"))
        return (
            is_given
            or not self._design.strata
            or any(name in self.evaluator.table.positions for name in names)
        )

    def strata_factor(self) -> Factor | None:
        return self.keywords.strata(self.evaluator, self._sources("strata", self._design.strata))

    def strata(self, levels: Sequence[str] | None) -> Ints:
        factor = self.strata_factor()
        if factor is None or levels is None:
            return np.zeros(len(self.index), int)
        return conform(factor, levels, "strata()").codes

    def response(self) -> Surv:
        return self._response

    @cached_property
    def _response(self) -> Surv:
        if self._design.x_names is not None:
            raise DataError(
                "A model of (x, y) cannot read follow-up from a matrix. To judge it on new "
                "rows, pass newdata=(x, y)."
            )
        y = read_response(self.evaluator, self._design.formula.response)
        y._check(self.index)
        return y
