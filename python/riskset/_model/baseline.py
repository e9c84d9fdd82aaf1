"""Step functions of time, one for each stratum, stored end to end."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .. import _core
from .._types import Bools, Floats, Ints

#: A difference this small beside its terms has lost too many digits.
CANCELLED = 1e-7


def extended(values: Floats, fill: float) -> Floats:
    """With `fill` as the value of entry -1, which stands for none."""
    return np.append(values, fill)


@dataclass(frozen=True)
class Steps:
    ends: Ints
    time: Floats
    #: By stratum: the time at which follow-up ends.
    last_time: Floats

    def span(self, stratum: int) -> slice:
        return slice(int(self.ends[stratum - 1]) if stratum else 0, int(self.ends[stratum]))

    @cached_property
    def sizes(self) -> Ints:
        return np.diff(self.ends, prepend=0)

    def search(self, strata: Ints, values: Floats, sorted_values: Floats | None = None) -> Ints:
        """The last entry of each stratum at or before each value, or -1. The inputs broadcast."""
        table = self.time if sorted_values is None else sorted_values
        if len(self.ends) == 1:
            found = np.searchsorted(table, values, side="right") - 1
            return np.broadcast_to(found, np.broadcast_shapes(strata.shape, values.shape))
        # One bisection for all strata at once.
        first = (self.ends - self.sizes)[strata]
        low = np.broadcast_to(first, np.broadcast_shapes(strata.shape, values.shape))
        high = np.broadcast_to(self.ends[strata], low.shape)
        for _ in range(int(self.sizes.max()).bit_length()):
            middle = (low + high) >> 1
            is_past = (middle < high) & (table.take(middle, mode="clip") <= values)
            low, high = np.where(is_past, middle + 1, low), np.where(is_past, high, middle)
        return np.where(low > first, low - 1, -1)

    def entry_at(self, strata: Ints, times: Floats) -> Ints:
        """Right-continuous, and a time that falls short of a step by rounding alone reaches it."""
        return self.search(strata, times * (1 + np.sign(times) * _core.TIME_ROUNDING))

    def is_past(self, strata: Ints, times: Floats) -> Bools:
        """Whether a time lies beyond its stratum's follow-up, by more than rounding."""
        return times * (1 - np.sign(times) * _core.TIME_ROUNDING) > self.last_time[strata]

    def entries(self, strata: Ints) -> tuple[Ints, Ints]:
        """Every entry of each of `strata`, end to end, and the position in `strata` it is for."""
        sizes = np.where(strata < 0, 0, self.sizes[strata])
        owner = np.arange(len(strata)).repeat(sizes)
        return np.arange(len(owner)) + (self.ends[strata] - sizes.cumsum())[owner], owner


@dataclass(frozen=True)
class Baseline(Steps):
    """The cumulative hazard at each event time."""

    #: For a row whose `x'b` plus offset is `level`.
    log_hazard: Floats
    log_step: Floats
    level: float
    #: The variance of `log_hazard` if the coefficients were known. A rounded baseline has none.
    variance: Floats | None
    #: The same for `log_step`. A loaded model lacks it.
    step_variance: Floats | None = None

    @classmethod
    def of_cumulative(
        cls, ends: Ints, time: Floats, last_time: Floats, log_hazard: Floats, level: float
    ) -> Baseline:
        before = np.append(-np.inf, log_hazard)
        before[ends] = -np.inf
        with np.errstate(all="ignore"):
            log_step = log_hazard + np.log(np.maximum(-np.expm1(before[:-1] - log_hazard), 0))
        return cls(ends, time, last_time, log_hazard, log_step, level, None)

    def cumulative(self, entries: Ints, predictor: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.asarray(
                np.exp(extended(self.log_hazard, -np.inf)[entries] + (predictor - self.level))
            )

    def between(self, first: Ints, last: Ints, predictor: Floats) -> Floats:
        """The hazard gained from one entry to another."""
        logs = extended(self.log_hazard, -np.inf)
        with np.errstate(all="ignore"):
            share = np.where(first == last, 0, -np.expm1(logs[first] - logs[last]))
            gained = logs[last] + np.log(np.maximum(share, 0))
            cancels = (first != last) & (share < CANCELLED) & ~np.isnan(predictor)
            # A late entrant at far higher risk than those before it.
            for row in np.flatnonzero(cancels):
                gained[row] = np.logaddexp.reduce(self.log_step[first[row] + 1 : last[row] + 1])
            return np.asarray(np.exp(gained + (predictor - self.level)))


@dataclass(frozen=True)
class LifeTable(Steps):
    """Weighted counts and the Kaplan-Meier estimate at each time at which a row stops."""

    at_risk: Floats
    events: Floats
    censored: Floats
    survival: Floats
    greenwood: Floats

    @classmethod
    def of(cls, source: _core.Data | _core.FollowUp) -> LifeTable:
        found = source.life_table()
        return cls(last_time=found["time"][found["ends"] - 1], **found)
