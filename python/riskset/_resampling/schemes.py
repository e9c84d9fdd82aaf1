"""The two ways to learn how a procedure does on rows that it has not seen."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from .. import _core
from .._cox.coxph import coxph
from .._errors import DataError, collecting_warnings
from .._frame.folds import deal_folds, resampling_units
from .._frame.observations import Observations
from .._metrics.brier import brier_of
from .._metrics.roc import TimeROC
from .._metrics.scores import Scores
from .._model.baseline import Baseline
from .._model.procedure import Choice, Procedure
from .._running import check_cancelled
from .._types import Floats, Ints

#: Training on nine tenths of the rows understates the whole fit by little.
N_FOLDS = 10


@dataclass(frozen=True)
class Refit:
    number: int
    #: The concordance and the slope: their optimism, or with `rows` the held-out pairs that are in
    #: order and that are comparable.
    measures: Floats
    terms: Sequence[int]
    diverges: bool
    #: The AUC and then the Brier score at each time: their optimism, or their held-out value.
    at_times: Floats
    #: Its values for the coefficients of the model that is validated.
    coef: Floats = field(default_factory=lambda: np.zeros(0))
    #: The held-out rows, and their linear predictors.
    rows: Ints = field(default_factory=lambda: np.zeros(0, int))
    predictors: Floats = field(default_factory=lambda: np.zeros(0))


def judge(engine: _core.Data, model: tuple[Sequence[int], Sequence[float] | Floats]) -> Floats:
    concordance = engine.concordance(model, False, None, None)["estimate"]
    return np.array([concordance, engine.calibration_slope(model)])


def judge_at(times: Floats, scores: Scores) -> Floats:
    """The AUC at each time, and then the Brier score."""
    return np.append(TimeROC(False, scores, times).auc, brier_of(scores, times).score)


def coefficient_key(name: str) -> frozenset[str]:
    """The same for an interaction whichever way round a model names it."""
    return frozenset(name.split(":"))


@dataclass(frozen=True)
class Scheme:
    procedure: Procedure
    used: Observations
    ties: str
    seed: int
    times: Floats
    coefficients: list[frozenset[str]]

    def run(self, numbers: range) -> list[Refit | str]:
        """Each refit, or why it failed."""
        units, outcomes = resampling_units(self.used), list[Refit | str]()
        for number in numbers:
            check_cancelled()
            try:
                outcomes.append(
                    self._refit(number, units, np.random.default_rng([self.seed, number]))
                )
            except DataError as error:
                outcomes.append(str(error))
        return outcomes

    def corrected(self, refits: Sequence[Refit], apparent: Floats) -> Floats:
        raise NotImplementedError

    def _refit(self, number: int, units: Ints, rng: np.random.Generator) -> Refit:
        raise NotImplementedError

    def _repeat(self, copies: Ints, rng: np.random.Generator) -> Choice:
        if not copies[self.used.y.event].any():
            raise DataError("It has no events.")
        return self.procedure.repeat(copies, rng)

    def _at_times(self, choice: Choice, trained: Ints, *judged: Ints) -> Floats:
        """A row for each sample that is judged, by the baseline of the one that trained."""
        if not len(self.times):
            return np.zeros((len(judged), 0))
        model = choice.columns, choice.coef
        baseline = Baseline(**choice.engine.resampled(trained).baseline(model))
        risk = choice.engine.predict(model)
        samples = ((self.used.resampled(copies), risk[copies > 0]) for copies in judged)
        return np.array(
            [judge_at(self.times, Scores.of_training_rows(*own, baseline)) for own in samples]
        )


class Bootstrap(Scheme):
    """How much better each refit does on its own sample than on the data."""

    def corrected(self, refits: Sequence[Refit], apparent: Floats) -> Floats:
        # A resample that chooses no term has no slope.
        gaps = pd.DataFrame([np.append(refit.measures, refit.at_times) for refit in refits])
        return np.asarray(apparent - gaps.mean())

    def _refit(self, number: int, units: Ints, rng: np.random.Generator) -> Refit:
        count = int(units.max()) + 1
        copies = np.bincount(rng.integers(count, size=count), minlength=count).astype(np.uint32)[
            units
        ]
        choice = self._repeat(copies, rng)
        model = choice.columns, choice.coef
        gaps = judge(choice.engine.resampled(copies), model) - judge(choice.engine, model)
        if np.isnan(gaps[0]):
            raise DataError("It has no comparable pair of rows.")
        # Such a slope would say only where Newton's method happened to stop.
        gaps[1] = np.nan if choice.diverges else gaps[1]
        own, whole = self._at_times(choice, copies, copies, np.ones_like(copies))
        found = {
            coefficient_key(choice.names[j]): choice.coef[j]
            for j in np.flatnonzero(choice.coef).tolist()
        }
        coef = np.array([found.get(key, 0.0) for key in self.coefficients])
        return Refit(number, gaps, choice.terms, choice.diverges, own - whole, coef)


class NestedCrossValidation(Scheme):
    """Rows are compared only within their fold, since each fold's model has a scale of its own."""

    def corrected(self, refits: Sequence[Refit], apparent: Floats) -> Floats:
        in_order, comparable = np.sum([refit.measures for refit in refits], axis=0)
        if comparable == 0:
            raise DataError('No fold has a comparable pair of rows. Use method="bootstrap".')
        repeats: dict[int, list[Refit]] = {}
        for refit in (refit for refit in refits if not refit.diverges):
            repeats.setdefault(refit.number // N_FOLDS, []).append(refit)
        slopes = np.array([found for own in repeats.values() if (found := self._slope(own))])
        slope = np.average(slopes[:, 0], weights=slopes[:, 1]) if len(slopes) else np.nan
        at_times = pd.DataFrame([refit.at_times for refit in refits]).mean()
        return np.array([in_order / comparable, slope, *at_times])

    def _refit(self, number: int, units: Ints, rng: np.random.Generator) -> Refit:
        repeat, fold = divmod(number, N_FOLDS)
        n_folds = min(N_FOLDS, int(units.max()) + 1)
        folds = deal_folds(self.used, n_folds, np.random.default_rng([self.seed, repeat, 0, 1]))
        held_out = (folds == fold % n_folds).astype(np.uint32)
        choice = self._repeat(1 - held_out, rng)
        model, rows = (choice.columns, choice.coef), np.flatnonzero(held_out)
        pairs = choice.engine.resampled(held_out).concordance(model, False, None, None)
        tied = pairs["tied_risk"]
        measures = np.array(
            [pairs["concordant"] + tied / 2, pairs["concordant"] + pairs["discordant"] + tied]
        )
        predictors = choice.engine.predict(model)[rows]
        (at_times,) = self._at_times(choice, 1 - held_out, held_out)
        return Refit(
            number,
            measures,
            choice.terms,
            choice.diverges,
            at_times,
            rows=rows,
            predictors=predictors,
        )

    def _slope(self, refits: list[Refit]) -> tuple[float, float] | None:
        """One slope for all folds of a repeat, each a stratum, and the information in it."""
        used, rows = self.used, np.concatenate([refit.rows for refit in refits])
        strata = np.repeat(np.arange(len(refits)), [len(refit.rows) for refit in refits])
        if used.strata is not None:
            strata += N_FOLDS * used.strata.codes[rows]
        weights, offset = (None if v is None else v[rows] for v in (used.weights, used.offset))
        x = np.concatenate([refit.predictors for refit in refits]) - (
            0 if offset is None else offset
        )
        if not used.y.event[rows].any():
            return None
        with collecting_warnings() as doubts:
            fit = coxph(
                x,
                used.y[rows],
                ties=self.ties,
                weights=weights,
                strata=strata,
                offset=offset,
                robust=False,
            )
        return (
            None if doubts else (float(fit.estimate.coef[0]), float(fit.estimate.errors()[0] ** -2))
        )
