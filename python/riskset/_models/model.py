"""What every model can do, whether it is plain, penalised or loaded from a file."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._cached import cached_property
from .._data.sample import Sample
from .._display.report import Printable
from .._errors import DataError, check_choice
from .._formula.design import Design
from .._frames import frame, labels
from .._types import Floats, Ints, PerRow, Tabular
from .baseline import Baseline, LifeTable
from .cox_curves import CoxCurves
from .curves import SurvivalCurves
from .rows import NewRows, Rows
from .uncertainty import HazardError, Spread


class _Default(str):
    """Tells an argument that was left alone from the same one typed out."""


_STRATA = _Default("strata")


@dataclass(frozen=True)
class Centre:
    """R's reference row: means (weighted, but not for start-stop rows), or zero for a dummy."""

    means: Floats
    #: R weights the mean offset for curves, but not for predictions within strata.
    offset: float
    unweighted_offset: float


class Model(Printable):
    _design: Design
    #: With zeros for aliased columns.
    _beta: Floats
    _is_penalised = False

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"A {type(self).__name__} cannot be changed.")

    @property
    def coef(self) -> pd.Series:
        """The coefficients, by R's names. An aliased one is NaN."""
        return self._by_coefficient(self._beta, "coef")

    @property
    def terms(self) -> list[str]:
        """The labels of the terms that have coefficients."""
        return list(self._design.labels)

    @property
    def formula(self) -> str:
        return str(self._design.formula)

    def predict(
        self,
        newdata: Tabular = None,
        *,
        type: str = "lp",
        reference: str = _STRATA,
        se: bool = False,
        strata: PerRow = None,
        offset: PerRow = None,
    ) -> Any:
        """Predict for each row of `newdata`, or of the data that the model was fitted to.

        Parameters
        ----------
        newdata : frame or matrix, optional
            Only the columns that the prediction needs. A missing value gives NaN in that row.
        type : {"lp", "risk", "terms", "expected", "survival"}
            The linear predictor, its exponential, each term's share of it, the expected number of
            events over the row's own follow-up, or the chance of none.
        reference : {"strata", "sample", "zero"}
            What is subtracted from x: the stratum's means, the overall means, or nothing. As in R,
            terms default to "sample". A penalised fit is never centred.
        se : bool
            Return a frame with the columns ``fit`` and ``se``.
        strata, offset : array-like, optional
            For the new rows, if the model was given these as arrays.

        Returns
        -------
        Series or DataFrame
            With the index of the input.

        Examples
        --------
        >>> fit = rs.coxph("Surv(ttr, relapse) ~ grp", rs.datasets.pharmaco_smoking())
        >>> fit.predict({"grp": ["combination", "patchOnly"]}, type="risk").round(2).tolist()
        [1.0, 1.83]
        """
        check_choice("type", type, ("lp", "risk", "terms", "expected", "survival"))
        check_choice("reference", reference, ("strata", "sample", "zero"))
        if se and self._is_penalised:
            raise DataError("A penalised fit has no standard errors. See refit().")
        rows = self._rows(newdata, strata=strata, offset=offset)
        if self._is_penalised or (reference is _STRATA and type == "terms"):
            reference = "zero" if self._is_penalised else "sample"
        if type == "terms":
            return self._predict_terms(rows, reference, se)
        if type in ("lp", "risk"):
            fit, error = self._predict_linear(rows, reference, se)
        else:
            fit, error = self._predict_expected(rows, se)
        if type in ("risk", "survival"):
            with np.errstate(over="ignore", invalid="ignore"):
                fit = np.exp(fit if type == "risk" else -fit)
                error = None if error is None else error * fit
        if error is None:
            return pd.Series(fit, rows.index, name=type, copy=False)
        return frame({"fit": fit, "se": error}, rows.index)

    def survfit(
        self, newdata: Tabular = None, *, strata: PerRow = None, offset: PerRow = None
    ) -> SurvivalCurves:
        """The survival curve of each row of `newdata`, or of R's reference row in each stratum.

        If the model has strata and `newdata` does not, each row gets a curve in every stratum.

        Examples
        --------
        >>> fit = rs.coxph("Surv(ttr, relapse) ~ grp", rs.datasets.pharmaco_smoking())
        >>> fit.survfit({"grp": ["combination", "patchOnly"]}).median().tolist()
        [77.0, 21.0]
        """
        levels = self._strata_levels
        if newdata is None:
            x, index = self._centre.means[None, :], labels(levels or ["all"])
            predictor = x @ self._beta + self._centre.offset
            codes: Ints = np.arange(len(index))
            owner: Ints | None = np.zeros(len(index), int)
        else:
            rows = self._rows(newdata, strata=strata, offset=offset)
            predictor, index, owner = rows.predictor(self._beta), rows.index, None
            x = None if self._is_penalised else rows.x()  # type: ignore[assignment]
            if levels is None or rows.has_strata():
                codes = rows.strata(levels)
            else:
                owner, codes = np.divmod(np.arange(len(index) * len(levels)), len(levels))
                index = pd.MultiIndex.from_product(
                    [index.to_flat_index(), levels], names=["row", "strata"]
                )
        if owner is not None:
            predictor = predictor[owner]
        return CoxCurves(index, np.where(np.isnan(predictor), -1, codes), self, predictor, x, owner)

    def basehaz(self, centered: bool = True) -> pd.DataFrame:
        """The cumulative hazard of R's reference row, or with `centered=False` at x = 0.

        Returns
        -------
        DataFrame
            The columns ``hazard``, ``time`` and, if the model has them, ``strata``.
        """
        steps, baseline = self._life_table or self._baseline, self._baseline
        strata = np.repeat(np.arange(len(steps.ends)), steps.sizes)
        predictor = self._centre.offset + (self._centre.means @ self._beta if centered else 0.0)
        hazard = baseline.cumulative(baseline.search(strata, steps.time), np.asarray(predictor))
        table = frame({"hazard": hazard, "time": steps.time.copy()})
        if self._strata_levels is not None:
            table["strata"] = pd.Categorical.from_codes(strata, pd.Index(self._strata_levels))
        return table

    def save(self, path: str | os.PathLike[str], *, bands: bool = False) -> None:
        """Write what prediction needs to a JSON file, for `load`. No training row is written.

        Parameters
        ----------
        bands : bool
            Also write the risk-set means that the standard errors of curves need. Rows of the
            training data can be worked out from those, so treat such a file as the data itself.
        """
        from .saving import save

        save(self, path, bands)

    def _by_coefficient(self, values: Floats, name: str) -> pd.Series:
        return pd.Series(
            np.where(self._is_aliased, np.nan, values), self._names, name=name, copy=False
        )

    @property
    def _names(self) -> pd.Index:
        return labels(self._design.names)

    def _rows(self, newdata: Tabular, **per_row: PerRow) -> Rows:
        if newdata is None:
            raise DataError("A loaded model holds no training rows, so it needs newdata.")
        needed = self._design.terms_using(self._beta) if self._is_penalised else None
        return NewRows(self._design, newdata, needed, **per_row)

    def _uses_strata(self, reference: str) -> bool:
        return reference == "strata" and self._strata_levels is not None

    def _centred(self, rows: Rows, reference: str) -> Floats:
        if not self._uses_strata(reference):
            return rows.x() - (0.0 if reference == "zero" else self._centre.means)
        codes = rows.strata(self._strata_levels)
        return np.where(codes[:, None] < 0, np.nan, rows.x() - self._strata_means[codes])

    def _predict_linear(self, rows: Rows, reference: str, se: bool) -> tuple[Floats, Floats | None]:
        fit = rows.predictor(self._beta)
        if self._uses_strata(reference):
            centres = np.append(self._strata_predictors + self._centre.unweighted_offset, np.nan)
            fit = fit - centres[rows.strata(self._strata_levels)]
        elif reference != "zero":
            fit = fit - self._centre.means @ self._beta
        if not se:
            return fit, None
        if self._uses_strata(reference):
            variance = self._spread(rows).around(
                self._strata_means, rows.strata(self._strata_levels)
            )
        else:
            means = self._centre.means[None, :]
            variance = self._spread(rows).around(0 * means if reference == "zero" else means)
        return fit, np.sqrt(variance) + 0 * fit

    def _spread(self, rows: Rows) -> Spread:
        return Spread(rows.blocks(), len(rows.index), self._covariance)

    def _predict_terms(self, rows: Rows, reference: str, se: bool) -> pd.DataFrame:
        x = self._centred(rows, reference)
        spans = [slice(span.start, span.stop) for span in self._design.spans]

        def by_term(columns: list[Floats]) -> pd.DataFrame:
            values = np.array(columns).reshape(len(spans), len(x)).T
            return pd.DataFrame(values, rows.index, pd.Index(self.terms), copy=False)

        fit = by_term([x[:, span] @ self._beta[span] for span in spans])
        if not se:
            return fit
        spreads = [Spread([x[:, span]], len(x), self._covariance[span, span]) for span in spans]
        error = by_term(
            [np.sqrt(spread.around(np.zeros((1, len(spread.covariance))))) for spread in spreads]
        )
        return pd.concat({"fit": fit, "se": error}, axis=1)

    def _predict_expected(self, rows: Rows, se: bool) -> tuple[Floats, Floats | None]:
        y, codes, baseline = rows.response(), rows.strata(self._strata_levels), self._baseline
        predictor = np.where((codes < 0) | np.isnan(y.stop), np.nan, rows.predictor(self._beta))
        last = baseline.entry_at(codes, y.stop)
        first = np.full(len(y), -1) if y.start is None else baseline.entry_at(codes, y.start)
        expected = baseline.between(first, last, predictor)
        if not se:
            return expected, None
        return expected, self._hazard_error().between(self._spread(rows), first, last, predictor)

    def _hazard_error(self) -> HazardError:
        if self._hazard_means is None:
            raise DataError("This standard error needs a model that was saved with bands=True.")
        return HazardError(self._baseline, self._hazard_means, None)

    _is_aliased: Any = False
    _sample: Sample | None = None
    if TYPE_CHECKING:
        # What a subclass supplies, as attributes or when first needed.
        @cached_property
        def _covariance(self) -> Floats: ...
        @cached_property
        def _centre(self) -> Centre: ...
        @cached_property
        def _baseline(self) -> Baseline: ...
        @cached_property
        def _hazard_means(self) -> Floats | None: ...
        @cached_property
        def _life_table(self) -> LifeTable | None: ...
        @cached_property
        def _strata_levels(self) -> Sequence[str] | None: ...
        @cached_property
        def _strata_means(self) -> Floats: ...
        @cached_property
        def _strata_predictors(self) -> Floats: ...
