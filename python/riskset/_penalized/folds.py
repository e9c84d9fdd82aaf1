"""Which rows are held out together."""

from __future__ import annotations

import numpy as np
import pandas as pd

from .._data.sample import Sample, take
from .._data.surv import row_label
from .._errors import DataError, check_count
from .._formula.values import Value, as_factor
from .._types import Ints


def deal_folds(
    sample: Sample, n_folds: int, rng: np.random.Generator, copies: Ints | None = None
) -> Ints:
    """Deal rows, or whole clusters, like cards: by events, then by stratum, then at random.

    In a bootstrap sample (`copies` of each row), the copies of a row stay together.
    """
    units = sample.cluster_codes()
    copies = np.ones(sample.n, int) if copies is None else copies
    events, sizes = np.bincount(units, sample.y.event * copies), np.bincount(units, copies)
    check_count("n_folds", n_folds, 2, max(len(events), 2))
    strata = np.zeros(len(events), int)
    if sample.strata is not None:
        strata[units] = sample.strata.codes
    shuffled = rng.permutation(np.flatnonzero(sizes))
    order = shuffled[np.lexsort((strata[shuffled], -events[shuffled]))]
    folds = np.zeros(len(events), np.uint32)
    folds[order] = np.arange(len(order)) % n_folds
    return folds[units]


def read_folds(given: Value, sample: Sample) -> tuple[Ints, list[str]]:
    """The caller's folds as codes for the rows used, and their labels."""
    factor = as_factor(given, "folds").compact(sample.rows)
    if (missing := factor.codes < 0).any():
        raise DataError(f"Row {row_label(sample.index, missing)} has no fold.")
    if len(factor.levels) < 2:
        raise DataError("folds must have at least two different labels.")
    if sample.clusters is not None:
        fold_of = np.zeros(sample.n, int)
        fold_of[sample.clusters] = factor.codes
        if (split := fold_of[sample.clusters] != factor.codes).any():
            raise DataError(
                f"The cluster of row {row_label(sample.index, split)} lies in more than one fold. "
                "Keep each cluster in one."
            )
    return factor.codes.astype(np.uint32), list(factor.levels)


def check_training_events(folds: Ints, sample: Sample, labels: list[str] | None = None) -> None:
    events = np.bincount(folds, sample.y.event)
    if np.count_nonzero(events) < 2:
        fold = int(events.argmax())
        raise DataError(
            f"Fold {labels[fold] if labels else fold} holds every event, so its training set has "
            "no event. Spread the events over the folds."
        )


def fold_table(splits: list[Ints], sample: Sample, given: Value | None) -> pd.Series | pd.DataFrame:
    """A label for each row of the data, in a form that `folds=` takes back."""
    if isinstance(given, np.ndarray):
        return pd.Series(given.copy(), sample.labels.view(), name="fold")
    values = np.full((len(sample.labels), len(splits)), -1)
    values[take(np.arange(len(values)), sample.rows)] = np.column_stack(splits)
    table = (
        pd.DataFrame(values, sample.labels.view()).rename_axis(columns="repeat").where(values >= 0)
    )
    if given is not None:
        return table[0].map(dict(enumerate(read_folds(given, sample)[1]))).rename("fold")
    return table[0].rename("fold") if len(splits) == 1 else table
