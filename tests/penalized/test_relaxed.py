import numpy as np
import pytest

import riskset as rs
from datasets import load
from helpers import assert_close, naive_likelihood, quiet
from optimality import kkt_violation
from path_problems import EXPRESSION_SETS, genes, grouped_problem, random_problem, stored_as

FORMULA = "Surv(start, stop, event) ~ x0 + x1 + x2 + x3 + strata(g) + offset(off)"


def test_a_blend_lies_between_the_model_and_its_refit():
    path = rs.coxnet(FORMULA, load("random/1"), relax=True, weights="share")
    model, blend = path.at(0.05), path.at(0.05, gamma=0.3)
    assert 0 < len(model.selected) < 4
    refit = model.refit().coef.reindex(model.coef.index, fill_value=0)
    assert_close(blend.coef, 0.3 * model.coef + 0.7 * refit, 1e-7)
    assert model.dev_ratio < blend.dev_ratio < path.at(0.05, gamma=0).dev_ratio
    assert "gamma= 0.3" in str(blend)
    assert not path.at(10, gamma=0).selected


def assert_is_a_refit(x, y, path, lam, options):
    """The score of the selected columns vanishes, as far as their limits allow."""
    selected, refit = path.at(lam).coef.to_numpy() != 0, path.at(lam, gamma=0).coef
    options = {name: value for name, value in options.items() if name != "groups"}
    factors = np.where(selected, 0, np.inf)
    assert kkt_violation(x, y, refit, 1, final_factor=factors, **options) <= 1e-8


@pytest.mark.parametrize("problem", [random_problem, grouped_problem])
@pytest.mark.parametrize("seed", range(30))
def test_every_option_gives_an_unpenalised_fit(seed, problem):
    x, y, options = problem(seed)
    options["alpha"] = max(options["alpha"], 0.5)
    x, options = (
        x[:, :12],
        {
            name: value[:12] if name.endswith(("limits", "factor", "groups")) else value
            for name, value in options.items()
        },
    )
    with quiet():
        path = rs.coxnet(stored_as(x, seed), y, n_lambda=12, relax=True, **options)
        assert_is_a_refit(x, y, path, path.lambdas[1], options)


@pytest.mark.parametrize("name", EXPRESSION_SETS)
def test_expression_data(name):
    x, y = genes(name)
    path = rs.coxnet(x, y, relax=True)
    assert_is_a_refit(x, y, path, path.lambdas[8], {})
    with pytest.raises(rs.DataError, match="no finite coefficients"):
        path.at(path.lambdas.iloc[-1], gamma=0.5)


def test_relaxed_curves_end_where_a_refit_diverges():
    cv = rs.cv_coxnet(*genes("MCLcleaned"), relax=True, early_stop=False, n_folds=4)
    lengths = cv.tidy().groupby("gamma").size()
    assert lengths[1] == len(cv.path) > lengths[0] > 10
    assert np.isfinite(cv.tidy()["estimate"]).all()
    assert (cv.at("min").gamma, cv.at("1se").gamma) == (cv.gamma, cv.gamma_1se)


def test_efron_folds_blend_their_own_fits():
    frame = load("random/3")
    x, y = frame.filter(regex="^x").to_numpy(), rs.Surv(frame.stop, frame.event)
    folds = np.arange(len(x)) % 3
    options = {"lambdas": [0.15, 0.06], "tol": 1e-10, "relax": True, "groups": [0, 1, 1, 2, 2, 3]}

    def deviance(rows, coef):
        saturated = naive_likelihood(-1e3 * y.stop[rows] - 500 * ~y.event[rows], y[rows])[0]
        return 2 * (saturated - naive_likelihood(x[rows] @ coef, y[rows])[0])

    total = np.zeros(2)
    for training in (folds != k for k in range(3)):
        path = rs.coxnet(x[training], y[training], **options)
        coefs = [path.at(lam, gamma=0.25).coef.to_numpy() for lam in options["lambdas"]]
        total += [deviance(slice(None), coef) - deviance(training, coef) for coef in coefs]
    with quiet():
        table = rs.cv_coxnet(x, y, folds=folds, **options).tidy()
    assert_close(table.query("gamma == 0.25")["estimate"], total / len(x), 1e-8)


def test_gamma_is_refused_where_it_has_no_meaning():
    frame = load("random/1")
    plain, relaxed = (rs.coxnet(FORMULA, frame, relax=relax) for relax in (False, True))
    with quiet():
        cv = rs.cv_coxnet(FORMULA, frame, cluster="id", relax=True)
    for call, message in (
        (lambda: plain.at(0.1, gamma=0), "relax=True"),
        (lambda: relaxed.at(0.1, gamma=2), "gamma"),
        (lambda: relaxed.at(budget=1, gamma=0), "budget"),
        (lambda: cv.at("min", gamma=0), "chooses gamma too"),
    ):
        with pytest.raises(rs.DataError, match=message):
            call()
