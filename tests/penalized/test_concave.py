import numpy as np
import pytest

import riskset as rs
from datasets import load
from helpers import assert_close, quiet
from optimality import kkt_violation, worst_violation
from path_problems import EXPRESSION_SETS, genes, grouped_problem, random_problem, stored_as

FORMULA = "Surv(stop, event) ~ x0 + x1 + x2 + a"
each_penalty = pytest.mark.parametrize("penalty", ["mcp", "scad"])


@each_penalty
@pytest.mark.parametrize("problem", [random_problem, grouped_problem])
@pytest.mark.parametrize("seed", range(40))
def test_every_option_gives_a_stationary_point(seed, problem, penalty):
    x, y, options = problem(seed)
    options |= {"penalty": penalty, "concavity": [None, 2.1, 10][seed % 3]}
    with quiet():
        path = rs.coxnet(stored_as(x, seed), y, n_lambda=12, **options)
        between = path.lambdas.iloc[-1] * 1.37
        model = path.at(between)
    assert not path.stop_reason.startswith("not converged")
    worst = worst_violation(path, x, y, **options)
    assert worst <= 1e-4
    assert_close(path.kkt.max(), worst, 1e-4, floor=1e-8)
    assert kkt_violation(x, y, model.coef, between, **options) <= 1e-4


@each_penalty
@pytest.mark.parametrize(("size", "alpha"), [(None, 1), (None, 0.5), (4, 1)])
@pytest.mark.parametrize("name", EXPRESSION_SETS)
def test_expression_data(name, size, alpha, penalty):
    x, y = genes(name)
    options = {"penalty": penalty, "alpha": alpha, "groups": size and np.arange(x.shape[1]) // size}
    with quiet():
        path = rs.coxnet(x, y, n_lambda=50, **options)
    assert not path.stop_reason.startswith("not converged")
    assert path.kkt.max() <= 1e-4
    assert path.dev_ratio.max() <= 0.99
    for step in (len(path) // 2, len(path) - 1):
        assert kkt_violation(x, y, path.coefs.iloc[:, step], path.lambdas[step], **options) <= 1e-4


@each_penalty
def test_large_effects_are_not_shrunk(penalty):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(600, 20))
    y = rs.Surv(rng.exponential(np.exp(-x[:, :2] @ [1, -1])), rng.uniform(size=600) < 0.7)
    path = rs.coxnet(x, y, penalty=penalty, tol=1e-9)
    assert_close(path.at(0.14).coef, [*rs.coxph(x[:, :2], y).coef, *[0] * 18], 1e-7)
    # The path rests there, and must not take that for its end.
    assert_close(path.coefs.iloc[:, -1], rs.coxph(x, y).coef, 1e-6)


@each_penalty
def test_a_huge_concavity_is_the_lasso(penalty):
    frame, options = load("random/1"), {"lambdas": [0.1, 0.01], "tol": 1e-10}
    found = rs.coxnet(FORMULA, frame, penalty=penalty, concavity=1e12, **options)
    assert_close(found.coefs, rs.coxnet(FORMULA, frame, **options).coefs, 1e-7)


def test_a_coefficient_that_the_penalty_lets_go_to_infinity_is_named():
    with pytest.warns(rs.ConvergenceWarning, match="'trt'"):
        rs.coxnet("Surv(time, status) ~ trt + x", load("no_events_in_group"), penalty="mcp")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"penalty": "MCP"}, "penalty"),
        ({"concavity": 3}, "The lasso has none"),
        ({"penalty": "mcp", "concavity": 1}, "concavity"),
        ({"penalty": "scad", "concavity": 2}, "concavity"),
        ({"penalty": "mcp", "concavity": np.inf}, "concavity"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(rs.DataError, match=message):
        rs.coxnet(FORMULA, load("random/1"), **options)


def test_a_budget_is_refused():
    with pytest.raises(rs.DataError, match="jumps"):
        rs.coxnet(FORMULA, load("random/1"), penalty="mcp").at(budget=0.5)
