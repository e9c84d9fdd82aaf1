"""What every model can do, whether it is plain, penalised or loaded from a file."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._arguments import check_choice, check_flag
from .._display.report import Printable
from .._errors import DataError
from .._formula.design import Design
from .._frame.model_data import ModelData
from .._frame.new_data import NewData
from .._frame.surv import Surv
from .._types import Floats, Ints, PerRow, Tabular
from .cox_curves import CoxCurves
from .curves import SurvivalCurves
from .disclosure import disclosed
from .estimate import Estimate
from .model_file import write_model
from .training import TrainingSummary
from .uncertainty import HazardError, RowVariance


class _Default(str):
    """Tells an argument that was left alone from the same one typed out."""


_STRATA = _Default("strata")
_Rows = ModelData | NewData


@dataclass(frozen=True, eq=False, repr=False)
class Model(Printable):
    estimate: Estimate
    design: Design
    training: TrainingSummary

    @property
    def coef(self) -> pd.Series:
        """The coefficients, by R's names. An aliased one is NaN."""
        return pd.Series(self.estimate.masked(self.estimate.coef), self._names, name="coef")

    @property
    def terms(self) -> list[str]:
        """The labels of the terms that have coefficients."""
        return list(self.design.labels)

    @property
    def formula(self) -> str:
        return str(self.design.formula)

    def predict(
        self,
        newdata: Tabular = None,
        *,
        type: str = "lp",
        reference: str = _STRATA,
        se: bool = False,
        strata: PerRow = None,
        offset: PerRow = None,
        extend: bool = False,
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
        extend : bool
            Give "expected" and "survival" for a row whose time is past the model's follow-up,
            which is otherwise NaN.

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
        check_flag("se", se)
        check_flag("extend", extend)
        if se and self.estimate.covariance is None:
            raise DataError("A penalised fit has no standard errors. See refit().")
        rows = self._rows(newdata, strata, offset)
        if self.estimate.covariance is None:
            reference = "zero"
        elif reference is _STRATA and type == "terms":
            reference = "sample"
        if type == "terms":
            return self._predict_terms(rows, reference, se)
        if type in ("lp", "risk"):
            fit, error = self._predict_linear(rows, reference, se)
        else:
            fit, error = self._predict_expected(rows, se, extend)
        if type in ("risk", "survival"):
            with np.errstate(over="ignore", invalid="ignore"):
                fit = np.exp(fit if type == "risk" else -fit)
                error = None if error is None else error * fit
        if error is None:
            return pd.Series(fit, rows.index, name=type, copy=False)
        return pd.DataFrame({"fit": fit, "se": error}, rows.index, copy=False)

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
        training, coef, covariance = self.training, self.estimate.coef, self.estimate.covariance
        levels = training.strata_levels
        if newdata is None:
            x = training.centre.means[None, :]
            index, predictor = pd.Index(levels or ["all"]), x @ coef + training.centre.offset
            codes: Ints = np.arange(len(index))
            owner: Ints = np.zeros(len(index), int)
        else:
            rows = self._rows(newdata, strata, offset)
            assert isinstance(rows, NewData)
            predictor, index, owner = rows.predictor(coef), rows.index, np.arange(len(rows.index))
            x = np.empty((0, 0)) if covariance is None else rows.x()
            if levels is None or rows.has_strata():
                codes = self.strata_of(rows)
            else:
                owner, codes = np.divmod(np.arange(len(index) * len(levels)), len(levels))
                index = pd.MultiIndex.from_product(
                    [index.to_flat_index(), levels], names=["row", "strata"]
                )
        predictor = predictor[owner]
        of_rows = None if covariance is None else RowVariance([x], len(x), covariance)
        codes = np.where(np.isnan(predictor), -1, codes)
        return CoxCurves(index, codes, training, predictor, of_rows, owner)

    def basehaz(self, centered: bool = True) -> pd.DataFrame:
        """The cumulative hazard of R's reference row, or with `centered=False` at x = 0.

        Returns
        -------
        DataFrame
            The columns ``hazard``, ``time`` and, if the model has them, ``strata``.
        """
        training, centre = self.training, self.training.centre
        steps, baseline = training.life_table or training.baseline, training.baseline
        strata = np.repeat(np.arange(len(steps.ends)), steps.sizes)
        predictor = centre.offset + (centre.means @ self.estimate.coef if centered else 0.0)
        hazard = baseline.cumulative(baseline.search(strata, steps.time), np.asarray(predictor))
        table = pd.DataFrame({"hazard": hazard, "time": steps.time})
        if training.strata_levels is not None:
            table["strata"] = pd.Categorical.from_codes(strata, pd.Index(training.strata_levels))
        return table

    def save(self, path: str | os.PathLike[str], *, bands: bool = False) -> None:
        """Write what prediction needs to a JSON file, for `load`. It gives away no training row.

        Parameters
        ----------
        bands : bool
            Write the exact baseline hazard in place of a rounded one, and what the standard errors
            of curves need. The training rows can be worked out from those, so treat such a file as
            the data itself.
        """
        check_flag("bands", bands)
        write_model(path, *disclosed(self.estimate, self.design, self.training, bool(bands)))

    def read_rows(self, newdata: Tabular, y: Surv | None = None, **per_row: PerRow) -> NewData:
        """New rows, coded as the training rows were. A penalised model reads only what it kept.

        :meta private:
        """
        if newdata is None:
            raise DataError("A loaded model holds no training rows, so it needs newdata.")
        if per_row.get("offset") is not None and not self.design.offsets:
            raise DataError("The model has no offset.")
        is_penalised = self.estimate.covariance is None
        needed = self.design.terms_using(self.estimate.coef) if is_penalised else None
        return NewData(self.design, newdata, needed, y, **per_row)

    @property
    def _names(self) -> pd.Index:
        return pd.Index(self.design.names, dtype=str)

    def _rows(self, newdata: Tabular, strata: PerRow, offset: PerRow) -> _Rows:
        if strata is not None and not self.design.strata:
            raise DataError("The model has no strata.")
        rows = self.read_rows(newdata, strata=strata, offset=offset)
        rows.warn_of_undefined()
        return rows

    def strata_of(self, rows: _Rows) -> Ints:
        """:meta private:"""
        return rows.strata(self.training.strata_levels)

    def _centres(self, rows: _Rows, reference: str) -> tuple[Floats, Ints | None]:
        """What is subtracted from x: the only row, or one for each stratum with each row's code."""
        training = self.training
        if reference != "strata" or training.strata_levels is None:
            return training.centre.means[None, :] * (reference != "zero"), None
        if training.strata_means is None:
            raise DataError(
                'The means of small strata were not saved. Use reference="sample", or save with '
                "bands=True."
            )
        return training.strata_means, self.strata_of(rows)

    def _variance_of(self, rows: _Rows) -> RowVariance:
        assert self.estimate.covariance is not None
        return RowVariance(rows.blocks(), len(rows.index), self.estimate.covariance)

    def _predict_linear(
        self, rows: _Rows, reference: str, se: bool
    ) -> tuple[Floats, Floats | None]:
        training, fit = self.training, rows.predictor(self.estimate.coef)
        if reference == "strata" and training.strata_levels is not None:
            assert training.strata_predictors is not None
            centres = training.strata_predictors + training.centre.unweighted_offset
            fit = fit - np.append(centres, np.nan)[self.strata_of(rows)]
        elif reference != "zero":
            fit = fit - training.centre.means @ self.estimate.coef
        if not se:
            return fit, None
        variance = self._variance_of(rows).around(*self._centres(rows, reference))
        return fit, np.sqrt(variance) + 0 * fit

    def _predict_terms(self, rows: _Rows, reference: str, se: bool) -> pd.DataFrame:
        (centres, codes), covariance = self._centres(rows, reference), self.estimate.covariance
        if codes is not None:
            centres = np.where(codes[:, None] < 0, np.nan, centres[codes])
        x, spans = rows.x() - centres, [slice(span.start, span.stop) for span in self.design.spans]

        def by_term(columns: list[Floats]) -> pd.DataFrame:
            values = np.array(columns).reshape(len(spans), len(x)).T
            return pd.DataFrame(values, rows.index, pd.Index(self.terms), copy=False)

        fit = by_term([x[:, span] @ self.estimate.coef[span] for span in spans])
        if not se or covariance is None:
            return fit
        parts = [RowVariance([x[:, span]], len(x), covariance[span, span]) for span in spans]
        errors = [np.sqrt(part.around(np.zeros((1, len(part.covariance))))) for part in parts]
        return pd.concat({"fit": fit, "se": by_term(errors)}, axis=1)

    def _predict_expected(
        self, rows: _Rows, se: bool, extend: bool
    ) -> tuple[Floats, Floats | None]:
        training, baseline = self.training, self.training.baseline
        y, codes = rows.response(), self.strata_of(rows)
        predictor = rows.predictor(self.estimate.coef)
        is_unknown = (
            (codes < 0) | np.isnan(y.stop) | (baseline.is_past(codes, y.stop) & (not extend))
        )
        predictor = np.where(is_unknown, np.nan, predictor)
        last = baseline.entry_at(codes, y.stop)
        first = np.full(len(y), -1) if y.start is None else baseline.entry_at(codes, y.start)
        expected = baseline.between(first, last, predictor)
        if not se:
            return expected, None
        if (error := HazardError.of(training)) is None:
            raise DataError("This standard error needs a model that was saved with bands=True.")
        return expected, error.between(self._variance_of(rows), first, last, predictor)
