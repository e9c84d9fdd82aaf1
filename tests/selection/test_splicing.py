"""`best_subset` by splicing, and with a largest size."""

import pickle

import numpy as np
import pandas as pd
import pytest

import riskset as rs
from datasets import random_frame
from helpers import assert_close, quiet


def correlated(seed, n, p, effects, rho=0.5):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p))
    for j in range(1, p):
        x[:, j] = rho * x[:, j - 1] + np.sqrt(1 - rho**2) * x[:, j]
    risk = x[:, list(effects)] @ list(effects.values())
    failure, end = rng.exponential(np.exp(-risk)), rng.exponential(3, n)
    frame = pd.DataFrame(x).add_prefix("x")
    return frame.assign(time=np.minimum(failure, end), event=failure < end)


def test_it_nearly_always_finds_what_the_exact_search_proves():
    same = []
    for seed in range(20):
        frame = correlated(seed, 200, 18, {0: 0.7, 1: -0.7, 9: 0.4}, 0.8)
        fit = rs.coxph("Surv(time, event) ~ .", frame)
        exact, found = (rs.best_subset(fit, method=m, n_best=1) for m in ("exact", "splicing"))
        assert found.best.aic > exact.best.aic - 1e-6
        assert_close(found.table["aic"][0], found.best.aic, 1e-9)
        same.append(found.best.terms == exact.best.terms)
    assert sum(same) >= 17


def test_a_few_effects_among_thousands():
    frame = correlated(0, 400, 2000, {5: 0.8, 6: -0.8, 700: 0.6, 1999: -0.6})
    start = rs.coxph("Surv(time, event) ~ 1", frame)
    found = rs.best_subset(start, list(frame.columns[:-2]), method="splicing", max_terms=8)
    assert found.best.terms == ["x5", "x6", "x700", "x1999"]
    assert sorted(set(found.table["size"])) == list(range(9))
    assert "no proof" in str(found)
    with pytest.raises(rs.DataError, match="splicing"):
        rs.best_subset(start, list(frame.columns[:40]))


@pytest.mark.parametrize("options", [{}, {"cluster": "id", "weights": "share"}])
@pytest.mark.parametrize("method", ["exact", "splicing"])
def test_margins_the_lower_scope_and_the_largest_size(method, options):
    formula = "Surv(stop, event) ~ x0 * a + x1 + x2 + x3 + strata(g)"
    fit = rs.coxph(formula, random_frame(1, 300), **options)
    everything = rs.best_subset(fit, {"lower": "~ x3"}, n_best=100).table.query("size <= 4")
    found = rs.best_subset(fit, {"lower": "~ x3"}, method=method, max_terms=4)
    assert set(found.table["terms"]) <= set(everything["terms"])
    assert " + ".join(found.best.terms) == everything["terms"].iloc[0]
    with quiet():
        repeated = rs.validate(pickle.loads(pickle.dumps(found.best)), n_boot=10)
    assert repeated.inclusion["x3"] == repeated.inclusion["x0"] == 1
    assert repeated.inclusion.sum() <= 4


def test_a_large_scope_builds_its_products_as_it_tries_them(monkeypatch):
    fit = rs.coxph("Surv(stop, event) ~ x0", random_frame(1, 400))
    scope = "~ (x0 + x1 + x2 + a + g)^2 + x3:x4"
    expected = rs.step(fit, scope, k=0.5)
    monkeypatch.setattr("riskset._selection.candidates._MOST_KEPT", 500)
    monkeypatch.setattr("riskset._selection.candidates._BATCH", 3)
    found = rs.step(fit, scope, k=0.5)
    assert found.terms == expected.terms
    assert sum(":" in term for term in found.terms) >= 2
    assert_close(found.history["aic"], expected.history["aic"], 1e-9)
    assert_close(found.coef, expected.coef)
    with quiet():
        assert rs.validate(found, n_boot=8).n_failed == 0


def test_a_scope_with_nothing_to_choose():
    fit = rs.coxph("Surv(stop, event) ~ 1", random_frame(1))
    assert rs.best_subset(fit, method="splicing").best.terms == []
