"""What the metrics at given times share: censoring weights, and the times that have no answer."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from .. import _core
from .._errors import DataError, listing
from .._frame.observations import Observations
from .._tables.values import Factor
from .._types import Bools, Floats
from .scores import Scores

#: The smallest stratum with its own estimate of censoring. Smaller ones run out of rows too early.
_OWN_CENSORING = 50


def _censoring_groups(used: Observations) -> Factor:
    """Each large stratum, and the small ones together, or with the largest if they are too few."""
    if used.strata is None or (sizes := np.bincount(used.strata.codes)).max() < _OWN_CENSORING:
        return Factor(np.zeros(used.n, np.intp), ["the data"])
    names = np.array([f"the stratum {listing([level])}" for level in used.strata.levels], object)
    is_small = sizes < _OWN_CENSORING
    is_enough = sizes[is_small].sum() >= _OWN_CENSORING
    names[is_small] = "the smaller strata" if is_enough else names[sizes.argmax()]
    return Factor.of_labels(used.strata.codes, names.tolist())


def pooled_follow_up(scores: Scores, function: str) -> _core.FollowUp:
    """All strata together, but with their own censoring weights."""
    used = scores.observations
    if used.y.start is not None:
        raise DataError(
            f"{function} needs one right-censored row for each subject, not start-stop rows."
        )
    groups = _censoring_groups(used)
    codes = groups.codes.astype(np.uint32) if len(groups.levels) > 1 else None
    return _core.FollowUp(replace(used, strata=None).outcome(), codes)


def past_the_model(scores: Scores, times: Floats) -> Bools:
    """Whether rows are still followed at a time when the model's own rows no longer were."""
    if scores.training is None or times.max() <= scores.baseline.last_time.min():
        return np.zeros(len(times), bool)
    used, strata = scores.observations, 0 if scores.model_strata is None else scores.model_strata
    ends = {"model": scores.baseline.last_time[strata], "rows": used.y.stop}
    of_model, of_rows = pd.DataFrame(ends).groupby(_censoring_groups(used).codes).max().T.to_numpy()
    return np.asarray(((of_model < times[:, None]) & (times[:, None] <= of_rows)).any(axis=1))


def why_undefined(scores: Scores, times: Floats, values: Floats, by_baseline: bool) -> list[str]:
    """By time: the reason that a metric is NaN, or nothing."""
    if not np.isnan(values).any():
        return [""] * len(times)
    y, groups = scores.observations.y, _censoring_groups(scores.observations)
    ends = pd.Series(y.stop).groupby(groups.codes).max().to_numpy()
    # A group in which everyone has had the event is known for all time.
    censored = groups.codes[(y.stop == ends[groups.codes]) & ~y.event]
    first = censored[ends[censored].argmin()] if len(censored) else ends.argmax()
    causes = {
        "the model's own follow-up has ended": past_the_model(scores, times) & by_baseline,
        f"the follow-up of {groups.levels[int(first)]} ends at {ends[first]:g}": times
        >= ends[first],
    }
    reasons = np.select(list(causes.values()), list(causes), "there is no event before then")
    return list(map(str, np.where(np.isnan(values), reasons, "")))


def with_reasons(table: pd.DataFrame, reasons: list[str]) -> pd.DataFrame:
    return table.assign(reason=reasons) if any(reasons) else table


def reason_lines(times: Floats, reasons: list[str]) -> list[str]:
    """For a printout: one block, or none."""
    spans = pd.Series(times).groupby(np.array(reasons), sort=False).agg(["min", "max"])
    lines = [
        f"NA at {first:g}{f' to {last:g}' * (last > first)}: {reason}."
        for reason, first, last in spans.itertuples()
        if reason
    ]
    return ["\n".join(lines)] if lines else []
