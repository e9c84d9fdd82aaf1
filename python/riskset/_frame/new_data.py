"""New rows for a model. Results have an entry for each, with NaN where it is incomplete."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _core
from .._errors import DataError, DataWarning, warn
from .._formula.design import Design
from .._formula.factors import conform
from .._formula.syntax import names_in
from .._tables.columns import row_label
from .._tables.frames import frame_table
from .._tables.matrices import densified, is_sparse, matrix_table, side_by_side
from .._tables.values import Factor, either
from .._types import Floats, Ints, PerRow, Tabular
from .call import ModelCall
from .keywords import Keywords
from .model_frame import ModelFrame
from .surv import Surv, check_times
from .text_checks import check_meanings


class NewData:
    """It answers the same questions as `ModelData` does for the training rows."""

    def __init__(
        self,
        design: Design,
        newdata: Tabular,
        needed: Sequence[int] | None,
        y: Surv | None = None,
        **per_row: PerRow,
    ) -> None:
        """Read the terms at the positions `needed`, or all of them."""
        names = design.x_names
        table = frame_table(newdata) if names is None else matrix_table(newdata, names)
        for role, sources in (("strata", design.strata), ("offset", design.offsets)):
            given = per_row.get(role)
            if None in sources and isinstance(given, str) and given in table.positions:
                per_row[role] = table.native(given)
        design.check_size(table.n_rows)
        coded = design.given if needed is None else [design.coded[k] for k in needed]
        call = ModelCall(table, design.formula, Keywords.read(table, **per_row), y=y)
        self.frame, self.index, self._design = ModelFrame(call, coded, design), table.index, design
        self.frame.variables.apply_codings(design)
        self._blocks = self.frame.blocks(design)
        if any(isinstance(value, Factor) for value in self.frame.evaluator.columns.values()):
            check_meanings(self.frame.evaluator, self.frame.variables.nodes(), ())
        self._columns = (
            slice(None) if needed is None else [j for k in needed for j in design.spans[k]]
        )

    def warn_of_undefined(self) -> None:
        for label, undefined in self.frame.evaluator.undefined:
            if count := np.count_nonzero(undefined):
                warn(f"{label} is undefined in {count:,} rows, which get NaN.", DataWarning)

    def predictor(self, coef: Floats) -> Floats:
        """`x'b` plus the offset."""
        coef, offset = np.ascontiguousarray(coef[self._columns]), self.frame.offset()
        if any(map(is_sparse, self._blocks)):
            eta = side_by_side(self._blocks) @ coef
        else:
            eta = _core.multiply(self._blocks, len(self.index), coef)
        # A missing number would have shown in the product, which spares a second pass.
        is_complete = coef.all() and not self._design.codings and np.isfinite(eta).all()
        missing = None if is_complete else self.frame.variables.missing()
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
        """As `x`, without a copy if that can be spared. An incomplete row may hold anything."""
        return list(map(densified, self._blocks))

    def x(self) -> Floats:
        x = np.zeros((len(self.index), self._design.n_columns), order="F")
        if self._blocks:
            x[:, self._columns] = np.hstack(self.blocks())
        if (missing := self.frame.variables.missing()) is not None:
            x[missing] = np.nan
        return x

    def has_strata(self) -> bool:
        call = self.frame.call
        names = (name for node in self._design.strata if node for name in names_in(node))
        return bool(call.keywords.sources("strata") or call.table.positions.keys() & names)

    def strata(self, levels: Sequence[str] | None) -> Ints:
        """Codes into the model's strata, with -1 where missing."""
        if levels is None or (factor := self.frame.strata()) is None:
            return np.zeros(len(self.index), int)
        return conform(factor, levels, "strata()").codes

    def response(self) -> Surv:
        self.check_has_response()
        check_times(y := self.frame.response(), self.index)
        return y

    def check_has_response(self) -> None:
        if self._design.x_names is not None and self.frame.call.y is None:
            raise DataError(
                "A model of (x, y) cannot read follow-up from a matrix. To judge it on new "
                "rows, pass newdata=(x, y)."
            )
