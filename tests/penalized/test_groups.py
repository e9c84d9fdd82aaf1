import numpy as np
import pandas as pd
import pytest

import riskset as rs
from datasets import load
from helpers import assert_close, quiet
from optimality import kkt_violation, worst_violation
from path_problems import EXPRESSION_SETS, genes, grouped_problem, stored_as

FORMULA = "Surv(stop, event) ~ a + x0 + ns(x1, 3) + x2"


@pytest.mark.parametrize("seed", range(80))
def test_every_option_meets_the_kkt_conditions(seed):
    x, y, options = grouped_problem(seed)
    path = rs.coxnet(stored_as(x, seed), y, n_lambda=12, **options)
    assert not path.stop_reason.startswith("not converged")
    worst = worst_violation(path, x, y, **options)
    assert worst <= 1e-4
    assert_close(path.kkt.max(), worst, 1e-4, floor=1e-8)
    between = path.lambdas.iloc[-1] * 1.37
    assert kkt_violation(x, y, path.at(between).coef, between, **options) <= 1e-4


@pytest.mark.parametrize(("size", "alpha"), [(5, 1), (40, 0.5)])
@pytest.mark.parametrize("name", EXPRESSION_SETS)
def test_expression_data(name, size, alpha):
    x, y = genes(name)
    options = {"groups": np.arange(x.shape[1]) // size, "alpha": alpha}
    path = rs.coxnet(x, y, n_lambda=20, **options)
    assert not path.stop_reason.startswith("not converged")
    assert path.kkt.max() <= 1e-4
    for step in (len(path) // 3, len(path) - 1):
        assert kkt_violation(x, y, path.coefs.iloc[:, step], path.lambdas[step], **options) <= 1e-4


def test_strata_that_lie_far_apart():
    frame = load("random/1")
    x = frame.filter(regex="^x").to_numpy() + 1e4 * (frame.g == "u").to_numpy()[:, None] * (
        np.arange(6) % 3 == 0
    )
    y = rs.Surv(frame.stop, frame.event)
    options = {"groups": np.arange(6) // 3, "strata": frame.g.to_numpy()}
    assert worst_violation(rs.coxnet(x, y, n_lambda=12, **options), x, y, **options) <= 1e-4


@pytest.mark.parametrize("alpha", [0, 0.5, 1])
def test_predictions_depend_on_neither_reference_level_nor_basis(alpha):
    frame = load("random/1")
    other = frame.assign(a=pd.Categorical(frame.a, ["r", "q", "p"]))
    options = {"groups": "terms", "alpha": alpha, "weights": "share", "tol": 1e-10}
    one = rs.coxnet("Surv(stop, event) ~ a + x0 + poly(x1, 3)", frame, **options)
    two = rs.coxnet("Surv(stop, event) ~ a + x0 + bs(x1, 3)", other, **options)
    assert "ar" in one.coefs.index
    assert "ar" not in two.coefs.index
    assert_close(one.lambdas, two.lambdas, 1e-9)
    for lam in (0.1, 0.03, 0.003):
        first, second = one.at(lam).predict(), two.at(lam).predict()
        assert_close(first - first.mean(), second - second.mean(), 1e-7, floor=1e-8)
    assert "aq" in one.at(0.003).selected


def test_terms_enter_whole_and_labels_can_be_given_in_each_form():
    frame = load("random/1")
    path = rs.coxnet(FORMULA, frame, groups="terms")
    counts = (path.coefs != 0).groupby(np.array([0, 0, 1, 2, 2, 2, 3])).sum()
    assert [set(row) for row in counts.to_numpy()] == [{0, 2}, {0, 1}, {0, 3}, {0, 1}]
    for groups in ([0, 0, 1, 2, 2, 2, 3], list("aabcccd"), {"a": "level", "ns(x1, 3)": 1}):
        assert_close(rs.coxnet(FORMULA, frame, groups=groups).coefs, path.coefs, 1e-9)
    assert rs.coxnet(FORMULA, frame, groups=range(7)).coefs.equals(rs.coxnet(FORMULA, frame).coefs)


def test_an_unpenalised_group_is_fitted_from_the_start():
    frame = load("random/1")
    path = rs.coxnet(FORMULA, frame, groups="terms", penalty_factor={"a": 0})
    assert_close(path.coefs.iloc[:2, 0], rs.coxph("Surv(stop, event) ~ a", frame).coef)


def test_a_fold_may_lack_a_level():
    frame = load("random/1").assign(a=lambda frame: frame.a.where(frame.index > 0, "only"))
    with quiet():
        assert np.isfinite(rs.cv_coxnet(FORMULA, frame, groups="terms").mean).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": "terms", "upper_limits": {"aq": 1}}, "'aq' has a limit and is in a group"),
        ({"groups": "terms", "penalty_factor": {"ar": 2}}, "'aq' and 'ar' are in one group"),
        ({"groups": "term"}, 'must be "terms"'),
        ({"groups": [1, 2]}, "2 values for the 7 coefficients"),
        ({"groups": [1, 1, 2, 2, None, 3, 3]}, "none missing"),
        ({"groups": {"X0": 1}}, "Did you mean 'x0'"),
    ],
)
def test_bad_groups_are_refused(options, message):
    with pytest.raises(rs.DataError, match=message):
        rs.coxnet(FORMULA, load("random/1"), **options)


def test_a_huge_group_is_refused():
    with pytest.raises(rs.DataError, match="at most 2000 columns"):
        rs.coxnet(*genes("DLBCL"), groups=np.zeros(7399))
