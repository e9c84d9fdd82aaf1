"""Which rows are held out together."""

from __future__ import annotations

import numpy as np
import pandas as pd

from .._arguments import check_count
from .._errors import DataError
from .._tables.columns import row_label
from .._tables.values import Value, as_factor, take
from .._types import Ints
from .observations import Observations

#: Copies of a row within a stratum this small would be a large share of its risk sets.
_SMALL_STRATUM = 20


def resampling_units(used: Observations) -> Ints:
    """Codes for the rows that stay together: a cluster, copies of a row, or a small stratum."""
    units = used.cluster_codes()
    if used.clusters is None and used.subset is not None and used.rows is not None:
        units = pd.factorize(used.rows)[0]
    if used.strata is None:
        return units
    # There must be enough of them to resample, and none may grow to dominate the rest.
    codes, largest = used.strata.codes, max(used.n // 10, np.bincount(units).max())
    is_small = np.bincount(codes)[codes] <= min(_SMALL_STRATUM, largest)
    if not is_small.any():
        return units
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links, size = (units[is_small], used.n + codes[is_small]), 2 * used.n
    graph = coo_array((np.ones(len(links[0])), links), (size, size))
    joined = pd.factorize(connected_components(graph, directed=False)[1][units])[0]
    return joined if np.bincount(joined).max() <= largest else units


def check_subjects_are_known(used: Observations) -> None:
    if used.y.start is not None and used.clusters is None:
        raise DataError(
            "Start-stop rows of one subject must be resampled together. Fit the model with "
            "cluster=."
        )


def deal_folds(
    used: Observations, n_folds: int, rng: np.random.Generator, copies: Ints | None = None
) -> Ints:
    """Deal the resampling units like cards: by events, then by stratum, then at random.

    In a bootstrap sample (`copies` of each row), the copies of a row stay together.
    """
    units = resampling_units(used)
    copies = np.ones(used.n, int) if copies is None else copies
    events, sizes = np.bincount(units, used.y.event * copies), np.bincount(units, copies)
    # As many folds as rows leaves out one unit at a time.
    check_count("n_folds", n_folds, 2, max(used.n, 2))
    strata = np.zeros(len(events), int)
    if used.strata is not None:
        strata[units] = used.strata.codes
    shuffled = rng.permutation(np.flatnonzero(sizes))
    order = shuffled[np.lexsort((strata[shuffled], -events[shuffled]))]
    folds = np.zeros(len(events), np.uint32)
    folds[order] = np.arange(len(order)) % n_folds
    return folds[units]


def read_folds(given: Value, used: Observations) -> tuple[Ints, list[str]]:
    """The caller's folds as codes for the rows used, and their labels."""
    factor = as_factor(given, "folds").compact(used.rows)
    if (missing := factor.codes < 0).any():
        raise DataError(f"Row {row_label(used.index, missing)} has no fold.")
    if len(factor.levels) < 2:
        raise DataError("folds must have at least two different labels.")
    if used.clusters is not None:
        fold_of = np.zeros(used.n, int)
        fold_of[used.clusters] = factor.codes
        if (split := fold_of[used.clusters] != factor.codes).any():
            raise DataError(
                f"The cluster of row {row_label(used.index, split)} lies in more than one fold. "
                "Keep each cluster in one."
            )
    return factor.codes.astype(np.uint32), list(factor.levels)


def check_training_events(folds: Ints, used: Observations, labels: list[str] | None = None) -> None:
    events = np.bincount(folds, used.y.event)
    if np.count_nonzero(events) < 2:
        fold = int(events.argmax())
        raise DataError(
            f"Fold {labels[fold] if labels else fold} holds every event, so its training set has "
            "no event. Spread the events over the folds."
        )


def fold_table(
    splits: list[Ints], used: Observations, given: Value | None
) -> pd.Series | pd.DataFrame:
    """A label for each row of the data, in a form that `folds=` takes back."""
    if isinstance(given, np.ndarray):
        return pd.Series(given.copy(), used.labels.view(), name="fold")
    values = np.full((len(used.labels), len(splits)), -1)
    values[take(np.arange(len(values)), used.rows)] = np.column_stack(splits)
    table = (
        pd.DataFrame(values, used.labels.view()).rename_axis(columns="repeat").where(values >= 0)
    )
    if given is not None:
        return table[0].map(dict(enumerate(read_folds(given, used)[1]))).rename("fold")
    return table[0].rename("fold") if len(splits) == 1 else table
