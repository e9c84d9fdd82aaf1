import pickle

import numpy as np
import pytest
from scipy import sparse

import riskset as rs
from datasets import load, random_frame
from helpers import assert_close, quiet
from optimality import kkt_violation, worst_violation
from path_problems import EXPRESSION_SETS, genes, random_problem, stored_as

FORMULA = "Surv(stop, event) ~ x0 + x1 + x2 + x3 + a"


@pytest.mark.parametrize("seed", range(120))
def test_every_option_meets_the_kkt_conditions(seed):
    x, y, options = random_problem(seed)
    path = rs.coxnet(stored_as(x, seed), y, n_lambda=12, **options)
    assert not path.stop_reason.startswith("not converged")
    worst = worst_violation(path, x, y, **options)
    assert worst <= 1e-4
    # A violation is the small difference of a gradient and a penalty, both near one in this unit.
    assert_close(path.kkt.max(), worst, 1e-8, floor=1e-9)
    between = path.lambdas.iloc[-1] * 1.37
    assert kkt_violation(x, y, path.at(between).coef, between, **options) <= 1e-4


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_the_whole_lymphoma_path_is_optimal(ties):
    x, y = genes("DLBCL")
    path = rs.coxnet(x, y, ties=ties)
    assert len(path.lambdas) == 100
    assert worst_violation(path, x, y, ties=ties) <= 1e-4


@pytest.mark.parametrize("alpha", [0, 0.1, 0.5, 1])
@pytest.mark.parametrize("name", EXPRESSION_SETS)
def test_other_expression_data(name, alpha):
    x, y = genes(name)
    path = rs.coxnet(x, y, alpha=alpha)
    assert not path.stop_reason.startswith("not converged")
    assert path.kkt.max() <= 1e-4
    for lam in path.lambdas.iloc[::-20]:
        assert kkt_violation(x, y, path.at(lam).coef, lam, alpha=alpha) <= 1e-4


@pytest.mark.parametrize("alpha", [0, 0.5])
def test_unstandardised_columns_of_very_different_sizes(alpha):
    x, y = genes("DLBCL")
    x = x * 10 ** np.random.default_rng(0).uniform(-4, 4, x.shape[1])
    path = rs.coxnet(x, y, alpha=alpha, standardize=False, n_lambda=12)
    assert not path.stop_reason.startswith("not converged")
    assert worst_violation(path, x, y, alpha=alpha, standardize=False) <= 1e-4


def test_thousands_of_active_sparse_columns():
    rng = np.random.default_rng(0)
    x = sparse.random(6000, 2600, density=0.01, format="csr", random_state=0)
    y = rs.Surv(np.ceil(rng.exponential(20, 6000)), np.ones(6000))
    path = rs.coxnet(x, y, n_lambda=6, lambda_min_ratio=0.01, ties="breslow")
    assert path.n_nonzero.iloc[-1] > 2100
    assert (
        kkt_violation(x.toarray(), y, path.coefs.iloc[:, -1], path.lambdas.iloc[-1], ties="breslow")
        <= 1e-4
    )
    model = pickle.loads(pickle.dumps(path)).at(path.lambdas[1])
    assert_close(model.predict(x), x @ model.coef.to_numpy(), 1e-12)
    assert_close(model.predict(), model.predict(x.toarray()), 1e-12)


def test_lambda_zero_is_coxph():
    frame, formula = (
        load("random/3"),
        "Surv(start, stop, event) ~ x0 + x4 + a + strata(g) + offset(off)",
    )
    fit, model = (
        rs.coxph(formula, frame, weights="whole"),
        rs.coxnet(formula, frame, weights="whole", lambdas=0).at(0),
    )
    assert_close(model.coef, fit.coef, 1e-8)
    assert_close(model.survfit(frame).at([1, 3]), fit.survfit(frame).at([1, 3]), 1e-8)
    assert_close(model.basehaz()["hazard"], fit.basehaz()["hazard"], 1e-8)


def test_an_unpenalised_column_that_diverges_is_named():
    with pytest.warns(rs.ConvergenceWarning, match="'trt'"):
        rs.coxnet(
            "Surv(time, status) ~ trt + x", load("no_events_in_group"), penalty_factor={"trt": 0}
        )


def test_options_by_term_or_coefficient():
    frame = load("random/1")
    path = rs.coxnet(
        FORMULA, frame, penalty_factor={"ar": np.inf, "a": 0}, upper_limits={"x0": 0.1}
    )
    assert path.at(path.lambdas[0]).selected == ["aq"]
    assert_close(
        path.coefs.loc["aq"].iloc[0],
        rs.coxph('Surv(stop, event) ~ I(a == "q")', frame).coef.iloc[0],
    )
    assert (path.coefs.loc["x0"].max(), path.coefs.loc["ar"].any()) == (0.1, False)
    with pytest.raises(rs.DataError, match="Did you mean 'x0'"):
        rs.coxnet(FORMULA, frame, penalty_factor={"X0": 0})


def test_max_nonzero():
    path = rs.coxnet(FORMULA, load("random/1"), max_nonzero=2)
    assert (path.n_nonzero.max(), path.stop_reason.partition(":")[0]) == (2, "max_nonzero")


@pytest.mark.parametrize("alpha", [0, 1])
def test_a_budget_is_spent_exactly(alpha):
    frame = load("random/1")
    path, fit = rs.coxnet(FORMULA, frame, alpha=alpha), rs.coxph(FORMULA, frame)
    for share in (1e-4, 0.3, 0.9999):
        budget = share * fit.coef.abs().sum()
        assert_close(path.at(budget=budget).coef.abs().sum(), budget, 1e-7)
    assert_close(path.at(budget=100).coef, fit.coef)


def test_entry_order_sees_between_the_steps_of_the_grid():
    frame = load("random/1")
    fine = rs.coxnet(FORMULA, frame, lambdas=np.geomspace(1, 1e-4, 3000)).entry_order()
    coarse = rs.coxnet(FORMULA, frame, n_lambda=8)
    assert coarse.entry_order()["term"].tolist() == fine["term"].tolist()
    assert (
        coarse.tidy().groupby("term")["step"].min().to_dict()
        == coarse.entry_order().set_index("term")["step"].to_dict()
    )


def test_a_penalised_fit_needs_only_its_columns_and_refits_whole_terms():
    frame = load("smoking")
    model = rs.coxnet("Surv(ttr, relapse) ~ grp + race + ageGroup4 + strata(gender)", frame).at(
        0.12
    )
    assert model.selected == ["grppatchOnly", "ageGroup450-64"]
    assert_close(model.predict(frame[["grp", "ageGroup4"]]), model.predict(), 1e-12)
    refit = model.refit()
    assert_close(
        refit.coef,
        rs.coxph("Surv(ttr, relapse) ~ grp + ageGroup4 + strata(gender)", frame).coef,
        1e-10,
    )
    assert "ignore that selection" in str(refit.summary())


def cross_validate(formula=FORMULA, frame=None, **options):
    with quiet():
        return rs.cv_coxnet(
            formula, load("random/1") if frame is None else frame, **{"n_lambda": 20, **options}
        )


def test_folds_are_seeded_balanced_and_can_be_given_back():
    frame = random_frame(1, 200)
    frame.loc[3, "x0"] = np.nan
    cv = cross_validate(frame=frame, strata="g", n_folds=4)
    counts = frame.groupby([frame.event, frame.g, cv.folds]).size().unstack()
    assert (counts.max(axis=1) - counts.min(axis=1)).max() <= 1
    assert cross_validate(frame=frame, strata="g", folds=cv.folds).mean.equals(cv.mean)
    assert not cross_validate(frame=frame, strata="g", n_folds=4, seed=1).folds.equals(cv.folds)


def test_clusters_stay_in_one_fold():
    frame, formula = load("random/1"), "Surv(start, stop, event) ~ x0 + x1"
    assert cross_validate(formula, cluster="id").folds.groupby(frame.id).nunique().max() == 1
    with pytest.raises(rs.DataError, match="cluster="):
        cross_validate(formula)
    with pytest.raises(rs.DataError, match="more than one fold"):
        cross_validate(formula, cluster="id", folds=frame.index % 3)


def test_repeats_alphas_and_leave_one_out():
    repeated = cross_validate(n_folds=3, repeats=2)
    assert_close(
        repeated.mean, sum(cross_validate(folds=repeated.folds[k]).mean for k in (0, 1)) / 2, 1e-12
    )
    both = cross_validate(alpha=[0.2, 1])
    singles = [cross_validate(alpha=alpha) for alpha in (0.2, 1)]
    assert both.tidy()["estimate"].tolist() == [*singles[0].mean, *singles[1].mean]
    assert both.alpha == min(singles, key=lambda cv: cv.mean.min()).alpha
    n = len(load("random/1"))
    assert_close(cross_validate(n_folds=n).mean, cross_validate(folds=np.arange(n)).mean, 1e-12)


@pytest.mark.parametrize("alpha", [0, 1])
def test_efron_folds_are_separate_fits_to_their_own_rows(alpha):
    from helpers import naive_likelihood

    frame = load("random/3")
    x = np.column_stack([frame.x0, np.random.default_rng(0).normal(size=(len(frame), 150))])
    y, folds, lambdas = rs.Surv(frame.stop, frame.event), np.arange(len(frame)) % 3, [0.4, 0.2]

    def deviance(rows, coef):
        saturated = naive_likelihood(-1e3 * y.stop[rows] - 500 * ~y.event[rows], y[rows])[0]
        return 2 * (saturated - naive_likelihood(x[rows] @ coef, y[rows])[0])

    total = np.zeros(2)
    for training in (folds != k for k in range(3)):
        coefs = rs.coxnet(
            x[training], y[training], alpha=alpha, lambdas=lambdas, tol=1e-9
        ).coefs.to_numpy()
        total += [deviance(slice(None), coef) - deviance(training, coef) for coef in coefs.T]
    assert_close(
        cross_validate(x, y, alpha=alpha, folds=folds, lambdas=lambdas, tol=1e-9).mean,
        total / len(x),
    )


def test_a_best_lambda_at_the_end_of_the_grid_is_reported():
    with pytest.warns(rs.InferenceWarning, match="last of the grid"):
        rs.cv_coxnet(FORMULA, load("random/1"), lambdas=[0.5, 0.2])


def test_a_term_can_be_named_as_it_is_typed():
    frame, formula = load("random/1"), "Surv(stop, event) ~ a * x0 + ns(x1,3)"
    typed, printed = ({"x0:a": 0, "ns(x1,3)": 2}, {"a:x0": 0, "ns(x1, 3)": 2})
    one, other = (rs.coxnet(formula, frame, penalty_factor=factors) for factors in (typed, printed))
    assert one.coefs.equals(other.coefs)
