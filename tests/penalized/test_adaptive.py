import numpy as np
import pytest
from scipy.optimize import minimize

import riskset as rs
from datasets import load
from helpers import assert_close, naive_likelihood, quiet
from optimality import kkt_violation, worst_violation
from path_problems import EXPRESSION_SETS, genes, grouped_problem, random_problem, stored_as


@pytest.mark.parametrize("groups", [np.arange(6), np.array([0, 1, 1, 2, 2, 2])])
def test_the_factors_come_from_a_ridge_fit(groups):
    frame, given = load("random/1"), np.array([0, 1, 1, 2, 2, 2]) * 6 / 8
    x, y = frame.filter(regex="^x").to_numpy(), rs.Surv(frame.stop, frame.event)
    n, covariance = len(x), np.cov(x.T, bias=True) * (groups[:, None] == groups)

    def objective(coef):
        loglik, gradient = naive_likelihood(x @ coef, y)
        ridge = 5 / n * given * (covariance @ coef)
        return -loglik / n + coef @ ridge / 2, -gradient @ x / n + ridge

    coef = minimize(objective, np.zeros(6), jac=True, tol=1e-12).x
    squares = np.bincount(groups, coef * (covariance @ coef)) / np.bincount(groups)
    sizes = np.sqrt(squares)[groups]
    path = rs.coxnet(x, y, adaptive=True, groups=groups, penalty_factor=given)
    assert_close(path.penalty_factor, given * sizes[1:].mean() / sizes, 1e-5)


@pytest.mark.parametrize("problem", [random_problem, grouped_problem])
@pytest.mark.parametrize("seed", range(40))
def test_every_option_meets_the_kkt_conditions(seed, problem):
    x, y, options = problem(seed)
    options["penalty"] = ["lasso", "lasso", "mcp"][seed % 3]
    with quiet():
        path = rs.coxnet(stored_as(x, seed), y, n_lambda=12, adaptive=True, **options)
    assert not path.stop_reason.startswith("not converged")
    factors = path.penalty_factor.to_numpy()
    assert worst_violation(path, x, y, final_factor=factors, **options) <= 1e-4


@pytest.mark.parametrize("name", EXPRESSION_SETS)
def test_expression_data(name):
    x, y = genes(name)
    path = rs.coxnet(x, y, adaptive=True)
    assert not path.stop_reason.startswith("not converged")
    factors = path.penalty_factor.to_numpy()
    for lam in path.lambdas.iloc[::-40] * 1.01:
        assert kkt_violation(x, y, path.at(lam).coef, lam, final_factor=factors) <= 1e-4


def test_cross_validation_finds_nothing_in_noise():
    """Factors from all rows would leak the held-out outcomes, and score far above a half."""
    rng, honest, leaky = np.random.default_rng(0), [], []
    for _ in range(6):
        x, y = rng.normal(size=(120, 1000)), rs.Surv(rng.exponential(size=120), np.ones(120))
        leaked = rs.coxnet(x, y, adaptive=True, n_lambda=1).penalty_factor.to_numpy()
        options = {"measure": "C", "n_lambda": 10, "n_folds": 5}
        with quiet():
            honest.append(rs.cv_coxnet(x, y, adaptive=True, **options).mean.iloc[-1])
            leaky.append(rs.cv_coxnet(x, y, penalty_factor=leaked, **options).mean.iloc[-1])
    assert np.mean(honest) < 0.6 < 0.7 < np.mean(leaky)
