"""`stability_selection`."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import sparse

import riskset as rs
from datasets import load, random_frame
from helpers import assert_close


def planted(seed, n=200, p=300, effects=(1.0, -1.0, 0.8)):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p))
    failure, end = rng.exponential(np.exp(-x[:, : len(effects)] @ effects)), rng.exponential(3, n)
    return x, rs.Surv(np.minimum(failure, end), failure < end)


@pytest.mark.parametrize("options", [{}, {"penalty": "mcp"}, {"alpha": 0.5}, {"adaptive": True}])
def test_it_finds_the_truth_and_keeps_its_bound(options):
    found = [rs.stability_selection(*planted(s), n_subsamples=20, **options) for s in range(8)]
    assert all({"x0", "x1", "x2"} <= set(result.selected) for result in found)
    assert np.mean([len(result.selected) - 3 for result in found]) <= found[0].bound <= 1


def test_each_half_keeps_the_first_to_enter_its_own_path():
    x, y = planted(0, 60, 40)
    found = rs.stability_selection(x, y, n_subsamples=2, seed=3)
    assert found.n_kept == 4
    # The same deal: at random, and then by events.
    order = np.random.default_rng([3, 0]).permutation(60)
    order = order[np.argsort(~y.event[order], kind="stable")]
    first = [
        rs.coxnet(x[rows], y[rows]).entry_order()["term"][:4] for rows in (order[::2], order[1::2])
    ]
    expected = np.mean([found.probabilities.index.isin(terms) for terms in first], axis=0)
    assert_close(found.probabilities, expected, 1e-12)


def test_groups_enter_whole_and_unpenalised_terms_stay():
    formula = "Surv(stop, event) ~ a + ns(x0, 3) + x1 + x2 + x3 + x4 + strata(g)"
    options = {"groups": "terms", "penalty_factor": {"x4": 0}, "expected_false": 2}
    found = rs.stability_selection(formula, random_frame(1, 500), **options)
    assert (found.n_candidates, found.n_kept) == (5, 2)
    assert found.probabilities.filter(like="ns(").nunique() == 1
    assert found.refit().terms == ["ns(x0, 3)", "x1", "x4"]
    assert found.refit().tidy()["note"].notna().all()


def test_threads_executors_and_sparse_input_agree():
    x, y = planted(0)
    expected = rs.stability_selection(x, y, n_subsamples=10, n_jobs=1).probabilities
    with ThreadPoolExecutor(2) as executor:
        found = rs.stability_selection(sparse.csc_array(x), y, n_subsamples=10, executor=executor)
    assert pickle.loads(pickle.dumps(found)).probabilities.equals(expected)
    assert found.tidy().query("selected")["term"].sort_values().tolist() == found.selected
    assert "expected_false" in str(found)
    assert len(found.plot().patches) > 3
    plt.close("all")


def test_validate_repeats_it():
    fit = rs.stability_selection(*planted(0, p=50), n_subsamples=10).refit()
    found = rs.validate(fit, n_boot=10)
    assert (found.method, found.procedure) == ("cv", "stability selection, then a refit")
    assert found.inclusion[:3].min() == 1 > 0.5 > found.inclusion[3:].mean()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"n_subsamples": 5}, "even"),
        ({"threshold": 0.5}, "over 0.5"),
        ({"expected_false": 0.01}, "Raise expected_false"),
        ({"alpha": 0}, "Ridge"),
        ({"relax": True}, "relax"),
        ({}, "cluster="),
    ],
)
def test_refusals(options, cause):
    formula = f"Surv({'' if options else 'start, '}stop, event) ~ x0 + x1 + x2"
    with pytest.raises(rs.DataError, match=cause):
        rs.stability_selection(formula, load("random/1"), **options)
