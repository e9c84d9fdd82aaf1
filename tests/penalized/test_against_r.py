import numpy as np
import pytest

import riskset as rs
from datasets import load
from helpers import assert_close, quiet
from reference import stored


def arguments(case):
    options = {
        key: value for key, value in case.items() if key not in ("data", "formula", "n_folds")
    }
    if "penalty_factor" in options:
        options["penalty_factor"] = np.array(options["penalty_factor"], float)
    return options


@pytest.mark.parametrize(("case", "answer"), stored("path"))
def test_default_path_is_glmnets(case, answer):
    path = rs.coxnet(case["formula"], load(case["data"]), **arguments(case))
    steps = answer["steps"]
    assert len(path.lambdas) == answer["n_lambda"]
    assert_close(path.lambdas[[0, *steps]], [answer["first"], *answer["lambdas"]])
    # A solver's error does not shrink with a coefficient, or with the deviance explained.
    assert_close(path.coefs.iloc[:, steps], answer["coefs"], 1e-3, floor=1e-4)
    assert_close(path.dev_ratio[steps], answer["dev_ratio"], 1e-4, floor=1e-5)
    tight = rs.coxnet(case["formula"], load(case["data"]), **arguments(case), tol=1e-9)
    assert_close(tight.coefs.iloc[:, steps], answer["coefs"], 1e-5, floor=1e-5)


@pytest.mark.parametrize(("case", "answer"), stored("cv"))
def test_cross_validation_is_glmnets(case, answer):
    frame = load(case["data"])
    with quiet():
        cv = rs.cv_coxnet(
            case["formula"], frame, folds=np.arange(len(frame)) % case["n_folds"], **arguments(case)
        )
    assert_close(cv.mean, answer["mean"], 1e-4)
    assert_close(cv.se, answer["se"], 1e-4)
    assert_close([cv.lambda_min, cv.lambda_1se], [answer["lambda_min"], answer["lambda_1se"]], 1e-9)
    coef = cv.at("min").coef.to_numpy()
    assert np.flatnonzero(coef).tolist() == answer["selected"]
    assert_close(coef[coef != 0], answer["coef"], 1e-3)


@pytest.mark.parametrize(("case", "answer"), stored("group"))
def test_group_lasso_is_grpregs(case, answer):
    frame, grid = load(case["data"]), {"n_lambda": 12, "lambda_min_ratio": 0.02}
    path = rs.coxnet(case["formula"], frame, groups="terms", lambdas=answer["lambdas"], tol=1e-10)
    assert_close(path.coefs, answer["coefs"], 1e-7, floor=1e-8)
    own = rs.coxnet(case["formula"], frame, groups="terms", **grid).lambdas
    assert_close(own, answer["lambdas"][: len(own)], 1e-8)


@pytest.mark.parametrize(("case", "answer"), stored("relaxed"))
def test_the_relaxed_fit_is_glmnets(case, answer):
    frame, options = load(case["data"]), {"relax": True, "tol": 1e-9, **arguments(case)}
    with quiet():
        cv = rs.cv_coxnet(
            case["formula"], frame, folds=np.arange(len(frame)) % case["n_folds"], **options
        )
    for gamma, expected in zip((0, 0.4), answer["coefs"], strict=True):
        coefs = [cv.at(lam, gamma=gamma).coef for lam in case["lambdas"]]
        assert_close(np.transpose(coefs), expected, 1e-5, floor=1e-6)
    refits = [cv.path.at(lam, gamma=0) for lam in case["lambdas"]]
    assert_close([refit.dev_ratio for refit in refits], answer["dev_ratio"], 1e-6, floor=1e-10)
    curves = cv.tidy().groupby("gamma")
    for gamma, mean, se in zip(answer["gammas"], answer["mean"], answer["se"], strict=True):
        assert_close(curves.get_group(gamma)["estimate"], mean, 1e-6)
        assert_close(curves.get_group(gamma)["std_error"], se, 1e-5)
    assert_close([cv.lambda_min, cv.gamma, cv.lambda_1se, cv.gamma_1se], answer["chosen"], 1e-9)
