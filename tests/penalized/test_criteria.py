import math

import numpy as np
import pytest

import riskset as rs
from datasets import load
from helpers import assert_close, naive_likelihood, quiet
from path_problems import genes

FORMULA = "Surv(stop, event) ~ x0 + x1 + x2 + x3 + a"


@pytest.mark.parametrize("groups", [None, [0, 1, 1, 2, 2, 3]])
@pytest.mark.parametrize("weighted", [False, True])
def test_criteria_follow_their_definitions(weighted, groups):
    frame = load("random/1")
    x, y = frame.filter(regex="^x").to_numpy(), rs.Surv(frame.stop, frame.event)
    weights = 1000 * frame.share.to_numpy() if weighted else np.ones(len(x))
    path = rs.coxnet(x, y, weights=weights, groups=groups, penalty_factor=[1] * 5 + [0])
    labels, expected = np.array(groups or range(6))[:5], []
    for coef in path.coefs.to_numpy().T:
        fit = -2 * naive_likelihood(x @ coef, y, weights=weights / weights.mean())[0]
        df = np.count_nonzero(coef)
        bic = fit + math.log(y.event.sum()) * df
        subsets = math.comb(len(set(labels)), len(set(labels[coef[:5] != 0])))
        expected.append([fit + 2 * df, bic, bic + 2 * math.log(subsets)])
    assert_close(path.criteria[["aic", "bic", "ebic"]], expected, 1e-10)
    for name, step in zip(["aic", "bic", "ebic"], np.argmin(expected, axis=0), strict=True):
        assert path.at(name).lam == path.lambdas[step] == path.glance()[f"lambda_{name}"][0]


def test_without_a_penalty_they_are_those_of_coxph():
    frame = load("random/1")
    fit, row = rs.coxph(FORMULA, frame), rs.coxnet(FORMULA, frame, lambdas=0).criteria.iloc[0]
    assert_close([row["aic"], row["bic"]], [fit.aic, fit.bic], 1e-10)


@pytest.mark.parametrize("name", ["aic", "bic", "ebic"])
def test_a_resample_repeats_the_choice(name):
    frame, rng = load("random/1"), np.random.default_rng(0)
    copies = rng.multinomial(len(frame), np.full(len(frame), 1 / len(frame))).astype(np.uint32)
    model = rs.coxnet(FORMULA, frame, weights="share", ties="breslow", tol=1e-10).at(name)
    resample = frame.loc[frame.index.repeat(copies)]
    again = rs.coxnet(FORMULA, resample, weights="share", ties="breslow", tol=1e-10).at(name)
    assert_close(model.procedure.repeat(copies, rng).coef, again.coef, 1e-6)
    with quiet():
        assert f"chosen by {name.upper()}" in str(rs.validate(model, n_boot=3))


def test_on_wide_data_aic_runs_to_the_end_and_says_so():
    path = rs.coxnet(*genes("DLBCL"))
    with pytest.warns(rs.InferenceWarning, match="last lambda"):
        path.at("aic")
    assert len(path.at("ebic").selected) < 10


def test_ridge_and_unknown_names_are_refused():
    with pytest.raises(rs.DataError, match="Ridge keeps every coefficient"):
        rs.coxnet(FORMULA, load("random/1"), alpha=0).at("aic")
    with pytest.raises(rs.DataError, match="ebic"):
        rs.coxnet(FORMULA, load("random/1")).at("min")
