"""Each kind of penalty works with the calls that take a penalised model."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone

import riskset as rs
from datasets import load
from helpers import assert_close, naive_likelihood, quiet
from riskset.sklearn import CoxNet, CoxNetCV

FORMULA = "Surv(stop, event) ~ a + x0 + ns(x1, 3) + x2"
GROUPS = np.array([0, 1, 1, 2, 2, 2])
#: The options, and what the printout calls them.
KINDS = [
    ({"groups": GROUPS}, "group lasso"),
    ({"penalty": "mcp"}, "MCP, concavity= 3"),
    ({"penalty": "scad", "concavity": 5, "groups": GROUPS}, "group SCAD, concavity= 5"),
    ({"adaptive": True}, "adaptive lasso"),
    ({"adaptive": True, "groups": GROUPS, "alpha": 0.5}, "adaptive group lasso"),
]
RELAXED = [({"relax": True}, "relaxed lasso"), ({"relax": True, "groups": GROUPS}, "relaxed group")]


def each(kinds):
    return pytest.mark.parametrize(("options", "title"), kinds, ids=[title for _, title in kinds])


def arrays():
    frame = load("random/1")
    return frame.filter(regex="^x").to_numpy(), rs.Surv(frame.stop, frame.event)


@each(KINDS + RELAXED)
def test_it_predicts_prints_saves_and_validates(options, title, tmp_path):
    frame = load("random/1")
    options = options | ({"groups": "terms"} if "groups" in options else {})
    with quiet():
        cv = pickle.loads(pickle.dumps(rs.cv_coxnet(FORMULA, frame, n_folds=4, **options)))
        model = cv.at("min")
        for chosen in (model, cv.path.at(cv.lambda_min)):
            assert np.isfinite(rs.validate(chosen, n_boot=4).table.iloc[0]).all()
    assert all(title in str(result) for result in (cv, cv.path, model))
    assert "x0" in model.selected
    model.save(tmp_path / "model.json")
    assert_close(rs.load(tmp_path / "model.json").predict(frame), model.predict(), 1e-12)
    assert model.survfit(frame.head(3)).at([1]).shape == (3, 1)


@each(KINDS)
def test_folds_are_separate_fits_to_their_own_rows(options, title):
    x, y = arrays()
    folds, tight = np.arange(len(x)) % 3, {"lambdas": [0.2, 0.1, 0.05], "tol": 1e-10, **options}

    def deviance(rows, coef):
        saturated = naive_likelihood(-1e3 * y.stop[rows] - 100 * ~y.event[rows], y[rows])[0]
        return 2 * (saturated - naive_likelihood(x[rows] @ coef, y[rows])[0])

    total = np.zeros(3)
    for training in (folds != k for k in range(3)):
        coefs = rs.coxnet(x[training], y[training], **tight).coefs.to_numpy()
        total += [deviance(slice(None), coef) - deviance(training, coef) for coef in coefs.T]
    with quiet():
        assert_close(rs.cv_coxnet(x, y, folds=folds, **tight).mean, total / len(x), 1e-7)


@each(KINDS + RELAXED)
def test_a_resample_repeats_the_whole_choice(options, title):
    x, y = arrays()
    rng, folds = np.random.default_rng(0), np.arange(len(x)) % 3
    copies = rng.multinomial(len(x), np.full(len(x), 1 / len(x))).astype(np.uint32)
    options = {"n_lambda": 30, "lambda_min_ratio": 0.01, "tol": 1e-10, **options}
    with quiet():
        model = rs.cv_coxnet(x, y, folds=folds, **options).at("min")
        again = rs.cv_coxnet(x, y, weights=copies, folds=folds, **options).at("min")
    assert_close(model.procedure.repeat(copies, rng).coef, again.coef, 1e-6)


@each(KINDS + RELAXED)
def test_the_estimators_take_it(options, title):
    x, y = arrays()
    single = clone(CoxNet(0.05, **options)).fit(x, y)
    path = rs.coxnet(x, y, lambdas=0.05, **options)
    assert_close(single.coef_, path.at(0.05, gamma=0 if "relax" in options else None).coef, 1e-12)
    with quiet():
        tuned = clone(CoxNetCV(n_folds=4, **options)).fit(x, y)
        assert_close(tuned.coef_, rs.cv_coxnet(x, y, n_folds=4, **options).at().coef, 1e-12)
    assert title in str(single.model_)
    assert title in str(tuned.model_)
