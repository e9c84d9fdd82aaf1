"""`screen`: one adjusted Cox model for each feature."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .. import _core
from .._arguments import check_flag
from .._cox.estimation import check_width
from .._display.metric_plots import plot_effects
from .._distributions import two_sided_p
from .._errors import DataError, listing
from .._executors import CHUNKS, map_chunks, split
from .._frame.call import ModelCall
from .._frame.model_data import ModelData, build_engine
from .._frame.model_frame import ModelFrame
from .._frame.observations import Observations
from .._frame.response import check_time_is_no_predictor
from .._running import ProgressBar, running
from .._tables.columns import engine_array
from .._tables.matrices import MatrixTable, densified, matrix_table
from .._tables.table import Table
from .._tables.values import Factor, as_number, take
from .._types import Array, Bools, Floats, PerRow, Tabular

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: Features are read, converted and sent in chunks of at most this many values.
_CHUNK_VALUES = 1 << 22


@dataclass(frozen=True)
class _Covariates:
    """All that a worker needs beside its features, without the rest of the caller's frame."""

    used: Observations
    ties: str
    x: Floats
    robust: bool


def _screen_chunk(chunk: tuple[_Covariates, list[Any]]) -> dict[str, Array]:
    covariates, blocks = chunk
    used, n_rows = covariates.used, len(covariates.used.labels)
    engine = build_engine(used, covariates.ties, [covariates.x], used.n, None)
    blocks = [engine_array(densified(block)) for block in blocks]
    rows = take(np.arange(n_rows, dtype=np.uint32), used.rows)
    engine = engine.clustered(used.cluster_codes()) if covariates.robust else engine
    return engine.screen(blocks, n_rows, rows)


def screen(
    formula: str,
    data: Tabular,
    features: Any,
    *,
    ties: str = "efron",
    weights: PerRow = None,
    strata: PerRow = None,
    offset: PerRow = None,
    cluster: PerRow = None,
    subset: PerRow = None,
    robust: bool | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    executor: Executor | None = None,
) -> pd.DataFrame:
    """Fit one Cox model for each feature, adjusted for the formula's terms.

    Parameters
    ----------
    formula, data, ties, weights, strata, offset, cluster, subset, robust
        As for `coxph`. ``~ 1`` adjusts for nothing.
    features : list of str, matrix or frame
        Numeric columns of `data`, or a row for each row of it. A matrix may be memory-mapped or
        sparse. A missing value leaves the row out for that feature only.
    n_jobs, progress, executor
        As for `validate`.

    Returns
    -------
    DataFrame
        By feature: ``coef``, ``se``, ``p``, the Wald ``p_wald``, the likelihood-ratio ``p_lr``, the
        Benjamini-Hochberg ``q`` of ``p``, ``n`` and ``status``. That is "ok", "constant",
        "aliased", "diverging", "not converged", "no events" or "not finite". Only ``p`` holds its
        level for a rare feature.

    Examples
    --------
    >>> df = rs.datasets.pharmaco_smoking()
    >>> rs.screen("Surv(ttr, relapse) ~ grp", df, ["age", "yearsSmoking"])["p"].round(3).tolist()
    [0.016, 0.111]
    """
    check_flag("robust", robust, optional=True)
    features = [features] if isinstance(features, str) else features
    is_names = isinstance(features, Sequence | pd.Index | np.ndarray) and all(
        isinstance(name, str) for name in features
    )
    names: Sequence[str] = [str(name) for name in features] if is_names else []
    per_row = {"weights": weights, "strata": strata, "offset": offset, "cluster": cluster}
    call = ModelCall.read(formula, data, ties, names, subset=subset, **per_row)
    table = call.table if is_names else _feature_table(features, call.table)
    names = names if is_names else table.names
    if not names:
        raise DataError("There are no features to screen.")
    if is_names and (table.repeated or not all(map(table.positions.__contains__, names))):
        for name in names:
            table.position(name)
    with running(n_jobs):
        loaded = ModelData.load(frame := ModelFrame(call), check=check_width, is_kept=False)
        if is_names and (response := call.formula.response):
            check_time_is_no_predictor(frame.evaluator, response, loaded.observations.y, names)
        used = replace(loaded.observations, labels=pd.RangeIndex(table.n_rows))
        covariates = _Covariates(used, ties, loaded.values(), used.is_robust(robust))
    count = -(-len(names) * table.n_rows // _CHUNK_VALUES)
    parts = split(
        len(names), max(count, CHUNKS) if executor is not None else min(count, -(-len(names) // 16))
    )
    chunks = ((covariates, blocks) for blocks in _read_features(table, names, parts))
    bar = ProgressBar("screen", progress)
    results = map_chunks(_screen_chunk, chunks, len(parts), executor, n_jobs, bar, in_threads=False)
    coef, se, ratio, wald, n, status = (
        np.concatenate([part[key] for part in results])
        for key in ("coef", "se", "ratio", "wald", "n", "status")
    )
    is_ok, diverges = (status == _core.SCREEN_STATUSES.index(text) for text in ("ok", "diverging"))
    with np.errstate(all="ignore"):
        p_wald = np.where(is_ok, two_sided_p(coef / se), np.nan)
        p_lr = np.where(is_ok | diverges, two_sided_p(np.sqrt(ratio)), np.nan)
        p = np.where(is_ok | diverges, _rare_safe_p(ratio, wald, diverges), np.nan)
    columns = {"coef": coef, "se": se, "p": p, "p_wald": p_wald, "p_lr": p_lr}
    columns |= {"q": _false_discovery_rates(p), "n": n}
    statuses = pd.Index(_core.SCREEN_STATUSES).take(status).array
    return pd.DataFrame({**columns, "status": statuses}, pd.Index(names, name="feature"))


def _feature_table(features: Any, data: Table) -> Table:
    # A numeric array is left as it is, since it may be larger than memory.
    is_array = (
        isinstance(features, np.ndarray)
        and not np.ma.isMaskedArray(features)
        and features.ndim == 2
        and features.dtype.kind in "fiub"
    )
    table = MatrixTable(features) if is_array else matrix_table(features)
    if table.n_rows != data.n_rows:
        raise DataError(
            f"features has {table.n_rows:,} rows, but the data has {data.n_rows:,}. Each feature "
            "is a column."
        )
    data.check_order(features, "features")
    return table


def _read_features(table: Table, names: Sequence[str], parts: list[range]) -> Iterator[list[Any]]:
    are_plain = len(table.plain_names(names)) == len(set(names))
    for part in parts:
        own = names[part.start : part.stop]
        if are_plain:
            yield [
                np.asarray(block) if isinstance(block, np.memmap) else block
                for block in table.blocks(own)
            ]
        else:
            yield [_feature(table, name)[:, None] for name in own]


def _feature(table: Table, name: str) -> Floats:
    value, label = table.column(name), f"The feature {listing([name])}"
    if isinstance(value, Factor):
        raise DataError(f"{label} is a factor, or text. Convert it to numbers, or use coxph_many.")
    return as_number(value, label)


def _rare_safe_p(ratio: Floats, wald: Floats, diverges: Bools) -> Floats:
    """The larger of the likelihood-ratio p-value and its saddlepoint correction: equation (22)."""
    root = np.sqrt(ratio)
    corrected = np.where(root > 0, root + np.log(np.sqrt(wald) / root) / root, 0)
    # No outcome is more extreme than an infinite estimate, so its own chance is the whole tail.
    at_the_edge = np.minimum(2 * np.exp(-ratio / 2), 1)
    return np.where(diverges, at_the_edge, two_sided_p(corrected.clip(0, root)))


def _false_discovery_rates(p: Floats) -> Floats:
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))][::-1]
    q = np.full(len(p), np.nan)
    q[order] = np.minimum.accumulate(p[order] * len(order) / np.arange(len(order), 0, -1))
    return q


def plot_volcano(
    table: pd.DataFrame, ax: Axes | None = None, *, fdr: float = 0.05, label: int = 8
) -> Axes:
    """Draw a result of `screen`, colouring those with ``q <= fdr`` and naming the top `label`."""
    if not isinstance(table, pd.DataFrame) or not {"coef", "p", "q", "status"} <= set(
        table.columns
    ):
        raise DataError("plot_volcano needs a result of screen.")
    return plot_effects(ax, table, fdr, label)
