"""Standard errors of predictors and of cumulative hazards: equation (8)."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _core
from .._errors import InferenceWarning, warn
from .._types import Floats, Ints
from .baseline import CANCELLED, Baseline
from .training import TrainingSummary


@dataclass
class RowVariance:
    """How the coefficients' covariance falls on some rows."""

    blocks: list[Any]
    n_rows: int
    covariance: Floats

    def around(
        self, centres: Floats, chosen: Ints | None = None, rows: Ints | None = None
    ) -> Floats:
        """The variance of `(x - c)'b` for the `chosen` centres, or the first; NaN for -1."""
        picked = None if rows is None else rows.astype(np.uint32)
        chosen = None if chosen is None else np.ascontiguousarray(chosen, np.int64)
        return _core.predictor_variances(
            self.blocks, self.n_rows, picked, centres, chosen, self.covariance
        )


@dataclass
class HazardError:
    baseline: Baseline
    variance: Floats
    #: By entry and column: the risk-set mean, averaged over the hazard so far.
    means: Floats
    #: Gives the mean at each entry alone, if the model still can.
    step_means: Callable[[], Floats] | None

    @classmethod
    def of(cls, training: TrainingSummary) -> HazardError | None:
        """None for a penalised model, or one that was saved without bands."""
        baseline, means = training.baseline, training.hazard_means
        if means is None or baseline.variance is None:
            return None
        return cls(baseline, baseline.variance, means, training.step_means)

    def relative(self, of_rows: RowVariance, entries: Ints, rows: Ints | None = None) -> Floats:
        """The standard error of the logarithm of a cumulative hazard."""
        variance = self.variance[entries] + of_rows.around(self.means, entries, rows)
        return np.sqrt(np.where(entries < 0, 0, variance))

    def between(self, of_rows: RowVariance, first: Ints, last: Ints, predictor: Floats) -> Floats:
        """The standard error of the hazard gained from one entry to another."""
        baseline = self.baseline
        low, high = baseline.cumulative(first, predictor), baseline.cumulative(last, predictor)
        with np.errstate(all="ignore"):
            if (first < 0).all():
                return np.asarray(high * self.relative(of_rows, last))
            before = low / high
            own = self.variance[last] - before**2 * self.variance[first]
            means = (self.means[last] - before[:, None] * self.means[first]) / (1 - before[:, None])
            variance = own + (1 - before) ** 2 * of_rows.around(means, np.arange(len(last)))
            error = np.where(first == last, 0 * predictor, high * np.sqrt(variance))
            is_kept = (own > CANCELLED * self.variance[last]) & np.isfinite(error)
        # Late entrants at far higher risk than those before them.
        lost = np.flatnonzero(~is_kept & (first >= 0) & (first != last) & ~np.isnan(predictor))
        if len(lost):
            error[lost] = self._by_steps(of_rows, lost, (first, last), predictor)
        return error

    def _by_steps(
        self, of_rows: RowVariance, rows: Ints, ends: tuple[Ints, Ints], predictor: Floats
    ) -> Floats:
        baseline = self.baseline
        if self.step_means is None or baseline.step_variance is None:
            warn(
                f"{len(rows):,} rows enter at so high a risk that only the fit itself, and not a "
                "loaded model, can give their standard error. It is NaN.",
                InferenceWarning,
            )
            return np.full(len(rows), np.nan)
        step_means, means, own = self.step_means(), [], []
        for row in rows:
            steps = slice(ends[0][row] + 1, ends[1][row] + 1)
            shares = np.exp(
                baseline.log_step[steps] - np.logaddexp.reduce(baseline.log_step[steps])
            )
            means.append(shares @ step_means[steps])
            own.append(shares**2 @ baseline.step_variance[steps])
        variance = own + of_rows.around(np.array(means), np.arange(len(rows)), rows)
        gained = baseline.between(ends[0][rows], ends[1][rows], predictor[rows])
        return np.asarray(gained * np.sqrt(variance))
