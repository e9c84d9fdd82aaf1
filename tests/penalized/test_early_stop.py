import numpy as np
import pytest

import riskset as rs
from helpers import assert_close, quiet
from path_problems import genes


def first_clearly_past(cv):
    """How many lambdas the rule keeps of a whole curve."""
    loss = cv.mean.to_numpy() * (-1 if cv.measure == "C" else 1)
    for step in range(len(loss)):
        best = loss[: step + 1].argmin()
        if step >= best + 10 and loss[step] > loss[best] + 3 * cv.se[best]:
            return step + 1
    return len(loss)


def wide(seed, n=80, p=150):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p))
    return x, rs.Surv(rng.exponential(np.exp(-x[:, :3].sum(axis=1))), rng.uniform(size=n) < 0.8)


@pytest.mark.parametrize(
    "options",
    [{}, {"alpha": 0.3, "repeats": 2}, {"alpha": 0, "lambda_min_ratio": 1e-6}],
    ids=["lasso", "repeats", "ridge"],
)
def test_the_curve_is_the_start_of_the_whole_one(options):
    x, y = wide(0)
    early, whole = (rs.cv_coxnet(x, y, early_stop=flag, **options) for flag in (True, False))
    kept = first_clearly_past(whole)
    assert len(early.path) == kept < len(whole.path)
    assert early.path.stop_reason.startswith("early stop")
    assert early.mean.equals(whole.mean[:kept])
    assert early.se.equals(whole.se[:kept])
    assert early.path.coefs.equals(whole.path.coefs.iloc[:, :kept])
    assert (early.lambda_min, early.lambda_1se) == (whole.lambda_min, whole.lambda_1se)
    beyond = whole.lambdas.iloc[kept + 2]
    assert_close(early.at(beyond).coef, whole.at(beyond).coef, 1e-2, floor=1e-3)


def test_a_concordance_is_past_its_best_when_it_falls():
    x, y = wide(0, 300, 400)
    early, whole = (rs.cv_coxnet(x, y, measure="C", early_stop=flag) for flag in (True, False))
    assert len(early.mean) == first_clearly_past(whole) < len(whole.mean)


def test_the_stop_does_not_depend_on_the_threads():
    x, y = genes("DLBCL")
    one, two = (rs.cv_coxnet(x, y, alpha=[0.5, 1], n_jobs=n_jobs) for n_jobs in (1, 2))
    assert one.tidy().equals(two.tidy())
    assert len(one.path) < 50


def test_given_lambdas_are_all_scored():
    x, y = wide(0)
    lambdas = rs.coxnet(x, y).lambdas
    assert len(rs.cv_coxnet(x, y, lambdas=lambdas).mean) == len(lambdas)


@pytest.mark.parametrize("options", [{}, {"max_nonzero": 2}])
def test_a_path_that_ends_by_itself_is_left_whole(options):
    x, y = wide(2, 200, 4)
    with quiet():
        early, whole = (rs.cv_coxnet(x, y, early_stop=flag, **options) for flag in (True, False))
    assert early.path.stop_reason == whole.path.stop_reason
    assert early.tidy().equals(whole.tidy())
