import itertools
import pickle

import numpy as np
import pandas as pd
import pytest

import riskset as rs
from datasets import load
from helpers import assert_close, quiet


def test_anova_sees_nesting_in_the_columns_not_the_names():
    line = rs.coxph("Surv(stop, event) ~ x0", load("random/1"))
    assert rs.anova(line, line.update("~ ns(x0, 3)"))["df"].iloc[1] == 2
    assert rs.anova(line.update("~ offset(x0)"), line)["df"].iloc[1] == 1
    with pytest.raises(rs.DataError, match="not nested"):
        rs.anova(line.update("~ offset(x1)"), line)
    with pytest.raises(rs.DataError, match="different strata"):
        rs.anova(line, line.update("~ . + x1 + strata(g)"))


def test_step_never_drops_the_specials():
    with quiet():
        fit = rs.coxph(
            "Surv(stop, event) ~ x3:strata(g) + offset(off) + cluster(id)", load("random/1")
        )
        chosen = rs.step(fit, k=100)
    assert chosen.terms == []
    assert_close(chosen.loglik, fit.loglik_null, 1e-12)
    assert all(special in chosen.formula for special in ("strata(g)", "offset(off)", "cluster(id)"))


def test_trace_is_laid_out_as_in_r(capsys):
    fit = rs.coxph("Surv(ttr, relapse) ~ grp + gender", load("smoking"))
    rs.step(fit, trace=True)
    lines = capsys.readouterr().out.splitlines()
    assert lines[:2] == [f"Start:  AIC={fit.aic:.2f}", "Surv(ttr, relapse) ~ grp + gender"]
    assert [line.split()[0] for line in lines[3:7]] == ["Df", "-", "<none>", "-"]


def test_step_goes_forward_through_more_columns_than_rows():
    frame = load("wide")
    fit = rs.coxph("Surv(time, status) ~ 1", frame)
    chosen = rs.step(fit, list(frame.columns[2:]), k=9)
    assert set(chosen.terms) >= {"v0", "v1"}
    assert_close(chosen.history["aic"].iloc[-1], -2 * chosen.loglik + 9 * chosen.df, 1e-8)


def test_candidates_recover_from_a_diverging_model():
    with quiet():
        fit = rs.coxph("Surv(time, status) ~ trt + x + I(trt + x)", load("no_events_in_group"))
        expected = [fit.update(f"~ . - {term}").aic for term in fit.terms]
    assert_close(rs.drop1(fit)["aic"][1:], expected)


@pytest.mark.parametrize("seed", range(10))
def test_best_subset_is_exhaustive_enumeration(seed):
    terms = ["x0", "x1", "x2", "a", "g", "I(x1 + x2)", "x0:a", "x0:g"][: 6 + seed % 3]
    lower, k = ["x1"] * (seed % 2), [2, "bic", 0.5][seed % 3]
    with quiet():
        fit = rs.coxph("Surv(start, stop, event) ~ " + " + ".join(terms), load(f"random/{seed}"))
        found = rs.best_subset(fit, {"lower": lower}, k=k, n_best=3)
        subsets = [c for size in range(len(terms) + 1) for c in itertools.combinations(terms, size)]
        allowed = [
            c for c in subsets if set(c) >= {*lower, *(v for term in c for v in term.split(":"))}
        ]
        fits = [fit.update("~ " + " + ".join(["1", *c])) for c in allowed]
    every = pd.DataFrame(
        {"size": map(len, allowed), "aic": [-2 * f.loglik + found.k * f.df for f in fits]}
    )
    expected = every.sort_values(["size", "aic"]).groupby("size").head(3)
    assert_close(found.table.sort_values(["size", "aic"])[["size", "aic"]], expected, 1e-8)
    assert_close(-2 * found.best.loglik + found.k * found.best.df, every["aic"].min(), 1e-8)


def test_best_subset_has_a_limit():
    frame = load("wide")
    with pytest.raises(rs.DataError, match=r"30 terms.*splicing"):
        rs.best_subset(rs.coxph("Surv(time, status) ~ 1", frame), list(frame.columns[2:35]))


def noise(seed=3, n=150, p=15):
    rng = np.random.default_rng(seed)
    return (
        pd.DataFrame(rng.normal(size=(n, p)))
        .add_prefix("v")
        .assign(time=rng.exponential(size=n), event=rng.uniform(size=n) < 0.7)
    )


def test_validation_removes_what_selection_found_in_noise():
    rows = []
    for seed in range(6):
        chosen = rs.step(rs.coxph("Surv(time, event) ~ .", noise(seed)))
        fixed = rs.coxph(chosen.formula, noise(seed))
        honest, naive = (
            rs.validate(model, n_boot=100).table.loc["concordance"] for model in (chosen, fixed)
        )
        rows.append([honest["apparent"], honest["corrected"], naive["corrected"]])
    apparent, honest, naive = np.mean(rows, axis=0) - 0.5
    assert abs(honest) < 0.4 * apparent
    assert naive > honest + 0.4 * apparent


def test_validation_is_the_loop_that_it_describes():
    frame, formula = load("random/0"), "Surv(start, stop, event) ~ x0 + x1 + x2 + a + strata(g)"
    clusters = pd.factorize(frame.id)[0]

    def select(rows):
        # With Breslow's ties, a row entered twice is a row of weight two.
        fit = rs.coxph(formula, rows, cluster="id", ties="breslow")
        return rs.step(fit, {"lower": "~ x0"}, direction="backward")

    def judge(model, rows):
        risk = model.predict(rows, reference="zero")
        return np.array(
            [
                rs.concordance(model, rows).estimate,
                rs.coxph(
                    "Surv(start, stop, event) ~ risk + strata(g)",
                    rows.assign(risk=risk),
                    ties="breslow",
                ).coef["risk"],
            ]
        )

    gaps, kept = [], []
    with quiet():
        found = rs.validate(select(frame), n_boot=8, seed=5)
        for resample in range(8):
            draws = np.random.default_rng([5, resample]).integers(
                clusters.max() + 1, size=clusters.max() + 1
            )
            drawn = [frame[clusters == k].assign(id=copy) for copy, k in enumerate(draws)]
            rows = pd.concat(drawn, ignore_index=True)
            model = select(rows)
            gaps.append(judge(model, rows) - judge(model, frame))
            kept += model.terms
    assert_close(found.table["optimism"], np.mean(gaps, axis=0), 1e-4)
    assert found.inclusion.to_dict() == {
        term: kept.count(term) / 8 for term in ("x0", "x1", "x2", "a")
    }


def test_each_kind_of_model_is_validated_alike_on_any_threads():
    frame, formula = load("random/1"), "Surv(stop, event) ~ x0 + x1 + x2 + x3 + a"
    fit, cv = rs.coxph(formula, frame), rs.cv_coxnet(formula, frame, n_folds=4, n_lambda=15)
    for model in (
        fit,
        rs.best_subset(fit).best,
        cv.at("min"),
        cv.at("1se").refit(),
        cv.path.at(0.05),
    ):
        one, other = (
            rs.validate(model, n_boot=12, n_jobs=1),
            rs.validate(pickle.loads(pickle.dumps(model)), n_boot=12, n_jobs=2),
        )
        assert_close(one.table, other.table, 1e-12)
        assert one.inclusion.equals(other.inclusion)
        assert (one.inclusion < 1).any() == (model is not fit)


def test_validation_counts_failures_and_refuses_what_it_cannot_repeat():
    with pytest.warns(rs.ConvergenceWarning, match="resamples failed"):
        found = rs.validate(
            rs.coxph("Surv(time, event) ~ v0", noise().assign(event=np.arange(150) < 2)), n_boot=40
        )
    assert 0 < found.n_failed < 40
    with pytest.raises(rs.DataError, match="cluster="):
        rs.validate(rs.coxph("Surv(start, stop, event) ~ x0", load("random/1")))
    with pytest.raises(rs.DataError, match="only one search"):
        rs.validate(rs.step(rs.step(rs.coxph("Surv(time, event) ~ .", noise()))))


def test_an_infinite_coefficient_has_no_calibration_slope():
    frame = load("smoking")
    formula = "Surv(ttr, relapse) ~ grp + age + race"
    found, slopes = rs.validate(rs.coxph(formula, frame), n_boot=40), []
    x, y = rs.coxph(formula, frame).x.to_numpy(), rs.Surv(frame.ttr, frame.relapse)
    for resample in range(40):
        rows = np.random.default_rng([0, resample]).integers(len(x), size=len(x))
        drawn, copies = np.unique(rows, return_counts=True)
        with quiet():
            fit = rs.coxph(x[drawn], y[drawn], weights=copies)
        if not fit.diverging:
            slopes.append(rs.coxph(x @ fit.coef.fillna(0).to_numpy(), y).coef.iloc[0])
    assert 0 < found.n_diverged == 40 - len(slopes)
    assert_close(found.table.loc["slope", "corrected"], np.mean(slopes))
    assert f"{found.n_diverged} had an infinite coefficient" in str(found)


def test_a_column_of_the_same_name_with_other_values_is_not_nested():
    frame = load("random/1")
    large = rs.coxph("Surv(stop, event) ~ x0 + x1", frame)
    for other in (frame.assign(x0=frame.x0.mask(frame.index == 9, 5)), frame.assign(x0=frame.x2)):
        with pytest.raises(rs.DataError, match="not nested"):
            rs.anova(rs.coxph("Surv(stop, event) ~ x0", other), large)
    with pytest.raises(rs.DataError, match="not nested"):
        rs.anova(rs.coxph("Surv(stop, event) ~ x0 + offset(off)", frame), large)
