"""Which coefficients are infinite, against a linear programme over all pairs of rows."""

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import null_space
from scipy.optimize import linprog

import riskset as rs
from datasets import load
from helpers import quiet


def infinite_columns(frame, names):
    """Those that have a part in some direction that ranks no event below a row at risk."""
    frame = frame[frame.w > 0]
    start, stop, stratum = (frame[name].to_numpy() for name in ("start", "stop", "stratum"))
    at_risk = (start < stop[:, None]) & (stop >= stop[:, None]) & (stratum == stratum[:, None])
    events, rivals = np.nonzero(at_risk & (frame.event.to_numpy()[:, None] == 1))
    x = frame[names].to_numpy(float)
    gaps = np.unique(x[events] - x[rivals], axis=0)
    n, p = gaps.shape
    # Separate as many pairs as can be: each earns up to 1 for its margin, and none may lose.
    found = linprog(
        np.r_[np.zeros(p), -np.ones(n)],
        A_ub=np.c_[-gaps, np.eye(n)],
        b_ub=np.zeros(n),
        bounds=[(None, None)] * p + [(0, 1)] * n,
    )
    assert found.success
    directions = null_space(np.r_[gaps[found.x[p:] < 0.5], np.zeros((1, p))])
    return [name for name, row in zip(names, directions, strict=True) if np.any(abs(row) > 1e-8)]


def small_frame(seed, rows=(8, 30), columns=(1, 8)):
    """Few rows for their columns, which are a mix of measurements, counts and rare indicators."""
    rng = np.random.default_rng(seed)
    n, p = rng.integers(*rows), rng.integers(*columns)
    kinds = [
        lambda: rng.normal(size=n).round(2),
        lambda: rng.integers(3, size=n),
        lambda: rng.random(n) < 0.15,
    ]
    x = np.column_stack([kinds[kind]() for kind in rng.integers(3, size=p)]).astype(float)
    stop = pd.Series(rng.exponential(np.exp(x @ rng.normal(size=p) * rng.choice([0, 1, 3])))).rank()
    stop = np.ceil(stop / rng.choice([1, 1, 3]))
    if rng.random() < 0.4:
        x = x @ (np.eye(p) + np.triu(rng.integers(-1, 2, size=(p, p)), 1))
    return (
        pd.DataFrame(x)
        .add_prefix("x")
        .assign(
            start=np.floor(stop * rng.random(n)) * (rng.random() < 0.3),
            stop=stop,
            event=((rng.random(n) < rng.uniform(0.2, 0.9)) | (np.arange(n) == 0)).astype(int),
            stratum=rng.integers(rng.choice([1, 1, 2]), size=n),
            w=np.r_[1, rng.choice([0, 0.5, 1, 3], n - 1)] if rng.random() < 0.3 else 1,
        )
    )


def fit(formula, frame, **options):
    with quiet():
        return rs.coxph(formula, frame, **options)


def check(seed, *sizes, **options):
    frame = small_frame(seed, *sizes)
    names = list(frame.filter(regex="^x"))
    formula = f"Surv(start, stop, event) ~ {' + '.join(names)} + strata(stratum)"
    ties = ["efron", "breslow"][seed % 2]
    model = fit(formula, frame, weights="w", robust=False, ties=ties, **options)
    kept = [name for name in names if name not in model.aliased]
    assert model.diverging == (infinite_columns(frame, kept) if kept else []), seed
    return model.diverging, kept


@pytest.mark.parametrize("options", [{}, {"max_iter": 3}, {"tol": 1e-3}])
def test_small_data_against_the_linear_programme(options):
    found = [check(seed, **options) for seed in range(60)]
    # None, some and all of the columns diverge, each several times.
    kinds = pd.Series([bool(flagged) + (flagged == kept) for flagged, kept in found])
    assert (kinds.value_counts().reindex([0, 1, 2]) >= 5).all()


@pytest.mark.parametrize("seed", [746, 2526])
def test_huge_finite_coefficients_and_few_bound_pairs(seed):
    assert check(seed, (25, 60), (5, 20))[0]


def test_complete_separation_flags_every_column():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(40, 16))
    time = np.argsort(np.argsort(-x @ rng.normal(size=16))) + 1
    frame = pd.DataFrame(x).add_prefix("x").assign(time=time, status=rng.random(40) < 0.4)
    assert fit("Surv(time, status) ~ .", frame).diverging == [f"x{j}" for j in range(16)]


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ("trt + x", ["trt"]),
        ("plus + z + x", ["plus", "z"]),
        ("b + c + x", ["b", "c"]),
        ("trt + only_treated + x", ["trt", "only_treated"]),
        ("trt + x + near_x", ["trt"]),
        ("x + near_x", []),
        ("trt + outlier", ["trt"]),
    ],
)
def test_finite_coefficients_beside_infinite_ones(terms, expected):
    frame = load("no_events_in_group")
    z = np.random.default_rng(0).normal(size=len(frame))
    first = frame.time.where(frame.status == 1).idxmin()
    frame = frame.assign(
        z=z,
        plus=frame.trt + z,
        # The other levels of a factor whose reference level has no events.
        b=(1 - frame.trt) * (z > 0),
        c=(1 - frame.trt) * (z <= 0),
        only_treated=frame.trt * z,
        near_x=frame.x + 1e-5 * z,
        outlier=frame.x.mask(frame.index == first, 1e6),
    )
    assert fit(f"Surv(time, status) ~ {terms}", frame).diverging == expected


def test_one_carrier_among_many_rows():
    rng = np.random.default_rng(0)
    n = 100_000
    frame = pd.DataFrame({"time": np.arange(1.0, n + 1), "status": 1, "x": rng.normal(size=n)})
    frame["carrier"] = frame.index == 1
    frame.loc[1, "status"] = 0
    assert fit("Surv(time, status) ~ x + I(1 * carrier)", frame).diverging == ["I(1 * carrier)"]
